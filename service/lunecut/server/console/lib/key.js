// The API key. It is kept for this tab only.

import { h } from "./dom.js";

const STORED = "lunecut-key";
let asking;

export const currentKey = () => sessionStorage.getItem(STORED);

export function showKeyButton() {
  document.querySelector("#key").hidden = !currentKey();
}

export function forgetKey() {
  sessionStorage.removeItem(STORED);
  location.reload();
}

/** Resolves to whether a key was given. `reason` says what is wrong with the last one. Calls that are refused together share one question. */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      required: true,
      pattern: "[ -~]+",
      title: "Plain letters, digits and punctuation",
      autocomplete: "off",
    });
    const finish = (isGiven) => {
      if (isGiven) sessionStorage.setItem(STORED, input.value.trim());
      dialog.remove();
      asking = null;
      showKeyButton();
      resolve(isGiven);
    };
    const submit = (event) => {
      event.preventDefault();
      finish(true);
    };
    const dialog = h(
      "dialog",
      { "aria-label": "API key", onclose: () => finish(false) },
      h(
        "form",
        { class: "stack", onsubmit: submit },
        h("h2", {}, "This service needs a key"),
        h("p", { class: "muted" }, "Whoever runs the service can give you one. It is kept until you close this tab."),
        reason && h("p", { class: "notice problem", role: "alert" }, reason),
        h("label", { class: "field" }, h("span", {}, "Key"), input),
        h("button", { class: "primary" }, "Use this key"),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
