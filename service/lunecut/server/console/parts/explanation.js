// A prediction, and what led to it.

import { h } from "../lib/dom.js";
import { cell, percent, points, sentences, shortened } from "../lib/format.js";
import { caption, meter, muted, table } from "./layout.js";
import { reasonText } from "./scorecard.js";
import { decisionText, ruleText } from "./versions.js";

const SHOWN_CLASSES = 5;
const MAX_VALUE_TEXT = 24;

const signed = (number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;

const gauge = (number, largest, text) =>
  h(
    "div",
    { class: "gauge" },
    h("span", { class: `pull ${number < 0 ? "against" : ""}`, "--share": Math.abs(number) / largest }),
    text,
  );

export function verdict({ labels: [label], confidence: [confidence], classes, probabilities, scores, reasons }, marks) {
  const [shares] = probabilities;
  const likeliest = classes.map((name, place) => [name, shares[place]]).sort((a, b) => b[1] - a[1]);
  const sureness = classes.includes(label)
    ? `${percent(confidence)} confident`
    : `only ${percent(confidence)} confident of any class`;
  const bar = ([name, share]) => [
    marks.tag(name),
    meter(share, marks.of(name).colour),
    h("span", { class: "number" }, percent(share)),
  ];
  return [
    h("p", { class: "answer" }, marks.tag(label), h("small", { class: "muted" }, sureness)),
    scores && h("p", {}, "Score: ", h("strong", {}, points(scores[0]))),
    h("div", { class: "chances" }, likeliest.slice(0, SHOWN_CLASSES).map(bar)),
    reasons?.[0].length > 0 &&
      h(
        "ol",
        { "aria-label": "Reasons" },
        reasons[0].map((reason) => h("li", {}, reasonText(reason))),
      ),
  ];
}

/** How the step that the figures are about stands to the row. */
function story({ step, label, hyperplane, distance, features }, version, isNamed) {
  const rule = version.steps[hyperplane];
  const total = features.reduce((sum, feature) => sum + feature.points, 0);
  const away = `${cell(+Math.abs(distance).toPrecision(2))} standard deviations`;
  const score =
    rule.cut_off === null
      ? `The row lies ${away} from where step ${hyperplane} would change its mind.`
      : `The row has ${points(total)} points in step ${hyperplane}, which gives ${rule.label} at ${points(rule.cut_off)} or more.`;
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
    [["Points for ", tag], (word) => gauge(word.points, largest, points(word.points))],
  ];
  return table(`The words of ${feature}`, columns, words);
}

/** `isNamed` if the reasons were asked for a class. */
export function explanation(found, version, marks, isNamed) {
  const { step, hyperplane, features } = found;
  const label = found.likeliest ?? found.label;
  const rule = (number) => h("div", { class: "step" }, ruleText(version.steps[number], marks));
  if (hyperplane === null)
    return [muted("This version has no hyperplane, so every row gets its default label."), rule(step)];
  const largest = Math.max(...features.map(({ share }) => Math.abs(share))) || 1;
  const pull = ({ share }) => gauge(share, largest, signed(share));
  const columns = [
    ["Feature", ({ feature, unit }) => (unit ? `${feature} (${unit})` : feature)],
    ["Value", ({ value }) => shortened(cell(value), MAX_VALUE_TEXT), "number"],
    ["Points", (feature) => points(feature.points), "number"],
    [["For ", marks.tag(label)], pull],
    ["Tips at", ({ boundary }) => cell(boundary), "number"],
  ];
  return [
    h("p", {}, story({ ...found, label }, version, isNamed)),
    version.steps[hyperplane].cut_off === null && rule(hyperplane),
    table("Each feature's share", columns, features),
    features.map((feature) => feature.words?.length > 0 && wordTable(feature, marks.tag(label))),
    caption(
      `A bar is how far the feature moves this row from an average one, over all the steps, in standard deviations of the step's points. The last column is the value that would change the ${version.decision?.otherwise ? "likeliest class" : "label"}, all else equal.`,
    ),
  ];
}
