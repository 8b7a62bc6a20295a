// A dataset in a few words: the top of its pages, and its entry in a select.

import { may } from "../lib/access.js";
import { count, counted, when } from "../lib/format.js";
import { notices } from "./feedback.js";
import { badge, heading } from "./layout.js";

export const featureNames = (dataset) => dataset.columns.filter(({ reason }) => !reason).map(({ name }) => name);

const withKinds = (columns) => new Set(columns.map(({ name, kind }) => `${kind} ${name}`));

export function datasetHeading(dataset) {
  const address = `/datasets/${dataset.id}`;
  const sizes = [
    counted(dataset.rows, "row"),
    counted(featureNames(dataset).length, "feature"),
    `${counted(Object.keys(dataset.classes).length, "class", "classes")} of ${dataset.label}`,
  ];
  return heading({
    title: dataset.name,
    trail: [["Datasets", "/"]],
    badges: dataset.edits.length > 0 && badge(counted(dataset.edits.length, "edit"), "accent"),
    about: sizes.join(" · "),
    tabs: [["Read", address], ["Edit", `${address}/edit`], ...(may("write") ? [["Train", `${address}/train`]] : [])],
  });
}

export const readingWarnings = ({ warnings }) => notices("warning", ...warnings.map(({ message }) => message));

/** Those that have these features, of the same kinds, as choices. Names repeat, so each has its size and time. */
export const datasetChoices = (datasets, features) =>
  datasets
    .filter((dataset) => withKinds(dataset.columns).isSupersetOf(withKinds(features)))
    .map(({ id, name, rows, created_at }) => [id, `${name} · ${counted(rows, "row")} · ${when(created_at)}`]);

export const ruleName = ({ rule, beta }) => (rule === "vote" ? `the vote at β = ${beta ?? 1}` : "the auto rule");

/** One of the edits that led to a dataset. */
export function editText({ options, flagged, reviewed }) {
  const rows = counted(flagged, "row");
  if (options.decisions) return `${rows} removed or relabelled one by one`;
  const byRule = `${options.action === "remove" ? "removed" : "relabelled"} by ${ruleName(options)}`;
  if (!reviewed) return `${rows} ${byRule}`;
  return `${rows} changed: ${count(reviewed)} decided one by one, and the other flagged ones ${byRule}`;
}
