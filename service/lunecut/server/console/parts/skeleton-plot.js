// A dataset's rows with the skeleton's edges, and the rows that an edit flagged.

import { get } from "../lib/api.js";
import { coalesced, fill, h, svg } from "../lib/dom.js";
import { counted, sentences } from "../lib/format.js";
import { Chart, colour, IS_TOUCHED } from "./chart.js";
import { featureNames } from "./datasets.js";
import { attempt, outlet } from "./feedback.js";
import { select } from "./fields.js";
import { caption, card } from "./layout.js";
import { axisLayout, edgeTrace, legend, markSize, placed, ringTrace, rowTip, rowTrace, viewPicker } from "./scatter.js";

const GRAPHS = new Map([
  [1, "Gabriel graph"],
  [2, "Relative neighbourhood graph"],
]);
const SPACES = [
  ["table", "Edges in all columns"],
  ["picture", "Edges in this picture"],
];
const REACH = 14; // pixels from a flagged row, within which a click means it, whatever other rows lie nearer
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
      pick: (distance) => {
        const away = (place) => distance(...this.position(place));
        const [nearest] = this.plot.flagged.filter((place) => away(place) <= REACH).sort((a, b) => away(a) - away(b));
        if (nearest !== undefined) onPick(this.plot.rows[nearest]);
      },
    });
    this.chart.annotate((pixels) => this.highlight(pixels));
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
    this.chart.annotate();
  }

  async load() {
    const query = { beta: this.beta, space: this.space.value, edit_id: this.editId, ...this.view.values() };
    this.plot = await get(`/datasets/${this.dataset.id}/plot`, query);
    fill(this.legend, legend(this.plot.labels, this.marks, KEYS));
    fill(
      this.edgeCount,
      [GRAPHS.get(query.beta), `${counted(this.plot.edges.length, "edge")} drawn`].filter(Boolean).join(" · "),
    );
    await this.chart.draw(() => this.figure());
  }

  position(place) {
    return [this.plot.x, this.plot.y].map((axis) => placed(axis, axis.values[place]));
  }

  highlight(pixels) {
    const { plot, chosen } = this;
    const centre = chosen ? plot.rows.indexOf(chosen.row) : -1;
    const aside = chosen && centre < 0 ? `Row ${chosen.row} is not in the sample.` : "";
    const zooming = !IS_TOUCHED && "Drag to zoom, and double-click to go back.";
    fill(this.caption, h("strong", {}, aside), " ", sentences(...plot.notes, zooming));
    if (centre < 0) return [];
    const at = (place) => pixels(...this.position(place));
    const [cx, cy] = at(centre);
    const rivals = chosen.neighbors.map(({ row }) => plot.rows.indexOf(row)).filter((place) => place >= 0);
    return [
      rivals.map(at).map(([x2, y2]) => svg("line", { x1: cx, y1: cy, x2, y2 })),
      svg("circle", { cx, cy, r: markSize(plot) + 6.5 }),
    ];
  }

  figure() {
    const { plot, marks } = this;
    const flagged = new Set(plot.flagged);
    const others = [...plot.rows.keys()].filter((place) => !flagged.has(place));
    const size = markSize(plot);
    return {
      x: axisLayout(plot.x),
      y: axisLayout(plot.y),
      summary: `${counted(plot.rows.length, "row")} joined by ${counted(plot.edges.length, "edge")}, ${flagged.size} flagged.`,
      traces: [
        { ...edgeTrace(plot, colour("edge"), 0.7), opacity: Math.min(0.9, 1400 / plot.edges.length) },
        rowTrace(plot, marks, others, { size, opacity: 0.85 }),
        ringTrace(plot, plot.flagged, 2 * size + 2, colour("ink"), 1.2),
        rowTrace(plot, marks, plot.flagged, { size: size + 1.5 }),
      ],
    };
  }
}
