// Words numbers and times. Times are in UTC, as they are in the logs and the tickets.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const minute = 60_000;
export const hour = 60 * minute;
export const day = 24 * hour;

/** @param {number} n */
export function number(n) {
  return whole.format(n);
}

/** @param {number} n */
export function compact(n) {
  return n >= 1000 && n < 10_000 ? number(n) : rounded.format(n);
}

/**
 * @param {number} n
 * @param {string} [noun] in the singular
 */
export function count(n, noun = "request") {
  return `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < minute) return `${Math.max(0, Math.round(milliseconds / 1000))} s`;
  if (milliseconds < 100 * minute) return `${Math.round(milliseconds / minute)} min`;
  if (milliseconds < 2 * day) return `${Math.round(milliseconds / hour)} h`;
  return count(Math.round(milliseconds / day), "day");
}

/** @param {string | number} time */
export function moment(time) {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/**
 * @param {string} time
 * @param {string} now
 */
export function relative(time, now) {
  const ahead = Date.parse(time) - Date.parse(now);
  if (Math.abs(ahead) < minute) return ahead > 5000 ? "within a minute" : "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/**
 * @param {string[]} items
 * @param {number} most
 */
export function list(items, most) {
  const shown = items.length > most ? [...items.slice(0, most), `${number(items.length - most)} more`] : items;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}`;
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} text */
export function sentence(text) {
  return capital(text).replace(/(?<![.!?])$/, ".");
}

/** Puts 4.9 before 4.13. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @param {unknown} error as caught */
export function cause(error) {
  return error instanceof Error ? error.message : String(error);
}
