// The training options that are records: `decision`, `monotone`, `scale` and `reasons`.

import { h } from "../lib/dom.js";
import { commonestFirst } from "../lib/format.js";
import { field, fieldGrid, select } from "./fields.js";
import { table } from "./layout.js";

/** [option, what it asks for, the name of its value, the value at first] */
const AIMS = [
  ["top_share", "For a share of the rows", "Share of rows, %", 5],
  ["min_recall", "To catch enough of it", "Least recall, %", 80],
  ["min_precision", "While it is right often enough", "Least precision, %", 50],
  ["threshold", "From a probability", "Threshold, %", 20],
  ["costs", "Where that costs less", "False alarms that one miss is worth", 10],
  ["min_accuracy", "Any class, and leave doubts to a person", "Least accuracy, %", 95],
];
const WAYS = [
  ["", "Any shape"],
  ["rises_with", "Only rises"],
  ["falls_with", "Only falls"],
];

const rarestFirst = ({ classes }) =>
  commonestFirst(classes)
    .map(([label]) => label)
    .reverse();

/** What a decision is about: a class, or with `doubt(true)` the rows in doubt. `values()` gives that part of it. */
export function subjectFields(label, wording = "a person") {
  const otherwise = h("input", { value: wording, maxlength: 200, "data-option": "decision.otherwise" });
  const [ofClass, ofDoubt] = [field("Class to flag", label), field("Label of the rows in doubt", otherwise)];
  return {
    element: [ofClass, ofDoubt],
    doubt: (isDoubting) => (ofDoubt.hidden = !(ofClass.hidden = isDoubting)),
    values: () => (ofClass.hidden ? { otherwise: otherwise.value } : { class: label.value }),
  };
}

export function decisionFields(dataset) {
  const label = select(rarestFirst(dataset), null, { "data-option": "decision" });
  const aim = select([["", "When it is the likeliest"], ...AIMS.map(([name, text]) => [name, text])]);
  const options = [...AIMS.map(([name]) => `decision.${name}`), "decision.costs.missed"].join(" ");
  const number = h("input", { type: "number", step: "any", min: 0, "data-option": options });
  const amount = field("", number);
  const subject = subjectFields(label);
  const follow = () => {
    subject.doubt(aim.value === "min_accuracy");
    const [name, , title, value] = AIMS.find(([name]) => name === aim.value) ?? [];
    amount.hidden = number.disabled = !name;
    Object.assign(number, { value: value ?? "", required: true, max: name === "costs" ? "" : 100 });
    number.labels?.[0]?.replaceChildren(title ?? "");
  };
  aim.addEventListener("change", follow);
  follow();
  const value = () => (aim.value === "costs" ? { missed: +number.value, false_alarm: 1 } : number.value / 100);

  const hint = "A rare class is seldom the likeliest. This can be changed later without training.";
  return {
    element: fieldGrid("three", subject.element, field("Flag it", aim, hint), amount),
    values: () => aim.value && { decision: { ...subject.values(), [aim.value]: value() } },
  };
}

/** `isLearned` says whether a column is still ticked. */
export function monotoneFields(dataset, isLearned) {
  const label = select(rarestFirst(dataset), null, { "data-option": "monotone" });
  const numbers = dataset.columns.filter(({ kind, reason }) => kind === "numeric" && !reason);
  const ways = numbers.map(({ name }) => [name, select(WAYS)]);
  const going = (way) => ways.filter(([name, input]) => input.value === way && isLearned(name)).map(([name]) => name);
  const values = () => {
    const [rises_with, falls_with] = [going("rises_with"), going("falls_with")];
    return rises_with.length + falls_with.length > 0 && { monotone: { class: label.value, rises_with, falls_with } };
  };
  const fields = ways.map(([name, input]) => field(`As ${name} grows`, input));
  return {
    element: ways.length > 0 && fieldGrid("", field("The chance of", label), fields),
    values,
  };
}

export function scaleFields(dataset) {
  const label = select([["", "No score"], ...rarestFirst(dataset).reverse()], null, { "data-option": "scale" });
  const number = (name, value) => h("input", { type: "number", step: "any", value, "data-option": `scale.${name}` });
  const [score, odds, double] = [number("score", 600), number("odds", 50), number("double", 20)];
  const follow = () => {
    for (const input of [score, odds, double]) input.disabled = !(input.required = Boolean(label.value));
  };
  label.addEventListener("change", follow);
  follow();
  return {
    element: fieldGrid(
      "",
      field("Score for", label),
      field("Base score", score),
      field("Its odds, to 1", odds),
      field("Points to double", double),
    ),
    values: () =>
      label.value && { scale: { class: label.value, score: +score.value, odds: +odds.value, double: +double.value } },
  };
}

export function reasonFields(features, isLearned) {
  const inputs = features.map((name) => [
    name,
    h("input", { maxlength: 100, "aria-label": `Code of ${name}` }),
    h("input", { maxlength: 1000, placeholder: name, "aria-label": `Wording of ${name}` }),
  ]);
  const values = () => {
    const reasons = inputs
      .filter(([name, code, wording]) => isLearned(name) && (code.value || wording.value))
      .map(([name, code, wording]) => [name, { code: code.value || null, wording: wording.value || null }]);
    return reasons.length > 0 && { reasons: Object.fromEntries(reasons) };
  };
  const columns = ["Feature", "Code", "Wording"].map((title, place) => [title, (row) => row[place]]);
  return { element: table("Reasons", columns, inputs), values };
}
