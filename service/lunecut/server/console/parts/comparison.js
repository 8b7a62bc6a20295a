// A champion against a challenger on the same rows, and a promotion that rests on it.

import { may } from "../lib/access.js";
import { get, post } from "../lib/api.js";
import { coalesced, fill, h, reload } from "../lib/dom.js";
import { count, counted, rangeText, signed } from "../lib/format.js";
import { datasetChoices } from "./datasets.js";
import { action, attempt, notices, outlet, problem, unlessBreaking } from "./feedback.js";
import { field, select } from "./fields.js";
import { badge, caption, card, muted, table, withRange } from "./layout.js";
import { ALL_FIGURES, doubtText, figuresOf, rangedFigure, versionName } from "./versions.js";

const [OWN, LIVE] = ["own", "live"];
const chosenRows = new Map(); // for each pair of versions, since the card is drawn anew whenever the alias changes

const verdict = ({ interval }) =>
  interval?.low > 0 ? badge("better", "good") : interval?.high < 0 ? badge("worse", "bad") : badge("unsure");

const figuresIn = (metrics) => ALL_FIGURES.filter(([key]) => key in metrics);

function ownFigures(pair) {
  const side = (version) => [
    versionName(version),
    ([key, , format]) => rangedFigure(version.metrics, key, format),
    "number",
  ];
  const measured = pair.map(({ metrics }) => metrics);
  return [
    table("Metrics", [["Metric", ([, name]) => name], ...pair.map(side)], figuresOf(...measured)),
    caption(
      "These may be of different rows. To tell which is better, score both on the same.",
      measured.map(doubtText).find(Boolean),
    ),
  ];
}

export function pairedFigures(comparison) {
  const { champion, champion_column, challenger, rows, seen_rows, metrics, coverage, is_lopsided } = comparison;
  const gain = ([key, , format]) => {
    const { gain, interval } = metrics[key];
    const change = (number) => signed(number, format);
    return withRange(change(gain), rangeText(interval, change));
  };
  const columns = [
    ["Metric", ([, name]) => name],
    [champion_column ?? `Version ${champion}`, ([key, , format]) => format(metrics[key].champion), "number"],
    [`Version ${challenger}`, ([key, , format]) => format(metrics[key].challenger), "number"],
    ["Gain", gain, "number"],
    ["Verdict", ([key]) => (is_lopsided ? badge("unsure") : verdict(metrics[key])), "number"],
  ];
  const basis = caption(
    `On the same ${counted(rows, "row")}. The ranges are 95% intervals.`,
    coverage && "They hold however often you look.",
    "log_loss" in metrics && "Log loss gains when it falls.",
    seen_rows > 0 && `${count(seen_rows)} more were left out, since training saw them.`,
    coverage && !is_lopsided && coverage.summary,
  );
  return [
    notices("warning", comparison.warnings),
    is_lopsided && muted("Rows that the champion's answers chose flatter any challenger, so they can release none."),
    table("Metrics", columns, figuresIn(metrics)),
    basis,
  ];
}

/** Draws what `compare(assume_new)` returns. Where training's rows cannot be checked, it asks before it assumes. */
export async function showCompared(place, compare) {
  fill(place, muted("Scoring both…"));
  try {
    fill(place, await compare(false));
  } catch (error) {
    fill(place);
    if (error.code !== "training_rows_unknown") throw error;
    const assume = action("These rows are new", place, async () => fill(place, await compare(true)));
    fill(place, problem(error, assume));
  }
}

/** Releases the challenger if it is surely better on these rows, and production still means `if_version`. */
export function promotion(model, { challenger, metrics }, rows, if_version, errors) {
  const defined = figuresIn(metrics).map(([key, name]) => [key, `if ${name} is surely better`]);
  const metric = select(defined, "roc_auc", { "aria-label": "Condition" });
  const promote = () => {
    const asked = { version: challenger, if_version, evidence: { ...rows, metric: metric.value } };
    const path = `/models/${model}/aliases/production/promote`;
    return unlessBreaking(errors, (force) => post(path, asked, { force }).then(reload));
  };
  return h("div", { class: "row" }, action(`Release version ${challenger}`, errors, promote), metric);
}

/** `production` is that alias's target, if there is one. */
export function comparisonCard(title, pair, datasets, production) {
  const [{ model, version: champion }, { version: challenger }] = pair;
  const [scores, errors] = [outlet(), outlet()];
  const key = `${model}/${champion}/${challenger}`;

  async function compare(assume_new) {
    const rows = { dataset_id: source.value === LIVE ? null : source.value, assume_new };
    const found = await get(`/models/${model}/comparison`, { champion, challenger, ...rows });
    const mayRelease = may("write") && production?.version === champion && !found.is_lopsided;
    return [pairedFigures(found), mayRelease && promotion(model, found, rows, champion, errors)];
  }

  async function score() {
    if (source.value === OWN) return fill(scores, ownFigures(pair));
    try {
      await showCompared(scores, compare);
    } catch (error) {
      if (!["no_log", "no_shared_rows"].includes(error.code)) throw error;
      if (chosenRows.has(key) || production?.shadow === challenger) {
        return fill(scores, notices("", `${error.message} That takes the log, a shadow and outcomes.`));
      }
      source.value = OWN;
      fill(scores, ownFigures(pair));
    }
  }

  const show = coalesced(() => attempt(scores, errors, score));
  const onchange = () => {
    chosenRows.set(key, source.value);
    show();
  };
  const fitting = datasetChoices(datasets, [...pair[0].features, ...pair[1].features]);
  const source = select(
    [[OWN, "Each version's own held-out rows"], [LIVE, "Live rows that both scored"], ...fitting],
    chosenRows.get(key) ?? LIVE, // the rows that a version shadowed still count once it is a canary
    { onchange },
  );
  show();
  return card(title, null, field("Scored on", source), scores, errors);
}
