// auditsift's wire contract: subjects, and the batches on the events stream.

import { fileURLToPath } from "node:url";
import { Decompress } from "fzstd";
import protobuf from "protobufjs";

/**
 * These types list the fields of event.proto's messages that this detector reads.
 *
 * @typedef {object} Batch
 * @property {Event[]} events
 * @property {Record<string, string>} labels
 * @property {Record<string, string>} inferredLabels
 *
 * @typedef {object} Event
 * @property {number} timeMicros
 * @property {string} source
 * @property {number} line
 * @property {Request | null} request null for a log line
 *
 * @typedef {object} Request
 * @property {string} auditId
 * @property {boolean} counted
 * @property {string} component
 * @property {string} componentKind
 * @property {string} verb
 * @property {string} uri
 * @property {string} resource
 * @property {string} subresource
 * @property {number} code
 */

/**
 * These types list the fields of finding.proto's messages that this detector writes, by their JSON names.
 *
 * @typedef {object} Finding
 * @property {string} component
 * @property {"info" | "warning" | "critical"} severity
 * @property {string} title
 * @property {"active" | "ended"} state
 * @property {Record<string, string>} labels
 * @property {number} count
 * @property {boolean} undercounted
 * @property {string} firstSeen
 * @property {string} lastSeen
 * @property {string} actual
 * @property {string} expected
 * @property {string} fix
 * @property {Evidence[]} evidence
 *
 * @typedef {object} Evidence
 * @property {string} time
 * @property {string} source
 * @property {number} line
 * @property {string} auditID
 * @property {string} text
 */

export const EVENTS_STREAM = "EVENTS";
const MAX_DECODED_BYTES = 32 << 20;

const eventProto = fileURLToPath(new URL("../../proto/auditsift/v1/event.proto", import.meta.url));
const batchType = protobuf.loadSync(eventProto).lookupType("auditsift.v1.Batch");

/**
 * Returns the cluster of auditsift.events.<cluster>.<shard>, where "_2e" is the byte 0x2e.
 *
 * @param {string} subject
 * @returns {string}
 */
export function clusterOf(subject) {
  const token = subject.split(".")[2] ?? "";
  const cluster = decodeURIComponent(token.replaceAll("_", "%"));
  if (escape(cluster) !== token) {
    throw new Error(`${JSON.stringify(token)} is not an escaped cluster name`);
  }
  return cluster;
}

/**
 * @param {string} cluster
 * @param {string} detector
 * @returns {string}
 */
export function findingsSubject(cluster, detector) {
  return `auditsift.findings.${escape(cluster)}.${detector}`;
}

/**
 * Turns a name into one subject token. Each byte outside a-z, 0-9 and "-" becomes "_" and two hex digits.
 *
 * @param {string} name
 * @returns {string}
 */
function escape(name) {
  return name.replace(/[^a-z0-9-]/gu, (character) => Buffer.from(character).toString("hex").replace(/../g, "_$&"));
}

/**
 * Decodes a message of the events stream. It throws if the batch is damaged or has a later schema.
 *
 * @param {import("@nats-io/jetstream").JsMsg} message
 * @returns {Batch}
 */
export function decodeBatch({ headers, data }) {
  const schema = headers?.get("Auditsift-Schema");
  if (schema !== "1") {
    throw new Error(`its Auditsift-Schema is ${JSON.stringify(schema)}, not "1"`);
  }
  const encoding = headers?.get("Auditsift-Encoding");
  if (encoding !== "zstd" && encoding !== "identity") {
    throw new Error(`its Auditsift-Encoding is ${JSON.stringify(encoding)}, not "zstd" or "identity"`);
  }
  const batch = batchType.decode(encoding === "zstd" ? decompress(data) : data);
  // A number holds microseconds since 1970 exactly, until the year 2255.
  return /** @type {Batch} */ (batchType.toObject(batch, { defaults: true, longs: Number, enums: String }));
}

/**
 * Decompresses zstd block by block, so that it can stop at MAX_DECODED_BYTES.
 *
 * @param {Uint8Array} compressed
 * @returns {Uint8Array}
 */
function decompress(compressed) {
  /** @type {Uint8Array[]} */
  const blocks = [];
  let size = 0;
  new Decompress((block) => {
    size += block.length;
    if (size > MAX_DECODED_BYTES) {
      throw new Error(`it expands to over ${MAX_DECODED_BYTES} bytes`);
    }
    blocks.push(block);
  }).push(compressed, true);
  return Buffer.concat(blocks);
}

/**
 * Folds HyperShift's namespaces as auditsift does, so that one operator is one
 * problem across the fleet. Add any components.foldNamespaces here.
 *
 * @param {Request} request
 * @returns {string}
 */
export function componentOf({ component, componentKind }) {
  return componentKind === "COMPONENT_KIND_SERVICE_ACCOUNT" ? component.replace(/^clusters-[^/]*/, "clusters-*") : component;
}
