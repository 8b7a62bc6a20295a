// A prediction as a shell command.

import { API } from "./api.js";
import { currentKey } from "./key.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const escaped = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** The key is left to a variable, and whatever a terminal would act on is escaped. */
export function curlCommand(path, body) {
  return [
    `curl ${quoted(location.origin + API + path)}`,
    currentKey() && '-H "Authorization: Bearer $LUNECUT_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(JSON.stringify(body).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escaped))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
