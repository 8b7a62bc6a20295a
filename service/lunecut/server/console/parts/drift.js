// Whether the rows that a version is asked about still look like its training rows, and which features do not.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, NONE, percent, points, signed, when } from "../lib/format.js";
import { attempt, notices, outlet } from "./feedback.js";
import { badge, caption, card, gauge, meter, muted, table } from "./layout.js";
import { versionPath } from "./versions.js";

const SOURCES = { log: "of its last day in the log", process: "that this process answered last" };
const SHOWN = 8;
const ENOUGH_ROWS = 500; // as the alerts need

const nameOf = ({ signal, name }) => ({ score: `Chance of ${name}`, label: "Labels given", points: name })[signal];

/** Each bin's share in training and now, side by side, from the lowest values to the highest. */
function bins({ shares, live }) {
  const most = Math.max(...shares, ...live);
  const text = (parts) => parts.map((share) => percent(share)).join(", ");
  const summary = `In training ${text(shares)}. Now ${text(live)}.`;
  const pair = (share, place) => [h("i", { "--share": share / most }), h("i", { "--share": live[place] / most })];
  return h("span", { class: "bins", role: "img", "aria-label": summary, title: summary }, shares.map(pair));
}

function report({ rows, source, favoured, scores, features, refused_requests, last_refused_at }) {
  const refusals =
    refused_requests > 0 &&
    `Refused in the last day: ${counted(refused_requests, "request")}, the latest ${when(last_refused_at)}.`;
  if (!rows || !(scores.length + features.length)) {
    return [
      notices("warning", refusals),
      muted("It has answered no rows yet, or has no training rows to compare them with."),
    ];
  }
  const size = ({ drift, is_alarming }) =>
    gauge(
      meter(drift, `var(--${is_alarming ? "bad" : "accent"})`),
      is_alarming ? badge(drift.toFixed(2), "bad") : drift.toFixed(2),
    );
  const moved = ({ signal, shift, drift }) => (signal !== "points" || drift < 0.005 ? NONE : signed(shift, points));
  const columns = [
    ["What", (found) => (found.signal === "points" ? nameOf(found) : h("strong", {}, nameOf(found)))],
    ["Drift", size],
    ["Then and now", bins],
    ...(favoured === null ? [] : [["Points", moved, "number"]]),
  ];
  const shown = features.filter(({ is_alarming }, place) => is_alarming || place < SHOWN);
  const findingsOf = (signals) => signals.map(({ finding }) => finding).filter(Boolean);
  const findings = [...findingsOf(features.some(({ finding }) => finding) ? features : scores), refusals].filter(
    Boolean,
  );
  const verdict = findings.length
    ? notices("warning", findings)
    : rows < ENOUGH_ROWS
      ? notices("", "There are too few rows to tell much.")
      : notices("good", "The rows look like the training rows.");
  const basis = caption(
    `On ${counted(rows, "row")} ${SOURCES[source]}. Drift runs from 0 to 1. Grey bars are training's.`,
    [...scores, ...features].some((one) => one.rows < rows) && "An alarm is shown on the latest rows that it names.",
    shown.length < features.length &&
      `${counted(features.length - shown.length, "more feature")} moved the answers less.`,
    favoured !== null && `The points are how far a feature has moved towards ${favoured}.`,
    favoured === null && "This version keeps no record of its features' points, so only its labels are compared.",
  );
  return [verdict, table("Drift", columns, [...scores, ...shown]), basis];
}

export function driftCard(version) {
  const [body, errors] = [h("div", { class: "stack" }), outlet()];
  attempt(body, errors, async () => fill(body, report(await get(`${versionPath(version)}/drift`))));
  return card("Drift", muted(`Of version ${version.version}`), errors, body);
}
