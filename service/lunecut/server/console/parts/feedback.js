// What an action says while it runs and when it fails, in the place where it was asked for.

import { may } from "../lib/access.js";
import { button, fill, h, modal } from "../lib/dom.js";
import { sentenceCase, sentences } from "../lib/format.js";

export const problem = (error, ...more) =>
  h("div", { class: "notice problem", role: "alert" }, h("span", {}, error.message), more);

/** One for each text, or list of texts, that is given. */
export const notices = (kind, ...texts) =>
  texts.flat().map((text) => text && h("p", { class: `notice ${kind}` }, text));

/** An empty place, for `attempt` to write in. */
export const outlet = () => h("div", { class: "outlet" });

/** The page's fields for the options that can settle a refusal. `data-value` narrows one to a single column. */
const settlingFields = ({ options = {} }) =>
  Object.entries(options).flatMap(([name, values]) =>
    [...document.querySelectorAll(`[data-option~="${CSS.escape(name)}"]`)].filter(
      ({ dataset }) => dataset.value === undefined || values.includes(dataset.value),
    ),
  );

/** Shows an error at `place`. If fields can settle it, it names them, opens them and goes to the first. */
export function explain(error, place) {
  const fields = [...new Set(settlingFields(error))];
  const names = fields.map((field) => `“${field.labels?.[0]?.textContent ?? field.ariaLabel}”`);
  const subject = error.subject && !names.length && `${sentenceCase(error.subject.replaceAll(".", " "))}:`;
  const remedy = names.length > 0 && `To go on, change ${names.join(" or ")}.`;
  fill(place, problem({ message: sentences(subject, error.message, remedy) }));
  for (const field of fields) {
    field.closest("details")?.setAttribute("open", "");
    field.ariaInvalid = "true";
    field.addEventListener("input", () => (field.ariaInvalid = null), { once: true });
  }
  (fields[0]?.querySelector("input") ?? fields[0])?.focus();
  place.scrollIntoView({ block: "nearest" }); // last, since a phone may not have room for both
}

/** Runs `work` unless `control` is still busy. It is not disabled, since it would lose the keyboard's focus. */
export async function attempt(control, place, work) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  fill(place);
  try {
    await work();
  } catch (error) {
    explain(error, place);
  } finally {
    control.ariaBusy = null;
  }
}

/** The second click of a double click is no second request, however quickly the first was answered. */
export function action(text, place, work, attributes) {
  return button(text, (event) => event.detail > 1 || attempt(event.currentTarget, place, work), attributes);
}

/** Runs `work`, and if that would break callers, offers to run it again with `force`. */
export async function unlessBreaking(place, work) {
  try {
    await work(false);
  } catch (error) {
    if (!["breaks_callers", "breaks_unnamed_rows"].includes(error.code)) throw error;
    const anyway = action("Do it anyway", place, () => work(true));
    fill(place, problem(error, anyway));
  }
}

export function form(place, work, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    for (const field of event.target.querySelectorAll("[aria-invalid]")) field.ariaInvalid = null;
    attempt(event.target, place, work);
  };
  return h("form", { class: "stack", onsubmit }, children);
}

/** Resolves to whether the reader chose the second of the two answers, which loses something. */
export async function confirmed(question, consequence, [safe, risky]) {
  const answers = [h("button", {}, safe), h("button", { class: "danger", value: risky }, risky)];
  const words = h("p", { class: "muted" }, consequence);
  return (await modal(question, words, h("div", { class: "row end" }, answers))) === risky;
}

/** A button that asks before it runs `work`. */
export function deletion(question, consequence, place, work, text = "Delete") {
  const ask = () => confirmed(question, consequence, ["Keep it", "Delete"]);
  return action(text, place, async () => (await ask()) && work(), { class: "quiet", hidden: !may("write") });
}
