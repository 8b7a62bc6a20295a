// Who the reader is. A control is offered only if `may` allows the role that its request needs.

import { get, unless } from "./api.js";
import { askForKey, currentKey } from "./key.js";

const ROLES = ["predict", "read", "review", "write", "admin"]; // each may do all that those before it may
let known;

export const may = (role) => ROLES.indexOf(known.role) >= ROLES.indexOf(role);

/** Resolves to the key's `name` and `role`. */
export async function learnAccess() {
  while (known?.key !== currentKey()) {
    const identity = await get("/whoami").catch(unless(403));
    if (identity) known = { ...identity, key: currentKey() };
    else if (!(await askForKey("That key may only read metrics."))) throw new Error("This key may only read metrics.");
  }
  return known;
}
