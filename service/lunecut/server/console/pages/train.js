// Train a version of a model on a dataset.

import { get, getAll, post } from "../lib/api.js";
import { fill, go, h } from "../lib/dom.js";
import { decisionFields, monotoneFields, reasonFields, scaleFields } from "../parts/aims.js";
import { datasetChoices, datasetHeading, editText, featureNames } from "../parts/datasets.js";
import { attempt, form, notices, outlet } from "../parts/feedback.js";
import { disclosure, field, select, suggestions } from "../parts/fields.js";
import { activeJobs, follow } from "../parts/job.js";
import { card } from "../parts/layout.js";
import { optionFields, optionsOf, otherThan } from "../parts/options.js";
import { versionPath } from "../parts/versions.js";

const NAME_HINT = "A new name starts a model, whose first version goes into production. A known name adds a version.";
const SCORING_HINT = "Training never sees the rows that it is scored on.";

const nameFor = (dataset) =>
  dataset.name
    .replace(/(\.\w+)*( \(edited\))?$/, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, 60) || "model";

export async function trainPage(signal, id) {
  const [dataset, datasets, models, properties, jobs] = await Promise.all([
    get(`/datasets/${id}`),
    getAll("/datasets"),
    getAll("/models"),
    optionsOf("TrainOptions"),
    activeJobs(id),
  ]);
  const name = h("input", {
    value: nameFor(dataset),
    required: true,
    pattern: "[A-Za-z0-9][\\w.\\-]*",
    maxlength: 100,
    "data-option": "name",
    title: "Letters, digits, dots, dashes and underscores",
  });
  // A dataset from the same upload shares its rows, so a score on it would flatter.
  const others = datasets.filter((other) => (other.origin_id ?? other.id) !== (dataset.origin_id ?? id));
  const alike = datasetChoices(
    others,
    dataset.columns.filter(({ reason }) => !reason),
  );
  const validation = select([["", "Rows held out of the upload"], ...alike]);

  const ofStrict = Object.keys(await optionsOf("StrictOptions"));
  const common = optionFields(properties, otherThan(properties, "reasons", ...ofStrict));
  const strict = optionFields(properties, ofStrict);
  const isStrict = () => common.values().strategy === "strict";
  strict.element.hidden = true;
  const selection = select([["", "Rows held out of the upload"], ...alike]);
  const selectionField = field("Choose each step by", selection);
  selectionField.hidden = true;
  for (const { element } of [common, strict]) {
    element.addEventListener("change", () => {
      strict.element.hidden = !isStrict();
      selectionField.hidden = !isStrict() || strict.values().selection !== "validation";
    });
  }

  const boxes = featureNames(dataset).map((feature) => h("input", { type: "checkbox", value: feature, checked: true }));
  const features = h(
    "div",
    { class: "checks" },
    boxes.map((box) => h("label", {}, box, h("span", {}, box.value))),
  );

  const decision = decisionFields(dataset);
  const isLearned = (feature) => boxes.find((box) => box.value === feature).checked;
  const monotone = monotoneFields(dataset, isLearned);
  const [scale, reasons] = [scaleFields(dataset), reasonFields(featureNames(dataset), isLearned)];
  const further = alike.map(([value]) => h("input", { type: "checkbox", value }));
  const furtherList = h(
    "div",
    { class: "stack tight", role: "group", "aria-label": "Datasets", "data-option": "dataset_ids" },
    further.map((box, place) => h("label", { class: "row" }, box, alike[place][1])),
  );

  const status = outlet();
  const train = async () => {
    const job = await post(`/models/${name.value}/versions`, {
      dataset_ids: [id, ...further.filter((box) => box.checked).map((box) => box.value)],
      validation_dataset_id: validation.value || null,
      selection_dataset_id: (!selectionField.hidden && selection.value) || null,
      exclude: boxes.filter((box) => !box.checked).map((box) => box.value),
      ...common.values(),
      ...decision.values(),
      ...monotone.values(),
      ...scale.values(),
      ...reasons.values(),
      ...(isStrict() && strict.values()),
    });
    const result = await follow(job, `Training ${job.model}`, status, signal);
    if (result) go(`#${versionPath(result)}`);
  };
  // A training that is under way may be someone else's, so it leads away only from a form that nobody has touched.
  let isTouched = false;
  for (const type of ["input", "submit"]) addEventListener(type, () => (isTouched = true), { signal });
  const resume = (job) => {
    const place = outlet();
    attempt(place, place, async () => {
      const result = await follow(job, `Training ${job.model}`, place, signal);
      if (result && !isTouched) go(`#${versionPath(result)}`);
      else if (result) fill(place, h("a", { href: `#${versionPath(result)}` }, `${result.model} has a new version`));
    });
    return place;
  };
  return [
    datasetHeading(dataset),
    notices(
      "good",
      dataset.edits.slice(-1).map((edit) => `This dataset was saved with ${editText(edit)}.`),
    ),
    notices(
      "warning",
      dataset.warnings.map(({ message }) => message),
    ),
    card(
      "Train a model",
      null,
      jobs.filter(({ kind }) => kind === "train").map(resume),
      form(
        status,
        train,
        h(
          "div",
          { class: "fields two" },
          field("Model name", name, NAME_HINT),
          field("Score on", validation, SCORING_HINT),
        ),
        suggestions(
          name,
          models.map((model) => model.name),
        ),
        h("fieldset", {}, h("legend", {}, "Columns to learn from"), features),
        decision.element,
        further.length > 0 && disclosure("Learn from more datasets", furtherList),
        monotone.element && disclosure("Curves that may not turn back", monotone.element),
        disclosure("Scores and reasons in your own terms", scale.element, reasons.element),
        disclosure("Options", common.element, strict.element, selectionField),
        h("button", { class: "primary" }, "Train"),
        status,
      ),
    ),
  ];
}
