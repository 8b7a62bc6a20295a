// Decision regions and a step's hyperplane, from the API's grids.

import { DAY } from "../lib/format.js";
import { colour } from "./chart.js";
import { placed } from "./scatter.js";

export const planeLook = () => ({ color: colour("ink"), width: 1.6, dash: "dash" });

function spaced(plot, name, points) {
  const [low, high] = plot.regions[name];
  const unit = plot[name].kind === "date" ? DAY : 1;
  return { [`${name}0`]: placed(plot[name], low), [`d${name}`]: (unit * (high - low)) / (points - 1) };
}

export function regionTraces(plot, rules, step, marks) {
  const { width, height, runs, distances } = plot.regions;
  const claims = new Uint16Array(width * height);
  let start = 0;
  for (const [claim, length] of runs) claims.fill(claim, start, (start += length));
  const tint = (rule) => marks.of(rule.label).colour + (rule.step === step ? "4d" : "1a");
  const regions = {
    type: "heatmap",
    z: Array.from({ length: height }, (_, row) => claims.subarray(row * width, (row + 1) * width)),
    ...spaced(plot, "x", width),
    ...spaced(plot, "y", height),
    zmin: -0.5,
    zmax: rules.length - 0.5,
    zsmooth: "fast",
    colorscale: rules.flatMap((rule) => [rule.step, rule.step + 1].map((end) => [end / rules.length, tint(rule)])),
  };
  const hyperplane = distances && {
    type: "contour",
    z: distances,
    ...spaced(plot, "x", distances[0].length),
    ...spaced(plot, "y", distances.length),
    contours: { type: "constraint", operation: "=", value: 0 },
    line: planeLook(),
  };
  return [regions, hyperplane].filter(Boolean).map((trace) => ({ ...trace, showscale: false, hoverinfo: "skip" }));
}
