// Feeds the events stream to the rule, and publishes its findings.
//
// The program stores no state. Each start replays the retained stream, which rebuilds
// the counts, and auditsift's tracker ignores the revisions that it already has.

import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { ClusterState, NAME } from "./execpolling.js";
import { EVENTS_STREAM, clusterOf, decodeBatch, findingsSubject } from "./wire.js";

// The prefetch size must exceed the largest batch, which is 1 MiB.
const PREFETCH_BYTES = 4 << 20;

/** @param {string} address */
async function run(address) {
  const options = { servers: address.split(","), name: NAME, maxReconnectAttempts: -1, ...login(address) };
  const connection = await connect(options).catch((error) => {
    const hint = "is auditsift serve running, and are AUDITSIFT_NATS and its _TOKEN and _CA right?";
    throw new Error(`cannot reach NATS (${hint}): ${causeOf(error)}`);
  });
  const client = jetstream(connection);
  // Without a name this is an ordered consumer: it starts at the oldest batch and
  // delivers each batch once, in order, even across a reconnection.
  const consumer = await client.consumers.get(EVENTS_STREAM);
  const messages = await consumer.consume({ max_bytes: PREFETCH_BYTES });
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.once(signal, () => messages.stop());
  }
  console.error(`${NAME}: ready`);

  /** @type {Map<string, ClusterState>} */
  const clusters = new Map();
  for await (const message of messages) {
    let cluster, batch;
    try {
      cluster = clusterOf(message.subject);
      batch = decodeBatch(message);
    } catch (error) {
      console.error(`${NAME}: skipped the batch at ${message.seq}: ${causeOf(error)}`);
      continue;
    }
    const state = clusters.get(cluster) ?? new ClusterState();
    clusters.set(cluster, state);
    for (const finding of state.observe(batch)) {
      // A failure here ends the process. The next start replays the stream and publishes the finding again.
      await client.publish(findingsSubject(cluster, NAME), JSON.stringify({ ...finding, revision: message.seq }));
    }
  }
  await connection.close();
}

/**
 * Returns the token and TLS options that the environment asks for.
 *
 * @param {string} address
 */
function login(address) {
  const token = process.env.AUDITSIFT_NATS_TOKEN?.trim();
  const caFile = process.env.AUDITSIFT_NATS_CA;
  // The client checks an IP address's certificate against "localhost", unless it is given the host.
  const host = address.match(/^(?:\w+:\/\/)?([\d.]+)(?::\d+)?$/)?.[1];
  return {
    ...(token ? { token } : {}),
    // The client ignores the tls:// scheme. Without the tls option it would send the token to a broker that has no TLS.
    ...(caFile || address.includes("tls://") ? { tls: { caFile, host } } : {}),
  };
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}

try {
  await run(process.env.AUDITSIFT_NATS || "nats://127.0.0.1:4222");
} catch (error) {
  console.error(`${NAME}: ${causeOf(error)}`);
  process.exit(2);
}
