// How a model is doing, its versions, and which of them answers.

import { may } from "../lib/access.js";
import { get, getAll, remove, unless } from "../lib/api.js";
import { coalesced, fill, go, h, link } from "../lib/dom.js";
import { count, counted, percent, when } from "../lib/format.js";
import { comparisonCard } from "../parts/comparison.js";
import { driftCard } from "../parts/drift.js";
import { attempt, deletion, outlet } from "../parts/feedback.js";
import { card, heading, table } from "../parts/layout.js";
import { logOffer } from "../parts/log.js";
import { performanceSection } from "../parts/performance.js";
import { releaseCard } from "../parts/release.js";
import { aliasBadges, versionLink, versionPath } from "../parts/versions.js";

/** Of the version in production, with the `challenger` beside it. */
async function health(signal, model, production, challenger) {
  const numbers = [production.version, challenger].filter(Boolean);
  const [log, datasets, ...pair] = await Promise.all([
    get(`/models/${model}/log`).catch(unless("no_log")),
    getAll("/datasets"),
    ...numbers.map((version) => get(versionPath({ model, version }))),
  ]);
  return [
    log ? performanceSection(signal, log, pair[0]) : logOffer(model),
    h(
      "div",
      { class: "columns" },
      driftCard(pair[0]),
      challenger && comparisonCard("Champion against challenger", pair, datasets, production),
    ),
  ];
}

export async function modelPage(signal, name, candidate) {
  const [versions, model] = await Promise.all([getAll(`/models/${name}/versions`), get(`/models/${name}`)]);
  const [list, actions, errors] = [h("div"), h("div", { class: "row" }), outlet()];
  const latest = versions[0].version;
  const rivalOf = (target) => target?.shadow ?? target?.canary?.version ?? latest;
  const offered = +(candidate ?? rivalOf(model.aliases.production));
  const doing = outlet();
  let shown;
  const showHealth = coalesced(() =>
    attempt(doing, errors, async () => {
      const [production, rival] = [shown, +(candidate ?? rivalOf(shown))];
      fill(doing, production && (await health(signal, name, production, rival !== production.version && rival)));
    }),
  );
  const erase = async () => {
    await remove(`/models/${name}`);
    go("/models");
  };
  const consequence = "Every version and alias goes, and its callers will be refused.";
  const eraser = deletion(`Delete ${name}?`, consequence, errors, erase, "Delete model");

  const show = ({ aliases }) => {
    if (may("read") && JSON.stringify(aliases.production) !== JSON.stringify(shown)) {
      shown = aliases.production;
      showHealth();
    }
    const columns = [
      ["Version", versionLink],
      ["Aliases", ({ version }) => h("div", { class: "row" }, aliasBadges(aliases, version))],
      ["Steps", ({ hyperplanes }) => count(hyperplanes), "number"],
      ["Accuracy, on its own test rows", ({ accuracy }) => percent(accuracy), "number"],
      ["Made", ({ created_at }) => when(created_at), "number muted"],
    ];
    fill(list, table("Versions", columns, versions));
    const inUse = aliases.production?.version ?? latest;
    const other = inUse === offered ? versions.find(({ version }) => version !== offered)?.version : offered;
    fill(
      actions,
      eraser,
      may("read") && other && link(`/models/${name}/compare/${inUse}/${other}`, "Compare versions", "button"),
      link(`/models/${name}/versions/${inUse}/predict`, "Try a prediction", "button"),
    );
  };
  show(model);
  const release = may("read") && (await releaseCard(name, versions, offered, show));
  return [
    heading({ title: name, trail: [["Models", "/models"]], about: counted(versions.length, "version"), actions }),
    errors,
    !candidate && doing,
    h("div", { class: "columns wide-left" }, card("Versions", null, list), release),
    candidate && doing, // someone who came to release a version sees that first
  ];
}
