// Each step as a scorecard: a curve or a table of points for every feature that it weighs.

import { fill, h, svg } from "../lib/dom.js";
import { cell, count, counted, points, sentences, shortened } from "../lib/format.js";
import { disclosure } from "./fields.js";
import { caption, muted, table as tableOf } from "./layout.js";
import { recordText } from "./versions.js";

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

/** The knots stand evenly, since those of an amount of money would crowd at one end. */
export function curve(table, reach) {
  const { feature, knots, is_flat_beyond } = table;
  const tiles = isWide(table) && innerWidth >= 700 ? 2 : 1;
  const width = tiles * WIDTH;
  const heights = knots.map((knot) => knot.points);
  const middle = (Math.min(...heights) + Math.max(...heights)) / 2;
  const x = (index) => SIDE + ((width - 2 * SIDE) * index) / Math.max(knots.length - 1, 1);
  const y = (height) => TOP + (HEIGHT - TOP - BOTTOM) * (0.5 - (height - middle) / reach);
  const line = heights.map((height, index) => `${x(index)},${y(height)}`);
  const ends = is_flat_beyond ? [`0,${y(heights[0])}`, ...line, `${width},${y(heights.at(-1))}`] : line;
  const stride = Math.ceil(knots.length / (tiles * roomOf(knots)));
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
    h(
      "span",
      {},
      group.values.slice(0, most).map((value, index) => [index > 0 && ", ", h("bdi", {}, shortened(value, 60))]),
      group.values.length > most && h("small", { class: "muted" }, ` and ${count(group.values.length - most)} more`),
    ),
    h("span", { class: `pull ${group.points < 0 ? "against" : ""}`, "--share": Math.abs(group.points) / largest }),
    h("span", { class: "number" }, points(group.points)),
  ];
  const top = noun === "word" ? TOP_WORDS : END_GROUPS;
  const hidden = groups.length > top + END_GROUPS + 1 ? groups.slice(top, -END_GROUPS) : [];
  const onclick = () => {
    fill(list, groups.map(row(Infinity))).tabIndex = 0;
    list.focus();
  };
  const more = (text) => h("button", { type: "button", class: "quiet", onclick }, text);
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

function tile(table, { categories, cutting, reason }, reach, largest, framed) {
  const { feature, kind, knots, groups, cycles, missing } = table;
  const remarks = [
    kind === "text" && "Words add up, over the root of how many the text has.",
    cutting === "phrases" && "Two words in a row count too, and a word that training did not know counts by parts: ca…",
    groups.length > 0 &&
      !table.isNarrowed &&
      (kind === "numeric" ? "A code stands outside the curve." : `Any other ${kind === "text" ? "word" : "value"}: 0.`),
    !table.is_flat_beyond && "It goes on past both ends.",
    kind === "text" && `If nothing in it is known: ${points(table.unseen)}.`,
    `Missing: ${points(missing)}.`,
    reason && `Reason ${reasonText(reason)}`,
  ];
  const shown = [
    knots.length > 0 && curve(table, reach),
    groups.length > 0 &&
      groupTable(withTheRest(table, table.isNarrowed ? [] : categories), largest, kind === "text" ? "word" : "value"),
    Object.entries(cycles).map(([part, own]) => [h("small", {}, `By ${part}`), groupTable(own, largest, "value")]),
    caption(sentences(...remarks)),
  ];
  const title = h("h3", {}, feature, table.unit && h("small", { class: "muted" }, ` ${table.unit}`));
  return h("li", { class: `tile ${isWide(table) ? "wide" : ""}` }, title, framed(feature, shown));
}

/** The tables of a step share one scale, so that a steep curve is one that matters. */
export function reachOf(tables) {
  const spans = tables.map(({ knots }) => knots.map((knot) => knot.points));
  return Math.max(...spans.map((heights) => Math.max(...heights) - Math.min(...heights)), 0) || 1;
}

function tiles({ step, scorecard }, features, expert) {
  const reach = reachOf(scorecard);
  const framed = (feature, shown) => expert?.tile(step, feature, shown) ?? shown;
  const largest = scorecard.flatMap(allPoints).reduce((most, own) => Math.max(most, Math.abs(own)), 0) || 1;
  return scorecard.map((table) => tile(table, features.get(table.feature), reach, largest, framed));
}

/** The words that a closed scorecard gives the most points. */
function gist({ scorecard }) {
  const words = scorecard.find(({ kind }) => kind === "text")?.groups.slice(0, TOP_WORDS) ?? [];
  const shown = words.filter((group) => group.points > 0).map(({ values }) => h("bdi", {}, values[0]));
  return (
    shown.length > 0 &&
    h(
      "small",
      { class: "muted gist" },
      shown.map((word, index) => [index > 0 && ", ", word]),
    )
  );
}

/** The steps that go by one scorecard, which stand in later passes through the list. */
function sharing(rule, sharers) {
  const columns = [
    ["Step", ({ step }) => step, "number"],
    ["Gives", ({ label }) => label],
    ["At points", ({ cut_off, threshold }) => points(cut_off ?? threshold), "number"],
    ["Training rows", recordText],
  ];
  const title = `${counted(sharers.length, "later step")} ${sharers.length > 1 ? "go" : "goes"} by this scorecard too`;
  return disclosure(title, tableOf(`Steps on the scorecard of step ${rule.step}`, columns, [rule, ...sharers]));
}

function stepCard(rule, sharers, features, marks, open, expert) {
  const rows = [rule, ...sharers].reduce((sum, step) => sum + step.rows, 0);
  const purity = [rule, ...sharers].reduce((sum, step) => sum + step.rows * step.purity, 0) / rows;
  const isDefault = rule.threshold === null;
  const reached =
    rule.cut_off === null ? `above ${points(rule.threshold ?? 0)} points` : `at ${points(rule.cut_off)} points or more`;
  const head = [
    h("span", { class: "step-number" }, rule.step),
    h(
      "h3",
      {},
      isDefault && (rule.step ? "Otherwise " : "Always "),
      marks.tag(rule.label),
      !isDefault && ` ${reached}`,
      sharers.length > 0 && ", or fewer in a later step",
    ),
    h("small", { class: "muted" }, recordText({ rows, purity })),
  ];
  if (isDefault) return h("div", { class: "card scorecard" }, h("div", { class: "row" }, head));
  const body = h("div", { class: "stack" });
  const ontoggle = () =>
    body.children.length ||
    fill(
      body,
      h("ol", { class: "tiles" }, tiles(rule, features, expert)),
      sharers.length > 0 && sharing(rule, sharers),
    );
  if (open) ontoggle();
  const summary = h("summary", { class: "row" }, head, gist(rule));
  return h("details", { class: "card scorecard", open, ontoggle }, summary, body);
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

export function scorecards({ steps, features, formula, scale, reasons }, marks, expert) {
  const named = new Map(Object.entries(reasons));
  const byName = new Map(features.map((feature) => [feature.name, { ...feature, reason: named.get(feature.name) }]));
  const owners = steps.filter((rule) => rule.scorecard_of === null);
  const sharers = new Map(owners.map(({ step }) => [step, []]));
  for (const rule of steps) sharers.get(rule.scorecard_of)?.push(rule);
  const [cards, status] = [h("div", { class: "stack" }), h("small", { class: "muted", role: "status" })];
  const show = (wanted) => {
    const shown = wanted ? found(owners, wanted) : owners;
    let tables = 0;
    const isOpen = (rule, place) =>
      wanted
        ? place < OPEN_FOUND
        : !place || (!sharers.get(rule.step).length && (tables += rule.scorecard.length) <= OPEN_TABLES);
    fill(
      cards,
      shown.map((rule, place) => stepCard(rule, sharers.get(rule.step), byName, marks, isOpen(rule, place), expert)),
    );
    fill(status, wanted && `${counted(shown.length, "scorecard")} found.`);
  };
  const name = "Find a word, category or class";
  const oninput = ({ target }) => show(target.value.trim().toLowerCase());
  const hasLists = owners.some(({ scorecard }) =>
    scorecard.some(({ groups }) => groups.flatMap(({ values }) => values).length > MANY_VALUES),
  );
  const words = [
    "Add up a row's points in each step. The first step whose cut-off it reaches gives the label.",
    "Between two numbers the points run straight.",
  ];
  show("");
  return h(
    "section",
    { class: "stack", "aria-label": "Scorecards" },
    h("div", { class: "section" }, h("h2", {}, "Scorecards"), muted(sentences(...words))),
    (hasLists || owners.length > OPEN_TABLES) &&
      h(
        "div",
        { class: "row" },
        h("input", { type: "search", class: "finder", "aria-label": name, placeholder: name, oninput }),
        status,
      ),
    cards,
    formula.length > 0 &&
      h(
        "div",
        { class: "card" },
        h("h3", {}, `From points to chances${scale ? " and scores" : ""}`),
        h("p", {}, sentences(...formula)),
      ),
  );
}
