// What the two pictures of rows share. Their coordinates come from the API.

import { fill, h } from "../lib/dom.js";
import { cell, count, dateText, shortened } from "../lib/format.js";
import { colour, plainText } from "./chart.js";
import { select } from "./fields.js";
import { legendKey } from "./layout.js";

const MAX_LEGEND = 24;
const MAX_TICK_TEXT = 22;
// So that every shape takes about as much ink.
const ENLARGED = { "triangle-up": 1.35, "triangle-down": 1.35, star: 1.25, cross: 1.15, square: 0.92 };

export const markSize = (plot) => (plot.rows.length > 600 ? 6.5 : 8) * (innerWidth < 600 ? 0.7 : 1);

/** A date goes as text, since Plotly would move a number into the reader's time zone. */
export const placed = (axis, value) => (axis.kind === "date" ? dateText(value) : value);

export function axisLayout({ title, kind, categories }) {
  if (kind === "spread") return { title, type: "linear", showticklabels: false, showgrid: false };
  if (kind !== "category") return { title, type: kind === "date" ? "date" : "linear" };
  const ticktext = categories.map((text) => plainText(shortened(text, MAX_TICK_TEXT)));
  const ticks = { tickvals: [...categories.keys()], ticktext, ticklabeloverflow: "allow" };
  return { title, type: "linear", showgrid: false, ...ticks };
}

function at(plot, places) {
  const along = (axis) => places.map((place) => (place === null ? null : placed(axis, axis.values[place])));
  return { type: "scatter", x: along(plot.x), y: along(plot.y), hoverinfo: "skip" };
}

/** The rows at these places of the plot, each with its class's mark. */
export function rowTrace(plot, marks, places, marker) {
  const own = places.map((place) => marks.of(plot.labels[place]));
  const look = { color: own.map((mark) => mark.colour), symbol: own.map((mark) => mark.symbol) };
  const line = { color: colour("surface"), width: 0.6 };
  const size = own.map((mark) => marker.size * (ENLARGED[mark.symbol] ?? 1));
  return {
    ...at(plot, places),
    mode: "markers",
    hoverinfo: "none",
    customdata: places,
    marker: { ...look, line, opacity: 1, ...marker, size },
  };
}

export const ringTrace = (plot, places, size, color, width) => ({
  ...at(plot, places),
  mode: "markers",
  marker: { symbol: "circle-open", size, color, opacity: 1, line: { width } },
});

export function edgeTrace(plot, color, width) {
  const places = plot.edges.flatMap((edge) => [...edge, null]);
  return { ...at(plot, places), mode: "lines", line: { color, width, simplify: false } };
}

export function rowTip(plot, marks, place, remark) {
  const value = ({ kind, values, categories }) =>
    kind === "category" ? categories[Math.round(values[place])] : (kind === "date" ? dateText : cell)(values[place]);
  return [
    h("div", { class: "row" }, h("strong", {}, `Row ${plot.rows[place]}`), marks.tag(plot.labels[place])),
    [plot.x, plot.y].map(
      (axis) => axis.column !== null && h("div", { class: "muted" }, `${axis.column}: ${value(axis)}`),
    ),
    h("div", {}, remark),
  ];
}

/** The commonest classes, and then `keys`: [class of the sign, text] pairs. */
export function legend(rowLabels, marks, keys) {
  const groups = [...Map.groupBy(rowLabels, (label) => label)].sort((a, b) => b[1].length - a[1].length);
  const labels = groups.slice(0, MAX_LEGEND).map(([label]) => label);
  return [
    labels.sort().map((label) => marks.tag(label)),
    groups.length > MAX_LEGEND &&
      h("span", {}, `and ${count(groups.length - MAX_LEGEND)} more`, marks.doRepeat && ", some with the same marks"),
    keys.map(([kind, text]) => legendKey(kind, text)),
  ];
}

/** Chooses between the API's own view and two columns. `values()` gives the query for it. */
export function viewPicker(names, onchange) {
  const choices = names.map((name, place) => [place, name]);
  const x = select(choices, 0, { "aria-label": "Column across", onchange });
  const y = select(choices, 1, { "aria-label": "Column upwards", onchange });
  const columns = h("span", { class: "row" });
  const switchView = () => {
    fill(columns, view.value === "columns" && [x, "by", y]);
    onchange();
  };
  const views = [
    ["auto", "Best view"],
    ["columns", "Two columns"],
  ];
  const view = select(views, "auto", { "aria-label": "View", onchange: switchView });
  return {
    element: names.length > 2 && h("div", { class: "row compact" }, view, columns),
    values: () => (view.value === "columns" ? { x: names[x.value], y: names[y.value] } : {}),
  };
}
