import { h } from "./dom.js";
import { filingSummary } from "./filing.js";
import { icon } from "./icons.js";
import { badge, when } from "./parts.js";
import { href } from "./route.js";
import { capital, compact, count, number, relative } from "./words.js";

/**
 * @param {Fleet} fleet
 * @param {Problem[]} problems
 */
export function problemList(fleet, problems) {
  const headings = ["Problem", "Reach", "Load", fleet.server?.sinks.length ? "Filing, last seen" : "Last seen"];
  return h("div.listing", {}, h("ol.problems", {},
    h("li.headings", { "aria-hidden": "true" }, headings.map((heading) => h("span", {}, heading))),
    problems.map((problem) => row(fleet, problem)),
  ));
}

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 */
function row(fleet, problem) {
  const { id, severity, title, detector, component, scope, mute, clusters, requestsPerDay } = problem;
  const total = Math.max(fleet.clusters.length, clusters.length);
  return h("li.problem", { key: id, class: severity },
    h("span.mark", { role: "img", "aria-label": severity, title: capital(severity) }, icon(severity)),
    h("div.what", {},
      h("a.row-link", { href: href("problems", id) }, title),
      h("p.origin", {}, h("span.detector", {}, detector), h("span", {}, component)),
      scope && h("p.scope", {}, icon("scope"), capital(scope.text)),
      mute && fleet.server && h("p.muted", {}, icon("mute"), `Muted, ends ${relative(mute.expires, fleet.server.now)}: ${mute.reason}`),
    ),
    h("div.figure", {},
      h("span", {}, h("strong", {}, number(clusters.length)), total > 1 ? ` of ${count(total, "cluster")}` : " cluster"),
      h("span.meter", { "--share": clusters.length / total }),
    ),
    h("div.figure", {},
      h("span", {}, h("strong", {}, compact(problem.count)), ` ${problem.unit ?? "request"}${problem.count === 1 ? "" : "s"}`),
      requestsPerDay ? h("span", { title: "Wasted requests a day" }, `${compact(requestsPerDay)} a day`) : undefined,
    ),
    h("div.figure.status", {}, problem.state !== "active" && badge("clear", "Ended"), filingSummary(fleet, problem), h("span", {}, when(fleet, problem.lastSeen))),
  );
}
