// A version in words: the top of its pages, its rules, and the figures it is judged by.

import { may } from "../lib/access.js";
import { get } from "../lib/api.js";
import { h, link } from "../lib/dom.js";
import { count, counted, exact, fixed, percent, points, rangeText, sentences, when } from "../lib/format.js";
import { select } from "./fields.js";
import { badge, heading, withRange } from "./layout.js";

const STEPS_A_PAGE = 100;
const SCORED_ON = {
  held_out: "rows held out of the upload, with their original labels",
  held_out_edited: "held-out rows of the edited dataset",
  validation: "rows of the validation dataset",
};

/** [key, name, format] */
export const FIGURES = [
  ["accuracy", "Accuracy", percent],
  ["balanced_accuracy", "Balanced accuracy", percent],
  ["roc_auc", "ROC AUC", fixed],
  ["average_precision", "Average precision", fixed],
  ["log_loss", "Log loss", fixed],
  ["calibration_error", "Calibration error", fixed],
];

const ANSWERING = [
  ["answered_share", "Share answered", percent],
  ["answered_accuracy", "Accuracy of the answers", percent],
];
export const ALL_FIGURES = [...ANSWERING, ...FIGURES];

/** Those that any of these metrics have. */
export const figuresOf = (...measured) => (measured.some((metrics) => metrics?.otherwise) ? ALL_FIGURES : FIGURES);

export const doubtText = (metrics) =>
  metrics?.otherwise &&
  `Rows in doubt are labelled “${metrics.otherwise}”. Only the share answered and the accuracy of the answers heed that. The other figures judge every row's likeliest class.`;

/** Which rows a version's metrics come from. */
export function scoringText({ metrics, scored_on, scoring }) {
  return sentences(
    `On ${count(metrics.rows)} ${SCORED_ON[scored_on] ?? "rows"}.`,
    scoring?.method === "cross_validation" && "Each was held out in turn, by cross-validation.",
    scoring?.time && `They are the latest by ${scoring.time}.`,
    scoring?.group && `Training saw no row of their ${scoring.group}.`,
  );
}

/** A figure over its 95% interval, if it has one. */
export const rangedFigure = (metrics, key, format) =>
  withRange(format(metrics?.[key]), rangeText(metrics?.intervals[key], format));

export const versionName = ({ version }) => `Version ${version}`;

export const versionPath = ({ model, version }) => `/models/${model}/versions/${version}`;

export const versionLink = (version) => link(versionPath(version), versionName(version));
export const modelTrail = (model) => [
  ["Models", "/models"],
  [model, `/models/${model}`],
];

/** The labels that a version's steps give. */
export const labelsOf = ({ steps, classes }) => (steps ? [...new Set(steps.map(({ label }) => label))] : classes);

/** The steps that have a scorecard of their own. In a list that goes in passes, those of the first. */
export const ownersOf = ({ steps }) => steps.filter((rule) => rule.scorecard_of === null && rule.threshold !== null);

/** Unrounded, since a decision moves it by parts of a point. */
export const cutOffText = ({ cut_off, threshold }) => (cut_off === null ? points(threshold) : exact(cut_off));

/** A version, with the `targets` of its model's aliases. */
export async function loadVersion(model, version) {
  const [found, { aliases }] = await Promise.all([get(versionPath({ model, version })), get(`/models/${model}`)]);
  return { ...found, targets: aliases };
}

/** A badge for each alias that means this version, or has it as its canary or shadow. */
export const aliasBadges = (targets, version) =>
  Object.entries(targets).map(([alias, target]) => [
    target.version === version && badge(alias, "accent"),
    target.canary?.version === version && badge(`${alias} canary`, "warning"),
    target.shadow === version && badge(`${alias} shadow`),
  ]);

export function versionHeading(version, action) {
  const address = versionPath(version);
  const tabs = [
    ["Steps and metrics", address],
    ["Try a prediction", `${address}/predict`],
  ];
  const release = `/models/${version.model}/release/${version.version}`;
  const sizes = [
    may("read") && counted(version.hyperplanes, "step"),
    counted(version.features.length, "feature"),
    counted(version.classes.length, "class", "classes"),
  ];
  return heading({
    title: `${version.model}, version ${version.version}`,
    trail: modelTrail(version.model),
    badges: [aliasBadges(version.targets, version.version), version.imported && badge("imported")],
    about: [...sizes, when(version.created_at)].filter(Boolean).join(" · "),
    tabs: may("read") ? tabs : null,
    actions: [action, may("read") && link(release, may("write") ? "Release or compare" : "Compare", "button")],
  });
}

export const recordText = ({ rows, purity }) => `${counted(rows, "row")}${rows ? ` · ${percent(purity)} pure` : ""}`;

export const decisionText = ({ decision }) =>
  decision.otherwise
    ? `By a decision, a row keeps its step's label only if the chance of that is ${percent(decision.threshold)} or more. Any other row is labelled “${decision.otherwise}”.`
    : `By a decision, a row is ${decision.class} when the chance of that is ${percent(decision.threshold)} or more, whatever step claims it.`;

/** A step as a sentence: if this, then that label. */
export function ruleText(rule, marks) {
  const word = (text) => h("em", {}, text);
  const isDefault = rule.threshold === null;
  // Lines break between the terms of a sum, and not within one.
  const formula = () => rule.text.split(/ (?=[-+>] |or )/).map((term) => [h("span", {}, term), " "]);
  const names = rule.scorecard.map(({ feature }) => feature).join(", ");
  const source = rule.scorecard_of === null ? names : `the scorecard of step ${rule.scorecard_of}`;
  const terms =
    rule.cut_off === null || !source ? formula() : [`${cutOffText(rule)} points or more`, word(" from "), source];
  const condition = !isDefault && h("span", { class: "condition" }, word(rule.step ? "else if " : "if "), terms);
  const verdict = h(
    "strong",
    {},
    word(isDefault ? (rule.step ? "otherwise " : "always ") : "then "),
    marks.tag(rule.label),
  );
  const outcome = h("span", { class: "row between" }, verdict, h("small", { class: "muted" }, recordText(rule)));
  return [h("span", { class: "step-number" }, rule.step), h("span", { class: "rule" }, condition, outcome)];
}

/** Parts a long list into pages, a pass to each. `picker` is a select of their first steps, and `shown()` one page. */
export function stepPages(version, onchange) {
  const { steps } = version;
  const size = steps.some((rule) => rule.scorecard_of !== null) ? ownersOf(version).length : STEPS_A_PAGE;
  // The default step ends the last page.
  const starts = steps
    .map(({ step }) => step)
    .filter((step) => !step || (step % size === 0 && step < steps.length - 1));
  const end = (start) => (start === starts.at(-1) ? steps.length : start + size);
  const choices = starts.map((start) => [start, `Steps ${start} to ${end(start) - 1}`]);
  const picker = select(choices, 0, { "aria-label": "Steps shown", hidden: starts.length < 2, onchange });
  return {
    picker,
    turnTo: (step) => (picker.value = starts.findLast((start) => start <= step)),
    shown: () => steps.slice(+picker.value, end(+picker.value)),
  };
}
