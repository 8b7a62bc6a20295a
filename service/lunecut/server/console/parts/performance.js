// How a model is doing, from its log: traffic, and real performance beside the estimate.

import { get } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { count, counted, DAY, NONE, percent, sum, when } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { Chart } from "./chart.js";
import { attempt, notices, outlet } from "./feedback.js";
import { offerChoices, select } from "./fields.js";
import { badge, caption, card, legendKey, muted, stats, table } from "./layout.js";
import { logControls } from "./log.js";
import { ALL_FIGURES, doubtText, figuresOf, rangedFigure, versionName } from "./versions.js";

/** [the length of a bar, the name of the period, its days] */
const PERIODS = [
  ["hour", "Last 2 days", 2],
  ["day", "Last 60 days", 60],
  ["week", "The whole log, by week", Infinity],
  ["month", "The whole log, by month", Infinity],
];
const NAMED_LABELS = 3; // whose share of outcomes fits under the figure
const HEADLINES = ["answered_share", "answered_accuracy", "accuracy", "roc_auc", "average_precision"];

const middle = ({ since, until }) => new Date((Date.parse(since) + Date.parse(until)) / 2);

/** The service's periods begin in UTC. */
function periodName(since, every) {
  if (every === "hour") return when(since);
  const parts = every === "month" ? { month: "long", year: "numeric" } : { dateStyle: "medium" };
  return `${every === "week" ? "Week of " : ""}${new Date(since).toLocaleString("en", { ...parts, timeZone: "UTC" })}`;
}

function periodTable(items, every, [key, name, format]) {
  const known = ({ metrics, answered, shadowed, coverage }) => [
    `${count(metrics.rows)} (${percent(metrics.rows / (answered + shadowed))})`,
    coverage.is_lopsided && [" ", badge("lopsided")],
  ];
  const columns = [
    ["Period", ({ since }) => periodName(since, every)],
    ["Version", ({ version }) => version, "number"],
    ["Predicted", ({ answered }) => count(answered), "number"],
    ["Shadowed", ({ shadowed }) => count(shadowed), "number"],
    ["Outcomes", known, "number"],
    [name, ({ metrics }) => rangedFigure(metrics, key, format), "number"],
    ["Estimated", ({ estimate }) => format(estimate[key]), "number muted"],
  ];
  const words = caption(
    "The ranges are 95% intervals.",
    items.some(({ coverage }) => coverage.is_lopsided) &&
      "Where outcomes are lopsided, some labels have far more of them, and the figure says little of the other rows.",
  );
  return [table("Figures by period", columns, items.toReversed()), words];
}

function headline(totals, champion) {
  const own = totals.find(({ version }) => version === champion.version);
  const answered = sum(totals, (item) => item.answered);
  const known = own?.metrics.rows ?? 0;
  const figure = ([key, name, format]) => {
    const before = champion.metrics && `${format(champion.metrics[key])} on held-out rows`;
    if (own?.metrics[key] == null)
      return [`${name}, estimated`, format(own?.estimate[key]), [own && "from its own probabilities", h("br"), before]];
    return [name, rangedFigure(own.metrics, key, format), before];
  };
  const shares = own?.coverage.labels
    .toSorted((a, b) => b.rows - a.rows)
    .slice(0, NAMED_LABELS)
    .map(({ label, share }) => [h("br"), `${percent(share)} of those given ${label}`]);
  const lopsided =
    own?.coverage.is_lopsided &&
    `${own.coverage.summary} The figures are of those with one, and say little of the rest.`;
  const figures = stats(
    ["Rows predicted", count(answered), own && `${count(own.answered)} by version ${champion.version}`],
    [
      "Outcomes known",
      own ? percent(known / (own.answered + own.shadowed)) : NONE,
      [counted(known, "row"), known > 0 && shares],
    ],
    ...figuresOf(own?.metrics)
      .filter(([key]) => HEADLINES.includes(key))
      .map(figure),
  );
  return [figures, own?.metrics.otherwise && muted(doubtText(own.metrics)), notices("warning", own?.warning, lopsided)];
}

/** `champion` is the version in production. */
export function performanceSection(signal, log, champion) {
  const path = `/models/${log.model}`;
  const [top, periods, errors] = [h("div", { class: "stack" }), h("div", { class: "stack" }), outlet()];
  const [controls, opened] = logControls(log);
  let showPeriods = () => {};
  const legends = [h("div", { class: "legend" }), h("div", { class: "legend" })];
  const age = (Date.now() - Date.parse(log.started_at)) / DAY;
  const refresh = coalesced(() => attempt(charts, errors, load));
  const choices = PERIODS.map(([every, text]) => [every, text]);
  const period = select(choices, PERIODS.find(([, , days]) => age < days)[0], {
    "aria-label": "Period",
    onchange: refresh,
  });
  const offered = (...measured) =>
    figuresOf(...measured)
      .filter(([key]) => key !== "calibration_error")
      .map(([key, name]) => [key, name]);
  const metric = select(offered(), "roc_auc", {
    "aria-label": "Metric",
    onchange: () => Promise.all([quality.redraw(), showPeriods()]),
  });
  const chosen = () => ALL_FIGURES.find(([key]) => key === metric.value);
  const describe = ({ version, since, answered, shadowed, metrics, estimate }) => {
    const [key, name, format] = chosen();
    return [
      h("strong", {}, `Version ${version}, from ${when(since)}`),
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
  const figures = card("By period", null, periods);
  charts.hidden = figures.hidden = true;

  async function load() {
    const [every, , days] = PERIODS.find(([every]) => every === period.value);
    const since = days < Infinity ? new Date(Date.now() - days * DAY).toJSON() : null;
    const [{ items: totals }, { items }] = await Promise.all([
      get(`${path}/performance`, { since }),
      get(`${path}/performance`, { since, every }),
    ]);
    fill(top, items.length ? headline(totals, champion) : notices("", "No prediction was logged in this period."));
    charts.hidden = figures.hidden = !items.length;
    if (!items.length) return;
    offerChoices(metric, offered(...totals.map(({ metrics }) => metrics)));
    showPeriods = () => fill(periods, periodTable(items, every, chosen()));
    showPeriods();
    const marks = new Marks(totals.map(versionName));
    const series = totals.map((total) => [
      marks.of(versionName(total)),
      items.filter((item) => item.version === total.version),
    ]);
    const tags = (shown) => shown.map((total) => marks.tag(versionName(total)));
    fill(legends[0], tags(totals.filter(({ answered }) => answered)));
    fill(legends[1], tags(totals), legendKey("edge", "real, with its 95% interval"), legendKey("plane", "estimate"));

    const width = Date.parse(items[0].until) - Date.parse(items[0].since);
    const end = Date.parse(items.at(-1).until);
    const range = [new Date(Math.min(Date.parse(items[0].since), end - 6 * width)), new Date(end)];
    const x = { title: "", type: "date", range, fixedrange: true, showgrid: false };
    const along = (own, y) => ({ x: own.map(middle), y: own.map(y), customdata: own, hoverinfo: "none" });
    const rows = (own) => sum(own, (item) => item.answered);
    const below = ({ since }, place) =>
      rows(series.slice(0, place).flatMap(([, own]) => own.filter((item) => item.since === since)));
    const bars = () => ({
      x,
      y: { title: `Rows in each ${every}`, fixedrange: true },
      summary: `${counted(rows(totals), "row")} answered.`,
      traces: series.map(([{ colour }, own], place) => ({
        ...along(own, (item) => item.answered),
        type: "bar",
        width: 0.8 * width,
        offset: -0.4 * width,
        base: own.map((item) => below(item, place)),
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
      const summary = totals.map(({ version, metrics }) => `Version ${version}: ${format(metrics[key])}`).join(", ");
      return { x, y: { title: name, fixedrange: true, tickformat: format === percent ? ".1~%" : "" }, summary, traces };
    };
    await Promise.all([traffic.draw(bars), quality.draw(lines)]);
  }

  refresh();
  const kept = `The log ${log.paused ? "is paused, and " : ""}keeps ${counted(log.keep_days, "day")}.`;
  return h(
    "section",
    { class: "stack", "aria-label": "Traffic and performance" },
    h(
      "div",
      { class: "row between" },
      muted(`Version ${champion.version} is in production. ${kept}`),
      h("div", { class: "row" }, controls, period),
    ),
    notices("warning", log.warning),
    opened,
    errors,
    top,
    charts,
    figures,
  );
}
