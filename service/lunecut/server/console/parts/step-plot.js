// A version's rules beside a plot that goes through them one by one.

import { get } from "../lib/api.js";
import { button, coalesced, fill, h, whenNear } from "../lib/dom.js";
import { count, counted, sentences } from "../lib/format.js";
import { Chart, colour } from "./chart.js";
import { datasetChoices } from "./datasets.js";
import { attempt, notices, outlet } from "./feedback.js";
import { select } from "./fields.js";
import { caption, card, muted } from "./layout.js";
import { planeLook, regionTraces } from "./regions.js";
import { ruleText, stepPages } from "./rules.js";
import { axisLayout, legend, markSize, placed, rowTip, rowTrace, viewPicker } from "./scatter.js";
import { versionPath } from "./versions.js";

const ROW_KEYS = [
  ["solid", "claimed here"],
  ["pale", "still unclaimed"],
  ["gone", "claimed earlier"],
];

export class StepPlot {
  constructor(signal, version, marks, datasets) {
    Object.assign(this, { version, marks, datasets, step: 0 });
    const errors = outlet();
    this.refresh = coalesced(() => attempt(this.chart.element, errors, () => this.load()));
    this.chart = new Chart(signal, {
      describe: (place) => rowTip(this.plot, marks, place, `Claimed by step ${this.plot.claims[place]}`),
    });
    const names = version.features.map(({ name }) => name);
    this.view = viewPicker(names, this.refresh);
    this.legend = h("div", { class: "legend" });
    this.caption = caption();
    this.claimed = h("p", { role: "status" });
    this.source = outlet();

    this.pages = stepPages(version, ({ target }) => this.turnTo(+target.value));
    this.list = h("div", { class: "steps", role: "radiogroup", "aria-label": "Steps" });
    this.listSteps();

    const turn = (text, by) => button(text, () => this.turnTo(this.step + by));
    const stepper = h("div", { class: "stepper compact" }, turn("Previous", -1), this.claimed, turn("Next", 1));
    const list = card("Steps", muted("The first that holds gives the label"), this.pages.picker, this.list);
    list.classList.add("review");
    const picture = [errors, this.source, this.legend, this.chart.element, stepper, this.caption];
    const plot = card("What each step claims", this.view.element, picture);
    this.element = h("div", { class: "columns plot-right" }, list, plot);
    whenNear(this.element).then(this.refresh);
  }

  listSteps() {
    const choice = (rule) => {
      const onchange = () => this.turnTo(rule.step);
      const radio = h("input", {
        type: "radio",
        name: "step",
        value: rule.step,
        checked: rule.step === this.step,
        onchange,
      });
      return h("label", { class: "step" }, radio, ruleText(rule, this.marks));
    };
    fill(this.list, this.pages.shown().map(choice));
  }

  turnTo(step) {
    if (!this.version.steps[step]) return;
    this.step = step;
    this.pages.turnTo(step);
    const { list } = this;
    const radio = () => list.querySelector(`[value="${step}"]`);
    if (!radio()) this.listSteps();
    radio().checked = true;
    // The list alone scrolls, so that the plot stays in view on a phone.
    const { offsetTop, offsetHeight } = radio().parentNode;
    list.scrollTop = Math.max(
      Math.min(list.scrollTop, offsetTop),
      offsetTop + Math.min(offsetHeight - list.clientHeight, 0),
    );
    this.refresh();
  }

  async load() {
    const { step } = this;
    const query = { step, dataset_id: this.drawn?.value || null, ...this.view.values() };
    const plot = (this.plot = await get(`${versionPath(this.version)}/plot`, query));
    if (!plot.rows.length && !this.drawn) this.offerDatasets();
    const isBlank = !plot.rows.length && !plot.regions;
    for (const part of [this.chart.element, this.legend, this.caption]) part.hidden = isBlank;
    const places = (test) => [...plot.rows.keys()].filter((place) => test(plot.claims[place]));
    const groups = {
      earlier: places((claim) => claim < step),
      own: places((claim) => claim === step),
      later: places((claim) => claim > step),
    };
    const agreeing = groups.own.filter((place) => plot.labels[place] === this.version.steps[step].label).length;
    const noun = plot.rows.length < plot.total_rows ? "drawn row" : "row";
    const left = counted(groups.own.length + groups.later.length, noun);
    const claim =
      plot.rows.length > 0 &&
      ` claims ${count(groups.own.length)} of the ${left} left; ${count(agreeing)} carry its label.`;
    fill(this.claimed, h("strong", {}, `Step ${step}`), claim);
    const hasPlane = step < this.version.hyperplanes && (plot.regions || plot.view === "edge_on");
    const keys = [...(plot.rows.length ? ROW_KEYS : []), ...(hasPlane ? [["plane", "hyperplane"]] : [])];
    fill(this.legend, legend(plot.rows.length ? plot.labels : this.version.classes, this.marks, keys));
    const ofRegions = plot.regions && "Each region has its label's colour, and this step's is the strongest.";
    fill(this.caption, sentences(...plot.notes, ofRegions));
    await this.chart.draw(() => this.figure(plot, step, groups));
  }

  offerDatasets() {
    const fitting = datasetChoices(this.datasets, this.version.features);
    this.drawn = select([["", "No rows"], ...fitting], "", { "aria-label": "Dataset to draw", onchange: this.refresh });
    const remedy = fitting.length ? "Draw the rows of another." : "Upload one with the same columns to see its rows.";
    fill(
      this.source,
      notices("", `The training dataset is not stored here. ${remedy}`),
      fitting.length > 0 && this.drawn,
    );
  }

  figure(plot, step, { earlier, own, later }) {
    const { marks } = this;
    const { regions } = plot;
    const size = markSize(plot);
    const axis = (name) => ({
      ...axisLayout(plot[name]),
      ...(regions && { showgrid: false, range: regions[name].map((end) => placed(plot[name], end)) }),
    });
    const line = { type: "line", x0: 0, x1: 0, yref: "paper", y0: 0, y1: 1, line: planeLook() };
    return {
      x: axis("x"),
      y: axis("y"),
      shapes: plot.view === "edge_on" && step < this.version.hyperplanes ? [line] : [],
      summary: this.claimed.textContent,
      traces: [
        ...(regions ? regionTraces(plot, this.version.steps, step, marks) : []),
        rowTrace(plot, marks, earlier, { size: size - 2, color: colour("edge"), opacity: 0.55 }),
        rowTrace(plot, marks, later, { size, opacity: 0.45 }),
        rowTrace(plot, marks, own, { size: size + 1.5, line: { color: colour("ink"), width: 0.7 } }),
      ],
    };
  }
}
