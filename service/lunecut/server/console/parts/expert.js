// The expert's hand: change a scorecard's points in place, and have the rest learned again around them.

import { post } from "../lib/api.js";
import { button, fill, go, h } from "../lib/dom.js";
import { counted, dateText, DAY, sentences, shortened } from "../lib/format.js";
import { unsaved } from "../lib/memory.js";
import { changeOf, fixedBadge } from "./card-lines.js";
import { datasetChoices } from "./datasets.js";
import { form, outlet } from "./feedback.js";
import { field, fieldGrid, offerChoices, select } from "./fields.js";
import { follow } from "./job.js";
import { badge, card, muted } from "./layout.js";
import { curve, reachOf, tile } from "./scorecard.js";

const FORM = "expert";
const FEW_CATEGORIES = 30;
const keyOf = ({ step, feature }) => JSON.stringify([step, feature]);
const quiet = (text, label, onclick) => button(text, onclick, { class: "quiet", "aria-label": label });
const knotAt = (value, points, isDate) => ({ value, points, date: isDate ? dateText(value) : null });

/** Fields that write into `table`. They belong to the form, wherever they stand, so it checks them. */
function editor(table, isDate) {
  const [picture, list] = [h("div"), h("div", { class: "editor" })];
  const redraw = () => fill(picture, table.knots.length > 1 && curve(table, reachOf([table])));
  const number = (record, key, label) => {
    const oninput = ({ target }) => target.value && redraw((record[key] = +target.value));
    const attributes = { type: "number", step: "any", required: true, form: FORM, value: record[key], oninput };
    return h("input", { ...attributes, "aria-label": `${table.feature}: ${label}` });
  };
  const day = (knot, label) => {
    const oninput = ({ target }) => {
      if (target.value) redraw(Object.assign(knot, { value: target.valueAsNumber / DAY, date: target.value }));
    };
    const attributes = { type: "date", required: true, form: FORM, value: dateText(knot.value).slice(0, 10), oninput };
    return h("input", { ...attributes, "aria-label": `${table.feature}: ${label}` });
  };
  const knotRow = (knot, place) => [
    isDate ? day(knot, `knot ${place + 1}`) : number(knot, "value", `knot ${place + 1}`),
    number(knot, "points", `points of knot ${place + 1}`),
    quiet("×", `${table.feature}: drop knot ${place + 1}`, () => draw(table.knots.splice(place, 1))),
  ];
  const row = (text, record, key) => [h("bdi", {}, text), number(record, key, `points of ${text}`), h("span")];
  const groupRow = (prefix) => (group) => row(prefix + shortened(group.values.join(" · "), 120), group, "points");
  const addKnot = () => {
    const last = table.knots.at(-1) ?? { value: 0, points: 0 };
    draw(table.knots.push(knotAt(Math.floor(last.value) + 1, last.points, isDate)));
  };
  function draw() {
    redraw();
    fill(
      list,
      [table.kind === "numeric" ? "At" : "For", "Points", ""].map((text) => h("small", { class: "muted" }, text)),
      table.knots.map(knotRow),
      table.groups.map(groupRow(table.kind === "numeric" ? "code " : "")),
      Object.values(table.cycles).flat().map(groupRow("")),
      table.kind === "text" && row("nothing known", table, "unseen"),
      row("missing", table, "missing"),
    );
  }
  draw();
  return [picture, list, table.kind === "numeric" && quiet("Add a knot", `${table.feature}: add a knot`, addKnot)];
}

/** A few categories get a line each, so that the expert can part a group, or give points to one that has none. */
function editable(step, table, categories) {
  const copy = { ...structuredClone(table), step };
  if (categories.length && categories.length <= FEW_CATEGORIES) {
    const pointsOf = (value) => table.groups.find(({ values }) => values.includes(value))?.points ?? 0;
    copy.groups = categories.map((value) => ({ points: pointsOf(value), values: [value] }));
  }
  return copy;
}

/** For a feature that a step does not weigh yet: no points, from its least value to its greatest. */
function blank(step, { name, kind, low, high, categories, date_format }) {
  const ends = kind === "numeric" ? new Set(date_format ? [Math.floor(low), Math.ceil(high)] : [low, high]) : [];
  const knots = [...ends].map((value) => knotAt(value, 0, date_format));
  const groups = categories.map((value) => ({ points: 0, values: [value] }));
  return { step, feature: name, kind, knots, groups, cycles: {}, missing: 0 };
}

export class Expert {
  constructor(signal, version, datasets) {
    Object.assign(this, { signal, version, changes: new Map(), touched: new Set() });
    for (const { table } of version.lineage?.changes ?? []) {
      const isOnCard = version.steps[table.step]?.scorecard.some(({ feature }) => feature === table.feature);
      if (isOnCard) this.changes.set(keyOf(table), table);
    }
    this.inherited = new Map(this.changes);
    const needed = version.features.filter(({ name }) => version.needed.includes(name));
    const { dataset_id, further_datasets = [] } = version.lineage ?? {};
    const own = [dataset_id, ...further_datasets.map((one) => one.dataset_id)];
    const hasOwn = own.every((id) => datasets.some((dataset) => dataset.id === id));
    const choices = [...(hasOwn ? [[own.join(), "This version's own"]] : []), ...datasetChoices(datasets, needed)];
    this.source = select(choices, null, { required: true, "data-option": "dataset_ids" });
    this.summary = h("p", { role: "status" });
    const status = outlet();
    const fields = fieldGrid("two", field("Rows to learn from", this.source));
    const submit = h("button", { class: "primary" }, "Learn the points again");
    const body = form(status, () => this.train(status), this.summary, fields, submit, status);
    body.id = FORM;
    const words = "A new version keeps these steps, features and knots. Edit or add a table above to fix its points.";
    this.element = card("A version of the same shape", null, muted(words), body);
    this.element.classList.add("unprinted");
    this.describe();
  }

  describe() {
    const tables = [...this.changes.values()];
    const names = (list) => list.map(({ step, feature }) => `${feature} in step ${step}`).join(", ");
    const [fixed, removed] = [tables.filter(({ knots }) => knots), tables.filter(({ knots }) => !knots)];
    const said = sentences(fixed.length && `Fixed: ${names(fixed)}.`, removed.length && `Removed: ${names(removed)}.`);
    fill(this.summary, said);
    unsaved.loss = this.touched.size ? `Your changes to ${counted(this.touched.size, "table")} would be lost.` : null;
  }

  async train(status) {
    const { model, version, lineage } = this.version;
    const dataset_ids = this.source.value.split(",");
    const isSame = dataset_ids[0] === lineage?.dataset_id;
    for (const { knots } of this.changes.values()) knots?.sort((a, b) => a.value - b.value);
    const job = await post(`/models/${model}/versions`, {
      dataset_ids,
      validation_dataset_id: isSame ? lineage.validation_dataset_id : null,
      from_version: version,
      set: [...this.changes.values()],
    });
    const result = await follow(job, `Training ${model}`, status, this.signal);
    if (!result) return;
    unsaved.loss = null;
    go(`/models/${model}/compare/${version}/${result.version}`);
  }

  /** Without a table, it is left to be learned. */
  change(key, table) {
    table ? this.changes.set(key, table) : this.changes.delete(key);
    this.touched[table === this.inherited.get(key) ? "delete" : "add"](key);
    this.describe();
  }

  /** A tile for each table that is being added to the step, and one that offers the features which it still lacks. */
  additions(step) {
    const { features, steps } = this.version;
    const weighed = steps[step].scorecard.map(({ feature }) => feature);
    // A text's table would be thousands of words to fill in by hand.
    const lacking = features.filter(({ name, kind }) => kind !== "text" && !weighed.includes(name));
    const picker = select([], null, { "aria-label": `Feature to add to step ${step}` });
    const offerRest = () => {
      const rest = lacking.filter((one) => !tableOf(one)).map(({ name }) => name);
      offerChoices(picker, rest);
      offer.hidden = !picker.length;
    };
    const keyFor = ({ name }) => keyOf({ step, feature: name });
    const tableOf = (feature) => this.changes.get(keyFor(feature));
    const added = (feature) => {
      const undo = quiet("Undo", `Undo: ${feature.name} in step ${step}`, () => {
        this.change(keyFor(feature));
        element.remove();
        offerRest();
        picker.focus();
      });
      const remark = h("div", { class: "row" }, undo, badge("to be added", "warning"));
      const fields = editor(tableOf(feature), Boolean(feature.date_format));
      const element = tile(tableOf(feature), h("div", { class: "stack tight" }, fields, remark));
      return element;
    };
    const add = () => {
      const feature = lacking.find(({ name }) => name === picker.value);
      this.change(keyFor(feature), blank(step, feature));
      offer.before(added(feature));
      offerRest();
      offer.previousSibling.querySelector("input").focus();
    };
    const adder = button("Add", add, { "aria-label": `Add a table to step ${step}` });
    const offer = h("li", { class: "tile offer" }, h("h3", {}, "Add a table"), picker, adder);
    offerRest();
    return [lacking.filter(tableOf).map(added), offer];
  }

  /** A tile's content: what is `shown` of its table, or the fields that change it, and the buttons between the two. */
  framed(step, feature, shown) {
    const table = this.version.steps[step].scorecard.find((one) => one.feature === feature);
    const [box, key] = [h("div", { class: "stack tight" }), keyOf({ step, feature })];
    const { categories, date_format } = this.version.features.find(({ name }) => name === feature);
    const first = this.inherited.get(key);
    const change = (to) => () => {
      this.change(key, to());
      draw();
      box.querySelector("input, button").focus();
    };
    const offer = (text, to) => quiet(text, `${text}: ${feature} in step ${step}`, change(to));
    const row = (...children) => h("div", { class: "row" }, children);
    const draw = () => {
      const own = this.changes.get(key);
      const undo = offer("Undo", () => first);
      if (own === first) {
        const edit = offer("Edit", () => editable(step, table, categories));
        const rest = [first && offer("Learn again", () => undefined), offer("Remove", () => ({ step, feature }))];
        fill(box, shown, row(edit, rest, fixedBadge(changeOf(this.version, step, feature))));
      } else if (own?.knots) fill(box, editor(own, Boolean(date_format)), row(undo, badge("to be fixed", "warning")));
      else fill(box, row(undo, badge(own ? "to be removed" : "to be learned again", "warning")));
    };
    draw();
    return box;
  }
}
