// One version: its steps, how well it does, where it comes from, and its exports.

import { may } from "../lib/access.js";
import { get, getAll, remove, unless } from "../lib/api.js";
import { go, h } from "../lib/dom.js";
import { sentenceCase } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { editText } from "../parts/datasets.js";
import { decisionCard } from "../parts/decision.js";
import { exportChoices } from "../parts/exports.js";
import { deletion, notices, outlet } from "../parts/feedback.js";
import { card, facts, muted } from "../parts/layout.js";
import { classesCard, confusionCard, headlineFigures, lengthCard } from "../parts/metrics.js";
import { optionsOf, optionText } from "../parts/options.js";
import { scorecards } from "../parts/scorecard.js";
import { StepPlot } from "../parts/step-plot.js";
import { validationCards } from "../parts/validation.js";
import { decisionText, loadVersion, scoringText, versionHeading, versionPath } from "../parts/versions.js";

export async function versionPage(signal, model, number) {
  const [version, properties] = await Promise.all([loadVersion(model, number), optionsOf("TrainOptions")]);
  const { metrics, lineage } = version;
  const dataset = lineage && (await get(`/datasets/${encodeURIComponent(lineage.dataset_id)}`).catch(unless(404, 422)));
  const marks = new Marks(version.classes);
  const scores = metrics && [
    h(
      "div",
      { class: "section" },
      h("h2", {}, "Metrics"),
      muted(scoringText(version), metrics.intervals.accuracy && " The ranges are 95% intervals."),
    ),
    headlineFigures(metrics),
    h(
      "div",
      { class: `columns ${metrics.confusion.labels.length > 12 ? "single" : ""}` },
      confusionCard(metrics, marks),
      h(
        "div",
        { class: "stack" },
        classesCard(metrics, marks),
        metrics.accuracy_by_length.length > 2 && lengthCard(signal, version),
      ),
    ),
  ];
  return [
    versionHeading(version),
    notices("warning", version.warnings),
    version.decision && notices("accent", [decisionText(version)]),
    scorecards(version, marks),
    scores || notices("", ["This version has no metrics."]),
    await decisionCard(signal, version),
    validationCards(version, await getAll("/datasets")),
    new StepPlot(signal, version, marks).element,
    h("div", { class: "columns" }, lineageCard(version, dataset, properties), exportsCard(version)),
  ];
}

function lineageCard({ model, lineage, derived_from: parent, options, notes }, dataset, properties) {
  const steps = parent && h("a", { href: `#${versionPath({ model, ...parent })}` }, `version ${parent.version}`);
  if (!lineage)
    return card(
      "Lineage",
      null,
      muted("This version was imported without a record of its training."),
      facts(["Steps of", steps]),
      notices("", notes),
    );
  const changed = Object.entries(options ?? {}).filter(([name, value]) => value !== (properties[name].default ?? null));
  const link = (id, text) => h("a", { href: `#/datasets/${id}` }, text);
  return card(
    "Lineage",
    null,
    facts(
      ["Steps of", steps],
      ["Dataset", dataset ? link(dataset.id, dataset.name) : lineage.dataset_name],
      ["Digest", h("code", { title: lineage.dataset_digest }, lineage.dataset_digest.slice(0, 16))],
      ...lineage.edits.map((edit, place) => [`Edit ${place + 1}`, editText(edit)]),
      ...lineage.further_datasets.map(({ dataset_id, dataset_name, edits }, place) => [
        `Dataset ${place + 2}`,
        [link(dataset_id, dataset_name), edits.map((edit) => `, with ${editText(edit)}`)],
      ]),
      ["Left out", lineage.exclude.join(", ")],
      ["Validation", lineage.validation_dataset_id && link(lineage.validation_dataset_id, "a dataset")],
      [
        "Selection",
        lineage.selection_dataset && link(lineage.selection_dataset.dataset_id, lineage.selection_dataset.dataset_name),
      ],
      [
        "Options",
        changed.map(([name, value]) => `${sentenceCase(name)}: ${optionText(value)}`).join(" · ") || "the defaults",
      ],
      ["Seed", lineage.seed],
      ["Made by", `Lunecut ${lineage.lunecut_version}`],
    ),
    notices("", notes),
  );
}

function exportsCard(version) {
  const [path, errors] = [versionPath(version), outlet()];
  const erase = async () => {
    await remove(path);
    go("#/models");
  };
  const eraser = deletion(
    `Delete version ${version.version}?`,
    "It cannot be brought back, except from an export.",
    errors,
    erase,
    "Delete version",
  );
  return card(
    "Exports",
    null,
    exportChoices(version),
    may("write") && h("div", { class: "row between" }, muted("A version that no alias uses can be deleted."), eraser),
    errors,
  );
}
