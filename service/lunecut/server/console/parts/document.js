// What a validator reads besides the card: the data, how well the scores rank and hold, the releases, and a signature.

import { getAll, unless } from "../lib/api.js";
import { h, link, svg } from "../lib/dom.js";
import { count, counted, fixed, NONE, percent, points, rangeText, sentenceCase, sum } from "../lib/format.js";
import { editText } from "./datasets.js";
import { notices } from "./feedback.js";
import { caption, card, facts, muted, stats, table, valuesText, withRange } from "./layout.js";
import { optionText } from "./options.js";
import { eventText } from "./release.js";
import { versionLink } from "./versions.js";

const Z = 1.96;
const MAX_LINES = 30; // of a table that was changed by hand
const TOPS = [0.004, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8]; // of a plot's axes, with round quarters
const [SIZE, MARGIN] = [300, 50];

const moment = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

const digest = (text) => text && h("code", {}, text);
const earlier = (model, version) => version && versionLink({ model, version });

function datasetFacts(title, { dataset_id, dataset_name, dataset_digest, edits }, datasets) {
  const isStored = datasets.some(({ id }) => id === dataset_id);
  return [
    [title, isStored ? link(`/datasets/${dataset_id}`, dataset_name) : dataset_name],
    ["Digest", digest(dataset_digest)],
    ["Digest before editing", digest(edits[0]?.source_digest)],
    ...edits.map((edit, place) => [`Edit ${place + 1}`, editText(edit)]),
  ];
}

function changesTable({ model, lineage: { changes } }) {
  const groupText = (group) => [`${points(group.points)} for `, valuesText(group.values, 4)];
  function summary({ knots, groups, cycles, missing }) {
    const lines = [
      ...knots.map((knot) => `${points(knot.points)} at ${knot.date ?? knot.value}`),
      ...[...groups, ...Object.values(cycles).flat()].map(groupText),
      ...(missing === null ? [] : [`${points(missing)} if missing`]),
    ];
    const more = lines.length > MAX_LINES && `, and ${counted(lines.length - MAX_LINES, "more line")}`;
    return lines.length ? [lines.slice(0, MAX_LINES).map((line, place) => [place > 0 && "; ", line]), more] : "removed";
  }
  const columns = [
    ["Changed by hand", ({ table }) => `${table.feature} in step ${table.step}`],
    ["Before", ({ before }) => (before ? summary(before) : "no table")],
    ["After", ({ table }) => summary(table)],
    ["By", ({ author }) => author ?? "no named key"],
    ["Changed from", ({ from_version }) => earlier(model, from_version)],
  ];
  return changes.length > 0 && table("Changes by hand", columns, changes);
}

function leftOutTable({ lineage, features, needed }) {
  const reasons = new Map([...lineage.exclude.map((name) => [name, "excluded"]), ...Object.entries(lineage.left_out)]);
  const removed = new Set(lineage.changes.map(({ table }) => table.feature));
  for (const { name } of features.filter(({ name }) => !needed.includes(name) && !reasons.has(name))) {
    const idle = lineage.from_version ? "not in the shape that was kept" : "offered, and of no use to any step";
    reasons.set(name, removed.has(name) ? "removed by hand" : idle);
  }
  const columns = [
    ["Left out", ([, names]) => names.map(([name]) => name).join(", ")],
    ["Why", ([reason]) => sentenceCase(reason)],
  ];
  return reasons.size > 0 && table("Columns left out", columns, [...Map.groupBy(reasons, ([, reason]) => reason)]);
}

export function lineageCard(version, datasets, properties) {
  const { model, lineage, derived_from: parent, options, notes, author, created_at } = version;
  const steps = ["Steps of", earlier(model, parent?.version)];
  if (!lineage) {
    const words = muted("This version was imported without a record of its training.");
    return card("Lineage", null, words, facts(steps), notices("", notes));
  }
  const changed = Object.entries(options ?? {}).filter(([name, value]) => value !== (properties[name].default ?? null));
  const dataset = datasets.find(({ id }) => id === lineage.dataset_id);
  const [classes, total] = [Object.entries(lineage.rows), sum(Object.values(lineage.rows))];
  const shares = classes.slice(0, 20).map(([name, rows]) => `${count(rows)} ${name} (${percent(rows / total)})`);
  const validation = datasets.find(({ id }) => id === lineage.validation_dataset_id);
  return card(
    "Lineage",
    null,
    facts(
      ...datasetFacts("Dataset", lineage, datasets),
      ...lineage.further_datasets.flatMap((one, place) => datasetFacts(`Dataset ${place + 2}`, one, datasets)),
      ["Label", dataset?.label],
      ["Learned from", total > 0 && `${counted(total, "row")}: ${shares.join(", ")}${classes.length > 20 ? "…" : ""}`],
      ["Rows without a label", dataset?.unlabelled_rows > 0 && `${count(dataset.unlabelled_rows)}, left out`],
      [
        "Validation",
        lineage.validation_dataset_id && (validation ? link(`/datasets/${validation.id}`, validation.name) : "deleted"),
      ],
      ["Digest", digest(lineage.validation_digest)],
      ...(lineage.selection_dataset ? datasetFacts("Selection", lineage.selection_dataset, datasets) : []),
      ["Shape of", earlier(model, lineage.from_version)],
      steps,
      ["Decision chosen on", digest(parent?.dataset_digest)],
      [
        "Options",
        changed.length
          ? changed.map(([name, value]) => h("div", {}, `${sentenceCase(name)}: ${optionText(value)}`))
          : "the defaults",
      ],
      ["Seed", lineage.seed],
      ["Made by", `${author ? `${author}, with ` : ""}Lunecut ${lineage.lunecut_version}, ${moment(created_at)}`],
    ),
    leftOutTable(version),
    changesTable(version),
    notices("", notes),
  );
}

/** Wilson's 95% interval of a band's rate. */
function rateRange({ rows, hits }) {
  const half = Z * Math.sqrt((hits * (rows - hits)) / rows + Z ** 2 / 4);
  return [-half, half].map((side) => Math.max(0, (hits + Z ** 2 / 2 + side) / (rows + Z ** 2)));
}

function calibrationPlot(bands) {
  const highest = Math.max(...bands.flatMap((band) => [band.expected, rateRange(band)[1]]));
  const top = TOPS.find((share) => share >= highest) ?? 1;
  const [x, y] = [(share) => MARGIN + (SIZE - MARGIN - 18) * (share / top), (share) => SIZE - x(share)];
  const tick = (share) => [
    svg("line", { class: "grid", x1: x(0), x2: x(top), y1: y(share), y2: y(share) }),
    svg("text", { x: x(share), y: y(0) + 15 }, percent(share)),
    svg("text", { x: x(0) - 20, y: y(share) + 4 }, percent(share)),
  ];
  const mark = (band) => {
    const [at, [low, high]] = [x(band.expected), rateRange(band)];
    return [
      svg("line", { x1: at, x2: at, y1: y(low), y2: y(high) }),
      svg("circle", { cx: at, cy: y(band.hits / band.rows), r: 3.5 }),
    ];
  };
  const about = { role: "img", "aria-label": "Observed against predicted rates" };
  return svg(
    "svg",
    { class: "calibration", viewBox: `0 0 ${SIZE} ${SIZE}`, ...about },
    [0, 1, 2, 3, 4].map((quarter) => tick((quarter * top) / 4)),
    svg("line", { class: "ideal", x1: x(0), y1: y(0), x2: x(top), y2: y(top) }),
    bands.map(mark),
    svg("text", { x: x(top / 2), y: SIZE - 8 }, "Predicted"),
    svg("text", { transform: `translate(9 ${y(top / 2)}) rotate(-90)` }, "Observed"),
  );
}

function bandsTable({ bands, positive_class: label }, scale) {
  const score = (chance) => {
    const odds = Math.max(chance, 1e-12) / Math.max(1 - chance, 1e-12);
    return scale.score + scale.double * Math.log2((scale.class === label ? odds : 1 / odds) / scale.odds);
  };
  const scores = ({ low, high }) => {
    const ends = [score(low), score(high)];
    return rangeText({ low: Math.min(...ends), high: Math.max(...ends) }, Math.round);
  };
  const reached = (read) => (band) => percent(sum(bands.slice(0, bands.indexOf(band) + 1), read) / sum(bands, read));
  const caught = [
    [`Of all ${label}`, reached(({ hits }) => hits), "number"],
    ["Of all others", reached(({ rows, hits }) => rows - hits), "number"],
  ];
  const columns = [
    ...(label !== null && scale ? [["Score", scores, "number"]] : []),
    ["Chance", (band) => rangeText(band, percent), "number"],
    ["Rows", ({ rows }) => count(rows), "number"],
    [label ?? "Right", ({ hits }) => count(hits), "number"],
    ["Predicted", ({ expected }) => percent(expected), "number"],
    ["Observed", ({ rows, hits }) => percent(hits / rows), "number"],
    ...(label === null ? [] : caught),
  ];
  return table("Score bands", columns, bands);
}

export function bandsCard({ metrics, scale, scored_on }) {
  const { roc_auc, ks, bands, intervals, positive_class: label } = metrics;
  const gini = (auc) => (auc == null ? NONE : fixed(2 * auc - 1));
  const mean = label === null && ", as a mean of the classes";
  const figures = stats(
    ["Gini", withRange(gini(roc_auc), rangeText(intervals.roc_auc, gini)), ["twice ROC AUC, less 1", mean]],
    ["KS", fixed(ks), ["the widest gap between the classes' cumulative shares", mean]],
  );
  const title = "Ranking and calibration";
  if (!bands.length) return card(title, null, figures, muted("A version from before 0.3.0 keeps no KS and no bands."));
  const words = caption(
    label === null ? "The chance is that of the label which a row was given." : `The chance is that of ${label}.`,
    label !== null && "The last two columns add up the bands from the top.",
    "Each dot is a band. Its bar is a 95% interval, if the rows are independent. On the dashed line, what was predicted came true.",
    scored_on !== "validation" && "Each row was scored by a card that was fitted like this one, without that row.",
  );
  const pictured = h("div", { class: "pictured" }, calibrationPlot(bands), figures);
  return card(title, null, pictured, bandsTable(metrics, scale), words);
}

/** Of every alias that the model has now. */
export async function releasesCard({ model, version, targets }) {
  const historyOf = async (alias) => {
    const events = await getAll(`/models/${model}/aliases/${encodeURIComponent(alias)}/history`).catch(unless(404));
    return (events ?? []).map((event) => ({ ...event, alias }));
  };
  const events = (await Promise.all(Object.keys(targets).map(historyOf))).flat();
  events.sort((a, b) => new Date(b.created_at) - new Date(a.created_at));
  const isOwn = (event) => [event.version, event.canary?.version, event.shadow].includes(version);
  const columns = [
    ["When", (event) => moment(event.created_at)],

    ["What", (event) => h(isOwn(event) ? "strong" : "span", {}, `${event.alias}: ${eventText(event)}`)],
    ["By", ({ author }) => author ?? NONE],
  ];
  const never = !events.some(isOwn) && muted(`None of the model's aliases has meant version ${version}.`);
  return card("History of releases", null, never, events.length > 0 && table("Releases", columns, events));
}

/** Only on paper. */
export function signatures({ model, version }) {
  const line = (role) => [role, "Signature", "Date"].map((text) => h("span", {}, text));
  return h(
    "section",
    { class: "card signatures" },
    h("h2", {}, `Sign-off of ${model}, version ${version}`),
    h("div", {}, ["Developed by", "Validated by", "Approved by"].map(line)),
  );
}
