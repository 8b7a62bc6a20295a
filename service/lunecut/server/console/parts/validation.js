// A version on any labelled dataset: how it treats each group of rows, and whether it beats another tool's model.

import { may } from "../lib/access.js";
import { get, post } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { count, fixed, percent, rangeText, twoPlaces } from "../lib/format.js";
import { pairedFigures, promotion, showCompared } from "./comparison.js";
import { datasetChoices } from "./datasets.js";
import { attempt, notices, outlet } from "./feedback.js";
import { field, fieldGrid, offerChoices, select } from "./fields.js";
import { badge, caption, card, table, withRange } from "./layout.js";
import { doubtText, rangedFigure, versionPath } from "./versions.js";

const CHOOSE = ["", "Choose…"];

/** A card that is drawn anew whenever a field changes, once a dataset and one of its columns are chosen. */
function columnCard({ title, version, datasets, label: firstLabel, names, isOffered, draw }) {
  const [body, errors] = [h("div", { class: "stack" }), outlet()];
  const onchange = coalesced(() =>
    attempt(body, errors, async () => {
      fill(body);
      if (!column.value) return;
      await draw(body, source.value, column.value, label.value);
      body.append(caption(`The rows are those of ${source.selectedOptions[0].text}.`)); // on paper, its field may be cut short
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
  return card(title, null, fieldGrid("three", controls), errors, body);
}

function groupsTable({ groups, seen_rows, warnings = [] }, by, label) {
  const [{ metrics }] = groups;
  const given = (group) => group.labels.find((one) => one.label === label) ?? { share: 0 };
  const figure = (name, key, format) => [name, (group) => rangedFigure(group.metrics, key, format), "number"];
  const answering = [
    figure("Answered", "answered_share", percent),
    figure("Of those, right", "answered_accuracy", percent),
  ];
  const columns = [
    [by, ({ value, is_reference }) => [value ?? "(empty)", " ", is_reference && badge("reference")]],
    ["Rows", ({ metrics }) => count(metrics.rows), "number"],
    [
      `Given ${label}`,
      (one) => withRange(percent(given(one).share), rangeText(given(one).interval, percent)),
      "number",
    ],
    [
      "Ratio",
      (one) => withRange(twoPlaces(given(one).ratio), rangeText(given(one).ratio_interval, twoPlaces)),
      "number",
    ],
    ...(metrics.otherwise ? answering : []),
    figure("Accuracy", "accuracy", percent),
    figure("ROC AUC", "roc_auc", fixed),
  ];
  const words = caption(
    "The ratio is to the largest group's share. The ranges are 95% intervals, and too few rows give none.",
    seen_rows > 0 && `Training saw ${count(seen_rows)} of these rows.`,
    doubtText(metrics),
  );
  return [notices("warning", warnings), table("Groups", columns, groups), words];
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
