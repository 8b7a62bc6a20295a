// The operating point: choose one on a slider, and keep it as a new version.

import { may } from "../lib/access.js";
import { get, post } from "../lib/api.js";
import { coalesced, fill, go, h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { subjectFields } from "./aims.js";
import { Chart, colour } from "./chart.js";
import { datasetChoices } from "./datasets.js";
import { action, attempt, form, notices, outlet } from "./feedback.js";
import { field, fieldGrid, segments, select } from "./fields.js";
import { card, legendKey, muted, stats } from "./layout.js";
import { labelsOf } from "./rules.js";
import { versionPath } from "./versions.js";

const best = (points, merit) =>
  points.reduce((top, point, place) => (merit(point) > merit(points[top]) ? place : top), 0);

/** What the slider trades in a curve, for each kind of decision. `lines` are [key, name]. */
const flagging = (curve) => ({
  title: "Rows to flag",
  axis: "Share of rows flagged",
  basis: `On ${count(curve.rows)} rows, ${count(curve.support)} of them ${curve.class}.`,
  points: curve.points,
  lines: [
    ["precision", "Precision"],
    ["recall", "Recall"],
  ],
  least: 0,
  merit: ({ precision, recall }) => (precision * recall) / (precision + recall || 1),
  describe: ({ share, precision, recall }) =>
    `${percent(share)} flagged: precision ${percent(precision)}, recall ${percent(recall)}`,
  figures: ({ share, precision, recall, threshold }) => [
    ["Flagged", percent(share), `from a chance of ${percent(threshold)}`],
    ["Precision", percent(precision), `of those are ${curve.class}`],
    ["Recall", percent(recall), `of all ${curve.class} are caught`],
  ],
  aim: ({ share }) => ({ top_share: share }),
});

const answering = (curve) => ({
  title: "Rows to answer",
  axis: "Share of rows answered",
  basis: `On ${count(curve.rows)} rows.`,
  points: curve.answering,
  lines: [["accuracy", "Accuracy of the answers"]],
  least: Math.max(curve.answering.at(-1).accuracy - 0.02, 0),
  merit: ({ share, accuracy }) => share * (accuracy - curve.answering.at(-1).accuracy),
  describe: ({ share, accuracy }) => `${percent(share)} answered: accuracy ${percent(accuracy)}`,
  figures: ({ share, accuracy, threshold }) => [
    ["Answered", percent(share), `from a confidence of ${percent(threshold)}`],
    ["Accuracy", percent(accuracy), "of those are right"],
    ["In doubt", percent(1 - share), "are left to a person"],
  ],
  aim: ({ accuracy }) => ({ min_accuracy: accuracy }),
});

export function decisionCard(signal, version, datasets) {
  const labels = labelsOf(version);
  if (labels.length < 2) return null;
  const [path, current] = [`${versionPath(version)}/decisions`, version.decision];
  const [body, errors, figures] = [h("div", { class: "columns" }), outlet(), h("div", { role: "status" })];
  const reload = coalesced(() => attempt(body, errors, load));
  // Nothing of the last choice stays, or it could be saved under the next one's name.
  const onchange = () => {
    fill(body, muted("Scoring…"));
    changes++;
    reload();
  };
  const rarest = version.steps.reduce((least, step) => (step.rows < least.rows ? step : least)).label;
  const onclass = () => {
    isClassChosen = true;
    if (!input.isConnected) onchange();
  };
  const label = select(labels, current?.class ?? rarest, { onchange: onclass });
  const subject = subjectFields(label, current?.otherwise);
  const fitting = datasetChoices(datasets, version.features);
  const source = select([["", "Its held-out rows"], ...fitting], "", { onchange });
  const slider = h("input", { type: "range", min: 0, step: 1, oninput: () => show() });
  const pick = (distance) => {
    slider.value = best(trade.points, ({ share }) => -distance(share));
    show();
  };
  const chart = new Chart(signal, { describe: (point) => trade.describe(point), pick, kind: "low" });
  const chosen = () => trade.points[slider.value];
  const range = { min: 0, max: 100, required: true };
  const input = h("input", { type: "number", step: "any", value: 50, ...range, "data-option": "decision.threshold" });

  let [trade, changes, isClassChosen, isDoubting] = [null, 0, false, false];

  function chooseKind(kind) {
    isDoubting = kind === "doubt";
    subject.doubt(isDoubting);
    onchange();
  }

  const save = async (decision) => go(versionPath(await post(path, { decision, dataset_id: source.value || null })));
  function saving(aim, ...content) {
    if (!may("write")) return h("div", { class: "stack" }, content);
    const plain = current && action("Save without a decision", errors, () => save(null));
    const buttons = h("div", { class: "row" }, h("button", { class: "primary" }, "Save as a new version"), plain);
    return form(errors, () => save({ ...subject.values(), ...aim() }), content, buttons);
  }

  function figure() {
    const { points, lines, axis, least, describe } = trade;
    const looks = [{ color: colour("accent") }, { color: colour("ink"), dash: "dash" }];
    const line = ([key], place) => ({
      x: points.map(({ share }) => share),
      y: points.map((point) => point[key]),
      customdata: points,
      mode: points.length > 1 ? "lines" : "markers",
      hoverinfo: "none",
      line: { width: 2, ...looks[place] },
    });
    const at = chosen().share;
    return {
      x: { title: axis, tickformat: ".0%", range: [0, 1], fixedrange: true },
      y: { title: "", tickformat: ".1~%", range: [least, 1 + 0.03 * (1 - least)], fixedrange: true },
      shapes: [{ type: "line", x0: at, x1: at, y0: least, y1: 1, line: { color: colour("edge"), width: 1.5 } }],
      summary: describe(chosen()),
      traces: lines.map(line),
    };
  }

  function show() {
    slider.ariaValueText = trade.describe(chosen());
    fill(figures, stats(...trade.figures(chosen())));
    chart.redraw();
  }

  function offerThreshold(cause) {
    if (!may("write")) return fill(body, muted(cause, " Choose a labelled dataset."));
    const remedy = muted(cause, " Choose a labelled dataset, or give a threshold.");
    const aim = () => ({ threshold: input.value / 100 });
    fill(body, saving(aim, remedy, field("Threshold, %", input)));
  }

  async function load() {
    const asked = changes;
    let curve;
    try {
      curve = await get(path, { class: isClassChosen ? label.value : null, dataset_id: source.value || null });
    } catch (error) {
      if (asked !== changes) return;
      fill(body);
      if (error.code !== "no_held_out_scores") throw error;
      return offerThreshold(error.message);
    }
    if (asked !== changes) return;
    [label.value, isClassChosen] = [curve.class, true];
    trade = isDoubting ? answering(curve) : flagging(curve);
    slider.max = trade.points.length - 1;
    const nearness = ({ threshold }) => -Math.abs(threshold - current.threshold);
    const isCurrent = isDoubting ? current?.otherwise : current?.class === curve.class;
    slider.value = best(trade.points, isCurrent ? nearness : trade.merit);
    const legend = trade.lines.map(([, name], place) => legendKey(place ? "plane" : "edge accent", name));
    const choice = field(trade.title, slider, `${trade.basis} Nothing is trained again.`);
    const controls = saving(() => trade.aim(chosen()), choice, notices("warning", curve.warnings), figures);
    fill(body, controls, h("div", { class: "stack tight" }, h("div", { class: "legend" }, legend), chart.element));
    show();
    await chart.draw(figure);
  }

  const kind = current?.otherwise ? "doubt" : "flag";
  chooseKind(kind);
  const kinds = [
    ["flag", "Flag one class"],
    ["doubt", "Leave doubts to a person"],
  ];
  const state = !current
    ? "Now each row gets its likeliest class"
    : `Now ${current.class ?? "a row is answered"} from a chance of ${percent(current.threshold)}`;
  const fields = fieldGrid("two", subject.element, field("Chosen on", source));
  const choice = h("div", { class: "row" }, segments("Kind of decision", kinds, kind, chooseKind));
  return card("Operating point", muted(state), choice, fields, body, errors);
}
