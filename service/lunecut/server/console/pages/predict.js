// Try a prediction, see why it came out so, and take the command away.

import { may } from "../lib/access.js";
import { download, post } from "../lib/api.js";
import { curlCommand } from "../lib/curl.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { cell, counted, dateText } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { recall, remember } from "../lib/memory.js";
import { explanation, verdict } from "../parts/explanation.js";
import { reasonsChoice, USUAL_REASONS } from "../parts/exports.js";
import { action, attempt, form, notices, outlet } from "../parts/feedback.js";
import { field, pickFile, select, suggestions } from "../parts/fields.js";
import { card, muted } from "../parts/layout.js";
import { sendFile } from "../parts/reading.js";
import { labelsOf } from "../parts/rules.js";
import { loadVersion, versionHeading } from "../parts/versions.js";

const MAX_CHOICES = 50;
const MAX_SUGGESTIONS = 1000;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** A feature's field, filled with its typical value, and a function that reads it. A predict key sees no values. */
function featureField({ name, kind, categories = [], fill: median, low, high, date_format, clock, before }) {
  if (kind === "text") {
    const input = h("textarea", { rows: 3, placeholder: "missing" });
    return [field(name, input), () => input.value || null];
  }
  if (kind !== "numeric") {
    const isShort = categories.length > 0 && categories.length <= MAX_CHOICES;
    const input = isShort
      ? select([...categories, ["", "(missing)"]])
      : h("input", { value: categories[0], placeholder: "missing" });
    const list = !isShort && suggestions(input, categories.slice(0, MAX_SUGGESTIONS));
    return [[field(name, input), list], () => input.value || null];
  }
  if (before || clock) {
    // Its typical value is in seconds or in days before another column, which is not how it is written.
    const input = h("input", { placeholder: "missing" });
    return [field(name, input, clock ? "Such as 13:45:00" : "Such as 2024-01-31"), () => input.value.trim() || null];
  }
  // A median may lie between two days.
  const hasTime = /%[HI]/.test(date_format);
  const text = date_format ? (days) => dateText(hasTime ? days : Math.floor(days)) : cell;
  // Not of the type number, which would drop a slip of the finger or read the whole as empty.
  const input = h("input", { value: median == null ? null : text(median), placeholder: "missing" });
  const read = () => {
    const typed = input.value.trim();
    const isMistyped = Boolean(typed) && !date_format && !(NUMBER.test(typed) && Number.isFinite(+typed));
    input.ariaInvalid = isMistyped ? "true" : null;
    if (isMistyped) throw new Error(`“${typed}” in ${name} is not a number. Write it like 1234.5, or leave it empty.`);
    return typed ? (date_format ? typed : +typed) : null;
  };
  return [field(name, input, low != null && `${text(low)} to ${text(high)}`), read];
}

/** From [feature, rows] pairs. Such a cell is often a known category in another spelling. */
function unseenNotice(counts) {
  const places = counts.map(([name, rows]) => `${name} (${counted(+rows, "row")})`).join(", ");
  const warning = `Training never saw the category in ${places}. It is weighed as unknown, which can change the label. Check its spelling.`;
  return counts.length > 0 && notices("warning", warning);
}

/** Gives the controls what was last typed for this model in this tab, and keeps what is typed from now on. */
function keepTyped(model, features, controls) {
  const typed = new Map(recall(`row-${model}`));
  for (const [place, control] of controls.entries()) {
    const { name } = features[place];
    const isOffered = !control.options || [...control.options].some(({ value }) => value === typed.get(name));
    if (typed.has(name) && isOffered) control.value = typed.get(name);
    control.addEventListener("input", () => remember(`row-${model}`, [...typed.set(name, control.value)]));
  }
}

export async function predictPage(_, model, number) {
  const version = await loadVersion(model, number);
  const marks = new Marks(version.classes);
  const path = `/models/${model}/predict`;
  const fields = version.features.map((feature) => [feature.name, ...featureField(feature)]);
  const [answer, reasons, errors] = [h("div", { class: "stack", role: "status" }), outlet(), outlet()];
  const command = h("pre", { tabindex: 0, role: "group", "aria-label": "curl command" });

  const ask = async () => {
    try {
      const body = { rows: [Object.fromEntries(fields.map(([name, , read]) => [name, read()]))] };
      fill(command, curlCommand(`${path}?version=${version.version}`, body));
      const query = { version: version.version, probabilities: true, explain: may("read"), log: !may("read") };
      if (Object.keys(version.reasons ?? {}).length) query.reasons = USUAL_REASONS;
      const reply = await post(path, body, { ...query, reasons_for: named.value || null });
      fill(answer, verdict(reply, marks, named.value), unseenNotice(Object.entries(reply.unseen ?? {})));
      if (may("read")) fill(reasons, explanation(reply.explanations[0], version, marks, Boolean(named.value)));
    } catch (error) {
      for (const stale of [answer, reasons]) fill(stale, muted("No prediction for this row."));
      throw error;
    }
  };
  const predict = coalesced(() => attempt(answer, errors, ask));
  // A predict key's rows are always logged, so nothing is asked until the reader does.
  const onchange = may("read")
    ? predict
    : () => fill(answer, muted("Choose Predict. With this key, the row counts as a real request."));
  const given = labelsOf(version);
  const choices = [["", "Reasons for its label"], ...given.map((label) => [label, `Reasons for ${label}`])];
  const named = select(choices, "", { "aria-label": "Reasons for", onchange: predict });
  const inputs = h("div", { class: "fields", onchange }, ...fields.map(([, element]) => element));
  keepTyped(model, version.features, inputs.querySelectorAll("input, select, textarea"));
  const row = form(outlet(), predict, inputs, h("button", { class: "primary" }, "Predict"), errors);
  await onchange();
  const asking = [
    card("A row", muted("An empty field is a missing value"), row),
    commandCard(command),
    fileCard(path, version),
  ];
  const answering = [card("Prediction", null, answer), may("read") && card("Why", given.length > 1 && named, reasons)];
  const sides = [asking, answering].map((cards) => h("div", { class: "stack" }, cards));
  return [versionHeading(version), h("div", { class: "columns trial" }, sides)];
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

function fileCard(path, version) {
  const [errors, remedy, unseen, reasons] = [outlet(), outlet(), outlet(), reasonsChoice(version)];
  const label = async () => {
    const body = await pickFile();
    const send = async (options) => {
      const query = { ...options, version: version.version, probabilities: true, ...reasons.values() };
      const headers = await download("POST", path, { body, query, accept: "text/csv" }, "predictions.csv");
      fill(unseen, unseenNotice([...new URLSearchParams(headers.get("lunecut-unseen") ?? "")]));
    };
    fill(remedy);
    fill(unseen);
    if (body) await sendFile(body, remedy, send);
  };
  const offer = [
    muted("Send a table, and get a CSV with a label for each row."),
    action("Choose a file", errors, label),
  ];
  return [
    card("A whole file", null, reasons.element, h("div", { class: "row between" }, offer), errors, unseen),
    remedy,
  ];
}
