// A champion against a challenger on the same rows, and a promotion that rests on it.

import { get, post } from "../lib/api.js";
import { coalesced, fill, h, reload } from "../lib/dom.js";
import { count, counted, NONE } from "../lib/format.js";
import { datasetChoices } from "./datasets.js";
import { action, attempt, notices, outlet } from "./feedback.js";
import { field, select } from "./fields.js";
import { badge, caption, card, muted, table } from "./layout.js";
import { FIGURES, intervalText } from "./versions.js";

const [OWN, LIVE] = ["own", "live"];

const signed = (number, format) => `${number < 0 ? "−" : "+"}${format(Math.abs(number)).replace(/^</, "")}`;
const verdict = ({ interval }) =>
  interval?.low > 0 ? badge("better", "good") : interval?.high < 0 ? badge("worse", "bad") : badge("unsure");
const withRange = (value, range) => [value, h("div", { title: "95% interval" }, h("small", { class: "muted" }, range))];

function ownFigures(pair) {
  const side = ({ version, metrics }) => [
    `Version ${version}`,
    ([key, , format]) => withRange(format(metrics?.[key]), intervalText(metrics, key, format)),
    "number",
  ];
  return [
    table("Metrics", [["Metric", ([, name]) => name], ...pair.map(side)], FIGURES),
    caption("These may be of different rows. To tell which is better, score both on the same."),
  ];
}

function pairedFigures({ champion, challenger, rows, seen_rows, metrics }) {
  const gain = ([key, , format]) => {
    const { gain, interval } = metrics[key];
    return withRange(
      signed(gain, format),
      interval ? `${signed(interval.low, format)} to ${signed(interval.high, format)}` : NONE,
    );
  };
  const columns = [
    ["Metric", ([, name]) => name],
    [`Version ${champion}`, ([key, , format]) => format(metrics[key].champion), "number"],
    [`Version ${challenger}`, ([key, , format]) => format(metrics[key].challenger), "number"],
    ["Gain", gain, "number"],
    ["Verdict", ([key]) => verdict(metrics[key]), "number"],
  ];
  const seen = seen_rows > 0 ? ` ${count(seen_rows)} more were left out, since training saw them.` : "";
  return [
    table(
      "Metrics",
      columns,
      FIGURES.filter(([key]) => key in metrics),
    ),
    caption(`On the same ${counted(rows, "row")}. The ranges are 95% intervals.${seen}`),
  ];
}

/** `production` is that alias's target, if there is one. */
export function comparisonCard(title, pair, datasets, production) {
  const [{ model, version: champion }, { version: challenger }] = pair;
  const [scores, errors] = [outlet(), outlet()];
  const rows = () => ({ dataset_id: source.value === LIVE ? null : source.value });

  function promotion({ metrics }) {
    const defined = FIGURES.filter(([key]) => key in metrics).map(([key, name]) => [
      key,
      `if ${name} is surely better`,
    ]);
    const metric = select(defined, "roc_auc", { "aria-label": "Condition" });
    const promote = async () => {
      const asked = { version: challenger, if_version: champion, evidence: { ...rows(), metric: metric.value } };
      await post(`/models/${model}/aliases/production/promote`, asked).then(reload);
    };
    return h("div", { class: "row" }, action(`Release version ${challenger}`, errors, promote), metric);
  }

  async function score() {
    if (source.value === OWN) return fill(scores, ownFigures(pair));
    fill(scores, muted("Scoring both…"));
    try {
      const found = await get(`/models/${model}/comparison`, { champion, challenger, ...rows() });
      fill(scores, pairedFigures(found), production?.version === champion && promotion(found));
    } catch (error) {
      fill(scores);
      if (!["no_log", "no_shared_rows"].includes(error.code)) throw error;
      fill(scores, notices("", [`${error.message} That takes the log, a shadow and outcomes.`]));
    }
  }

  const onchange = coalesced(() => attempt(scores, errors, score));
  const fitting = datasetChoices(
    datasets,
    pair.flatMap(({ features }) => features),
  );
  const source = select(
    [[OWN, "Each version's own held-out rows"], [LIVE, "Live rows that both scored"], ...fitting],
    production?.shadow === challenger ? LIVE : OWN,
    { onchange },
  );
  onchange();
  return card(title, null, field("Scored on", source), scores, errors);
}
