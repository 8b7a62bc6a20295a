// A version's steps and its decision, in words.

import { h } from "../lib/dom.js";
import { counted, exact, percent, points } from "../lib/format.js";
import { select } from "./fields.js";

const STEPS_A_PAGE = 100;

/** The labels that a version's steps give. */
export const labelsOf = ({ steps, classes }) => (steps ? [...new Set(steps.map(({ label }) => label))] : classes);

/** The steps that have a scorecard of their own. In a list that goes in passes, those of the first. */
export const ownersOf = ({ steps }) => steps.filter((rule) => rule.scorecard_of === null && rule.threshold !== null);

/** Unrounded, since a decision moves it by parts of a point. */
export const cutOffText = ({ cut_off, threshold }) => (cut_off === null ? points(threshold) : exact(cut_off));

export const recordText = ({ rows, purity }) => `${counted(rows, "row")}${rows ? ` · ${percent(purity)} pure` : ""}`;

export const decisionText = ({ decision }) =>
  decision.otherwise
    ? `By a decision, a row keeps its step's label only if the chance of that is ${percent(decision.threshold, 3)} or more. Any other row is labelled “${decision.otherwise}”.`
    : `By a decision, a row is ${decision.class} when the chance of that is ${percent(decision.threshold, 3)} or more, whatever step claims it.`;

/** A step as a sentence: if this, then that label. */
export function ruleText(rule, marks) {
  const word = (text) => h("em", {}, text);
  const isDefault = rule.threshold === null;
  // Lines break between the terms of a sum, and not within one.
  const formula = () => rule.text.split(/ (?=[-+>] |or )/).map((term) => [h("span", {}, term), " "]);
  const names = rule.scorecard.map(({ feature }) => feature).join(", ");
  const source = rule.scorecard_of === null ? names : `the scorecard of step ${rule.scorecard_of}`;
  const terms =
    rule.cut_off === null || !source ? formula() : [`${cutOffText(rule)} points or more`, word(" from "), source];
  const condition = !isDefault && h("span", { class: "condition" }, word(rule.step ? "else if " : "if "), terms);
  const lead = isDefault ? (rule.step ? "otherwise " : "always ") : "then ";
  const verdict = h("strong", {}, word(lead), marks.tag(rule.label));
  const outcome = h("span", { class: "row between" }, verdict, h("small", { class: "muted" }, recordText(rule)));
  return [h("span", { class: "step-number" }, rule.step), h("span", { class: "rule" }, condition, outcome)];
}

/** Parts a long list into pages, a pass to each. `picker` is a select of their first steps, and `shown()` one page. */
export function stepPages(version, onchange) {
  const { steps } = version;
  const size = steps.some((rule) => rule.scorecard_of !== null) ? ownersOf(version).length : STEPS_A_PAGE;
  // The default step ends the last page.
  const starts = steps
    .map(({ step }) => step)
    .filter((step) => !step || (step % size === 0 && step < steps.length - 1));
  const end = (start) => (start === starts.at(-1) ? steps.length : start + size);
  const choices = starts.map((start) => [start, `Steps ${start} to ${end(start) - 1}`]);
  const picker = select(choices, 0, { "aria-label": "Steps shown", hidden: starts.length < 2, onchange });
  return {
    picker,
    turnTo: (step) => (picker.value = starts.findLast((start) => start <= step)),
    shown: () => steps.slice(+picker.value, end(+picker.value)),
  };
}
