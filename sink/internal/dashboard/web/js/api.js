// The server's HTTP API. Paths are relative, for the sake of a proxy's prefix.

const patience = 20_000;

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
async function call(method, path, body) {
  const response = await send(path, { method, ...(body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }) });
  if (response.ok && method !== "GET") return /** @type {T} */ (undefined);
  /** @type {(T & {error?: string}) | undefined} */
  const answer = await response.json().catch(() => undefined);
  if (!response.ok) throw new Error(answer?.error ?? `the server answered ${response.status}`);
  if (!answer) throw new Error("the answer was not JSON; a proxy may want you to sign in again");
  return answer;
}

/**
 * @param {string} path
 * @param {RequestInit} [request]
 */
function send(path, request) {
  return fetch(path, { ...request, cache: "no-store", signal: AbortSignal.timeout(patience) }).catch(() => {
    throw new Error("the server does not answer");
  });
}

/**
 * @template T
 * @param {"problems" | "findings" | "clusters"} name
 * @param {Record<string, string>} [filter]
 * @returns {Promise<T[]>}
 */
async function everyPage(name, filter) {
  const items = [];
  let next = "";
  do {
    /** @type {Record<typeof name, T[]> & {next?: string}} */
    const page = await call("GET", `v1/${name}?${new URLSearchParams({ ...filter, limit: "1000", next })}`);
    items.push(...page[name]);
    next = page.next ?? "";
  } while (next);
  return items;
}

/** A server that has lost its broker still answers, from memory. */
async function whyUnready() {
  const response = await send("readyz");
  const reason = await response.text();
  return response.status === 503 ? reason.trim() : "";
}

/** @param {Problem} problem */
function pathOf(problem) {
  return `v1/problems/${encodeURIComponent(problem.id)}`;
}

/** @type {Source} */
export const serverSource = {
  async snapshot() {
    /** @type {[Problem[], Cluster[], Status, {mutes: Mute[]}, string]} */
    const [problems, clusters, status, { mutes }, unready] = await Promise.all([
      everyPage("problems"),
      everyPage("clusters"),
      call("GET", "v1/status"),
      call("GET", "v1/mutes"),
      whyUnready(),
    ]);
    return { problems, clusters, server: { ...status, mutes, unready } };
  },
  findings: (problem) => everyPage("findings", { problem: problem.id }),
  preview: (problem) => call("GET", `${pathOf(problem)}/preview`),
};

/**
 * @param {Omit<Mute, "id">} mute
 * @returns {Promise<void>}
 */
export function addMute(mute) {
  return call("POST", "v1/mutes", mute);
}

/**
 * @param {Mute} mute
 * @returns {Promise<void>}
 */
export function removeMute(mute) {
  return call("DELETE", `v1/mutes/${encodeURIComponent(mute.id)}`);
}

/**
 * @param {Problem} problem
 * @returns {Promise<void>}
 */
export function fileProblem(problem) {
  return call("POST", `${pathOf(problem)}/file`, {});
}

/**
 * @param {Problem} problem
 * @param {{key: string, sink?: string}} ticket
 * @returns {Promise<void>}
 */
export function linkProblem(problem, ticket) {
  return call("POST", `${pathOf(problem)}/link`, ticket);
}
