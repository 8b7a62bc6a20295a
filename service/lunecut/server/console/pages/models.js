// Every model, and a way to import one.

import { may } from "../lib/access.js";
import { get, post } from "../lib/api.js";
import { go, h, link } from "../lib/dom.js";
import { count, when } from "../lib/format.js";
import { form, outlet } from "../parts/feedback.js";
import { field, fieldGrid, nameInput } from "../parts/fields.js";
import { badge, card, growing, heading, muted, table } from "../parts/layout.js";
import { targetText } from "../parts/release.js";
import { versionLink, versionPath } from "../parts/versions.js";

const aliasBadge = ([alias, target]) => badge(`${alias}: ${targetText(target)}`, "accent");
const COLUMNS = [
  ["Name", ({ name }) => link(`/models/${name}`, name)],
  ["Aliases", ({ aliases }) => h("div", { class: "row" }, Object.entries(aliases).map(aliasBadge))],
  ["Versions", ({ versions }) => count(versions), "number"],
  ["Latest", ({ name, latest_version }) => versionLink({ model: name, version: latest_version }), "number"],
  ["Updated", ({ updated_at }) => when(updated_at), "number muted"],
];

export async function modelsPage() {
  const load = (cursor) => get("/models", { cursor, limit: 50 });
  const first = await load();
  const list = first.items.length
    ? growing(first, load, (items) => table("Models", COLUMNS, items))
    : h(
        "div",
        { class: "empty stack" },
        muted("There is no model yet. One is trained from a dataset."),
        may("read") && link("/", "Go to the datasets", "button primary"),
      );
  return [
    heading({ title: "Models", about: !may("read") && "Your key may read models and predict." }),
    card("Stored", null, list),
    may("write") && importCard(),
  ];
}

function importCard() {
  const [name, file, errors] = [nameInput(), h("input", { type: "file", required: true }), outlet()];
  const store = async () => {
    go(versionPath(await post(`/models/${name.value}/import`, file.files[0])));
  };
  const fields = fieldGrid(
    "two",
    field("Model name", name, "It becomes this model's next version."),
    field("JSON export", file),
  );
  return card("Import a version", null, form(errors, store, fields, h("button", {}, "Import"), errors));
}
