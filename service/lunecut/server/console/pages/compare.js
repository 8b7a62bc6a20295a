// Two versions side by side, and the release that follows from it.

import { get, getAll } from "../lib/api.js";
import { fill, go, h, link } from "../lib/dom.js";
import { NONE, sentenceCase } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { pairedCards } from "../parts/card-lines.js";
import { comparisonCard } from "../parts/comparison.js";
import { editText } from "../parts/datasets.js";
import { notices } from "../parts/feedback.js";
import { select } from "../parts/fields.js";
import { card, heading, muted, table } from "../parts/layout.js";
import { optionText } from "../parts/options.js";
import { releaseCard, versionChoices } from "../parts/release.js";
import { ruleText, stepPages } from "../parts/rules.js";
import { modelTrail, versionName, versionPath } from "../parts/versions.js";

export async function comparePage(_, model, ...numbers) {
  const [versions, datasets, { aliases }, ...pair] = await Promise.all([
    getAll(`/models/${model}/versions`),
    getAll("/datasets"),
    get(`/models/${model}`),
    ...numbers.map((version) => get(versionPath({ model, version }))),
  ]);
  const marks = new Marks(new Set(pair.flatMap(({ classes }) => classes)));
  const onchange = () => go(`/models/${model}/compare/${pickers[0].value}/${pickers[1].value}`);
  const pickers = pair.map(({ version }, side) =>
    select(versionChoices(versions), version, { "aria-label": side ? "Second version" : "First version", onchange }),
  );
  const rules = (version) => {
    const list = h("ol", { class: "steps", tabindex: 0 });
    const item = (rule) => h("li", { class: "step" }, ruleText(rule, marks));
    const show = () => fill(list, pages.shown().map(item));
    const pages = stepPages(version, show);
    return card(`Steps of version ${version.version}`, link(versionPath(version), "Open"), pages.picker, show());
  };
  const figures = [comparisonCard("Metrics", pair, datasets, aliases.production), differencesCard(pair)];
  const release = await releaseCard(model, versions, pair[1].version);
  return [
    heading({ title: "Compare versions", trail: modelTrail(model), actions: [pickers[0], "with", pickers[1]] }),
    h("div", { class: "columns wide-left" }, h("div", { class: "stack" }, figures), release),
    pairedCards(pair, marks),
    h("div", { class: "columns" }, pair.map(rules)),
  ];
}

function differencesCard(pair) {
  const onlyIn = (side, list) =>
    list(pair[side])
      .filter((name) => !list(pair[1 - side]).includes(name))
      .join(", ");
  const both = (read) => pair.map((version) => String(read(version) ?? ""));
  const options = Object.keys({ ...pair[0].options, ...pair[1].options });
  const rows = [
    ["Steps", both(({ hyperplanes }) => hyperplanes)],
    ["Dataset", both(({ lineage }) => lineage && `${lineage.dataset_name} · ${lineage.dataset_digest.slice(0, 8)}`)],
    ["Further datasets", both(({ lineage }) => lineage?.further_datasets.map((one) => one.dataset_name).join(", "))],
    ["Shape of version", both(({ lineage }) => lineage?.from_version)],
    ["Changed by hand", both(({ lineage }) => lineage?.changes.map(({ table }) => table.feature).join(", "))],
    ["Edits", both(({ lineage }) => lineage?.edits.map(editText).join("; "))],
    [
      "Features of its own",
      [0, 1].map((side) => onlyIn(side, ({ features }) => features.map(({ name, kind }) => `${name} (${kind})`))),
    ],
    ["Classes of its own", [0, 1].map((side) => onlyIn(side, ({ classes }) => classes))],
    ...options.map((name) => [sentenceCase(name), both((version) => optionText(version.options?.[name]))]),
  ].filter(([, [first, second]]) => first !== second);
  const sides = pair.map((version, side) => [versionName(version), ([, values]) => values[side] || NONE]);
  const content = rows.length
    ? table("Differences", [["What", ([name]) => name], ...sides], rows)
    : muted("They have the same data, features, options and length.");
  const warnings = pair.flatMap((version) => version.warnings.map((text) => `${versionName(version)}: ${text}`));
  return card("Differences", null, content, notices("warning", warnings));
}
