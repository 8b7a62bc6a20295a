// A version on any labelled dataset: how it treats each group of rows, and whether it beats another tool's model.

import { may } from "../lib/access.js";
import { get, post } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { count, fixed, percent, sentences } from "../lib/format.js";
import { pairedFigures, promotion, showCompared, withRange } from "./comparison.js";
import { datasetChoices } from "./datasets.js";
import { attempt, outlet } from "./feedback.js";
import { field, offerChoices, select } from "./fields.js";
import { badge, caption, card, table } from "./layout.js";
import { doubtText, intervalText, versionPath } from "./versions.js";

const CHOOSE = ["", "Choose…"];
const ratio = (number) => number?.toFixed(2);
const range = (interval, format) => interval && `${format(interval.low)} to ${format(interval.high)}`;

/** A card that is drawn anew whenever a field changes, once a dataset and one of its columns are chosen. */
function columnCard({ title, version, datasets, label: firstLabel, names, isOffered, draw }) {
  const [body, errors] = [h("div", { class: "stack" }), outlet()];
  const onchange = coalesced(() =>
    attempt(body, errors, async () => {
      fill(body);
      if (column.value) await draw(body, source.value, column.value, label.value);
    }),
  );
  const column = select([CHOOSE], "", { onchange });
  const label = select(version.classes, firstLabel, { onchange });
  const offerColumns = () => {
    const columns = datasets.find(({ id }) => id === source.value)?.columns ?? [];
    offerChoices(column, [CHOOSE, ...columns.filter(isOffered).map(({ name }) => name)]);
    onchange();
  };
  const source = select([CHOOSE, ...datasetChoices(datasets, version.features)], "", { onchange: offerColumns });
  const controls = [field("Dataset", source), field(names[0], column), field(names[1], label)];
  return card(title, null, h("div", { class: "fields three" }, controls), errors, body);
}

function groupsTable({ groups, seen_rows, warnings = [] }, by, label) {
  const [{ metrics }] = groups;
  const given = (group) => group.labels.find((one) => one.label === label) ?? { share: 0 };
  const figure = (key, format) => (group) =>
    withRange(format(group.metrics[key]), intervalText(group.metrics, key, format));
  const columns = [
    [by, ({ value, is_reference }) => [value ?? "(empty)", " ", is_reference && badge("reference")], "short"],
    ["Rows", ({ metrics }) => count(metrics.rows), "number"],
    [`Given ${label}`, (one) => withRange(percent(given(one).share), range(given(one).interval, percent)), "number"],
    ["Ratio", (one) => withRange(ratio(given(one).ratio), range(given(one).ratio_interval, ratio)), "number"],
    ...(metrics.otherwise
      ? [
          ["Answered", figure("answered_share", percent), "number"],
          ["Of those, right", figure("answered_accuracy", percent), "number"],
        ]
      : []),
    ["Accuracy", figure("accuracy", percent), "number"],
    ["ROC AUC", figure("roc_auc", fixed), "number"],
  ];
  return [
    table("Groups", columns, groups),
    caption(
      sentences(
        "The ratio is to the largest group's share. The ranges are 95% intervals.",
        seen_rows > 0 && `${count(seen_rows)} rows were left out, since training saw them.`,
        ...warnings,
        doubtText(metrics),
      ),
    ),
  ];
}

export function validationCards(version, datasets) {
  const label = version.decision?.class ?? version.metrics?.positive_class;
  const byGroup = async (body, dataset_id, by, given) => {
    const evaluation = await post(`${versionPath(version)}/evaluate`, { dataset_id, by });
    fill(body, groupsTable(evaluation, by, given));
  };
  const againstColumn = (body, dataset_id, champion_column, spokenFor) =>
    showCompared(body, async (assume_new) => {
      const rows = { dataset_id, champion_column, class: spokenFor, assume_new };
      const found = await get(`/models/${version.model}/comparison`, { challenger: version.version, ...rows });
      const [released, errors] = [version.targets.production?.version, outlet()];
      const mayRelease = may("write") && released !== version.version && !found.is_lopsided;
      return [pairedFigures(found), mayRelease && promotion(version.model, found, rows, released, errors), errors];
    });
  const shared = { version, datasets, label };
  return [
    columnCard({
      ...shared,
      title: "By group",
      names: ["Column", "Label"],
      isOffered: ({ kind }) => kind !== "text",
      draw: byGroup,
    }),
    columnCard({
      ...shared,
      title: "Against another model",
      names: ["Column of its scores", "A higher score means"],
      isOffered: ({ kind, date_format }) => kind === "numeric" && !date_format,
      draw: againstColumn,
    }),
  ];
}
