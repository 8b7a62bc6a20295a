// A scorecard line by line: with the training rows on each line, or beside another version's.

import { h } from "../lib/dom.js";
import { count, NONE, percent, points, sentences, signed, sum } from "../lib/format.js";
import { badge, caption, card, firstScorecards, folded, muted, table, valuesText } from "./layout.js";
import { cutOffText, ownersOf } from "./rules.js";
import { curve, reachOf, reasonText } from "./scorecard.js";
import { versionName } from "./versions.js";

const MAX_VALUES = { categorical: 300, numeric: 300, text: 12 }; // on one line
const MAX_TABLES = 300;
const OPEN_PAIRS = 5; // of scorecards

const knotText = ({ date, value }) => date ?? value.toLocaleString("en", { maximumSignificantDigits: 15 });

function stretches({ knots, is_flat_beyond }) {
  const beyond = (knot) => (is_flat_beyond ? points(knot.points) : `onwards from ${points(knot.points)}`);
  return [...knots, null].map((end, place) => {
    const start = knots[place - 1];
    if (!start) return [`below ${knotText(end)}`, beyond(end)];
    if (!end) return [`${knotText(start)} or more`, beyond(start)];
    const ends = new Set([start.points, end.points].map(points));
    return [`${knotText(start)} to under ${knotText(end)}`, [...ends].join(" to ")];
  });
}

/** Each is [what it holds, its points, its rows]. */
function linesOf(own, rows, categories) {
  const { kind, knots, groups, cycles, missing, unseen } = own;
  const listed = new Set(groups.flatMap(({ values }) => values));
  const rest = categories.filter((category) => !listed.has(category));
  const others = {
    categorical: [valuesText(rest, MAX_VALUES[kind]), rest.length ? ", or any new value" : "any new value"],
    numeric: "any number",
    text: "any other word",
  };
  const group = (prefix, counts) => (one, place) => [
    [prefix, valuesText(one.values, MAX_VALUES[kind])],
    points(one.points),
    counts?.[place],
  ];
  return [
    ...(knots.length ? stretches(own).map((line, place) => [...line, rows?.stretches[place]]) : []),
    ...groups.map(group(kind === "numeric" && "code ", rows?.groups)),
    ...(knots.length ? [] : [[others[kind], "0", kind === "text" ? null : rows?.other]]),
    ...(kind === "text" ? [["a text in which nothing is known", points(unseen)]] : []),
    ["missing", points(missing), rows?.missing],
    ...Object.entries(cycles).flatMap(([part, parts]) => [
      ...parts.map(group(`plus, by ${part}: `, rows?.cycles[part])),
      [`plus, any other ${part}`, "0", rows?.cycles[part].at(-1)],
    ]),
  ];
}

/** What an expert did to this table, if anything. */
export const changeOf = ({ lineage }, step, feature) =>
  lineage?.changes.find(({ table }) => table.step === step && table.feature === feature);

export const fixedBadge = (change) =>
  change && badge(change.author ? `fixed by ${change.author}` : "fixed by hand", "warning");

function countedTable(version, rule, own, reach) {
  const { lines, lineage, classes, metrics, features, reasons } = version;
  const rows = lines.find(({ step, feature }) => step === rule.step && feature === own.feature);
  const total = sum(Object.values(lineage?.rows ?? {}));
  const label = (classes.length === 2 && metrics?.positive_class) || rule.label;
  const hits = (line) => (label === rule.label ? line.of_class : line.rows - line.of_class);
  const figure = (show) => (line) => (line[2] ? show(line[2]) : "");
  const counts = [
    ["Rows", figure((line) => count(line.rows)), "number"],
    ["Share", figure((line) => percent(line.rows / total)), "number"],
    [label, figure((line) => count(hits(line))), "number"],
    ["Rate", figure((line) => percent(line.rows ? hits(line) / line.rows : null)), "number"],
  ];
  const columns = [["Line", ([text]) => text], ["Points", ([, text]) => text, "number"], ...(rows ? counts : [])];
  const { categories } = features.find(({ name }) => name === own.feature);
  const remarks = sentences(
    Object.hasOwn(reasons, own.feature) && `Reason ${reasonText(reasons[own.feature])}.`,
    own.unit && `It counts ${own.unit}.`,
    own.kind === "text" && "Words add up, over the root of how many the text has.",
  );
  const badged = fixedBadge(changeOf(version, rule.step, own.feature));
  const title = h("div", { class: "row" }, h("h4", {}, own.feature), badged);
  return h(
    "div",
    { class: "lined" },
    h("div", { class: "stack tight" }, title, own.knots.length > 1 && curve(own, reach), remarks && caption(remarks)),
    table(`${own.feature} in step ${rule.step}`, columns, linesOf(own, rows, categories)),
  );
}

export function countedLines(version, marks) {
  let tables = 0;
  const owners = ownersOf(version);
  const shown = owners.filter(
    ({ step, scorecard }) => scorecard.length && ((tables += scorecard.length) <= MAX_TABLES || !step),
  );
  const step = (rule) => {
    const reach = reachOf(rule.scorecard);
    const sharers = version.steps.filter(({ scorecard_of }) => scorecard_of === rule.step);
    const cutOffs = [rule, ...sharers].map((one) => `${cutOffText(one)} in step ${one.step}`);
    return [
      h("h3", {}, `Step ${rule.step}: points towards `, marks.tag(rule.label)),
      sharers.length > 0 && caption(`Its cut-offs are ${cutOffs.join(", ")}.`),
      rule.scorecard.map((own) => countedTable(version, rule, own, reach)),
    ];
  };
  const words = caption(
    version.lines.length
      ? "The rows are all those of training, whichever step claims them. A rate is that of the line alone, while its points allow for the other tables."
      : "This version keeps no counts of its training rows. One that is trained from it does.",
    "Along a stretch the points run straight from the first number to the second. A curve's picture spaces its knots evenly.",
    "Where training met no missing number, that has the points of the median.",
    shown.length < owners.length &&
      `${shown.length} of the ${count(owners.length)} scorecards are shown. The exports have all.`,
  );
  const title = h("h2", {}, "Line by line");
  return shown.length > 0 && folded({ class: "card printed" }, title, () => [words, shown.map(step)]);
}

/** A curve's points at any value. Null past the ends of one that goes on, of which the knots do not say how. */
function onCurve({ knots, is_flat_beyond }, value) {
  if (knots.length && !is_flat_beyond && (value < knots[0].value || value > knots.at(-1).value)) return null;
  const after = knots.findIndex((knot) => knot.value >= value);
  const [start, end] = after < 0 ? [knots.at(-1), knots.at(-1)] : [knots[Math.max(after - 1, 0)], knots[after]];
  const along = start === end ? 0 : (value - start.value) / (end.value - start.value);
  return end ? start.points + along * (end.points - start.points) : 0;
}

/** Values that have the same points as one another, in both tables, share a line. */
function pairedGroups(prefix, lists, most, otherwise = () => 0) {
  const given = lists.map((groups) => new Map(groups.flatMap((one) => one.values.map((value) => [value, one.points]))));
  const both = (value) => given.map((own, side) => own.get(value) ?? otherwise(side, value));
  const lines = Map.groupBy(new Set(given.flatMap((own) => [...own.keys()])), (value) => both(value).join());
  return [...lines.values()].map((values) => [[prefix, valuesText(values, most)], both(values[0])]);
}

/** Each is [what it holds, its points in both tables]. A table that is absent gives 0 to everything. */
function pairedLines(tables) {
  const { kind } = tables.find(Boolean);
  const pair = tables.map((own) => (own?.kind === kind ? own : { knots: [], groups: [], cycles: {}, missing: 0 }));
  const knots = new Map(pair.flatMap((own) => own.knots).map((knot) => [knot.value, knot]));
  const curves = (side, text) => (kind === "numeric" ? onCurve(pair[side], +text) : 0);
  const groups = pair.map((own) => own.groups);
  const parts = Object.keys({ ...pair[0].cycles, ...pair[1].cycles });
  const cycles = (part) => pair.map((own) => own.cycles[part] ?? []);
  return [
    ...[...knots.values()]
      .sort((a, b) => a.value - b.value)
      .map((knot) => [`at ${knotText(knot)}`, pair.map((own) => onCurve(own, knot.value))]),
    ...pairedGroups(kind === "numeric" && "code ", groups, MAX_VALUES.text, curves),
    ...parts.flatMap((part) => pairedGroups(`plus, by ${part}: `, cycles(part), MAX_VALUES.numeric)),
    ...(kind === "numeric" ? [] : [["any other", [0, 0]]]),
    ...(kind === "text" ? [["nothing known", pair.map((own) => own.unseen)]] : []),
    ["missing", pair.map((own) => own.missing)],
  ];
}

function pairedTable(pair, rules, name) {
  const names = new Set(rules.flatMap((rule) => rule?.scorecard.map(({ feature }) => feature) ?? []));
  const rows = [...names].flatMap((name) => {
    const tables = rules.map((rule) => rule?.scorecard.find(({ feature }) => feature === name));
    const changes = pair.map((version, side) => tables[side] && changeOf(version, rules[side].step, name));
    const title = h("div", {}, h("strong", {}, name), " ", fixedBadge(changes[1] || changes[0]));
    return pairedLines(tables).map(([text, both], place) => ({
      text: [!place && title, text],
      both: both.map((own, side) => (tables[side]?.kind === tables.find(Boolean).kind ? own : null)),
    }));
  });
  const both = rules.map((rule) => rule && (rule.cut_off ?? rule.threshold));
  rows.push({ text: h("div", {}, h("strong", {}, "Cut-off")), both });
  const figures = ({ both }) => both.map((own) => (own === null ? NONE : points(own)));
  const isChanged = (row) => !row.both.includes(null) && new Set(figures(row)).size > 1;
  const columns = [
    ["Line", ({ text }) => text],
    ...pair.map((version, side) => [versionName(version), (row) => figures(row)[side], "number"]),
    ["Change", (row) => isChanged(row) && h("strong", {}, signed(row.both[1] - row.both[0], points)), "number"],
  ];
  return table(`${name} in both versions`, columns, rows);
}

/** Each class's first scorecard in one version with its first in the other, and so on. One without a match has null. */
function matched(pair) {
  const matches = new Map();
  pair.forEach((version, side) => {
    const shown = ownersOf(version).filter(({ scorecard }) => scorecard.length);
    for (const [label, rules] of Map.groupBy(shown, (rule) => rule.label)) {
      for (const [place, rule] of rules.entries()) {
        const key = `${place} ${label}`;
        matches.set(key, (matches.get(key) ?? [null, null]).with(side, rule));
      }
    }
  });
  return [...matches.values()].sort((a, b) => a.find(Boolean).step - b.find(Boolean).step);
}

export function pairedCards(pair, marks) {
  const [first, second] = pair;
  const isKept = second.lineage?.from_version === first.version || first.lineage?.from_version === second.version;
  const words = caption(
    !isKept &&
      "Each class's scorecards are paired in order. Only a version that is trained from the other is sure to have its shape.",
    first.scale?.double !== second.scale?.double && "The scales differ, so a point may not be worth the same in both.",
    "Points that all of a table's lines gain or lose alike are made up for by the cut-off.",
    pair.some(({ steps }) => steps.some((rule) => rule.scorecard_of !== null)) &&
      "The cut-offs are those of the first pass.",
  );
  const draw = (rules, place) => {
    const steps = [...new Set(rules.filter(Boolean).map(({ step }) => step))];
    const name = `${steps.length > 1 ? "Steps" : "Step"} ${steps.join(" and ")}`;
    const title = h("h3", {}, `${name}: points towards `, marks.tag(rules.find(Boolean).label));
    return folded({ open: place < OPEN_PAIRS }, title, () => pairedTable(pair, rules, name));
  };
  const matches = matched(pair);
  const content = matches.length ? [words, firstScorecards(matches, draw)] : muted("Neither has a scorecard.");
  return card("Line by line", null, h("div", { class: "stack paired" }, content));
}
