// A prediction, and what led to it.

import { h } from "../lib/dom.js";
import { cell, percent } from "../lib/format.js";
import { meter, muted, table } from "./layout.js";
import { ruleText } from "./versions.js";

const SHOWN_CLASSES = 5;

const signed = (number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;

export function verdict({ labels: [label], confidence: [confidence], classes, probabilities: [shares] }, marks) {
  const likeliest = classes.map((name, place) => [name, shares[place]]).sort((a, b) => b[1] - a[1]);
  const bar = ([name, share]) => [
    marks.tag(name),
    meter(share, marks.of(name).colour),
    h("span", { class: "number" }, percent(share)),
  ];
  return [
    h("p", { class: "answer" }, marks.tag(label), h("small", { class: "muted" }, `${percent(confidence)} confident`)),
    h("div", { class: "chances" }, likeliest.slice(0, SHOWN_CLASSES).map(bar)),
  ];
}

export function explanation({ step, label, hyperplane, distance, baseline, features }, version, marks) {
  const rule = (number) => h("div", { class: "step" }, ruleText(version.steps[number], marks));
  if (hyperplane === null)
    return [muted("This version has no hyperplane, so every row gets its default label."), rule(step)];
  const away = `${cell(+distance.toPrecision(2))} standard deviations`;
  const story =
    step === hyperplane
      ? `Step ${step} is the first to claim the row, which lies ${away} beyond its hyperplane.`
      : `No hyperplane claims the row, so it gets the default label. Step ${hyperplane} comes nearest, ${away} away.`;
  const largest = Math.max(...features.map(({ share }) => Math.abs(share))) || 1;
  const pull = ({ share }) =>
    h(
      "div",
      { class: "gauge" },
      h("span", { class: `pull ${share < 0 ? "against" : ""}`, "--share": Math.abs(share) / largest }),
      signed(share),
    );
  const columns = [
    ["Feature", ({ feature }) => feature],
    ["Value", ({ value }) => cell(value), "number"],
    [["For ", marks.tag(label)], pull],
    ["On the plane at", ({ boundary }) => cell(boundary), "number"],
  ];
  return [
    h("p", {}, story),
    rule(hyperplane),
    table("Each feature's share", columns, features),
    h(
      "p",
      { class: "caption" },
      `The shares and a baseline of ${signed(baseline)} add up to the distance. The last column is the value that would put the row on the hyperplane, all else equal.`,
    ),
  ];
}
