// A prediction, and what led to it.

import { h } from "../lib/dom.js";
import { cell, exact, percent, points, sentences, shortened, signed, sum, twoPlaces } from "../lib/format.js";
import { caption, gauge, meter, muted, pull, table } from "./layout.js";
import { cutOffText, decisionText, ruleText } from "./rules.js";
import { reasonText } from "./scorecard.js";

const SHOWN_CLASSES = 5;
const MAX_VALUE_TEXT = 80;

// A date and its time take a line each.
function lines(value) {
  const parts = cell(value).split(" ");
  return parts.map((part) => h("div", {}, part));
}

/** `named` is the class that the reasons were asked for, if any. */
export function verdict(reply, marks, named) {
  const { classes, probabilities, scores } = reply;
  const [label, confidence, reasons] = [reply.labels[0], reply.confidence[0], reply.reasons?.[0]];
  const likeliest = classes.map((name, place) => [name, probabilities[0][place]]).sort((a, b) => b[1] - a[1]);
  const sureness = classes.includes(label)
    ? `${percent(confidence)} confident`
    : `only ${percent(confidence)} confident of any class`;
  const bar = ([name, share]) => [
    marks.tag(name),
    meter(share, marks.of(name).colour),
    h("span", { class: "number" }, percent(share)),
  ];
  const reason = (one) => h("li", {}, reasonText(one));
  return [
    h("p", { class: "answer" }, marks.tag(label), h("small", { class: "muted" }, sureness)),
    scores && h("p", {}, "Score: ", h("strong", {}, points(scores[0]))),
    h("div", { class: "chances" }, likeliest.slice(0, SHOWN_CLASSES).map(bar)),
    reasons?.length > 0 && [
      h("h3", {}, `Reasons for ${named || (classes.includes(label) ? label : likeliest[0][0])}, strongest first`),
      h("ol", { class: "reasons", "aria-label": "Reasons" }, reasons.map(reason)),
    ],
  ];
}

/** How the step that the figures are about stands to the row. */
function story({ step, label, hyperplane, distance, features }, version, isNamed) {
  const rule = version.steps[hyperplane];
  // Rounded down, so that a row just short of the cut-off does not seem to reach it.
  const total = Math.floor(100 * sum(features, (feature) => feature.points) + 1e-4) / 100;
  const away = `${cell(+Math.abs(distance).toPrecision(2))} standard deviations`;
  const score =
    rule.cut_off === null
      ? `The row lies ${away} from where step ${hyperplane} would change its mind.`
      : `The row has ${exact(total)} points in step ${hyperplane}, which gives ${rule.label} at ${cutOffText(rule)} or more.`;
  const isOwn = version.steps[step].label === label;
  return sentences(
    score,
    version.decision
      ? decisionText(version)
      : step === hyperplane
        ? "No earlier step claims it."
        : isOwn && "That step comes nearest to changing its label.",
    isNamed && `What speaks most for ${label} comes first.`,
  );
}

function wordTable({ feature, words }, tag) {
  const largest = Math.max(...words.map((word) => Math.abs(word.points)));
  const columns = [
    [`Words of ${feature}`, ({ word }) => h("bdi", {}, word)],
    [["Points for ", tag], (word) => gauge(pull(word.points, largest), points(word.points))],
  ];
  return table(`The words of ${feature}`, columns, words);
}

/** `isNamed` if the reasons were asked for a class. */
export function explanation(found, version, marks, isNamed) {
  const { step, hyperplane, features } = found;
  const label = found.likeliest ?? found.label;
  const rule = (number) => h("div", { class: "step" }, ruleText(version.steps[number], marks));
  if (hyperplane === null) return [muted("This version has no step, so every row gets its default label."), rule(step)];
  const largest = Math.max(...features.map(({ share }) => Math.abs(share))) || 1;
  const bar = ({ share }) => gauge(pull(share, largest), signed(share, twoPlaces));
  const columns = [
    ["Feature", ({ feature, unit }) => (unit ? `${feature} (${unit})` : feature)],
    ["Value", ({ value }) => shortened(cell(value), MAX_VALUE_TEXT)],
    [`Points in step ${hyperplane}`, (feature) => points(feature.points), "number"],
    [["For ", marks.tag(label)], bar],
    ["Tips at", ({ boundary }) => lines(boundary), "number"],
  ];
  return [
    h("p", {}, story({ ...found, label }, version, isNamed)),
    version.steps[hyperplane].cut_off === null && rule(hyperplane),
    table("Each feature's share", columns, features),
    features.map((feature) => feature.words?.length > 0 && wordTable(feature, marks.tag(label))),
    caption(
      "A bar is how far the feature moves this row from an average one, over all the steps, in standard deviations of the step's points.",
      `“Tips at” is the value within the training range that would change the ${version.decision?.otherwise ? "likeliest class" : "label"}, all else equal.`,
      "None is sought for a category, a text, a missing cell, a special code, or a date with points by weekday, month or hour.",
    ),
  ];
}
