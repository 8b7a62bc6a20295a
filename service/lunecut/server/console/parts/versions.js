// A version in words: the top of its pages, its rules, and the figures it is judged by.

import { may } from "../lib/access.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, fixed, percent, points, sentences, when } from "../lib/format.js";
import { badge, heading, linkButton } from "./layout.js";

const SCORED_ON = {
  held_out: "rows held out of the upload, with their original labels",
  held_out_edited: "held-out rows of the edited dataset",
  validation: "rows of the validation dataset",
};

/** [key, name, format, 1 if more is better] */
export const FIGURES = [
  ["accuracy", "Accuracy", percent, 1],
  ["balanced_accuracy", "Balanced accuracy", percent, 1],
  ["roc_auc", "ROC AUC", fixed, 1],
  ["average_precision", "Average precision", fixed, 1],
  ["log_loss", "Log loss", fixed, -1],
  ["calibration_error", "Calibration error", fixed, -1],
];

const ANSWERING = [
  ["answered_share", "Share answered", percent, 1],
  ["answered_accuracy", "Accuracy of the answers", percent, 1],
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

/** A figure's 95% interval, if it has one. */
export function intervalText(metrics, key, format) {
  const interval = metrics?.intervals[key];
  return interval && `${format(interval.low)} to ${format(interval.high)}`;
}

export const versionPath = ({ model, version }) => `/models/${model}/versions/${version}`;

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
  const address = `#${versionPath(version)}`;
  const sizes = [
    may("read") && counted(version.hyperplanes, "hyperplane"),
    counted(version.features.length, "feature"),
    counted(version.classes.length, "class", "classes"),
  ];
  return heading({
    title: `${version.model}, version ${version.version}`,
    trail: [
      ["Models", "#/models"],
      [version.model, `#/models/${version.model}`],
    ],
    badges: [aliasBadges(version.targets, version.version), version.imported && badge("imported")],
    about: [...sizes, when(version.created_at)].filter(Boolean).join(" · "),
    tabs: may("read")
      ? [
          ["Steps and metrics", address],
          ["Try a prediction", `${address}/predict`],
        ]
      : null,
    actions: [
      action,
      may("read") &&
        linkButton(
          may("write") ? "Release or compare" : "Compare",
          `#/models/${version.model}/release/${version.version}`,
        ),
    ],
  });
}

export const recordText = ({ rows, purity }) => `${counted(rows, "row")}${rows ? ` · ${percent(purity)} pure` : ""}`;

export const decisionText = ({ decision }) =>
  decision.otherwise
    ? `By a decision, a row keeps its step's label only if the chance of that is ${percent(decision.threshold)} or more. Any other row is labelled “${decision.otherwise}”.`
    : `A decision overrules the cut-offs: a row is ${decision.class} when the chance of that is ${percent(decision.threshold)} or more.`;

/** A step as a sentence: if this, then that label. */
export function ruleText(rule, marks) {
  const word = (text) => h("em", {}, text);
  const isDefault = rule.threshold === null;
  // Lines break between the terms of a sum, and not within one.
  const formula = () => rule.text.split(/ (?=[-+>] |or )/).map((term) => [h("span", {}, term), " "]);
  const names = rule.scorecard.map(({ feature }) => feature).join(", ");
  const terms = rule.cut_off === null ? formula() : [`${points(rule.cut_off)} points or more`, word(" from "), names];
  return [
    h("span", { class: "step-number" }, rule.step),
    h(
      "span",
      { class: "rule" },
      !isDefault && h("span", { class: "condition" }, word(rule.step ? "else if " : "if "), terms),
      h(
        "span",
        { class: "row between" },
        h(
          "span",
          { class: "verdict" },
          word(isDefault ? (rule.step ? "otherwise " : "always ") : "then "),
          marks.tag(rule.label),
        ),
        h("small", { class: "muted" }, recordText(rule)),
      ),
    ),
  ];
}
