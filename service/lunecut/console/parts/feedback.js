// What an action says while it runs and when it fails, in the place where it was asked for.

import { fill, h, newId } from "../lib/dom.js";

export const problem = (error, ...more) =>
  h("div", { class: "notice problem", role: "alert" }, h("span", {}, error.message), more);

export const notices = (kind, texts) => texts.map((text) => h("p", { class: `notice ${kind}` }, text));

/** An empty place, for `attempt` to write in. */
export const outlet = () => h("div", { class: "outlet" });

/** Runs `work` unless `control` is still busy. It is not disabled, since it would lose the keyboard's focus. */
export async function attempt(control, place, work) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  fill(place);
  try {
    await work();
  } catch (error) {
    fill(place, problem(error));
    place.scrollIntoView({ block: "nearest" });
  } finally {
    control.ariaBusy = null;
  }
}

export function action(text, place, work, attributes) {
  const button = h("button", { type: "button", onclick: () => attempt(button, place, work), ...attributes }, text);
  return button;
}

export function form(place, work, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(event.target, place, work);
  };
  return h("form", { class: "stack", onsubmit }, children);
}

/** A button that asks before it runs `work`. */
export function deletion(question, consequence, place, work, text = "Delete") {
  const ask = () =>
    new Promise((resolve) => {
      const id = newId();
      const onclose = () => {
        dialog.remove();
        resolve(dialog.returnValue === "delete");
      };
      const answer = (text, value, kind) => h("button", { class: kind, onclick: () => dialog.close(value) }, text);
      const answers = h("div", { class: "row end" }, answer("Keep it", "keep"), answer("Delete", "delete", "danger"));
      const words = [h("h2", { id }, question), h("p", { class: "muted" }, consequence)];
      const dialog = h("dialog", { "aria-labelledby": id, onclose }, h("div", { class: "stack" }, words, answers));
      document.body.append(dialog);
      dialog.showModal();
    });
  return action(text, place, async () => (await ask()) && work(), { class: "quiet" });
}
