// Form controls, all of them the browser's own underneath.

import { h, newId } from "../lib/dom.js";

export function field(name, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const label = h("label", { for: control.id }, name);
  if (control.role === "group") control.ariaLabel = name;
  const kind = control.matches("textarea, [role=group]") ? "field whole" : "field";
  return h("div", { class: kind }, label, control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

/** Fields side by side. `kind` is "two" or "three" for at most that many across, and "" for as many as fit. */
export const fieldGrid = (kind, ...fields) => h("div", { class: `fields ${kind}` }, fields);

/** Each choice is a text or a [value, text] pair. */
export function select(choices, chosen, attributes) {
  const option = (choice) => {
    const [value, text = value] = [choice].flat();
    return h("option", { value, selected: value === chosen }, text);
  };
  return h("select", attributes, choices.map(option));
}

/** Gives a select other choices. It keeps its value if that is among them, and else takes the first. */
export function offerChoices(control, choices) {
  const { value } = control;
  control.replaceChildren(...select(choices).options);
  control.value = value;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
}

/** A box for each choice, as `select` takes them, and a function that gives the ticked values. */
export function checkboxes(choices, ticked = []) {
  const box = ([value, text = value]) =>
    h("label", {}, h("input", { type: "checkbox", value, checked: ticked.includes(value) }), h("span", {}, text));
  const boxes = choices.map((choice) => box([choice].flat()));
  const group = h("div", { role: "group", class: "checks" }, boxes);
  return [group, () => [...group.querySelectorAll(":checked")].map(({ value }) => value)];
}

/** Radio buttons that look like one switch, from [value, text] pairs. */
export function segments(title, choices, chosen, choose) {
  const name = newId();
  const segment = ([value, text]) => {
    const radio = h("input", { type: "radio", name, value, checked: value === chosen, onchange: () => choose(value) });
    return h("label", {}, radio, h("span", {}, text));
  };
  return h("div", { class: "segments", role: "radiogroup", "aria-label": title }, choices.map(segment));
}

/** Gives a text input a list of suggestions. The list must be put in the page. */
export function suggestions(input, values) {
  const list = h("datalist", { id: newId() }, ...select(values).options);
  input.setAttribute("list", list.id);
  return list;
}

/** For a model's name, which goes into a path before the service can check it. */
export function nameInput(value) {
  const rule = { pattern: "[A-Za-z0-9][\\w.\\-]*", title: "Letters, digits, dots, dashes and underscores" };
  return h("input", { value, required: true, maxlength: 100, "data-option": "name", ...rule });
}

/** Resolves to the file that the reader picks, or to null. */
export const pickFile = () =>
  new Promise((resolve) => {
    const input = h("input", { type: "file", onchange: () => resolve(input.files[0]), oncancel: () => resolve(null) });
    input.click();
  });

export const disclosure = (title, ...children) =>
  h("details", {}, h("summary", {}, title), h("div", { class: "stack" }, children));
