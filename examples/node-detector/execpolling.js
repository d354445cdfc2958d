// The detection rule: a component that runs exec in pods in 10 different minutes of a
// quarter of an hour is polling. The rule never reads the wall clock, so a replay
// gives the same findings as the live stream.

import { componentOf } from "./wire.js";

/** @import { Batch, Event, Evidence, Finding, Request } from "./wire.js" */

export const NAME = "exec-polling";

const MIN_MINUTES = 10;
const WINDOW_MINUTES = 15;
const MICROS_PER_MINUTE = 60e6;
const ENDED_AFTER_MICROS = 60 * MICROS_PER_MINUTE;

// These limits bound the memory for each cluster.
const MAX_CALLERS = 256;
const MAX_LABELS = 32;
// These limits bound the memory for each caller.
const MAX_REQUESTS = 1024;
// MAX_MINUTES is well over the window plus the 15 minutes by which an event can be late.
const MAX_MINUTES = 64;

/** Holds the detector's state for one cluster. */
export class ClusterState {
  /** @type {Map<string, Caller>} */
  #callers = new Map();
  /** @type {Map<string, string>} */
  #labels = new Map();
  /** @type {Map<string, string>} */
  #inferredLabels = new Map();
  #hasEvicted = false;

  /**
   * @param {Batch} batch
   * @returns {Finding[]} the findings that the batch has changed
   */
  observe(batch) {
    mergeLabels(this.#labels, batch.labels);
    mergeLabels(this.#inferredLabels, batch.inferredLabels);
    const events = batch.events.filter((event) => event.request && event.timeMicros > 0 && Number.isSafeInteger(event.timeMicros));
    /** @type {Set<Caller>} */
    const changed = new Set();
    for (const event of events) {
      const { request } = event;
      // An exec is logged as it starts and again as it ends. Only one of the two records has `counted` set.
      if (request?.counted && request.resource === "pods" && request.subresource === "exec") {
        const caller = this.#caller(componentOf(request), event.timeMicros);
        const isNew = caller.add(event, request);
        if (isNew) {
          changed.add(caller);
        }
      }
    }
    // The cluster's time is taken from the middle event, which is less likely than the last to have a stray timestamp.
    const now = events[Math.floor(events.length / 2)]?.timeMicros ?? 0;
    for (const caller of this.#callers.values()) {
      const justEnded = caller.endIfQuiet(now);
      if (justEnded) {
        changed.add(caller);
      }
    }
    const labels = Object.fromEntries([...this.#inferredLabels, ...this.#labels]);
    return [...changed].filter((caller) => caller.isPolling).map((caller) => caller.finding(labels));
  }

  /**
   * Returns a component's state, and creates it if the component is new.
   *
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
   * Drops the caller with the lowest priority. A tie drops the newest caller, so that
   * a flood of names cannot push out a steady caller that came earlier.
   *
   * @param {number} now
   */
  #evict(now) {
    const weakest = [...this.#callers.values()].reduce((a, b) => (b.priority(now) <= a.priority(now) ? b : a));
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
   * Says how much this caller is worth keeping: the number of minutes in which it ran
   * exec, or 0 if it has been quiet for a whole window.
   *
   * @param {number} now
   * @returns {number}
   */
  priority(now) {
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
    // A client can choose its audit id, so the key includes the time.
    const isNewRequest = remember(this.#requests, `${timeMicros} ${auditId}`, MAX_REQUESTS);
    if (!isNewRequest) {
      return false;
    }
    this.#count++;
    this.#hasEnded = false;
    this.#last = Math.max(this.#last, timeMicros);
    if (timeMicros < this.#first) {
      this.#first = timeMicros;
      // The query string is left out because it holds the command, which can hold a secret.
      const path = uri.split("?")[0];
      this.#evidence = [{ time: rfc3339(timeMicros), source, line, auditID: auditId, text: `${verb} ${path} -> ${code}` }];
    }
    const isNewMinute = remember(this.#minutes, Math.floor(timeMicros / MICROS_PER_MINUTE), MAX_MINUTES);
    if (isNewMinute && hasBusyWindow(this.#minutes)) {
      this.isPolling = true;
    }
    return true;
  }

  /**
   * @param {number} now the cluster's own time
   * @returns {boolean} whether this call marked the polling as ended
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
      actual:
        `${this.component} has run exec in pods ${this.#count} times. ` +
        "Each one streams through the API server and a kubelet, and starts a process.",
      expected: "Exec is for occasional work. State that is needed every minute is read from a status or an endpoint.",
      fix: "Use a probe, or have the pod serve what the command prints.",
      evidence: this.#evidence,
    };
  }
}

/**
 * Reports whether MIN_MINUTES of the minutes fall within one window.
 *
 * @param {Set<number>} minutes
 * @returns {boolean}
 */
function hasBusyWindow(minutes) {
  const sorted = [...minutes].sort((a, b) => a - b);
  return sorted.some((first, i) => {
    const last = sorted[i + MIN_MINUTES - 1];
    return last !== undefined && last - first < WINDOW_MINUTES;
  });
}

/**
 * Adds an item to a set, and drops the oldest items if the set then exceeds the limit.
 *
 * @template T
 * @param {Set<T>} set
 * @param {T} item
 * @param {number} limit
 * @returns {boolean} whether the item is new
 */
function remember(set, item, limit) {
  if (set.has(item)) {
    return false;
  }
  set.add(item);
  for (const oldest of set) {
    if (set.size <= limit) {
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
