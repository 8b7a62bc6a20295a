// One version: its steps, how well it does, where it comes from, and its exports.

import { may } from "../lib/access.js";
import { getAll, remove } from "../lib/api.js";
import { button, go, h } from "../lib/dom.js";
import { Marks } from "../lib/marks.js";
import { countedLines } from "../parts/card-lines.js";
import { decisionCard } from "../parts/decision.js";
import { bandsCard, lineageCard, releasesCard, signatures } from "../parts/document.js";
import { Expert } from "../parts/expert.js";
import { exportChoices } from "../parts/exports.js";
import { deletion, notices, outlet } from "../parts/feedback.js";
import { card, muted } from "../parts/layout.js";
import { classesCard, confusionCard, headlineFigures, lengthCard } from "../parts/metrics.js";
import { optionsOf } from "../parts/options.js";
import { decisionText } from "../parts/rules.js";
import { scorecards } from "../parts/scorecard.js";
import { StepPlot } from "../parts/step-plot.js";
import { validationCards } from "../parts/validation.js";
import { loadVersion, scoringText, versionHeading, versionPath } from "../parts/versions.js";

const MOST_BESIDE = 12; // classes in a confusion matrix that leaves room beside it

const unprinted = (content) => content && h("div", { class: "stack unprinted" }, content);

export async function versionPage(signal, model, number) {
  const [version, properties, datasets] = await Promise.all([
    loadVersion(model, number),
    optionsOf("TrainOptions"),
    getAll("/datasets"),
  ]);
  const { metrics, steps } = version;
  const isScorecards = steps.length > 1 && steps[0].cut_off !== null;
  const expert = may("write") && isScorecards ? new Expert(signal, version, datasets) : null;
  const { style } = document.documentElement;
  style.setProperty("--footer", JSON.stringify(`${version.model}, version ${version.version}`));
  signal.addEventListener("abort", () => style.removeProperty("--footer"));
  const marks = new Marks(version.classes);

  return [
    versionHeading(
      version,
      button("Print", () => print()),
    ),
    notices("warning", version.warnings),
    version.decision && notices("accent", decisionText(version)),
    scorecards(version, marks, expert),
    expert?.element,
    countedLines(version, marks),
    metrics ? metricsSection(signal, version, marks) : notices("", "This version has no metrics."),
    unprinted(decisionCard(signal, version, datasets)),
    validationCards(version, datasets),
    unprinted(new StepPlot(signal, version, marks, datasets).element),
    lineageCard(version, datasets, properties),
    h("div", { class: "columns" }, await releasesCard(version), unprinted(exportsCard(version))),
    signatures(version),
  ];
}

function metricsSection(signal, version, marks) {
  const { metrics } = version;
  const basis = muted(scoringText(version), metrics.intervals.accuracy && " The ranges are 95% intervals.");
  const length = metrics.accuracy_by_length.length > 2 && unprinted(lengthCard(signal, version));
  const cards = [confusionCard(metrics, marks), h("div", { class: "stack" }, classesCard(metrics, marks), length)];
  return [
    h("div", { class: "section" }, h("h2", {}, "Metrics"), basis),
    headlineFigures(metrics),
    bandsCard(version),
    h("div", { class: metrics.confusion.labels.length > MOST_BESIDE ? "stack" : "columns" }, cards),
  ];
}

function exportsCard(version) {
  const [path, errors] = [versionPath(version), outlet()];
  const erase = async () => {
    await remove(path);
    go("/models");
  };
  const consequence = "It cannot be brought back, except from an export.";
  const eraser = deletion(`Delete version ${version.version}?`, consequence, errors, erase, "Delete version");
  return card(
    "Exports",
    null,
    exportChoices(version),
    may("write") && h("div", { class: "row between" }, muted("A version that no alias uses can be deleted."), eraser),
    errors,
  );
}
