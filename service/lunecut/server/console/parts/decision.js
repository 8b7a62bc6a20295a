// The operating point: choose one on a slider, and keep it as a new version.

import { may } from "../lib/access.js";
import { get, getAll, post } from "../lib/api.js";
import { coalesced, fill, go, h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { Chart, colour } from "./chart.js";
import { datasetChoices } from "./datasets.js";
import { action, attempt, outlet } from "./feedback.js";
import { field, select } from "./fields.js";
import { card, legendKey, muted, stats } from "./layout.js";
import { versionPath } from "./versions.js";

const balance = ({ precision, recall }) => (precision * recall) / (precision + recall || 1);
const best = (points, merit) =>
  points.reduce((top, point, place) => (merit(point) > merit(points[top]) ? place : top), 0);

export async function decisionCard(signal, version) {
  const labels = [...new Set(version.steps.map(({ label }) => label))];
  if (labels.length < 2) return null;
  const [path, current] = [`${versionPath(version)}/decisions`, version.decision];
  const [body, errors, figures] = [h("div", { class: "columns" }), outlet(), h("div", { role: "status" })];
  const onchange = coalesced(() => attempt(body, errors, load));
  const rarest = version.steps.reduce((least, step) => (step.rows < least.rows ? step : least)).label;
  const label = select(labels, current?.class ?? rarest, { onchange: () => input.isConnected || onchange() });
  const fitting = datasetChoices(await getAll("/datasets"), version.features);
  const source = select([["", "Its held-out rows"], ...fitting], "", { onchange });
  const slider = h("input", { type: "range", min: 0, step: 1, oninput: () => show() });
  const describe = ({ share, precision, recall }) =>
    `${percent(share)} flagged: precision ${percent(precision)}, recall ${percent(recall)}`;
  const pick = (point) => {
    slider.value = choices.points.indexOf(point);
    show();
  };
  const chart = new Chart(signal, { describe, pick, kind: "low" });
  const chosen = () => choices.points[slider.value];
  const input = h("input", { type: "number", step: "any", value: 50, "data-option": "decision.threshold" });
  let choices;

  const save = async (decision) =>
    go(`#${versionPath(await post(path, { decision, dataset_id: source.value || null }))}`);
  const saver = (aim) =>
    action("Save as a new version", errors, () => save({ class: label.value, ...aim() }), { class: "primary" });
  const buttons = (aim) =>
    may("write") &&
    h("div", { class: "row" }, saver(aim), current && action("Save without a decision", errors, () => save(null)));

  function figure() {
    const x = choices.points.map(({ share }) => share);
    const line = (key, look) => ({
      x,
      y: choices.points.map((point) => point[key]),
      customdata: choices.points,
      mode: "lines",
      hoverinfo: "none",
      line: { width: 2, ...look },
    });
    const at = chosen().share;
    return {
      x: { title: "Share of rows flagged", tickformat: ".0%", range: [0, 1], fixedrange: true },
      y: { title: "", tickformat: ".0%", range: [0, 1.03], fixedrange: true },
      shapes: [{ type: "line", x0: at, x1: at, y0: 0, y1: 1, line: { color: colour("edge"), width: 1.5 } }],
      summary: describe(chosen()),
      traces: [line("precision", { color: colour("accent") }), line("recall", { color: colour("ink"), dash: "dash" })],
    };
  }

  function show() {
    const { share, precision, recall, threshold } = chosen();
    slider.ariaValueText = describe(chosen());
    fill(
      figures,
      stats(
        ["Flagged", percent(share), `from a chance of ${percent(threshold)}`],
        ["Precision", percent(precision), `of those are ${choices.class}`],
        ["Recall", percent(recall), `of all ${choices.class} are caught`],
      ),
    );
    chart.redraw();
  }

  function offerThreshold(cause) {
    if (!may("write")) return fill(body, muted(cause, " Choose a labelled dataset."));
    const remedy = muted(cause, " Choose a labelled dataset, or give a threshold.");
    const aim = () => ({ threshold: input.value / 100 });
    fill(body, h("div", { class: "stack" }, remedy, field("Threshold, %", input), buttons(aim)));
  }

  async function load() {
    const isFirst = !choices && !source.value && label.value === (current?.class ?? rarest);
    try {
      choices = await get(path, { class: isFirst ? null : label.value, dataset_id: source.value || null });
    } catch (error) {
      fill(body);
      if (error.code !== "no_held_out_scores") throw error;
      return offerThreshold(error.message);
    }
    label.value = choices.class;
    slider.max = choices.points.length - 1;
    const nearness = ({ threshold }) => -Math.abs(threshold - current.threshold);
    slider.value = best(choices.points, current?.class === choices.class ? nearness : balance);
    const basis = `On ${count(choices.rows)} rows, ${count(choices.support)} of them ${choices.class}. Nothing is trained again.`;
    fill(
      body,
      h(
        "div",
        { class: "stack" },
        field("Rows to flag", slider, basis),
        figures,
        buttons(() => ({ top_share: chosen().share })),
      ),
      h(
        "div",
        { class: "stack tight" },
        h("div", { class: "legend" }, legendKey("edge accent", "Precision"), legendKey("plane", "Recall")),
        chart.element,
      ),
    );
    show();
    await chart.draw(figure);
  }

  onchange();
  const state = current
    ? `Now ${current.class} from a chance of ${percent(current.threshold)}`
    : "Now each row gets its likeliest class";
  const fields = h("div", { class: "fields two" }, field("Class to flag", label), field("Chosen on", source));
  return card("Operating point", muted(state), fields, body, errors);
}
