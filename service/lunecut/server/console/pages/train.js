// Train a version of a model on a dataset.

import { get, getAll, post } from "../lib/api.js";
import { fill, go, h, link } from "../lib/dom.js";
import { decisionFields, monotoneFields, reasonFields, scaleFields } from "../parts/aims.js";
import { datasetChoices, datasetHeading, editText, featureNames, readingWarnings } from "../parts/datasets.js";
import { attempt, form, notices, outlet } from "../parts/feedback.js";
import { checkboxes, disclosure, field, fieldGrid, nameInput, select, suggestions } from "../parts/fields.js";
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
  const name = nameInput(nameFor(dataset));
  // A dataset from the same upload shares its rows, so a score on it would flatter.
  const others = datasets.filter((other) => (other.origin_id ?? other.id) !== (dataset.origin_id ?? id));
  const usable = dataset.columns.filter(({ reason }) => !reason);
  const alike = datasetChoices(others, usable);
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

  const names = featureNames(dataset);
  const [features, readFeatures] = checkboxes(names, names);

  const decision = decisionFields(dataset);
  const isLearned = (feature) => readFeatures().includes(feature);
  const monotone = monotoneFields(dataset, isLearned);
  const [scale, reasons] = [scaleFields(dataset), reasonFields(names, isLearned)];
  const [further, readFurther] = checkboxes(alike);
  further.dataset.option = "dataset_ids";

  const status = outlet();
  const train = async () => {
    const job = await post(`/models/${name.value}/versions`, {
      dataset_ids: [id, ...readFurther()],
      validation_dataset_id: validation.value || null,
      selection_dataset_id: (!selectionField.hidden && selection.value) || null,
      exclude: [...new Set(names).difference(new Set(readFeatures()))],
      ...common.values(),
      ...decision.values(),
      ...monotone.values(),
      ...scale.values(),
      ...reasons.values(),
      ...(isStrict() && strict.values()),
    });
    const result = await follow(job, `Training ${job.model}`, status, signal);
    if (result) go(versionPath(result));
  };
  // A training that is under way may be someone else's, so it leads away only from a form that nobody has touched.
  let isTouched = false;
  for (const type of ["input", "submit"]) addEventListener(type, () => (isTouched = true), { signal });
  const resume = (job) => {
    const place = outlet();
    attempt(place, place, async () => {
      const result = await follow(job, `Training ${job.model}`, place, signal);
      if (result && !isTouched) go(versionPath(result));
      else if (result) fill(place, link(versionPath(result), `${result.model} has a new version`));
    });
    return place;
  };
  const known = models.map((model) => model.name);
  const choices = form(
    status,
    train,
    fieldGrid("two", field("Model name", name, NAME_HINT), field("Score on", validation, SCORING_HINT)),
    suggestions(name, known),
    field("Columns to learn from", features),
    decision.element,
    alike.length > 0 && disclosure("Learn from more datasets", field("Datasets", further)),
    monotone.element && disclosure("Curves that may not turn back", monotone.element),
    disclosure("Scores and reasons in your own terms", scale.element, reasons.element),
    disclosure("Options", common.element, strict.element, selectionField),
    h("button", { class: "primary" }, "Train"),
    status,
  );
  return [
    datasetHeading(dataset),
    dataset.edits.length > 0 && notices("good", `This dataset was saved with ${editText(dataset.edits.at(-1))}.`),
    readingWarnings(dataset),
    card("Train a model", null, jobs.filter(({ kind }) => kind === "train").map(resume), choices),
  ];
}
