// Each step as a scorecard: a curve or a table of points for every feature that it weighs.

import { button, fill, h, svg } from "../lib/dom.js";
import { cell, counted, points, sentences, sum } from "../lib/format.js";
import { disclosure } from "./fields.js";
import { caption, card, firstScorecards, folded, muted, pull, table, valuesText } from "./layout.js";
import { cutOffText, ownersOf, recordText } from "./rules.js";

const OPEN_TABLES = 48; // later steps are drawn when they are opened
// A longer table shows its two ends, and a longer group its commonest values, until all are asked for.
const END_GROUPS = 4;
const TOP_WORDS = 10; // groups at the top of a text's table, which say what the scorecard looks for
const MAX_VALUES = 4;
const MANY_VALUES = 20; // in a table, from which on they can be searched
const OPEN_FOUND = 5; // scorecards, in a search
const LABELS = { numbers: 7, dates: 4 }; // that fit across a tile. A curve with more gets two tiles
const [WIDTH, HEIGHT, SIDE, TOP, BOTTOM] = [300, 132, 32, 20, 28];

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const place = ({ date, value }) => date?.slice(0, 10) ?? (Math.abs(value) < 1e4 ? cell(value) : short.format(value));

const allPoints = ({ knots, groups, cycles }) =>
  [knots, groups, ...Object.values(cycles)].flat().map((entry) => entry.points);

const roomOf = (knots) => (knots[0]?.date ? LABELS.dates : LABELS.numbers);
const isWide = ({ kind, knots }) => kind === "text" || knots.length > roomOf(knots);

const tilesOf = (table) => (isWide(table) && innerWidth >= 700 ? 2 : 1);
/** Every so many knots get a label. */
const strideOf = (table) => Math.ceil(table.knots.length / (tilesOf(table) * roomOf(table.knots)));

/** The knots stand evenly, since those of an amount of money would crowd at one end. */
export function curve(table, reach) {
  const { feature, knots, is_flat_beyond } = table;
  const [width, stride] = [tilesOf(table) * WIDTH, strideOf(table)];
  const heights = knots.map((knot) => knot.points);
  const middle = (Math.min(...heights) + Math.max(...heights)) / 2;
  const x = (index) => SIDE + ((width - 2 * SIDE) * index) / Math.max(knots.length - 1, 1);
  const y = (height) => TOP + (HEIGHT - TOP - BOTTOM) * (0.5 - (height - middle) / reach);
  const line = heights.map((height, index) => `${x(index)},${y(height)}`);
  const ends = is_flat_beyond ? [`0,${y(heights[0])}`, ...line, `${width},${y(heights.at(-1))}`] : line;

  const mark = (knot, index) => [
    svg("circle", { cx: x(index), cy: y(knot.points), r: 3 }),
    (index === knots.length - 1 || (index % stride === 0 && knots.length - 1 - index >= stride)) && [
      svg("line", { x1: x(index), x2: x(index), y1: y(knot.points), y2: HEIGHT - 18 }),
      svg("text", { class: "height", x: x(index), y: y(knot.points) - 8 }, points(knot.points)),
      svg("text", { x: x(index), y: HEIGHT - 4 }, place(knot)),
    ],
  ];
  const summary = `${feature}: ${knots.map((knot) => `${points(knot.points)} at ${knot.date ?? cell(knot.value)}`).join(", ")}`;
  return svg(
    "svg",
    { class: "curve", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": summary },
    svg("title", {}, summary),
    svg("polyline", { points: ends.join(" ") }),
    knots.map(mark),
  );
}

function groupTable(groups, largest, noun) {
  const list = h("div", { class: "groups" });
  const row = (most) => (group) => [
    h("span", {}, valuesText(group.values, most)),
    pull(group.points, largest),
    h("strong", { class: "number" }, points(group.points)),
  ];
  const top = noun === "word" ? TOP_WORDS : END_GROUPS;
  const hidden = groups.length > top + END_GROUPS + 1 ? groups.slice(top, -END_GROUPS) : [];
  const onclick = () => {
    fill(list, groups.map(row(Infinity))).tabIndex = 0;
    list.focus();
  };
  const more = (text) => button(text, onclick, { class: "quiet" });
  if (!hidden.length) {
    const isCut = groups.some(({ values }) => values.length > MAX_VALUES + 2);
    return fill(list, groups.map(row(isCut ? MAX_VALUES : Infinity)), isCut && more("Show all"));
  }
  const between = counted(hidden.flatMap(({ values }) => values).length, `more ${noun}`);
  return fill(
    list,
    groups.slice(0, top).map(row(MAX_VALUES)),
    more(`${between}, from ${points(hidden[0].points)} to ${points(hidden.at(-1).points)}`),
    groups.slice(-END_GROUPS).map(row(MAX_VALUES)),
  );
}

/** A few categories without points are named, since "yes: 49" alone leaves the reader to guess at "no". */
function withTheRest({ groups }, categories) {
  const listed = new Set(groups.flatMap(({ values }) => values));
  const values = categories.filter((category) => !listed.has(category));
  if (!values.length || values.length > MAX_VALUES) return groups;
  return [...groups, { points: 0, values }].sort((a, b) => b.points - a.points);
}

export const reasonText = ({ code, wording }) => [code, wording].filter(Boolean).join(": ");

export function tile(table, content) {
  const title = h("h3", {}, table.feature, table.unit && h("small", { class: "muted" }, ` ${table.unit}`));
  return h("li", { class: `tile ${isWide(table) ? "wide" : ""}` }, title, content);
}

function tableView(table, { categories, cutting, reason }, reach, largest) {
  const { kind, knots, groups, cycles, missing } = table;
  const remarks = [
    kind === "text" && "Words add up, over the root of how many the text has.",
    cutting === "phrases" &&
      "Two words in a row count too, and a word that training did not know counts by its parts, such as “ca…”.",
    groups.length > 0 &&
      !table.isNarrowed &&
      (kind === "numeric" ? "A code stands outside the curve." : `Any other ${kind === "text" ? "word" : "value"}: 0.`),
    Object.keys(cycles).map((part) => `Any other ${part}: 0.`),
    strideOf(table) > 1 && "Not every knot has room for its numbers. “Line by line” lists them all.",
    !table.is_flat_beyond && "It goes on past both ends.",
    kind === "text" && `If nothing in it is known: ${points(table.unseen)}.`,
    `Missing: ${points(missing)}.`,
    reason && `Reason ${reasonText(reason)}`,
  ];
  return [
    knots.length > 0 && curve(table, reach),
    groups.length > 0 &&
      groupTable(withTheRest(table, table.isNarrowed ? [] : categories), largest, kind === "text" ? "word" : "value"),
    Object.entries(cycles).map(([part, own]) => [
      h("small", {}, `Plus, by ${part}`),
      groupTable(own, largest, "value"),
    ]),
    caption(...remarks.flat()),
  ];
}

/** The tables of a step share one scale, so that a steep curve is one that matters. */
export function reachOf(tables) {
  const spans = tables.map(({ knots }) => knots.map((knot) => knot.points));
  return Math.max(...spans.map((heights) => Math.max(...heights) - Math.min(...heights)), 0) || 1;
}

function tiles({ step, scorecard }, features, expert) {
  const reach = reachOf(scorecard);
  const largest = scorecard.flatMap(allPoints).reduce((most, own) => Math.max(most, Math.abs(own)), 0) || 1;
  const draw = (table) => {
    const view = tableView(table, features.get(table.feature), reach, largest);
    return tile(table, expert?.framed(step, table.feature, view) ?? view);
  };
  return h("ol", { class: "tiles" }, scorecard.map(draw), !scorecard[0].isNarrowed && expert?.additions(step));
}

/** The words that a closed scorecard gives the most points. */
function gist({ scorecard }) {
  const words = scorecard.find(({ kind }) => kind === "text")?.groups.slice(0, TOP_WORDS) ?? [];
  const shown = words.filter((group) => group.points > 0).map(({ values }) => values[0]);
  return shown.length > 0 && h("small", { class: "muted gist" }, valuesText(shown));
}

/** The steps that go by one scorecard, which stand in later passes through the list. */
function sharing(rule, sharers) {
  const columns = [
    ["Step", ({ step }) => step, "number"],
    ["Gives", ({ label }) => label],
    ["At points", cutOffText, "number"],
    ["Training rows", recordText],
  ];
  const title = `${counted(sharers.length, "later step")} ${sharers.length > 1 ? "go" : "goes"} by this scorecard too`;
  return disclosure(title, table(`Steps on the scorecard of step ${rule.step}`, columns, [rule, ...sharers]));
}

function stepCard(rule, sharers, features, marks, open, expert) {
  const rows = sum([rule, ...sharers], (step) => step.rows);
  const purity = sum([rule, ...sharers], (step) => step.rows * step.purity) / rows;
  const head = (...words) => [
    h("span", { class: "step-number" }, rule.step),
    h("h3", {}, words),
    h("small", { class: "muted" }, recordText({ rows, purity })),
  ];
  if (rule.threshold === null) {
    return h(
      "div",
      { class: "card scorecard" },
      h("header", {}, head(rule.step ? "Otherwise " : "Always ", marks.tag(rule.label))),
    );
  }
  const reached =
    rule.cut_off === null ? ` above ${cutOffText(rule)} points` : ` at ${cutOffText(rule)} points or more`;
  const summary = [
    head(marks.tag(rule.label), reached, sharers.length > 0 && ", or fewer in a later step"),
    gist(rule),
  ];
  return folded({ class: "card scorecard", open }, summary, () => [
    rule.scorecard.length ? tiles(rule, features, expert) : muted(`Its condition: ${rule.text}.`),
    sharers.length > 0 && sharing(rule, sharers),
  ]);
}

/** The scorecards that list the text, narrowed to it and most points first, and then those of classes so named. */
function found(owners, wanted) {
  const holds = (text) => text.toLowerCase().includes(wanted);
  const narrowed = (table) => {
    const groups = table.groups.map((group) => ({ ...group, values: group.values.filter(holds) }));
    return { ...table, groups: groups.filter(({ values }) => values.length), isNarrowed: true };
  };
  const most = ({ scorecard }) => Math.max(...scorecard.map(({ groups }) => groups[0].points));
  const listing = owners
    .map((rule) => ({ ...rule, scorecard: rule.scorecard.map(narrowed).filter(({ groups }) => groups.length) }))
    .filter(({ scorecard }) => scorecard.length)
    .sort((a, b) => most(b) - most(a));
  const listed = new Set(listing.map(({ step }) => step));
  return [...listing, ...owners.filter(({ label, step }) => holds(label) && !listed.has(step))];
}

export function scorecards(version, marks, expert) {
  const { steps, features, formula, scale, reasons } = version;
  const named = new Map(Object.entries(reasons));
  const byName = new Map(features.map((feature) => [feature.name, { ...feature, reason: named.get(feature.name) }]));
  const [owners, sharers] = [ownersOf(version), Map.groupBy(steps, (rule) => rule.scorecard_of)];
  const draw = (rule, open) => stepCard(rule, sharers.get(rule.step) ?? [], byName, marks, open, expert);
  const [cards, status] = [h("div", { class: "stack" }), h("small", { class: "muted", role: "status" })];
  const show = (wanted) => {
    const shown = wanted ? found(owners, wanted) : owners;
    let tables = 0;
    const fits = (rule) => !sharers.has(rule.step) && (tables += rule.scorecard.length) <= OPEN_TABLES;
    const isOpen = (rule, place) => (wanted ? place < OPEN_FOUND : place === 0 || fits(rule));
    const first = firstScorecards(shown, (rule, place) => draw(rule, isOpen(rule, place)));
    fill(cards, first, !wanted && draw(steps.at(-1)));
    fill(status, wanted && `${counted(shown.length, "scorecard")} found.`);
  };
  const name = "Find a word, category or class";
  const oninput = ({ target }) => show(target.value.trim().toLowerCase());
  const finder = h("input", { type: "search", class: "finder", "aria-label": name, placeholder: name, oninput });
  const hasLists = owners.some(({ scorecard }) =>
    scorecard.some(({ groups }) => sum(groups, ({ values }) => values.length) > MANY_VALUES),
  );
  const words = sentences(
    "Add up a row's points in each step. The first step whose cut-off it reaches gives the label.",
    "Between two numbers the points run straight.",
  );
  show("");
  return h(
    "section",
    { class: "stack", "aria-label": "Scorecards" },
    h("div", { class: "section" }, h("h2", {}, "Scorecards"), muted(words)),
    (hasLists || owners.length > OPEN_TABLES) && h("div", { class: "row" }, finder, status),
    cards,
    formula.length > 0 &&
      card(`From points to chances${scale ? " and scores" : ""}`, null, h("p", {}, sentences(...formula))),
  );
}
