// How a file was read, with its label, its roles and its columns' kinds open to correction.

import { may } from "../lib/access.js";
import { download, get, remove } from "../lib/api.js";
import { button, go, h, link, reload } from "../lib/dom.js";
import { commonestFirst, count, counted, NONE, percent, when } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { unsaved } from "../lib/memory.js";
import { fileOf, upload } from "../lib/uploads.js";
import { datasetHeading, editText, readingWarnings } from "../parts/datasets.js";
import { action, attempt, deletion, form, outlet } from "../parts/feedback.js";
import { disclosure, field, fieldGrid, pickFile, select } from "../parts/fields.js";
import { badge, caption, card, facts, gauge, meter, muted, table } from "../parts/layout.js";
import { clearLabelAnswers, optionFields, optionsOf, otherThan } from "../parts/options.js";

const KINDS = ["numeric", "categorical", "text", "ignored"];
const ROLES = [
  ["id", "Id column", "Names a row in your own system."],
  ["group", "Group column", "Its rows stay on one side of every split."],
  ["time", "Time column", "Scores come from the latest rows."],
];
const SEPARATORS = { ",": "comma", ";": "semicolon", "\t": "tab", " ": "spaces", "|": "pipe" };
const DIRECTIVES = { Y: "YYYY", y: "YY", m: "MM", d: "DD", H: "hh", I: "hh", M: "mm", S: "ss", f: "fff", p: "AM" };
const DATE_WORDS = { b: "Jan", B: "January", a: "Mon", A: "Monday", z: "+hh:mm", Z: "UTC" };
const PREVIEW_ROWS = 8;

export async function datasetPage(_, id) {
  const [dataset, { items: rows }, properties] = await Promise.all([
    get(`/datasets/${id}`),
    get(`/datasets/${id}/rows`, { limit: PREVIEW_ROWS }),
    optionsOf("ReadOptions"),
  ]);
  const marks = new Marks(Object.keys(dataset.classes));
  const names = dataset.columns.map(({ name }) => name).toSpliced(dataset.label_position, 0, dataset.label);
  // Unrounded and uncut, since this is where the reader checks how the cells were read.
  const preview = names.map((name) => [
    name,
    (row) => h("div", { class: "value" }, name === dataset.label ? marks.tag(row[name]) : String(row[name] ?? NONE)),
    rows.some((row) => typeof row[name] === "number") && "number",
  ]);
  const top = datasetHeading(dataset);
  return [
    top,
    readingWarnings(dataset),
    h(
      "div",
      { class: "columns wide-left" },
      columnsCard(dataset, names, properties, top),
      h("div", { class: "stack" }, classesCard(dataset, marks), fileCard(dataset)),
    ),
    card("First rows", null, table("First rows", preview, rows)),
  ];
}

function columnsCard(dataset, names, properties, top) {
  const isOpen = !dataset.edits.length && may("write"); // to correction
  const corrections = new Map(KINDS.flatMap((kind) => dataset.options[kind].map((name) => [name, kind])));
  const kindPicker = ({ name, kind }) =>
    select(KINDS, kind, {
      "aria-label": `Kind of ${name}`,
      "data-option": KINDS.join(" "),
      "data-value": name,
      onchange: (event) => corrections.set(name, event.target.value),
    });
  const written = (format) =>
    format.replace(/%(.)/g, (whole, letter) => DIRECTIVES[letter] ?? DATE_WORDS[letter] ?? whole);
  const remark = ({ reason, date_format, unit }) =>
    reason ?? (date_format ? `A date, written ${written(date_format)}` : unit && `In ${unit}`);
  const roleBadges = (name) =>
    ROLES.filter(([role]) => dataset.roles?.[role] === name).map(([role]) => [" ", badge(role, "accent")]);
  const parts = [
    ["Column", (column) => [h("strong", {}, column.name), roleBadges(column.name), caption(remark(column))]],
    ["Kind", isOpen ? kindPicker : ({ kind }) => kind, "compact"],
    ["Missing", ({ missing }) => count(missing), "number"],
  ];
  const columns = table("Columns", parts, dataset.columns);
  const next = link(
    `/datasets/${dataset.id}/${isOpen ? "edit" : "train"}`,
    isOpen ? "Find wrong labels" : "Train a model",
    "button primary",
  );
  if (!isOpen) return card("Columns", may("write") && next, columns);

  const errors = outlet();
  const label = select(names, dataset.label, { "data-option": "label" });
  const roles = roleFields(dataset, names);
  const others = otherThan(properties, "label", ...KINDS, ...ROLES.map(([role]) => role));
  const more = optionFields(properties, others, dataset.options);
  const readAgain = async (tab = "") => {
    const file = fileOf(dataset.id) ?? (await pickFile());
    if (!file) throw new Error("The changes need the file. Choose it, or discard them.");
    const ofKind = (kind) => names.filter((name) => name !== label.value && corrections.get(name) === kind);
    // Other reading options may rename the columns, so the label is named only if it was chosen.
    const chosen = label.value === dataset.label ? dataset.options.label : label.value;
    const kinds = Object.fromEntries(KINDS.map((kind) => [kind, ofKind(kind)]));
    const options = { name: dataset.name, label: chosen, ...roles.values(), ...kinds, ...more.values() };
    const path = await upload(file, { ...options, replaces: dataset.id });
    unsaved.loss = null;
    // The earlier reading may be gone now, so Back must not lead to it.
    location.replace(`#${path}${tab}`);
  };
  const hint = fileOf(dataset.id)
    ? "The file is read again."
    : "You will be asked for the same file, to read it again.";
  const buttons = [h("button", { class: "primary" }, "Apply changes"), button("Discard", reload)];
  const apply = h("div", { class: "row pinned", hidden: true }, buttons, muted(hint));
  const fields = [
    field("Label column", label),
    roles.element,
    columns,
    disclosure("More reading options", more.element),
  ];
  const corrector = form(errors, readAgain, fields, errors, apply);
  corrector.addEventListener("input", () => {
    apply.hidden = false;
    next.hidden = true;
    unsaved.loss = "Your changes to how the file is read have not been applied.";
  });
  // Editing and training must see the changes, so their tabs apply them on the way.
  top.querySelector(".tabs").addEventListener("click", (event) => {
    if (apply.hidden || !event.target.hash) return;
    event.preventDefault();
    attempt(corrector, errors, () => readAgain(event.target.hash.split(dataset.id)[1]));
  });
  return card("Columns", next, clearLabelAnswers(corrector));
}

/** A picker for each role, and `values()`: null leaves a role to be found, and an empty name means none. */
function roleFields({ roles, options }, names) {
  const values = [null, "", ...names];
  const pickers = ROLES.map(([role]) => {
    const found = roles && options[role] === null ? `Automatic: ${roles[role] ?? "none"}` : "Automatic";
    const texts = [found, "None", ...names].map((text, place) => [place, text]);
    return select(texts, options[role] === null ? 0 : values.indexOf(roles[role] ?? ""), { "data-option": role });
  });
  const fields = ROLES.map(([, title, hint], place) => field(title, pickers[place], hint));
  return {
    element: fieldGrid("", fields),
    values: () => Object.fromEntries(ROLES.map(([role], place) => [role, values[pickers[place].value]])),
  };
}

function classesCard(dataset, marks) {
  const classes = commonestFirst(dataset.classes);
  const columns = [
    ["Class", ([label]) => marks.tag(label)],
    [
      "Share",
      ([label, rows]) => gauge(meter(rows / dataset.rows, marks.of(label).colour), percent(rows / dataset.rows)),
    ],
    ["Rows", ([, rows]) => count(rows), "number"],
  ];
  return card("Classes", null, table("Classes", columns, classes));
}

function fileCard(dataset) {
  const { detected, edits, id } = dataset;
  const errors = outlet();
  const save = () =>
    download("GET", `/datasets/${id}/rows`, { accept: "text/csv" }, `${dataset.name.replace(/\.csv$/, "")}.csv`);
  const erase = async () => {
    await remove(`/datasets/${id}`);
    unsaved.loss = null;
    go("/");
  };
  const consequence = "Its rows go for good. Versions and edited datasets made from it stay.";
  const origin = dataset.origin_id ? link(`/datasets/${dataset.origin_id}`, "the upload") : "a deleted upload";
  const eraser = deletion(`Delete ${dataset.name}?`, consequence, errors, erase);
  return card(
    "File",
    null,
    facts(
      ["Format", [detected.format, detected.compression, detected.encoding].filter(Boolean).join(", ")],
      ["Sheet", detected.sheet],
      ["Separator", SEPARATORS[detected.separator] ?? detected.separator],
      ["Decimal mark", detected.decimal === "," ? "comma" : "point"],
      ["Header", detected.header ? "first row" : "none"],
      ["Skipped", detected.skipped_rows > 0 && counted(detected.skipped_rows, "row")],
      ["Without a label", dataset.unlabelled_rows > 0 && `${counted(dataset.unlabelled_rows, "row")}, left out`],
      ["Edited from", edits.length > 0 && origin],
      ...edits.map((edit, place) => [`Edit ${place + 1}`, editText(edit)]),
      ["Added", when(dataset.created_at)],
      ["Id", h("code", {}, id)],
    ),
    h("div", { class: "row between" }, action("Download CSV", errors, save), eraser),
    errors,
  );
}
