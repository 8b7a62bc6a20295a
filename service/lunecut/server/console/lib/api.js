// The public HTTP API, which is all that the console uses.

import { h } from "./dom.js";
import { askForKey, currentKey } from "./key.js";

// Relative to the page, which a proxy may serve under a sub-path.
export const API = new URL("api/v1", document.baseURI).pathname;
const TRIES = 4;
const PAUSE_MS = 500;
const PASSING = [502, 503, 504];

/**
 * `options` names those that can settle it, each with any values to offer. The message is then the cause alone.
 * `subject` is the option whose value is at fault, which that cause does not name.
 * Branch on `code` or `status`, never on the message.
 */
export class Refusal extends Error {
  constructor(message, status, options = {}, code = null, subject = null) {
    super(message);
    Object.assign(this, { status, options, code, subject });
  }
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Writes that may or may not have been carried out. If the reader asks for one again, it keeps its key.
const unsettled = new Map();
let reconnecting;

/** Resolves once the service answers, to whether it had been out of reach. */
function reconnect() {
  const wait = async () => {
    const notice = document.querySelector("#offline");
    const isOutOfReach = (reply) => !reply || PASSING.includes(reply.status);
    while (isOutOfReach(await exchange("healthz", { cache: "no-store" }))) {
      notice.hidden = false;
      await pause(PAUSE_MS);
    }
    const wasLost = !notice.hidden;
    notice.hidden = true;
    return wasLost;
  };
  return (reconnecting ??= wait().finally(() => (reconnecting = null)));
}

function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** A whole reply, or null if the connection broke on the way. */
const exchange = (url, request) =>
  fetch(url, request)
    .then(async (reply) => ({ status: reply.status, headers: reply.headers, blob: await reply.blob() }))
    .catch(() => null);

/** Waits out a lost connection, and a `patient` call also a service that is down. No write is done twice. */
export async function send(method, path, { query = {}, body, accept = "*/*", patient = false } = {}) {
  const url = API + path + queryString(query);
  const content = body instanceof Blob ? body : JSON.stringify(body);
  const call = [method, url, ...(body instanceof Blob ? [body.size, body.lastModified] : [content])].join(" ");
  const once = method === "GET" ? null : (unsettled.get(call) ?? newKey());
  for (let failures = 0, wasCut = false; ;) {
    const key = currentKey();
    const headers = {
      accept,
      ...(key && { authorization: `Bearer ${key}` }),
      ...(once && { "idempotency-key": once }),
    };
    const reply = await exchange(url, { method, headers, body: content });
    if (!reply || PASSING.includes(reply.status)) {
      wasCut = true;
      if ((await reconnect()) || patient || ++failures < TRIES) {
        await pause(PAUSE_MS * (patient ? 2 : failures));
        continue;
      }
      if (once) unsettled.set(call, once);
      if (!reply) throw new Refusal("The connection broke each time. If you sent a file, choose it again.", 0);
    } else {
      unsettled.delete(call);
    }
    if (reply.status < 300 || (wasCut && method === "DELETE" && reply.status === 404)) return reply;
    const { cause, detail, options, code } = await new Response(reply.blob).json().catch(() => ({}));
    if (reply.status === 401) {
      const reason = code === "key_revoked" ? detail : key && "That key is wrong. The service does not know it.";
      if (key !== currentKey() || (await askForKey(reason))) continue;
      throw new Refusal("This service needs a key. Reload the page to give one.", 401);
    }
    const subject = Object.keys(options ?? {}).find((name) => detail === `${name}: ${cause}`);
    throw new Refusal(cause ?? detail ?? `The service answered ${reply.status}.`, reply.status, options, code, subject);
  }
}

const json = async (method, path, options) => JSON.parse(await (await send(method, path, options)).blob.text());

export const get = (path, query) => json("GET", path, { query });
export const poll = (path, query) => json("GET", path, { query, patient: true });
export const post = (path, body, query) => json("POST", path, { body, query });
export const put = (path, body, query) => json("PUT", path, { body, query });
export const remove = (path) => send("DELETE", path);

/** Every item of a paged list. */
export async function getAll(path, query) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...query, cursor, limit: 1000 });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** For `catch`: null in place of a refusal with one of these statuses or codes. */
export const unless =
  (...expected) =>
  (error) => {
    if (!expected.includes(error.status) && !expected.includes(error.code)) throw error;
    return null;
  };

/** A plain link could not carry the key. Resolves to the reply's headers. */
export async function download(method, path, options, name) {
  const { blob, headers } = await send(method, path, options);
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name ?? headers.get("content-disposition").split('"')[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return headers;
}
