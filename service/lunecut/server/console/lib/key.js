// The API key. It is kept for this tab only.

import { h, modal } from "./dom.js";

const STORED = "lunecut-key";
let asking;

export const currentKey = () => sessionStorage.getItem(STORED);

export function forgetKey() {
  sessionStorage.removeItem(STORED);
  location.reload();
}

async function ask(reason) {
  const plain = { pattern: "[ -~]+", title: "Plain letters, digits and punctuation" };
  const input = h("input", { type: "password", required: true, autocomplete: "off", ...plain });
  const answer = await modal(
    "This service needs a key",
    h("p", { class: "muted" }, "Whoever runs the service can give you one. It is kept until you close this tab."),
    reason && h("p", { class: "notice problem", role: "alert" }, reason),
    h("label", { class: "field" }, h("span", {}, "Key"), input),
    h("button", { class: "primary", value: "given" }, "Use this key"),
  );
  if (answer) sessionStorage.setItem(STORED, input.value.trim());
  return Boolean(answer);
}

/** Resolves to whether a key was given. `reason` says what is wrong with the last. Calls share an open question. */
export const askForKey = (reason) => (asking ??= ask(reason).finally(() => (asking = null)));
