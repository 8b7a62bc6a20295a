// Plotly, in the page's colours. It reads some HTML in its texts, so titles, legends and tips are the page's own.

import { fill, h, svg, whenNear } from "../lib/dom.js";

const CONFIG = { displayModeBar: false, doubleClick: "reset", showTips: false };
export const IS_TOUCHED = matchMedia("(pointer: coarse)").matches; // then a drag scrolls the page
let loading;

/** It is large, so it is fetched only when a chart comes into view. */
function loadPlotly() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The plotting library could not be loaded. Reload the page."));
    };
    document.head.append(h("script", { src: "console/plotly.min.js", onload, onerror }));
  });
  return loading;
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** For the one text of a user's that Plotly is given: a category on an axis. */
export const plainText = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export class Chart {
  /**
   * `describe` turns a point's `customdata` into the content of its tip. On a click, `pick` is given a function from
   * any x and y to their distance from it in pixels. Without a y, that is the distance across.
   */
  constructor(signal, { describe, pick, kind = "" }) {
    Object.assign(this, { signal, describe });
    const onclick = (event) => this.canvas.on && pick?.(this.distanceFrom(event));
    this.canvas = h("div", { class: "canvas", role: "img", onclick });
    this.overlay = svg("svg", { class: "overlay", "aria-hidden": "true" });
    this.tip = h("div", { class: "tip", hidden: true });
    this.titles = { x: h("span", { class: "x-title" }), y: h("span", { class: "y-title" }) };
    const parts = [this.titles.y, this.canvas, this.overlay, this.titles.x, this.tip];
    this.element = h("div", { class: `chart ${kind}` }, parts);
    whenNear(this.element).then(() => {
      this.isNear = true;
      this.redraw();
    });
    const watcher = new ResizeObserver(() => this.redraw());
    watcher.observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw(), { signal });
    signal.addEventListener("abort", () => {
      watcher.disconnect();
      window.Plotly?.purge(this.canvas);
    });
  }

  /** `figure` gives { traces, x, y, shapes, summary }, and is called again when the colours or the size change. */
  draw(figure) {
    this.figure = figure;
    return this.redraw();
  }

  async redraw() {
    if (!this.isNear) return;
    try {
      await loadPlotly();
    } catch (error) {
      return void fill(this.titles.x, error.message);
    }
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
      dragmode: IS_TOUCHED ? false : "zoom",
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
    const drawn = shapes((x, y) => [xaxis.d2p(x), yaxis.d2p(y)]);
    fill(this.overlay, svg("svg", area, drawn));
  }

  distanceFrom({ clientX, clientY }) {
    const [{ xaxis, yaxis }, { left, top }] = [this.canvas._fullLayout, this.canvas.getBoundingClientRect()];
    const along = (axis, value, click) => (value === undefined ? 0 : axis._offset + axis.d2p(value) - click);
    return (x, y) => Math.hypot(along(xaxis, x, clientX - left), along(yaxis, y, clientY - top));
  }

  listen() {
    this.canvas.on("plotly_afterplot", () => this.annotate());
    this.canvas.on("plotly_hover", ({ points, event }) => {
      const box = this.element.getBoundingClientRect();
      const left = event.clientX - box.left;
      fill(this.tip, this.describe(points[0].customdata)).hidden = false;
      const beside = left > box.width / 2 ? left - this.tip.offsetWidth - 12 : left + 12;
      this.tip.style.left = `${Math.max(Math.min(beside, box.width - this.tip.offsetWidth), 0)}px`;
      this.tip.style.top = `${event.clientY - box.top + 12}px`;
    });
    this.canvas.on("plotly_unhover", () => (this.tip.hidden = true));
  }
}
