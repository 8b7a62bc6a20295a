// The share of wrong labels, and how far the answers have narrowed it.

import { h } from "../lib/dom.js";
import { counted, percent, rangeText } from "../lib/format.js";
import { gauge } from "./layout.js";

const SCALES = [0.25, 0.5, 1];

export const figure = (value, text) => h("p", {}, h("strong", {}, value), text);

/** Without answers it is only a bound, since overlap between classes looks the same as noise. */
export function noiseFigure({ options, noise_rate }, estimate) {
  if (options.rule !== "auto") return figure(percent(noise_rate), " outvoted");
  return figure(estimate?.answers ? percent(estimate.share) : `up to ${percent(noise_rate)}`, " estimated noise");
}

export function interval({ answers, share, low, high, settled }) {
  if (!answers) return h("small", { class: "muted" }, "About fifty answers teach the report where to draw the line.");
  const scale = SCALES.find((end) => high <= end);
  const places = { "--low": low / scale, "--share": share / scale, "--high": high / scale };
  const advice = settled ? "More would change little." : "More would still help.";
  return gauge(
    h("span", { class: "interval", "aria-hidden": "true", title: `0% to ${percent(scale, 0)}`, ...places }),
    h("small", {}, `${rangeText({ low, high }, percent)} after ${counted(answers, "answer")}. `, advice),
  );
}
