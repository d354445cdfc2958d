import { byId, h, render } from "./dom.js";

const lifetime = 6000;
let timer = 0;

/**
 * Says briefly how an action went, also to a screen reader.
 * @param {string} text
 * @param {"critical"} [tone] a failure stays three times as long
 */
export function toast(text, tone) {
  clearTimeout(timer);
  render(byId("toast"), [h("p", { class: tone }, text)]);
  timer = setTimeout(() => render(byId("toast"), []), tone ? 3 * lifetime : lifetime);
}
