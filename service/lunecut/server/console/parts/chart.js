// Plotly, in the page's colours. It reads some HTML in its texts, so titles, legends and tips are the page's own.

import { fill, h, svg } from "../lib/dom.js";

const CONFIG = { displayModeBar: false, doubleClick: "reset", showTips: false };
let loading;

/** It is large, so it is fetched only when a page draws. */
export function loadPlotly() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The plotting library could not be loaded. Try again."));
    };
    document.head.append(h("script", { src: "console/plotly.min.js", onload, onerror }));
  });
  return loading;
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** For the one text of a user's that Plotly is given: a category on an axis. */
export const plainText = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export class Chart {
  /** `describe` turns a point's `customdata` into the content of its tip, and `pick` is told of a click. */
  constructor(signal, { describe, pick, kind = "" }) {
    Object.assign(this, { signal, describe, pick });
    this.canvas = h("div", { class: "canvas", role: "img" });
    this.overlay = svg("svg", { class: "overlay", "aria-hidden": "true" });
    this.tip = h("div", { class: "tip", hidden: true });
    this.titles = { x: h("span", { class: "x-title" }), y: h("span", { class: "y-title" }) };
    this.element = h(
      "div",
      { class: `chart ${kind}` },
      this.titles.y,
      this.canvas,
      this.overlay,
      this.titles.x,
      this.tip,
    );
    const watcher = new ResizeObserver(() => this.redraw());
    watcher.observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw(), { signal });
    signal.addEventListener("abort", () => {
      watcher.disconnect();
      window.Plotly?.purge(this.canvas);
    });
  }

  /** `figure` gives { traces, x, y, shapes, summary }, and is called again when the colours or the size change. */
  async draw(figure) {
    await loadPlotly();
    this.figure = figure;
    await this.redraw();
  }

  async redraw() {
    if (!this.figure || this.signal.aborted || !this.canvas.clientWidth) return;
    const { traces, x, y, shapes, summary } = this.figure();
    const common = { gridcolor: colour("grid"), zeroline: false, ticks: "", automargin: true, ticklabelstandoff: 6 };
    const layout = {
      width: this.canvas.clientWidth,
      height: this.canvas.clientHeight,
      margin: { l: 30, r: 8, t: 8, b: 24 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font: { family: getComputedStyle(this.canvas).fontFamily, size: 11, color: colour("muted") },
      showlegend: false,
      hovermode: "closest",
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      uirevision: `${x.title}\n${y.title}`,
      xaxis: { ...common, ...x, title: null },
      yaxis: { ...common, ...y, title: null },
      shapes,
    };
    fill(this.titles.x, x.title);
    fill(this.titles.y, y.title);
    this.canvas.ariaLabel = summary;
    const isNew = !this.canvas.on;
    const drawn = Plotly.react(this.canvas, traces, layout, CONFIG);
    if (isNew) this.listen();
    await drawn;
    this.annotate();
  }

  /**
   * Draws over the figure, since Plotly takes tenths of a second to draw anything again. `shapes` gives SVG elements,
   * and is given a function from a point's x and y to its pixels.
   */
  annotate(shapes = this.shapes) {
    this.shapes = shapes;
    const { xaxis, yaxis } = this.canvas._fullLayout ?? {};
    if (!shapes || !xaxis) return;
    const area = { x: xaxis._offset, y: yaxis._offset, width: xaxis._length, height: yaxis._length };
    fill(
      this.overlay,
      svg(
        "svg",
        area,
        shapes((x, y) => [xaxis.d2p(x), yaxis.d2p(y)]),
      ),
    );
  }

  listen() {
    this.canvas.on("plotly_afterplot", () => this.annotate());
    this.canvas.on("plotly_hover", ({ points, event }) => {
      const box = this.element.getBoundingClientRect();
      const left = event.clientX - box.left;
      fill(this.tip, this.describe(points[0].customdata)).hidden = false;
      this.tip.style.left = `${left > box.width / 2 ? left - this.tip.offsetWidth - 12 : left + 12}px`;
      this.tip.style.top = `${event.clientY - box.top + 12}px`;
    });
    this.canvas.on("plotly_unhover", () => (this.tip.hidden = true));
    this.canvas.on("plotly_click", ({ points }) => this.pick?.(points[0].customdata));
  }
}
