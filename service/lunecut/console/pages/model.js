// A model's versions, and which of them answers.

import { mayManage } from "../lib/access.js";
import { get, getAll, remove } from "../lib/api.js";
import { fill, go, h } from "../lib/dom.js";
import { count, counted, percent, when } from "../lib/format.js";
import { deletion, outlet } from "../parts/feedback.js";
import { card, heading, linkButton, table } from "../parts/layout.js";
import { releaseCard } from "../parts/release.js";
import { aliasBadges } from "../parts/versions.js";

export async function modelPage(_, name, candidate) {
  const [versions, model] = await Promise.all([getAll(`/models/${name}/versions`), get(`/models/${name}`)]);
  const [list, actions, errors] = [h("div"), h("div", { class: "row" }), outlet()];
  const latest = versions[0].version;
  const offered = +(candidate ?? model.aliases.production?.canary?.version ?? latest);
  const erase = async () => {
    await remove(`/models/${name}`);
    go("#/models");
  };
  const eraser = deletion(
    `Delete ${name}?`,
    "Every version and alias goes, and its callers will be refused.",
    errors,
    erase,
    "Delete model",
  );

  const show = ({ aliases }) => {
    const columns = [
      [
        "Version",
        ({ version }) => h("a", { href: `#/models/${name}/versions/${version}` }, `Version ${version}`),
        "short",
      ],
      ["Aliases", ({ version }) => h("div", { class: "row" }, aliasBadges(aliases, version))],
      ["Hyperplanes", ({ hyperplanes }) => count(hyperplanes), "number"],
      ["Accuracy", ({ accuracy }) => percent(accuracy), "number"],
      ["Made", ({ created_at }) => when(created_at), "number muted"],
    ];
    fill(list, table("Versions", columns, versions));
    const inUse = aliases.production?.version ?? latest;
    const other = inUse === offered ? versions.find(({ version }) => version !== offered)?.version : offered;
    fill(
      actions,
      mayManage() && eraser,
      mayManage() && other && linkButton("Compare versions", `#/models/${name}/compare/${inUse}/${other}`),
      linkButton("Try a prediction", `#/models/${name}/versions/${inUse}/predict`),
    );
  };
  show(model);
  return [
    heading({ title: name, trail: [["Models", "#/models"]], about: counted(versions.length, "version"), actions }),
    errors,
    h(
      "div",
      { class: `columns ${mayManage() ? "wide-left" : "single"}` },
      card("Versions", null, list),
      mayManage() && (await releaseCard(name, versions, offered, show)),
    ),
  ];
}
