// The public HTTP API, which is all that the console uses.

import { h } from "./dom.js";
import { askForKey, currentKey } from "./key.js";

// Relative to the page, which a proxy may serve under a sub-path.
export const API = new URL("api/v1", document.baseURI).pathname;

/** `message` is the API's own sentence. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export async function send(method, path, { query = {}, body, accept = "*/*" } = {}) {
  const key = currentKey();
  const reply = await fetch(API + path + queryString(query), {
    method,
    headers: { accept, ...(key && { authorization: `Bearer ${key}` }) },
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Refusal("The service cannot be reached. Check that it is running, and try again.", 0);
  });
  if (reply.ok) return reply;
  const { detail = `The service answered ${reply.status}.` } = await reply.json().catch(() => ({}));
  if (reply.status === 401 && (key !== currentKey() || (await askForKey(detail)))) {
    return send(method, path, { query, body, accept });
  }
  throw new Refusal(detail, reply.status);
}

const json = async (method, path, options) => (await send(method, path, options)).json();

export const get = (path, query) => json("GET", path, { query });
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

/** For `catch`: null in place of a refusal with one of these statuses. */
export const unless =
  (...statuses) =>
  (error) => {
    if (!statuses.includes(error.status)) throw error;
    return null;
  };

/** A plain link could not carry the key. */
export async function download(method, path, options, name) {
  const reply = await send(method, path, options);
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name ?? reply.headers.get("content-disposition").split('"')[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
