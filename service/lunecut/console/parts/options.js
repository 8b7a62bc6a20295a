// Forms built from the OpenAPI document, so that each option's name, range and default is written only once.

import { h } from "../lib/dom.js";
import { sentenceCase } from "../lib/format.js";
import { field, select } from "./fields.js";

let schemas;

/** The properties of one of the document's schemas. */
export async function optionsOf(name) {
  schemas ??= (await (await fetch("openapi.json")).json()).components.schemas;
  return schemas[name].properties;
}

const choiceText = (value) => (value === true ? "yes" : value === false ? "no" : String(value));
const withCode = (text) => text.split("`").map((piece, place) => (place % 2 ? h("code", {}, piece) : piece));

/** A control, and a function that reads it. That gives undefined for an option left at its default. */
function control(schema, given) {
  const forms = schema.anyOf ?? [schema];
  const choices = forms.flatMap((form) => form.enum ?? form.const ?? (form.type === "boolean" ? [true, false] : []));
  const typed = forms.find((form) => !form.enum && !form.const && /string|number|integer|array/.test(form.type));
  if (!typed) {
    const values = schema.default === undefined ? [undefined, ...choices] : choices;
    const texts = values.map((value, place) => [place, value === undefined ? "not set" : choiceText(value)]);
    const input = select(texts, values.indexOf(given ?? schema.default));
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

/** Fields for the named options, and `values()`: those that differ from their defaults. */
export function optionFields(properties, names, given = {}) {
  const controls = names.map((name) => [name, ...control(properties[name], given[name])]);
  const hint = (name) => withCode(properties[name].description);
  return {
    element: h(
      "div",
      { class: "fields" },
      controls.map(([name, input]) => field(sentenceCase(name), input, hint(name))),
    ),
    values: () =>
      Object.fromEntries(controls.map(([name, , read]) => [name, read()]).filter(([, v]) => v !== undefined)),
  };
}

export const otherThan = (properties, ...names) => Object.keys(properties).filter((name) => !names.includes(name));
