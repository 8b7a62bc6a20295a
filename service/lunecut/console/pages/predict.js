// Try a prediction, see why it came out so, and take the command away.

import { download, get, post } from "../lib/api.js";
import { curlCommand } from "../lib/curl.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { cell, dateText } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { explanation, verdict } from "../parts/explanation.js";
import { action, attempt, form, outlet } from "../parts/feedback.js";
import { field, pickFile, select, suggestions } from "../parts/fields.js";
import { card, muted } from "../parts/layout.js";
import { versionHeading, versionPath } from "../parts/versions.js";

const MAX_CHOICES = 50;
const MAX_SUGGESTIONS = 1000;

/** A feature's field, filled with its typical value, and a function that reads it. */
function featureField({ name, kind, categories, fill: median, low, high, date_format }) {
  if (kind === "categorical" && categories.length <= MAX_CHOICES) {
    const input = select([...categories, ["", "(missing)"]]);
    return [field(name, input), () => input.value || null];
  }
  if (kind === "categorical") {
    const input = h("input", { value: categories[0], placeholder: "missing" });
    return [[field(name, input), suggestions(input, categories.slice(0, MAX_SUGGESTIONS))], () => input.value || null];
  }
  const text = date_format ? dateText : cell;
  const input = h("input", {
    value: text(median),
    placeholder: "missing",
    ...(!date_format && { type: "number", step: "any" }),
  });
  return [
    field(name, input, `${text(low)} to ${text(high)}`),
    () => (input.value === "" ? null : date_format ? input.value : +input.value),
  ];
}

export async function predictPage(_, model, number) {
  const version = await get(versionPath({ model, version: number }));
  const marks = new Marks(version.classes);
  const path = `/models/${model}/predict`;
  const fields = version.features.map((feature) => [feature.name, ...featureField(feature)]);
  const [answer, reasons, errors] = [h("div", { class: "stack", role: "status" }), outlet(), outlet()];
  const command = h("pre", { tabindex: 0, role: "group", "aria-label": "curl command" });

  const ask = async () => {
    const body = { rows: [Object.fromEntries(fields.map(([name, , read]) => [name, read()]))] };
    fill(command, curlCommand(`${path}?version=${version.version}`, body));
    try {
      const reply = await post(path, body, { version: version.version, probabilities: true, explain: true });
      fill(answer, verdict(reply, marks));
      fill(reasons, explanation(reply.explanations[0], version, marks));
    } catch (error) {
      for (const stale of [answer, reasons]) fill(stale, muted("No prediction for this row."));
      throw error;
    }
  };
  const predict = coalesced(() => attempt(answer, errors, ask));
  const inputs = h(
    "div",
    { class: "fields narrow", onchange: predict },
    fields.map(([, element]) => element),
  );
  const row = form(outlet(), predict, inputs, h("button", { class: "primary" }, "Predict"), errors);
  await predict();
  return [
    versionHeading(version),
    h(
      "div",
      { class: "columns trial" },
      h(
        "div",
        { class: "stack" },
        card("A row", muted("An empty field is a missing value"), row),
        commandCard(command),
        fileCard(path, version),
      ),
      h("div", { class: "stack" }, card("Prediction", null, answer), card("Why", null, reasons)),
    ),
  ];
}

function commandCard(command) {
  const [said, errors] = [h("small", { class: "muted", role: "status" }), outlet()];
  const copy = async () => {
    getSelection().selectAllChildren(command);
    // A page served over plain HTTP from another machine has no clipboard.
    await navigator.clipboard?.writeText(command.textContent);
    fill(said, navigator.clipboard ? "Copied" : "Selected: now copy it");
    setTimeout(() => fill(said), 3000);
  };
  return card("From a shell", h("div", { class: "row compact" }, said, action("Copy", errors, copy)), command, errors);
}

function fileCard(path, { version }) {
  const errors = outlet();
  const label = async () => {
    const body = await pickFile();
    if (body)
      await download(
        "POST",
        path,
        { body, query: { version, probabilities: true }, accept: "text/csv" },
        "predictions.csv",
      );
  };
  return card(
    "A whole file",
    null,
    h(
      "div",
      { class: "row between" },
      muted("Send a table, and get a CSV with a label for each row."),
      action("Choose a file", errors, label),
    ),
    errors,
  );
}
