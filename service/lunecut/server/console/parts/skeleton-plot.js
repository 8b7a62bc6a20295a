// A dataset's rows with the skeleton's edges, and the rows that an edit flagged.

import { get } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { Chart, colour, loadPlotly } from "./chart.js";
import { featureNames } from "./datasets.js";
import { attempt, outlet } from "./feedback.js";
import { select } from "./fields.js";
import { caption, card } from "./layout.js";
import { axisLayout, edgeTrace, legend, markSize, ringTrace, rowTip, rowTrace, viewPicker } from "./scatter.js";

const GRAPHS = new Map([
  [1, "Gabriel graph"],
  [2, "Relative neighbourhood graph"],
]);
const SPACES = [
  ["table", "Edges in all columns"],
  ["picture", "Edges in this picture"],
];
const KEYS = [
  ["ring", "flagged"],
  ["edge", "skeleton edge"],
];

export class SkeletonPlot {
  /** `onBeta` is told when the slider comes to rest, and `onPick` the number of a flagged row that is clicked. */
  constructor(signal, dataset, marks, { beta, onBeta, onPick }) {
    Object.assign(this, { dataset, marks });
    const names = featureNames(dataset);
    const refresh = coalesced(() => attempt(this.chart.element, errors, () => this.load()));
    const errors = outlet();
    this.refresh = refresh;
    this.chart = new Chart(signal, {
      describe: (place) => rowTip(this.plot, marks, place, this.plot.flagged.includes(place) && "Flagged"),
      pick: (place) => this.plot.flagged.includes(place) && onPick(this.plot.rows[place]),
    });
    this.view = viewPicker(names, refresh);
    this.space = select(SPACES, "table", { "aria-label": "Where edges are built", onchange: refresh });
    const slide = () => {
      this.showBeta();
      refresh();
    };
    const range = { type: "range", min: 0.5, max: 3, step: 0.05, value: beta };
    this.slider = h("input", { ...range, "aria-label": "β", oninput: slide, onchange: onBeta });
    this.reading = h("span", { class: "reading" });
    this.legend = h("div", { class: "legend" });
    this.caption = caption();
    this.showBeta();
    this.element = card(
      "Rows and their skeleton",
      h("div", { class: "row compact" }, this.view.element, names.length > 2 && this.space),
      errors,
      this.legend,
      this.chart.element,
      h("div", { class: "slider" }, this.reading, this.slider, (this.edgeCount = h("span", { class: "muted" }))),
      this.caption,
    );
  }

  get beta() {
    return +this.slider.value;
  }

  setBeta(beta) {
    this.slider.value = beta;
    this.showBeta();
    this.refresh();
  }

  showBeta() {
    fill(this.reading, h("i", {}, "β"), ` = ${this.beta.toFixed(2)}`);
  }

  showEdit(editId) {
    this.editId = editId;
    this.chosen = null;
    return this.refresh();
  }

  /** Marks a row, and joins it to any neighbours that outvoted it. */
  choose(row) {
    if (row === this.chosen) return;
    this.chosen = row;
    this.chart.redraw();
  }

  async load() {
    const query = { beta: this.beta, space: this.space.value, edit_id: this.editId, ...this.view.values() };
    [this.plot] = await Promise.all([get(`/datasets/${this.dataset.id}/plot`, query), loadPlotly()]);
    fill(this.legend, legend(this.plot.labels, this.marks, KEYS));
    fill(this.edgeCount, [GRAPHS.get(query.beta), counted(this.plot.edges.length, "edge")].filter(Boolean).join(" · "));
    await this.chart.draw(() => this.figure());
  }

  figure() {
    const { plot, marks, chosen } = this;
    const flagged = new Set(plot.flagged);
    const size = markSize(plot);
    const centre = chosen ? plot.rows.indexOf(chosen.row) : -1;
    const rivals = centre < 0 ? [] : chosen.neighbors.map(({ row }) => plot.rows.indexOf(row)).filter((at) => at >= 0);
    const aside = chosen && centre < 0 ? `Row ${chosen.row} is not in the sample.` : "";
    fill(
      this.caption,
      h("strong", {}, aside),
      " ",
      plot.notes.join(" "),
      " Drag to zoom, and double-click to go back.",
    );
    return {
      x: axisLayout(plot.x),
      y: axisLayout(plot.y),
      summary: `${counted(plot.rows.length, "row")} joined by ${counted(plot.edges.length, "edge")}, ${flagged.size} flagged.`,
      traces: [
        { ...edgeTrace(plot, plot.edges, colour("edge"), 0.7), opacity: Math.min(0.9, 1400 / plot.edges.length) },
        rowTrace(
          plot,
          marks,
          [...plot.rows.keys()].filter((place) => !flagged.has(place)),
          { size, opacity: 0.85 },
        ),
        edgeTrace(
          plot,
          rivals.map((rival) => [centre, rival]),
          colour("accent"),
          2,
        ),
        ringTrace(plot, plot.flagged, 2 * size + 2, colour("ink"), 1.2),
        rowTrace(plot, marks, [...rivals, ...plot.flagged], { size: size + 1.5 }),
        ringTrace(plot, centre < 0 ? [] : [centre], 2 * size + 13, colour("accent"), 2.5),
      ],
    };
  }
}
