// A version's rules beside a plot that goes through them one by one.

import { get, unless } from "../lib/api.js";
import { coalesced, fill, h, newId } from "../lib/dom.js";
import { count, counted, sentences } from "../lib/format.js";
import { Chart, colour, loadPlotly } from "./chart.js";
import { datasetChoices } from "./datasets.js";
import { attempt, outlet } from "./feedback.js";
import { select } from "./fields.js";
import { caption, card, muted } from "./layout.js";
import { regionTraces } from "./regions.js";
import { axisLayout, legend, markSize, placed, rowTip, rowTrace, viewPicker } from "./scatter.js";
import { ruleText, versionPath } from "./versions.js";

const ROW_KEYS = [
  ["solid", "claimed here"],
  ["pale", "still unclaimed"],
  ["gone", "claimed earlier"],
];

export class StepPlot {
  constructor(signal, version, marks) {
    Object.assign(this, { version, marks, step: 0 });
    const errors = outlet();
    this.refresh = coalesced(() => attempt(this.chart.element, errors, () => this.load()));
    this.chart = new Chart(signal, {
      describe: (place) => rowTip(this.plot, marks, place, `Claimed by step ${this.plot.claims[place]}`),
    });
    this.view = viewPicker(
      version.features.map(({ name }) => name),
      this.refresh,
    );
    this.legend = h("div", { class: "legend" });
    this.caption = caption();
    this.claimed = h("p", { role: "status" });
    this.source = outlet();

    const name = newId();
    this.radios = version.steps.map(({ step }) =>
      h("input", { type: "radio", name, checked: !step, onchange: () => this.turnTo(step) }),
    );
    const rules = version.steps.map((rule) =>
      h("label", { class: "step" }, this.radios[rule.step], ruleText(rule, marks)),
    );
    const turn = (text, by) => h("button", { type: "button", onclick: () => this.turnTo(this.step + by) }, text);
    const stepper = h("div", { class: "stepper compact" }, turn("Previous", -1), this.claimed, turn("Next", 1));
    const list = card(
      "Steps",
      muted("The first that holds gives the label"),
      h("div", { class: "steps", role: "radiogroup", "aria-label": "Steps" }, rules),
    );
    list.classList.add("review");
    this.element = h(
      "div",
      { class: "columns plot-right" },
      list,
      card(
        "What each step claims",
        this.view.element,
        errors,
        this.source,
        this.legend,
        this.chart.element,
        stepper,
        this.caption,
      ),
    );
    this.refresh();
  }

  turnTo(step) {
    if (!this.radios[step]) return;
    this.step = step;
    this.radios[step].checked = true;
    const [label, list] = [this.radios[step].parentNode, this.radios[step].closest(".steps")];
    list.scrollTop = Math.max(
      Math.min(list.scrollTop, label.offsetTop),
      label.offsetTop + Math.min(label.offsetHeight - list.clientHeight, 0),
    );
    this.refresh();
  }

  async load() {
    const { step } = this;
    const query = { step, dataset_id: this.datasets?.value || null, ...this.view.values() };
    const [plot] = await Promise.all([get(`${versionPath(this.version)}/plot`, query), loadPlotly()]);
    this.plot = plot;
    if (!plot.rows.length && !this.datasets) await this.offerDatasets();
    const isBlank = !plot.rows.length && !plot.regions;
    for (const part of [this.chart.element, this.legend, this.caption]) part.hidden = isBlank;
    const places = (test) => [...plot.rows.keys()].filter((place) => test(plot.claims[place]));
    const groups = {
      earlier: places((claim) => claim < step),
      own: places((claim) => claim === step),
      later: places((claim) => claim > step),
    };
    const agreeing = groups.own.filter((place) => plot.labels[place] === this.version.steps[step].label).length;
    const left = counted(groups.own.length + groups.later.length, "row");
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

  async offerDatasets() {
    const { items = [] } = (await get("/datasets").catch(unless(403))) ?? {};
    const fitting = datasetChoices(items, this.version.features);
    this.datasets = select([["", "No rows"], ...fitting], "", {
      "aria-label": "Dataset to draw",
      onchange: this.refresh,
    });
    const remedy = fitting.length
      ? ["Draw the rows of another: ", this.datasets]
      : "Upload one with the same columns to see what each step claims.";
    fill(
      this.source,
      h("div", { class: "notice compact" }, h("span", {}, "The training dataset is not stored here. ", remedy)),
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
    const line = {
      type: "line",
      x0: 0,
      x1: 0,
      yref: "paper",
      y0: 0,
      y1: 1,
      line: { color: colour("ink"), width: 1.6, dash: "dash" },
    };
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
