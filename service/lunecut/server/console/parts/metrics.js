// How well a version did on rows that it never saw.

import { h } from "../lib/dom.js";
import { count, counted, fixed, percent, sum } from "../lib/format.js";
import { Chart, colour } from "./chart.js";
import { caption, card, muted, scroller, stats, table } from "./layout.js";
import { doubtText, FIGURES, figuresOf, rangedFigure } from "./versions.js";

export function headlineFigures(metrics) {
  const ranked = metrics.positive_class === null ? "mean of the classes" : `of ${metrics.positive_class}`;
  const remarks = {
    answered_share: "of the rows get a class",
    answered_accuracy: "of those are right",
    accuracy: `the commonest label gets ${percent(metrics.majority_baseline)}`,
    balanced_accuracy: "mean recall",
    roc_auc: ranked,
    average_precision: ranked,
    log_loss: "lower is better",
    calibration_error: "lower is better",
  };
  const figure = ([key, name, format]) => [name, rangedFigure(metrics, key, format), remarks[key]];
  const answering = figuresOf(metrics).filter((each) => !FIGURES.includes(each));
  return [
    metrics.otherwise && [stats(...answering.map(figure)), muted(doubtText(metrics))],
    stats(...FIGURES.map(figure)),
  ];
}

export function confusionCard({ confusion: { labels, counts } }, marks) {
  const name = (label) => (label === null ? "others" : marks.tag(label));
  const row = (numbers, truth) => {
    const total = sum(numbers);
    const kind = (given) => (given === truth ? "right" : numbers[given] ? "wrong" : "none");
    const box = (number, given) => h("td", { class: kind(given), "--share": number / (total || 1) }, count(number));
    return h("tr", {}, h("th", { scope: "row" }, name(labels[truth])), numbers.map(box));
  };
  const titles = labels.map((label) => h("th", { scope: "col" }, name(label)));
  const matrix = h(
    "table",
    { class: `confusion ${labels.length > 6 ? "dense" : ""}`, "--classes": labels.length },
    h("thead", {}, h("tr", {}, h("td"), titles)),
    h("tbody", {}, counts.map(row)),
  );
  const words = caption(
    "True labels down, predicted across.",
    labels.includes(null) &&
      "The rarest classes count as “others”, and a row that is mixed up between two of them stands on the diagonal.",
  );
  return card("Confusion matrix", null, words, scroller("Confusion matrix", matrix));
}

export function classesCard({ classes }, marks) {
  const columns = [
    ["Class", ({ label }) => marks.tag(label)],
    ["Rows", ({ support }) => count(support), "number"],
    ["Precision", ({ precision }) => percent(precision), "number"],
    ["Recall", ({ recall }) => percent(recall), "number"],
    ["ROC AUC", ({ roc_auc }) => fixed(roc_auc), "number"],
  ];
  return card("By class", null, table("Metrics by class", columns, classes));
}

export function lengthCard(signal, { metrics: { accuracy_by_length: points }, scored_on }) {
  const basis =
    scored_on !== "validation" && "Measured on lists trained without the held-out rows, whose length may differ.";
  const describe = ({ steps, accuracy }) => `${percent(accuracy)} with ${counted(steps, "step")}`;
  const chart = new Chart(signal, { describe, kind: "low" });
  const line = { x: points.map(({ steps }) => steps), y: points.map(({ accuracy }) => accuracy), customdata: points };
  const figure = () => ({
    x: { title: "Steps kept", fixedrange: true, ...(points.length < 10 && { dtick: 1 }) },
    y: { title: "Accuracy", fixedrange: true, tickformat: ".2~%" },
    summary: `From ${describe(points[0])} to ${describe(points.at(-1))}.`,
    traces: [{ ...line, mode: "lines+markers", hoverinfo: "none", line: { color: colour("accent"), width: 2 } }],
  });
  chart.draw(figure);
  return card("What each step adds", null, chart.element, caption(basis));
}
