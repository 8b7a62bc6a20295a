// How a model is doing, from its log: traffic, and real performance beside the estimate.

import { get, post, put, Refusal } from "../lib/api.js";
import { coalesced, fill, h, reload } from "../lib/dom.js";
import { count, counted, DAY, NONE, percent, when } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { Chart } from "./chart.js";
import { action, attempt, form, notices, outlet } from "./feedback.js";
import { field, pickFile, select } from "./fields.js";
import { card, legendKey, muted, stats } from "./layout.js";
import { FIGURES, intervalText } from "./versions.js";

/** [the length of a bar, the name of the period, its days] */
const PERIODS = [
  ["hour", "Last 2 days", 2],
  ["day", "Last 60 days", 60],
  ["week", "The whole log", Infinity],
];
const ESTIMATED = FIGURES.filter(([key]) => key !== "calibration_error");

const title = (version) => `Version ${version}`;
const sum = (items, read) => items.reduce((total, item) => total + read(item), 0);
const middle = ({ since, until }) => new Date((Date.parse(since) + Date.parse(until)) / 2);

export function logOffer(name) {
  const days = h("input", { type: "number", value: 90, min: 1, required: true, "data-option": "keep_days" });
  const errors = outlet();
  const start = () => put(`/models/${name}/log`, { keep_days: +days.value }).then(reload);
  return card(
    "Traffic and performance",
    null,
    muted(
      "The prediction log is off. Turn it on to see the traffic, and how the answers hold up once their true labels arrive. It keeps the rows that callers send.",
    ),
    form(
      errors,
      start,
      h("div", { class: "fields two" }, field("Days to keep", days, "More than your labels take to arrive.")),
      h("button", {}, "Turn the log on"),
      errors,
    ),
  );
}

function headline(totals, champion) {
  const own = totals.find(({ version }) => version === champion.version);
  const answered = sum(totals, (item) => item.answered);
  const known = own?.metrics.rows ?? 0;
  const figure = ([key, name, format]) => {
    const before = champion.metrics && `${format(champion.metrics[key])} on held-out rows`;
    if (own?.metrics[key] == null)
      return [`${name}, estimated`, format(own?.estimate[key]), [own && "from its own probabilities", h("br"), before]];
    const interval = h("small", { title: "95% interval" }, intervalText(own.metrics, key, format));
    return [name, [format(own.metrics[key]), interval], before];
  };
  return stats(
    ["Rows answered", count(answered), own && `${count(own.answered)} by version ${champion.version}`],
    ["Outcomes known", own ? percent(known / (own.answered + own.shadowed)) : NONE, counted(known, "row")],
    ...FIGURES.filter(([key]) => ["accuracy", "roc_auc", "average_precision"].includes(key)).map(figure),
  );
}

/** `champion` is the version in production. */
export function performanceSection(signal, log, champion) {
  const path = `/models/${log.model}`;
  const [top, errors, said] = [h("div"), outlet(), outlet()];
  const legends = [h("div", { class: "legend" }), h("div", { class: "legend" })];
  const age = (Date.now() - Date.parse(log.started_at)) / DAY;
  const refresh = coalesced(() => attempt(charts, errors, load));
  const choices = PERIODS.map(([every, text]) => [every, text]);
  const period = select(choices, PERIODS.find(([, , days]) => age < days)[0], {
    "aria-label": "Period",
    onchange: refresh,
  });
  const metric = select(
    ESTIMATED.map(([key, name]) => [key, name]),
    "roc_auc",
    { "aria-label": "Metric", onchange: () => quality.redraw() },
  );
  const chosen = () => ESTIMATED.find(([key]) => key === metric.value);
  const describe = ({ version, since, answered, shadowed, metrics, estimate }) => {
    const [key, name, format] = chosen();
    return [
      h("strong", {}, `${title(version)}, from ${when(since)}`),
      h("div", {}, `${count(answered)} answered, ${count(shadowed)} shadowed`),
      metrics.rows > 0 && h("div", {}, `${name} ${format(metrics[key])} on ${counted(metrics.rows, "outcome")}`),
      h("div", {}, `Estimated ${format(estimate[key])}`),
    ];
  };
  const [traffic, quality] = [0, 1].map(() => new Chart(signal, { describe, kind: "middling" }));
  const charts = h(
    "div",
    { class: "columns" },
    card("Traffic", null, legends[0], traffic.element),
    card("Performance over time", metric, legends[1], quality.element),
  );

  async function load() {
    const [every, , days] = PERIODS.find(([every]) => every === period.value);
    const since = days < Infinity ? new Date(Date.now() - days * DAY).toJSON() : null;
    const [{ items: totals }, { items }] = await Promise.all([
      get(`${path}/performance`, { since }),
      get(`${path}/performance`, { since, every }),
    ]);
    fill(top, items.length ? headline(totals, champion) : notices("", ["No prediction was logged in this period."]));
    charts.hidden = !items.length;
    if (!items.length) return;
    const marks = new Marks(totals.map(({ version }) => title(version)));
    const series = totals.map(({ version }) => [
      marks.of(title(version)),
      items.filter((item) => item.version === version),
    ]);
    const tags = (shown) => shown.map(({ version }) => marks.tag(title(version)));
    fill(legends[0], tags(totals.filter(({ answered }) => answered)));
    fill(legends[1], tags(totals), legendKey("edge", "real, with its 95% interval"), legendKey("plane", "estimate"));

    const width = Date.parse(items[0].until) - Date.parse(items[0].since);
    const end = Date.parse(items.at(-1).until);
    const range = [new Date(Math.min(Date.parse(items[0].since), end - 6 * width)), new Date(end)];
    const x = { title: "", type: "date", range, fixedrange: true, showgrid: false };
    const along = (own, y) => ({ x: own.map(middle), y: own.map(y), customdata: own, hoverinfo: "none" });
    const bars = () => ({
      x,
      y: { title: `Rows in each ${every}`, fixedrange: true },
      summary: `${counted(
        sum(totals, (item) => item.answered),
        "row",
      )} answered.`,
      traces: series.map(([{ colour }, own], place) => ({
        ...along(own, (item) => item.answered),
        type: "bar",
        width: 0.8 * width,
        offset: -0.4 * width,
        base: own.map(({ since }) =>
          sum(
            series.slice(0, place).flatMap(([, below]) => below),
            (item) => (item.since === since ? item.answered : 0),
          ),
        ),
        marker: { color: colour },
      })),
    });
    const lines = () => {
      const [key, name, format] = chosen();
      const reach = (own, end) => own.map(({ metrics }) => Math.abs(metrics.intervals[key]?.[end] - metrics[key]));
      const traces = series.flatMap(([{ colour, symbol }, all], place) => {
        // Side by side, so that one version's interval does not hide another's.
        const x = all.map((item) => new Date(+middle(item) + (place - (series.length - 1) / 2) * width * 0.15));
        return [
          {
            ...along(all, ({ estimate }) => estimate[key]),
            x,
            mode: all.length > 3 ? "lines" : "lines+markers",
            line: { color: colour, width: 1.5, dash: "dash" },
            marker: { symbol: `${symbol}-open`, size: 6 },
          },
          {
            ...along(all, ({ metrics }) => metrics[key]),
            x,
            mode: "lines+markers",
            line: { color: colour, width: 2 },
            marker: { symbol, size: 7 },
            error_y: {
              array: reach(all, "high"),
              arrayminus: reach(all, "low"),
              color: colour,
              thickness: 1,
              width: 0,
            },
          },
        ];
      });
      const summary = totals.map(({ version, metrics }) => `${title(version)}: ${format(metrics[key])}`).join(", ");
      return { x, y: { title: name, fixedrange: true, tickformat: format === percent ? ".1~%" : "" }, summary, traces };
    };
    await Promise.all([traffic.draw(bars), quality.draw(lines)]);
  }

  const sendOutcomes = async () => {
    const body = await pickFile();
    if (!body) return;
    // The page has no fields for reading a file, so a refusal names none.
    const taken = await post(`${path}/outcomes`, body).catch(({ message, status }) =>
      Promise.reject(new Refusal(message, status)),
    );
    if (!taken.new_classes.length) return reload();
    fill(said, notices("warning", [`These labels are no class of the model: ${taken.new_classes.join(", ")}.`]));
    await refresh();
  };
  refresh();
  const kept = `The log ${log.paused ? "is paused, and " : ""}keeps ${counted(log.keep_days, "day")}.`;
  return h(
    "section",
    { class: "stack", "aria-label": "Traffic and performance" },
    h(
      "div",
      { class: "row between" },
      muted(`Version ${champion.version} is in production. ${kept}`),
      h("div", { class: "row" }, action("Send outcomes", said, sendOutcomes), period),
    ),
    said,
    errors,
    top,
    charts,
  );
}
