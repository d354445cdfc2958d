// The rule: a component that runs exec in pods in 10 different minutes of a
// quarter of an hour is polling. It never reads the wall clock, so a replay gives
// the findings that the live stream gave.

import { componentOf } from "./wire.js";

/** @import { Batch, Event, Evidence, Finding, Request } from "./wire.js" */

export const NAME = "exec-polling";

const MIN_MINUTES = 10;
const WINDOW_MINUTES = 15;
const MICROS_PER_MINUTE = 60e6;
const ENDED_AFTER_MICROS = 60 * MICROS_PER_MINUTE;

// Memory caps for each cluster, and then for each caller.
const MAX_CALLERS = 256;
const MAX_LABELS = 32;
const MAX_REQUESTS = 1024;
// This is well over the window plus the 15 minutes by which an event can be late.
const MAX_MINUTES = 64;

/** Judges one cluster. */
export class Judge {
  /** @type {Map<string, Caller>} */
  #callers = new Map();
  /** @type {Map<string, string>} */
  #labels = new Map();
  /** @type {Map<string, string>} */
  #inferredLabels = new Map();
  #hasEvicted = false;

  /**
   * @param {Batch} batch
   * @returns {Finding[]} those that the batch has changed
   */
  observe(batch) {
    mergeLabels(this.#labels, batch.labels);
    mergeLabels(this.#inferredLabels, batch.inferredLabels);
    const events = batch.events.filter((event) => event.request && event.timeMicros > 0 && Number.isSafeInteger(event.timeMicros));
    /** @type {Set<Caller>} */
    const changed = new Set();
    for (const event of events) {
      const { request } = event;
      // An exec is logged as it starts and again as it ends. Only one of those is counted.
      if (request?.counted && request.resource === "pods" && request.subresource === "exec") {
        const caller = this.#caller(componentOf(request), event.timeMicros);
        if (caller.add(event, request)) {
          changed.add(caller);
        }
      }
    }
    // Unlike the last event, the middle one is unlikely to be a stray timestamp.
    const now = events[events.length >> 1]?.timeMicros ?? 0;
    for (const caller of this.#callers.values()) {
      if (caller.endIfQuiet(now)) {
        changed.add(caller);
      }
    }
    const labels = Object.fromEntries([...this.#inferredLabels, ...this.#labels]);
    return [...changed].filter((caller) => caller.isPolling).map((caller) => caller.finding(labels));
  }

  /**
   * @param {string} component
   * @param {number} now
   * @returns {Caller}
   */
  #caller(component, now) {
    let caller = this.#callers.get(component);
    if (!caller) {
      caller = new Caller(component, this.#hasEvicted);
      if (this.#callers.size >= MAX_CALLERS) {
        this.#evict(now);
      }
      this.#callers.set(component, caller);
    }
    return caller;
  }

  /**
   * Drops the caller with the least to show, and of equals the newest, so that a
   * flood of names cannot push out a steady caller that came before it.
   *
   * @param {number} now
   */
  #evict(now) {
    const weakest = [...this.#callers.values()].reduce((a, b) => (b.suspicion(now) <= a.suspicion(now) ? b : a));
    this.#callers.delete(weakest.component);
    this.#hasEvicted = true;
  }
}

/** One component's execs in one cluster. */
class Caller {
  isPolling = false;
  #hasEnded = false;
  #count = 0;
  #first = Infinity;
  #last = 0;
  #undercounted;
  /** @type {Evidence[]} */
  #evidence = [];
  /** @type {Set<string>} */
  #requests = new Set();
  /** @type {Set<number>} */
  #minutes = new Set();

  /**
   * @param {string} component
   * @param {boolean} undercounted whether earlier requests may have been forgotten
   */
  constructor(component, undercounted) {
    this.component = component;
    this.#undercounted = undercounted;
  }

  /**
   * @param {number} now
   * @returns {number}
   */
  suspicion(now) {
    if (this.isPolling) {
      return Infinity;
    }
    return now - this.#last > WINDOW_MINUTES * MICROS_PER_MINUTE ? 0 : this.#minutes.size;
  }

  /**
   * @param {Event} event
   * @param {Request} request
   * @returns {boolean} false for a request that a shipper has sent before
   */
  add({ timeMicros, source, line }, { auditId, verb, uri, code }) {
    // A client can choose its audit id, so that alone is no key.
    if (!remember(this.#requests, `${timeMicros} ${auditId}`, MAX_REQUESTS)) {
      return false;
    }
    this.#count++;
    this.#hasEnded = false;
    this.#last = Math.max(this.#last, timeMicros);
    if (timeMicros < this.#first) {
      this.#first = timeMicros;
      // The query holds the command, and a command can hold a secret.
      this.#evidence = [{ time: rfc3339(timeMicros), source, line, auditID: auditId, text: `${verb} ${uri.split("?")[0]} -> ${code}` }];
    }
    if (remember(this.#minutes, Math.floor(timeMicros / MICROS_PER_MINUTE), MAX_MINUTES)) {
      const minutes = [...this.#minutes].sort((a, b) => a - b);
      this.isPolling ||= minutes.some((start, i) => (minutes[i + MIN_MINUTES - 1] ?? Infinity) - start < WINDOW_MINUTES);
    }
    return true;
  }

  /**
   * @param {number} now the cluster's own time
   * @returns {boolean} whether it has ended only now
   */
  endIfQuiet(now) {
    if (this.#hasEnded || now - this.#last <= ENDED_AFTER_MICROS) {
      return false;
    }
    this.#hasEnded = true;
    return true;
  }

  /**
   * @param {Record<string, string>} labels
   * @returns {Finding}
   */
  finding(labels) {
    return {
      component: this.component,
      severity: "warning",
      title: `${this.component} polls pods with exec`,
      state: this.#hasEnded ? "ended" : "active",
      labels,
      count: this.#count,
      undercounted: this.#undercounted,
      firstSeen: rfc3339(this.#first - (this.#first % 1e6)),
      lastSeen: rfc3339(this.#last - (this.#last % 1e6)),
      actual: `${this.component} has run exec in pods ${this.#count} times. Each one streams through the API server and a kubelet, and starts a process.`,
      expected: "Exec is for occasional work. State that is needed every minute is read from a status or an endpoint.",
      fix: "Use a probe, or have the pod serve what the command prints.",
      evidence: this.#evidence,
    };
  }
}

/**
 * Adds to a set that keeps only its latest additions.
 *
 * @template T
 * @param {Set<T>} set
 * @param {T} item
 * @param {number} most
 * @returns {boolean} whether the item is new
 */
function remember(set, item, most) {
  if (set.has(item)) {
    return false;
  }
  set.add(item);
  for (const oldest of set) {
    if (set.size <= most) {
      break;
    }
    set.delete(oldest);
  }
  return true;
}

/**
 * @param {Map<string, string>} into
 * @param {Record<string, string>} from
 */
function mergeLabels(into, from) {
  for (const [key, value] of Object.entries(from)) {
    if (into.has(key) || into.size < MAX_LABELS) {
      into.set(key, value);
    }
  }
}

/**
 * @param {number} micros
 * @returns {string}
 */
function rfc3339(micros) {
  return new Date(micros / 1000).toISOString();
}
