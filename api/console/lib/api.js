// Calls the public API with the signed-in key.

import { saveFile, sleep } from "./dom.js";
import { signOut, storedKey } from "./session.js";

const MAX_ATTEMPTS = 3;
const MAX_PAGE_SIZE = 1000;

/** A refusal, or a failure to get any answer. */
export class Problem extends Error {
  /** @param {string} code @param {Values} [members] The fields of the RFC 9457 problem document. */
  constructor(code, members = {}) {
    super(members.detail ?? code);
    this.code = code;
    this.members = members;
  }

  /** Whether sending the request again at once would get the same answer. */
  get isFinal() {
    return this.members.status < 500 || this.code === "degraded";
  }
}

/**
 * The sequence number of this tab's latest write to each partition. Lists wait until they include those writes.
 * @type {Map<string, number>}
 */
const written = new Map();

/**
 * The Idempotency-Key of each request whose success the console has not seen yet.
 * @type {Map<string, string>}
 */
const unconfirmed = new Map();

/** Called when a page loads. The page shows the current state, so repeating a request after that is deliberate. */
export const forgetUnconfirmed = () => unconfirmed.clear();

/**
 * Adds a query string to a path, leaving out empty values.
 * @param {string} path
 * @param {Values} [query]
 */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * @param {string} path Relative to `/v1/`.
 * @param {{method?: string, body?: BodyInit, headers?: Record<string, string>, key?: string,
 *   signal?: AbortSignal}} [options]
 */
export async function request(path, { key, headers, ...options } = {}) {
  const authorization = `Bearer ${key ?? storedKey()}`;
  const response = await fetch(`v1/${path}`, {
    ...options,
    cache: "no-store",
    headers: { authorization, ...headers },
  }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && !key) signOut();
  const problem = await response.json().catch(unreachable);
  throw new Problem(problem.code ?? "unreachable", problem);
}

/** @returns {never} */
function unreachable() {
  throw new Problem("unreachable");
}

/**
 * A GET that sees this tab's writes.
 * @param {string} path
 * @param {Values} [query]
 */
function read(path, query) {
  const after = [...written].map((position) => position.join("-")).join(",");
  return request(withQuery(path, query), { headers: after ? { "tillroll-after": after } : {} });
}

/**
 * @param {string} path
 * @param {Values} [query]
 * @returns {Promise<any>}
 */
export const get = async (path, query) => (await read(path, query)).json().catch(unreachable);

/**
 * Reads a list page by page, until it ends or has given at least `most` rows.
 * @param {string} path
 * @param {Values} [query]
 * @returns {Promise<any[]>}
 */
export async function getAll(path, query = {}, most = Number.POSITIVE_INFINITY) {
  const rows = [];
  let cursor = "";
  do {
    const page = await get(path, { ...query, cursor, limit: MAX_PAGE_SIZE });
    rows.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor && rows.length < most);
  return rows;
}

/**
 * Saves a reply under the name that the server gives it.
 * @param {string} path
 * @param {Values} query
 */
export async function download(path, query) {
  const response = await read(path, query);
  const name = /filename="([^"]+)"/.exec(response.headers.get("content-disposition") ?? "")?.[1];
  // A file that was cut short must not be saved as if it were whole.
  const contents = await response.blob().catch(unreachable);
  saveFile(contents, name ?? "tillroll.csv");
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Values} [body]
 * @param {number} [version] The request is refused if the record has another version.
 * @param {Record<string, string>} [more] Other headers.
 */
function send(method, path, body, version, more) {
  const headers = { "content-type": "application/json", ...(version && { "if-match": `"${version}"` }), ...more };
  return request(path, { method, body: body && JSON.stringify(body), headers });
}

/**
 * Sends a request that has a body but changes nothing, such as a quote.
 * @param {string} path
 * @param {Values} body
 * @param {number} [version]
 * @returns {Promise<any>}
 */
export const sendQuery = async (path, body, method = "POST", version = undefined) =>
  (await send(method, path, body, version)).json().catch(unreachable);

/**
 * @param {string} method
 * @param {string} path
 * @param {Values} body
 * @param {number} [version]
 */
export const dryRun = (method, path, body, version) => sendQuery(path, { ...body, dry_run: true }, method, version);

/**
 * Sends a change. A request keeps its Idempotency-Key until it succeeds, whether this function or the user retries it.
 * @param {string} method
 * @param {string} path
 * @param {Values} [body]
 * @param {number} [version]
 * @returns {Promise<any>}
 */
export async function write(method, path, body, version) {
  const identity = JSON.stringify([method, path, body]);
  const key = unconfirmed.get(identity) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unconfirmed.set(identity, key);
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await send(method, path, body, version, { "idempotency-key": key });
      const reply = await response.json().catch(unreachable);
      unconfirmed.delete(identity);
      noteWritten(response.headers.get("tillroll-position"));
      return reply;
    } catch (error) {
      if (!(error instanceof Problem) || error.isFinal || attempt === MAX_ATTEMPTS) throw error;
      await sleep(500 * attempt);
    }
  }
}

/** @param {string} path @param {Values} [body] */
export const post = (path, body) => write("POST", path, body);

/** @param {string | null | undefined} positions Such as `2-1047,5-88`. */
export function noteWritten(positions) {
  for (const position of positions?.split(",") ?? []) {
    const [partition, sequence] = position.split("-");
    written.set(partition, Math.max(Number(sequence), written.get(partition) ?? 0));
  }
}
