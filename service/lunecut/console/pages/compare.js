// Two versions side by side, and the release that follows from it.

import { get, getAll, post } from "../lib/api.js";
import { coalesced, fill, go, h } from "../lib/dom.js";
import { count, NONE, sentenceCase } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { datasetChoices, editText } from "../parts/datasets.js";
import { attempt, notices, outlet } from "../parts/feedback.js";
import { field, select } from "../parts/fields.js";
import { badge, card, heading, muted, table } from "../parts/layout.js";
import { releaseCard, versionChoices } from "../parts/release.js";
import { FIGURES, intervalText, ruleText, versionPath } from "../parts/versions.js";

const title = ({ version }) => `Version ${version}`;

export async function comparePage(_, model, ...numbers) {
  const [versions, datasets, ...pair] = await Promise.all([
    getAll(`/models/${model}/versions`),
    getAll("/datasets"),
    ...numbers.map((version) => get(versionPath({ model, version }))),
  ]);
  const marks = new Marks(new Set(pair.flatMap(({ classes }) => classes)));
  const onchange = () => go(`#/models/${model}/compare/${pickers[0].value}/${pickers[1].value}`);
  const pickers = pair.map(({ version }, side) =>
    select(versionChoices(versions), version, { "aria-label": side ? "Second version" : "First version", onchange }),
  );
  const rules = (version) => {
    const steps = version.steps.map((rule) => h("li", { class: "step" }, ruleText(rule, marks)));
    return card(
      `Steps of version ${version.version}`,
      h("a", { href: `#${versionPath(version)}` }, "Open"),
      h("ol", { class: "steps", tabindex: 0 }, steps),
    );
  };
  return [
    heading({
      title: "Compare versions",
      trail: [
        ["Models", "#/models"],
        [model, `#/models/${model}`],
      ],
      actions: [pickers[0], "with", pickers[1]],
    }),
    h(
      "div",
      { class: "columns wide-left" },
      h("div", { class: "stack" }, scoresCard(pair, datasets), differencesCard(pair)),
      await releaseCard(model, versions, pair[1].version),
    ),
    h("div", { class: "columns" }, pair.map(rules)),
  ];
}

function scoresCard(pair, datasets) {
  const [scores, errors] = [outlet(), outlet()];
  const show = (both, caveat) => {
    const change = ([key, , format, sense]) => {
      const [before, after] = both.map((metrics) => metrics?.[key]);
      if (before == null || after == null) return NONE;
      if (format(before) === format(after)) return badge("same");
      const isBetter = sense * (after - before) > 0;
      return badge(
        `${after > before ? "+" : "−"}${format(Math.abs(after - before)).replace("%", " points")}, ${isBetter ? "better" : "worse"}`,
        isBetter ? "good" : "bad",
      );
    };
    const sides = pair.map((version, side) => [
      title(version),
      ([key, , format]) => [
        format(both[side]?.[key]),
        h("div", { title: "95% interval" }, h("small", { class: "muted" }, intervalText(both[side], key, format))),
      ],
      "number",
    ]);
    const rows = [...new Set(both.map((metrics) => (metrics ? count(metrics.rows) : "no")))].join(" and ");
    fill(
      scores,
      table("Metrics", [["Metric", ([, name]) => name], ...sides, ["Change", change, "number"]], FIGURES),
      h("p", { class: "caption" }, `On ${rows} rows. ${caveat}`),
    );
  };
  const showOwn = () =>
    show(
      pair.map(({ metrics }) => metrics),
      "The two may have been scored on different rows. For a like comparison, score both on one dataset.",
    );
  const score = async () => {
    const dataset_id = source.value;
    if (!dataset_id) return showOwn();
    fill(scores, muted("Scoring both…"));
    const evaluate = (version) => post(`${versionPath(version)}/evaluate`, { dataset_id });
    const both = await Promise.all(pair.map(evaluate)).finally(() => fill(scores));
    show(both, "A version looks too good on any rows that it was trained on.");
  };
  const source = select(
    [
      ["", "Each version's own held-out rows"],
      ...datasetChoices(
        datasets,
        pair.flatMap(({ features }) => features),
      ),
    ],
    "",
    { onchange: coalesced(() => attempt(scores, errors, score)) },
  );
  showOwn();
  return card("Metrics", null, field("Scored on", source), errors, scores);
}

function differencesCard(pair) {
  const onlyIn = (side, list) =>
    list(pair[side])
      .filter((name) => !list(pair[1 - side]).includes(name))
      .join(", ");
  const both = (read) => pair.map((version) => String(read(version) ?? ""));
  const options = Object.keys({ ...pair[0].options, ...pair[1].options });
  const rows = [
    ["Hyperplanes", both(({ hyperplanes }) => hyperplanes)],
    ["Dataset", both(({ lineage }) => lineage && `${lineage.dataset_name} · ${lineage.dataset_digest.slice(0, 8)}`)],
    ["Edits", both(({ lineage }) => lineage?.edits.map(editText).join("; "))],
    [
      "Features of its own",
      [0, 1].map((side) => onlyIn(side, ({ features }) => features.map(({ name, kind }) => `${name} (${kind})`))),
    ],
    ["Classes of its own", [0, 1].map((side) => onlyIn(side, ({ classes }) => classes))],
    ...options.map((name) => [
      sentenceCase(name),
      both((version) => JSON.stringify(version.options?.[name] ?? undefined)),
    ]),
  ].filter(([, [first, second]]) => first !== second);
  const sides = pair.map((version, side) => [title(version), ([, values]) => values[side] || NONE]);
  const content = rows.length
    ? table("Differences", [["What", ([name]) => name], ...sides], rows)
    : muted("They have the same data, features, options and length.");
  return card(
    "Differences",
    null,
    content,
    pair.map((version) =>
      notices(
        "warning",
        version.warnings.map((text) => `${title(version)}: ${text}`),
      ),
    ),
  );
}
