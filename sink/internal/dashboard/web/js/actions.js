// What the buttons do.

import { addMute, fileProblem, linkProblem, removeMute } from "./api.js";
import { ask, field } from "./dialog.js";
import { h } from "./dom.js";
import { refresh, state } from "./store.js";
import { toast } from "./toast.js";
import { cause, day, hour, list, sentence } from "./words.js";

const muteLengths = { "1 hour": hour, "8 hours": 8 * hour, "1 day": day, "7 days": 7 * day, "30 days": 30 * day, "90 days": 90 * day };

/**
 * @param {Promise<void>} request
 * @param {string} success
 */
async function report(request, success) {
  try {
    await request;
    toast(success);
  } catch (error) {
    toast(sentence(cause(error)), "critical");
  }
  await refresh();
}

/** @param {Problem} problem */
export function file(problem) {
  return report(fileProblem(problem), "Sent for filing.");
}

/** @param {Mute} mute */
export function unmute(mute) {
  return report(removeMute(mute), "Unmuted.");
}

/**
 * @param {Problem} problem
 * @param {Sink[]} trackers
 */
export function askToLink(problem, trackers) {
  const fields = [
    field("Issue key", h("input", { name: "key", required: true, placeholder: "OPS-12", autocomplete: "off", autocapitalize: "characters" })),
    trackers.length > 1 && field("Sink", h("select", { name: "sink" }, trackers.map(({ name }) => h("option", { value: name }, name)))),
  ];
  ask("Link a ticket", "If this bug is already known, its ticket gets the news and no other is created.", fields, "Link", async (answer) => {
    await linkProblem(problem, { key: answer("key"), sink: answer("sink") || undefined });
    toast(`Linked to ${answer("key")}.`);
    await refresh();
  });
}

/** @param {Problem} problem */
export function askToMuteProblem(problem) {
  const clusters = [...new Set(problem.clusters)].sort().map((name) => h("option", { value: name }, `Only ${name}`));
  const where = field("Where", h("select", { name: "cluster" }, h("option", { value: "" }, "Every cluster"), clusters));
  askToMute("Mute this problem", [where], (answer) => ({ problem: problem.id, cluster: answer("cluster") }));
}

/** @param {string} [cluster] */
export function askToMuteMatching(cluster = "") {
  const names = ["detector", "component", "cluster"];
  const examples = ["not-found-loop", "e2e-*", "staging-*"];
  const fields = names.map((name, i) => field(name, h("input", { name, placeholder: examples[i], autocomplete: "off", value: name === "cluster" ? cluster : "" })));
  const help = h("p.hint", {}, "A finding must match all that you fill in. * stands for any text.");
  askToMute("New mute", [h("div.fields", {}, fields), help], (answer) => {
    if (!names.some(answer)) throw new Error(`fill in at least one of ${list(names, names.length)}`);
    return { detector: answer("detector"), component: answer("component"), cluster: answer("cluster") };
  });
}

/**
 * @param {string} title
 * @param {Child[]} matcherFields
 * @param {(answer: (name: string) => string) => Matchers} matchers
 */
function askToMute(title, matcherFields, matchers) {
  const lengths = Object.entries(muteLengths).map(([label, length]) => h("option", { value: length, selected: length === 7 * day }, label));
  const fields = [
    field("Reason", h("input", { name: "reason", required: true, autocomplete: "off", placeholder: "Fixed in the next release" })),
    ...matcherFields,
    field("For", h("select", { name: "length" }, lengths)),
  ];
  ask(title, "What is muted is still counted, but is not filed or reported on until the mute expires.", fields, "Mute", async (answer) => {
    // The server judges the expiry, so it is reckoned from the server's clock.
    const now = state.fleet?.server?.now;
    const expires = new Date((now ? Date.parse(now) : Date.now()) + Number(answer("length"))).toISOString();
    await addMute({ ...matchers(answer), reason: answer("reason"), expires });
    toast("Muted.");
    await refresh();
  });
}
