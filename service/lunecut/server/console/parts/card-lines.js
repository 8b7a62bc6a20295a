// A scorecard line by line: with the training rows on each line, or beside another version's.

import { fill, h } from "../lib/dom.js";
import { count, counted, NONE, percent, points, sentences } from "../lib/format.js";
import { badge, caption, card, muted, table } from "./layout.js";
import { curve, reachOf, reasonText } from "./scorecard.js";

const MAX_VALUES = { categorical: 300, numeric: 300, text: 12 }; // on one line
const MAX_TABLES = 300;
const MAX_PAIRED = 30; // scorecards

const knotText = ({ date, value }) => date ?? value.toLocaleString("en", { maximumSignificantDigits: 15 });
const owners = (steps) => steps.filter(({ scorecard }) => scorecard.length);

function valuesText(values, most) {
  const shown = values.slice(0, most).map((value, place) => [place > 0 && ", ", h("bdi", {}, value)]);
  return [shown, values.length > most && h("small", { class: "muted" }, ` and ${count(values.length - most)} more`)];
}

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
  const total = Object.values(lineage?.rows ?? {}).reduce((sum, number) => sum + number, 0);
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
  const title = h(
    "div",
    { class: "row" },
    h("h4", {}, own.feature),
    fixedBadge(changeOf(version, rule.step, own.feature)),
  );
  return h(
    "div",
    { class: "lined" },
    h("div", { class: "stack tight" }, title, own.knots.length > 1 && curve(own, reach), remarks && caption(remarks)),
    table(`${own.feature} in step ${rule.step}`, columns, linesOf(own, rows, categories)),
  );
}

/** It is drawn when it is opened, and printing opens it. */
export function countedLines(signal, version, marks) {
  const body = h("div", { class: "stack" });
  let tables = 0;
  const shown = owners(version.steps).filter(
    ({ step, scorecard }) => (tables += scorecard.length) <= MAX_TABLES || !step,
  );
  const step = (rule) => {
    const reach = reachOf(rule.scorecard);
    const sharers = version.steps.filter(({ scorecard_of }) => scorecard_of === rule.step);
    const cutOffs = [rule, ...sharers].map((one) => `${points(one.cut_off ?? one.threshold)} in step ${one.step}`);
    return [
      h("h3", {}, `Step ${rule.step}: points towards `, marks.tag(rule.label)),
      sharers.length > 0 && caption(`Its cut-offs are ${cutOffs.join(", ")}.`),
      rule.scorecard.map((own) => countedTable(version, rule, own, reach)),
    ];
  };
  const words = sentences(
    version.lines.length
      ? "The rows are all those of training, whichever step claims them. A rate is that of the line alone, while its points allow for the other tables."
      : "This version keeps no counts of its training rows. One that is trained from it does.",
    "Along a stretch the points run straight from the first number to the second. A curve's picture spaces its knots evenly.",
    "Where training met no missing number, that has the points of the median.",
    shown.length < owners(version.steps).length &&
      `The first ${shown.length} scorecards are shown, and the exports have all.`,
  );
  const ontoggle = () => body.children.length || fill(body, caption(words), shown.map(step));
  const element = h("details", { class: "card", ontoggle }, h("summary", {}, h("h2", {}, "Line by line")), body);
  addEventListener("beforeprint", () => ontoggle((element.open = true)), { signal });
  return shown.length > 0 && element;
}

/** A curve's points at any value. */
function onCurve({ knots }, value) {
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
    ...parts.flatMap((part) => pairedGroups(`by ${part}: `, cycles(part), MAX_VALUES.numeric)),
    ...(kind === "numeric" ? [] : [["any other", [0, 0]]]),
    ["missing", pair.map((own) => own.missing)],
  ];
}

const signed = (number) => (Math.abs(number) < 0.05 ? "" : `${number > 0 ? "+" : ""}${points(number)}`);

function pairedStep(pair, step, marks) {
  const rules = pair.map(({ steps }) => (steps[step]?.scorecard.length ? steps[step] : null));
  const names = new Set(rules.flatMap((rule) => rule?.scorecard.map(({ feature }) => feature) ?? []));
  const rows = [...names].flatMap((name) => {
    const tables = rules.map((rule) => rule?.scorecard.find(({ feature }) => feature === name));
    const isFixed = pair.map((version, side) => tables[side] && changeOf(version, step, name));
    const title = [h("strong", {}, name), " ", fixedBadge(isFixed[1] || isFixed[0])];
    return pairedLines(tables).map(([text, both], place) => ({
      title: !place && title,
      text,
      both: both.map((own, side) => (tables[side]?.kind === tables.find(Boolean).kind ? own : null)),
    }));
  });
  rows.push({ title: h("strong", {}, "Cut-off"), both: rules.map((rule) => rule && (rule.cut_off ?? rule.threshold)) });
  const side = ({ version }, place) => [
    `Version ${version}`,
    ({ both }) => (both[place] === null ? NONE : points(both[place])),
    "number",
  ];
  const columns = [
    ["Feature", ({ title }) => title],
    ["Line", ({ text }) => text],
    ...pair.map(side),
    ["Change", ({ both }) => !both.includes(null) && h("strong", {}, signed(both[1] - both[0])), "number"],
  ];
  const labels = [...new Set(rules.filter(Boolean).map(({ label }) => label))];
  return [
    h(
      "h3",
      {},
      `Step ${step}: points towards `,
      labels.map((label, place) => [place > 0 && ", and in the other version ", marks.tag(label)]),
    ),
    table(`Step ${step} in both versions`, columns, rows),
  ];
}

export function pairedCards(pair, marks) {
  const steps = [...new Set(pair.flatMap((version) => owners(version.steps).map(({ step }) => step)))];
  const shown = steps.slice(0, MAX_PAIRED);
  const [first, second] = pair;
  const isKept = second.lineage?.from_version === first.version || first.lineage?.from_version === second.version;
  const words = sentences(
    !isKept &&
      "Steps are paired by their numbers. Only a version that is trained from the other is sure to have its shape.",
    first.scale?.double !== second.scale?.double && "The scales differ, so a point may not be worth the same in both.",
    "Points that all of a table's lines gain or lose alike are made up for by the cut-off.",
    shown.length < steps.length && `The first ${shown.length} of ${counted(steps.length, "scorecard")} are shown.`,
  );
  const content = shown.length
    ? [caption(words), shown.map((step) => pairedStep(pair, step, marks))]
    : muted("Neither has a scorecard.");
  return card("Line by line", null, h("div", { class: "stack paired" }, content));
}
