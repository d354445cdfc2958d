import { h } from "./dom.js";

const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

/** Strokes on a 16 by 16 grid. Each severity has its own shape, so colour is never the only sign. */
const strokes = {
  logo: "M2.5 4h11M4.5 8h7M6.75 12h2.5",
  critical: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM8 4.9v3.6M8 11v.1",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  info: `${ring}M8 7.5v3.5M8 5v.1`,
  clear: `${ring}M5.4 8.2l1.8 1.8l3.5-3.8`,
  silent: `${ring}M3.7 3.7l8.6 8.6`,
  clock: `${ring}M8 4.75V8l2.2 1.4`,
  hold: `${ring}M6.4 5.75v4.5M9.6 5.75v4.5`,
  scope: `${ring}M8 5.9a2.1 2.1 0 1 0 0 4.2a2.1 2.1 0 0 0 0-4.2z`,
  theme: `${ring}M8 1.75v12.5M8 5.5l2.7-2.7M8 9l4.7-4.7M8 12.5l6-6`,
  mute: "M2 6h2.5L8 3v10l-3.5-3H2zM10.75 6.25l3.5 3.5M14.25 6.25l-3.5 3.5",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 0 0 0-9.5zM10.5 10.5l3.25 3.25",
  send: "M14 2L2 6.75l5 2.25l2.25 5zM7 9l3-3",
  ticket: "M2 4h12v2.5a1.5 1.5 0 0 0 0 3V12H2V9.5a1.5 1.5 0 0 0 0-3zM9.75 6.5v3",
  chat: "M2.25 3h11.5v8H7.5l-3 2.75V11H2.25z",
  outward: "M5 11l6-6M6 5h5v5",
  back: "M9.75 3.5L5.25 8l4.5 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  cluster: "M2.25 2.75h11.5v4.25H2.25zM2.25 9h11.5v4.25H2.25zM4.75 4.9h.1M4.75 11.1h.1",
};

/** @param {string} name */
export function icon(name) {
  const d = Object.hasOwn(strokes, name) ? strokes[/** @type {keyof typeof strokes} */ (name)] : strokes.info;
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d }));
}
