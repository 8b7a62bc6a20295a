// Forms built from the OpenAPI document, so that each option's name, range and default is written only once.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentenceCase } from "../lib/format.js";
import { checkboxes, field, fieldGrid, select } from "./fields.js";

const TITLES = { label: "Label column", numeric: "Read as numbers", categorical: "Read as categories" };
const LABEL_ANSWERS = ["missing_labels", "similar_labels", "label_is_class"];

let schemas;

/** The properties of one of the document's schemas. */
export async function optionsOf(name) {
  schemas ??= (await get("/../../openapi.json")).components.schemas; // beside `api/v1`
  return schemas[name].properties;
}

const choiceText = (value) => (value === true ? "yes" : value === false ? "no" : String(value));
const withCode = (text) => text.split("`").map((piece, place) => (place % 2 ? h("code", {}, piece) : piece));

/** A control, and a function that reads it. That gives undefined for an option left at its default. */
function control(schema, given, offered) {
  if (schema.type === "array" && offered.length) return checkboxes([...new Set([...offered, ...(given ?? [])])], given);
  const forms = schema.anyOf ?? [schema];
  const own = forms.flatMap((form) => form.enum ?? form.const ?? (form.type === "boolean" ? [true, false] : []));
  const choices = offered.length ? offered : own;
  const typed = forms.find((form) => !form.enum && !form.const && /string|number|integer|array/.test(form.type));
  if (!typed || offered.length) {
    const values = schema.default === undefined ? [undefined, ...choices] : choices;
    const texts = values.map((value, place) => [place, value === undefined ? "not set" : choiceText(value)]);
    const input = select(texts, values.indexOf(given ?? schema.default), {
      "data-unset": values.indexOf(schema.default),
    });
    return [input, () => (values[input.value] === schema.default ? undefined : values[input.value])];
  }
  const isNumber = /number|integer/.test(typed.type);
  const range = isNumber && !choices.length && { type: "number", step: typed.type === "integer" ? 1 : "any" };
  const input = h("input", { ...range, placeholder: schema.default, value: given === schema.default ? null : given });
  const read = () => {
    if (input.value === "") return undefined;
    if (typed.type === "array") return input.value.split(",").map((text) => text.trim());
    return isNumber && Number.isFinite(+input.value) ? +input.value : input.value;
  };
  return [input, read];
}

/** Fields for the named options, and `values()`: those that differ from their defaults. `offered` has values to pick from. */
export function optionFields(properties, names, given = {}, offered = {}) {
  const controls = names.map((name) => [name, ...control(properties[name], given[name], offered[name] ?? [])]);
  for (const [name, input] of controls) input.dataset.option = name;
  const hint = (name) => withCode(properties[name].description ?? "");
  return {
    element: fieldGrid(
      "",
      ...controls.map(([name, input]) => field(TITLES[name] ?? sentenceCase(name), input, hint(name))),
    ),
    values: () =>
      Object.fromEntries(controls.map(([name, , read]) => [name, read()]).filter(([, v]) => v !== undefined)),
  };
}

/** The other options that one field can hold, which leaves out those that are records. */
export const otherThan = (properties, ...names) =>
  Object.keys(properties).filter((name) => !names.includes(name) && !properties[name].anyOf?.[0].$ref);

/** An option's value in words, without the parts of a record that are not set. */
export function optionText(value) {
  if (value == null) return "";
  if (typeof value !== "object")
    return choiceText(typeof value === "number" && value % 1 ? +value.toPrecision(4) : value);
  if (Array.isArray(value)) return value.map(optionText).join(" and ");
  const isRecord = (part) => part?.constructor === Object;
  return Object.entries(value)
    .filter(([, part]) => optionText(part))
    .map(([name, part]) => (isRecord(part) ? `${name} (${optionText(part)})` : `${name} ${optionText(part)}`))
    .join(", ");
}

/** What was said of one column's labels does not hold for another's, so choosing the label column clears it. */
export function clearLabelAnswers(form) {
  form.addEventListener("change", ({ target }) => {
    if (target.dataset.option !== "label") return;
    for (const name of LABEL_ANSWERS) {
      for (const picker of form.querySelectorAll(`select[data-option=${name}]`)) picker.value = picker.dataset.unset;
    }
  });
  return form;
}
