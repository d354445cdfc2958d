import { h } from "./dom.js";
import { code, empty } from "./parts.js";

/** What a new server shows in place of problems and clusters. */
export function awaitingEvents() {
  const intake = new URL("v1/ingest/prod-eu-1?label=platform=aws", location.href);
  intake.username = intake.password = "";
  return h("section.card", {}, empty("cluster", "Waiting for the first cluster", "Send an audit log, and this page fills in by itself.",
    h("div.steps", {},
      h("h3", {}, "Follow a live log"),
      code("auditsift ship --follow audit.log --cluster prod-eu-1 --label platform=aws", "the ship command"),
      h("h3", {}, "Or post a file"),
      code(`curl --data-binary @audit.log '${intake.href.replaceAll("'", "%27")}'`, "the curl command"),
      h("h3", {}, "Or look around a made-up fleet"),
      code("auditsift demo", "the demo command"),
    ),
  ));
}
