// What is done with a model's prediction log: turn it on and off, send it outcomes, and make a dataset of it.

import { may } from "../lib/access.js";
import { download, post, put, remove } from "../lib/api.js";
import { button, fill, go, h, reload } from "../lib/dom.js";
import { count, counted, sentences } from "../lib/format.js";
import { action, deletion, form, notices, outlet } from "./feedback.js";
import { checkboxes, disclosure, field, fieldGrid, pickFile, select, suggestions } from "./fields.js";
import { card, muted } from "./layout.js";
import { optionFields, optionsOf, otherThan } from "./options.js";

const HEADER_BYTES = 20_000;
const APPLIES_TO = [
  ["", "Ask me"],
  ["latest", "The latest prediction"],
  ["all", "All its predictions"],
];

const FOR_A_PERSON = [
  ["doubted", "Those left to a person"],
  ["any", "Any"],
];

/** What the last file of outcomes did, to be shown once the page has been drawn anew. */
let receipt;

const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));

function daysField(days) {
  const input = h("input", { type: "number", value: days, min: 0, step: "any", required: true });
  input.dataset.option = "keep_days";
  return [field("Days to keep", input, "More than your labels take to arrive."), () => +input.value];
}

function periodFields() {
  const inputs = ["since", "until"].map((name) => h("input", { type: "datetime-local", "data-option": name }));
  const [since, until] = inputs.map((input) => () => input.value && new Date(input.value).toJSON());
  const fields = [field("Predicted since", inputs[0]), field("Predicted before", inputs[1])];
  return [fields, () => given({ since: since(), until: until() })];
}

/** A card with a form, which takes the `place` of any other. */
function open(place, title, work, submit, ...content) {
  const errors = outlet();
  const close = button("Cancel", () => fill(place), { class: "quiet" });
  const buttons = h("div", { class: "row" }, h("button", { class: "primary" }, submit), close);
  fill(place, card(title, null, form(errors, work, content, errors, buttons)));
  place.querySelector("input").focus();
}

export function logOffer(model) {
  const [days, readDays] = daysField(90);
  const errors = outlet();
  const start = () => put(`/models/${model}/log`, { keep_days: readDays() }).then(reload);
  return card(
    "Traffic and performance",
    null,
    muted(
      "The prediction log is off. Turn it on to see the traffic, and how the answers hold up once their true labels arrive. It keeps the rows that callers send.",
    ),
    may("write") && form(errors, start, fieldGrid("two", days), h("button", {}, "Turn the log on"), errors),
  );
}

function openSettings(log, place) {
  const path = `/models/${log.model}/log`;
  const [days, readDays] = daysField(log.keep_days);
  const errors = outlet();
  const held = `${counted(log.predictions, "prediction")} and ${counted(log.outcomes, "outcome")}`;
  const pause = () => put(path, { paused: !log.paused }).then(reload);
  const end = () => remove(path).then(reload);
  open(
    place,
    "Log settings",
    () => put(path, { keep_days: readDays(), paused: log.paused }).then(reload),
    "Save",
    muted(`It holds ${held}. Those that are older than its days are removed.`),
    fieldGrid("three", days),
    h(
      "div",
      { class: "row" },
      action(log.paused ? "Resume the log" : "Pause the log", errors, pause),
      deletion("Turn the log off?", `Its ${held} are deleted.`, errors, end, "Turn the log off"),
    ),
    errors,
  );
}

function openDataset(log, place) {
  const name = h("input", { placeholder: `${log.model} log`, maxlength: 200, "data-option": "name" });
  const [period, readPeriod] = periodFields();
  const make = async () => {
    const { id } = await post(`/models/${log.model}/log/dataset`, { ...given({ name: name.value }), ...readPeriod() });
    go(`/datasets/${id}`);
  };
  open(
    place,
    "A dataset from the log",
    make,
    "Make the dataset",
    muted("The logged rows that have an outcome, in the columns of production's training table."),
    fieldGrid("three", field("Name", name), period),
  );
}

function openDoubts(log, place) {
  const which = select(FOR_A_PERSON, "doubted");
  const most = h("input", { type: "number", min: 1, step: 1, placeholder: "all", "data-option": "least_sure" });
  which.addEventListener("change", () => (most.required = which.value !== "doubted"));
  const [period, readPeriod] = periodFields();
  const save = () => {
    const filters = given({ doubted: which.value === "doubted", least_sure: most.value });
    const query = { ...filters, has_outcome: false, ...readPeriod() };
    return download("GET", `/models/${log.model}/predictions`, { query, accept: "text/csv" }, "for-a-person.csv");
  };
  open(
    place,
    "Rows for a person",
    save,
    "Download",
    muted(
      "Logged rows that have no outcome yet. Fill in the column outcome and send the file as outcomes. Then they can become a dataset.",
    ),
    fieldGrid("two", field("Which rows", which), field("How many of the least sure", most), period),
  );
}

/** The names in a text file's first line, to suggest. The service reads the file itself. */
async function likelyColumns(file) {
  const [line] = (await file.slice(0, HEADER_BYTES).text()).split(/[\r\n]/);
  return /[\0\ufffd{]/.test(line) ? [] : line.split(/[,;\t|]/).map((name) => name.trim().replace(/^"|"$/g, ""));
}

function receiptOf({ outcomes, matched, unmatched, confirmed, unlabelled_rows, new_classes }) {
  const taken = sentences(
    `Took ${counted(outcomes, "outcome")}, of which ${count(matched)} matched a prediction.`,
    confirmed && `${counted(confirmed, "other prediction now counts", "other predictions now count")} as right.`,
    unlabelled_rows && `Left out ${counted(unlabelled_rows, "row")} without a label.`,
  );
  const strangers = new_classes.length > 0 && `These labels are no class of the model: ${new_classes.join(", ")}.`;
  const said = [notices(unmatched ? "warning" : "", taken), notices("warning", strangers)];
  return h("div", { class: "stack", role: "status" }, said);
}

async function openOutcomes(log, place) {
  const file = await pickFile();
  if (!file) return;
  const [names, properties] = await Promise.all([likelyColumns(file), optionsOf("ReadOptions")]);
  const roles = [
    ["id", "Id column", log.id_column],
    ["label", "Column of the true label", "as in training"],
    ...(log.time_column ? [["time", "Time column", log.time_column]] : []),
  ];
  const columns = roles.map(([role, , placeholder]) => h("input", { placeholder, "data-option": role }));
  const [period, readPeriod] = periodFields();
  const appliesTo = select(APPLIES_TO, "", { "data-option": "applies_to" });
  const [rest, readRest] = checkboxes(["These are only the corrections: the rest of the period was right"]);
  const reading = optionFields(properties, otherThan(properties, "id", "label", "time", "group"));
  const send = async () => {
    const named = Object.fromEntries(roles.map(([role], place) => [role, columns[place].value]));
    const options = given({ ...named, applies_to: appliesTo.value, rest_was_right: readRest().length > 0 });
    const query = { ...reading.values(), ...readPeriod(), ...options };
    const taken = await post(`/models/${log.model}/outcomes`, file, query);
    receipt = { model: log.model, element: receiptOf(taken) };
    reload();
  };
  open(
    place,
    `Outcomes in ${file.name}`,
    send,
    "Send",
    fieldGrid("three", ...roles.map(([, title], place) => field(title, columns[place]))),
    columns.map((input) => suggestions(input, names)),
    fieldGrid("three", period, field("If an id was predicted twice, it is about", appliesTo)),
    rest,
    disclosure("Reading options", reading.element),
  );
}

/** The buttons, and the place where their forms open. */
export function logControls(log) {
  const place = fill(outlet(), receipt?.model === log.model && receipt.element);
  receipt = null;
  const opener = (text, show) => action(text, place, () => show(log, place));
  const withIds = [
    opener("Rows for a person", openDoubts),
    opener("Send outcomes", openOutcomes),
    opener("Make a dataset", openDataset),
  ];
  return [may("write") && [log.id_column && withIds, opener("Log settings", openSettings)], place];
}
