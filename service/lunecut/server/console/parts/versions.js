// A version in words: the top of its pages, and the figures it is judged by.

import { may } from "../lib/access.js";
import { get } from "../lib/api.js";
import { link } from "../lib/dom.js";
import { count, counted, fixed, percent, rangeText, sentences, when } from "../lib/format.js";
import { badge, heading, withRange } from "./layout.js";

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
    scoring?.seen_rows > 0 && `${count(scoring.seen_rows)} more were left out, since training saw them.`,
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
