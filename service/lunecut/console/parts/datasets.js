// A dataset in a few words: the top of its pages, and its entry in a select.

import { counted, shortened, when } from "../lib/format.js";
import { badge, heading } from "./layout.js";

export const featureNames = (dataset) => dataset.columns.filter(({ reason }) => !reason).map(({ name }) => name);

const readableNames = (dataset) => dataset.columns.filter(({ kind }) => kind !== "ignored").map(({ name }) => name);

export function datasetHeading(dataset) {
  const address = `#/datasets/${dataset.id}`;
  const sizes = [
    counted(dataset.rows, "row"),
    counted(featureNames(dataset).length, "feature"),
    `${counted(Object.keys(dataset.classes).length, "class", "classes")} of ${dataset.label}`,
  ];
  return heading({
    title: dataset.name,
    trail: [["Datasets", "#/"]],
    badges: dataset.edits.length > 0 && badge(counted(dataset.edits.length, "edit"), "accent"),
    about: sizes.join(" · "),
    tabs: [
      ["Read", address],
      ["Edit", `${address}/edit`],
      ["Train", `${address}/train`],
    ],
  });
}

/** The datasets that have these features, as choices of a select. Names repeat, so each also says its size and time. */
export const datasetChoices = (datasets, features) =>
  datasets
    .filter((dataset) => new Set(readableNames(dataset)).isSupersetOf(new Set(features)))
    .map(({ id, name, rows, created_at }) => [
      id,
      `${shortened(name, 22)} · ${counted(rows, "row")} · ${when(created_at)}`,
    ]);

/** One of the edits that led to a dataset. */
export function editText({ options, flagged }) {
  const rows = counted(flagged, "row");
  if (options.decisions) return `${rows} removed or relabelled one by one`;
  const rule = options.rule === "vote" ? `the vote at β = ${options.beta ?? 1}` : "the auto rule";
  return `${rows} ${options.action === "remove" ? "removed" : "relabelled"} by ${rule}`;
}
