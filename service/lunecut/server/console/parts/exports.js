// A version's exports, and the choice of reasons that a query and a labelled file share.

import { download } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { action, form, outlet } from "./feedback.js";
import { disclosure, field, fieldGrid, select } from "./fields.js";
import { labelsOf } from "./rules.js";
import { versionPath } from "./versions.js";

export const USUAL_REASONS = 3;
const EXPORTS = [
  ["json", "JSON", "To import elsewhere, or load in Python"],
  ["text", "Text", "The rules, to read"],
  ["sql", "SQL", "One expression, for the label alone"],
  ["onnx", "ONNX", "For any ONNX runtime"],
];
const ENGINES = ["DuckDB", "Postgres", "SQLite", "Spark", "BigQuery", "Snowflake"];

export function reasonsChoice(version) {
  const given = labelsOf(version);
  const input = select([
    ["none", "None"],
    ["label", "For each row's label"],
    ...given.map((label, place) => [place, `For ${label}`]),
  ]);
  return {
    element: field("Reasons", input),
    values: () => ({ reasons: input.value === "none" ? 0 : USUAL_REASONS, reasons_for: given[input.value] }),
  };
}

export function exportChoices(version) {
  const errors = outlet();
  const save = (query) => download("GET", `${versionPath(version)}/export`, { query });
  const offer = ([format, name, use]) =>
    action([h("strong", {}, name), h("small", {}, use)], errors, () => save({ format }));
  const dialect = select(ENGINES.map((name) => [name.toLowerCase(), name]));
  const table = h("input", { required: true, placeholder: "schema.table", "data-option": "table" });
  const reasons = reasonsChoice(version);
  const query = form(
    errors,
    () => save({ format: "sql", dialect: dialect.value, table: table.value, ...reasons.values() }),
    fieldGrid("", field("Engine", dialect), field("Table", table), reasons.element),
    h("button", {}, "Download the query"),
  );
  return [
    h("div", { class: "exports" }, EXPORTS.map(offer)),
    disclosure("A whole query, with probabilities and reasons", query),
    errors,
  ];
}
