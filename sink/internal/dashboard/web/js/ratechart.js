// A problem's rate over time, summed over its clusters.

import { h } from "./dom.js";
import { card } from "./parts.js";
import { compact, count, day, duration, hour, minute, moment } from "./words.js";

const mostBars = 72;
const fewestBars = 24;
const steps = [minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour, day];

/** @typedef {{start: number, end: number, count: number}} Span */

/**
 * @param {Finding} finding
 * @returns {Span[]}
 */
function spans({ timeline }) {
  return timeline.flatMap(({ start, seconds = 0, count: n }) =>
    start && seconds > 0 ? [{ start: Date.parse(start), end: Date.parse(start) + 1000 * seconds, count: n }] : []);
}

/**
 * The bars run on a little past the last occurrence if the clusters' clocks have,
 * so that a problem which has stopped is seen to.
 * @param {Span[]} all
 * @param {number} clock
 */
function axis(all, clock) {
  const first = all.reduce((least, { start }) => Math.min(least, start), Infinity);
  const last = all.reduce((most, { end }) => Math.max(most, end), -Infinity);
  const end = Math.max(last, Math.min(clock, last + Math.max((last - first) / 3, 10 * minute)));
  const finest = all.reduce((least, span) => Math.min(least, span.end - span.start), Infinity);
  const needed = Math.max(finest, (end - first) / mostBars);
  const step = steps.find((length) => length >= needed) ?? Math.ceil(needed / day) * day;
  // The ticks quarter the axis, and each must fall between two bars.
  const length = Math.max(fewestBars, 4 * Math.ceil((Math.ceil(end / step) - Math.floor(first / step)) / 4));
  return { step, length, start: (Math.ceil(end / step) - length) * step };
}

/**
 * Clusters' periods differ in length, so each is shared among the bars that it overlaps.
 * @param {Span[]} some
 * @param {ReturnType<typeof axis>} bars
 */
function totals(some, { start, step, length }) {
  const sums = Array.from({ length }, () => 0);
  for (const span of some) {
    for (let bar = Math.floor((span.start - start) / step); start + bar * step < span.end; bar++) {
      const overlap = Math.min(span.end, start + (bar + 1) * step) - Math.max(span.start, start + bar * step);
      sums[bar] = (sums[bar] ?? 0) + (span.count * overlap) / (span.end - span.start);
    }
  }
  return sums;
}

/** @param {number} peak */
function roundedUp(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  return magnitude * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((digit) => digit * magnitude >= peak) ?? 10);
}

/**
 * @param {Fleet} fleet
 * @param {Finding[]} findings
 * @param {Finding} chosen its part of each bar stands out
 */
export function rateCard(fleet, findings, chosen) {
  const all = findings.flatMap(spans);
  if (all.length === 0) return card("Rate over time", "", h("p.body.hint", {}, "The detector gave no timeline for this problem."));
  const clock = findings.reduce((latest, { cluster }) => Math.max(latest, Date.parse(fleet.clusterNamed.get(cluster)?.lastEvent ?? "") || 0), 0);
  const bars = axis(all, clock);
  const [sums, own] = [totals(all, bars), totals(spans(chosen), bars)];
  const peak = Math.max(...sums);
  const top = roundedUp(Math.max(2, peak));
  const unit = chosen.unit ?? "request";
  const per = `per ${bars.step === minute ? "minute" : duration(bars.step)}`;
  const timeOf = (/** @type {number} */ bar) => moment(bars.start + bar * bars.step);
  const tick = (/** @type {number} */ share) => timeOf(share * bars.length).slice(bars.step * bars.length > day ? 5 : 11, 16);
  const description = `From ${timeOf(0)} to ${timeOf(bars.length)}. The peak is ${count(Math.round(peak), unit)} ${per}.`;
  return card("Rate over time", `${unit}s ${per}, UTC`,
    h("div.body.chart", { role: "img", "aria-label": description },
      h("div.scale", {}, [top, top / 2, 0].map((value) => h("span", {}, compact(value)))),
      h("div.bars", {}, sums.map((sum, bar) =>
        h("div.bar", { "--all": sum / top, "--own": (own[bar] ?? 0) / top, class: bar > bars.length / 2 && "late", "data-tip": `${count(Math.round(sum), unit)}\n${timeOf(bar)}` }))),
      h("div.ticks", {}, [0, 0.25, 0.5, 0.75, 1].map((share) => h("span", {}, tick(share)))),
    ),
    findings.length > 1 && h("ul.legend", {}, h("li", {}, h("span.square.own"), chosen.cluster), h("li", {}, h("span.square.others"), "The rest")),
  );
}
