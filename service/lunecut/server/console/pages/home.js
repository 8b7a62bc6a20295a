// Drop in a file, and see the datasets so far.

import { may } from "../lib/access.js";
import { get, send } from "../lib/api.js";
import { fill, go, h, link } from "../lib/dom.js";
import { count, when } from "../lib/format.js";
import { upload } from "../lib/uploads.js";
import { action, attempt, outlet } from "../parts/feedback.js";
import { pickFile } from "../parts/fields.js";
import { card, growing, heading, muted, table } from "../parts/layout.js";
import { sendFile } from "../parts/reading.js";

const STAGES = [
  ["Read", "See how the file was read. Pick the label, and correct a column's kind."],
  ["Edit", "Rows that their skeleton neighbours outvote are flagged. You keep, remove or relabel each."],
  ["Train", "Learn a short list of scorecards that you can read, release and call."],
];
const COLUMNS = [
  ["Name", ({ id, name }) => link(`/datasets/${id}`, name)],
  ["Label", ({ label }) => label],
  ["Rows", ({ rows }) => count(rows), "number"],
  ["Columns", ({ columns }) => count(columns.length + 1), "number"],
  ["Classes", ({ classes }) => count(Object.keys(classes).length), "number"],
  ["Added", ({ created_at }) => when(created_at), "number muted"],
];

export async function homePage() {
  const load = (cursor) => get("/datasets", { cursor, limit: 25 });
  const first = await load();
  if (first.items.length || !may("write")) {
    const list = growing(first, load, (items) => table("Datasets", COLUMNS, items));
    const stored = card("Stored", null, first.items.length ? list : muted("Your key reaches no dataset yet."));
    return [heading({ title: "Datasets" }), may("write") && dropZone(), stored];
  }
  const title = h("h1", {}, "See the wrong labels.", h("br"), "Read the model.");
  const pitch =
    "Give Lunecut a labelled table. It finds the labels that do not fit, learns a short model, and serves it.";
  const picture = h("img", { src: "console/hero.svg", alt: "", width: 420, height: 250 });
  const stages = STAGES.map(([name, text]) => h("li", {}, h("h2", {}, name), muted(text)));
  return [
    h("header", { class: "hero" }, h("div", { class: "stack" }, title, muted(pitch)), picture),
    dropZone(),
    h("ol", { class: "stages" }, stages),
  ];
}

function dropZone() {
  const [errors, remedy] = [outlet(), outlet()];
  const read = async (file) => {
    fill(remedy);
    if (file) await sendFile(file, remedy, async (options) => go(await upload(file, options)));
  };
  const example = async () => read(new File([(await send("GET", "/example.csv")).blob], "churn.csv"));
  const ondrop = (event) => {
    zone.classList.remove("over");
    const [file] = event.dataTransfer.files;
    attempt(zone, errors, () => read(file));
  };
  const zone = h(
    "section",
    {
      class: "drop",
      "aria-label": "Upload",
      ondrop,
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
    },
    h("div", {}, h("h2", {}, "Drop a table here"), muted("CSV, TSV, Excel, Parquet, ARFF or JSON, compressed or not")),
    h(
      "div",
      { class: "row" },
      action("Choose a file", errors, async () => read(await pickFile()), { class: "primary" }),
      action("Use the example data", errors, example),
    ),
  );
  return [zone, errors, remedy];
}
