// A report's rows, a page at a time: found, filtered, sorted, and decided by mouse or keyboard.

import { get } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { action, attempt, outlet } from "./feedback.js";
import { select } from "./fields.js";
import { RankedRow } from "./ranked-row.js";

const PAGE = 40;
const SCOPES = [
  ["flagged", "Flagged rows"],
  ["all", "All rows"],
];
const DECISIONS = [
  ["", "Any decision"],
  ["undecided", "Undecided"],
  ["decided", "Decided"],
  ["keep", "Kept"],
  ["remove", "Removed"],
  ["relabel", "Relabelled"],
];
const SORTS = [
  ["suspicion", "Most suspect first"],
  ["suspicion reversed", "Least suspect first"],
  ["row", "By row number"],
  ["id", "By id"],
  ["label", "By class"],
];
const DECIDING_KEYS = { k: "keep", r: "remove", l: "relabel" };
const KEYS = { "↑↓": "move", K: "keep", R: "remove", L: "relabel", N: "note", U: "undo", "/": "find" };

export class RowList {
  /** `classes()` lists the labels that a row may be given, and `onChoose` is given the row that is being looked at. */
  constructor(dataset, marks, decisions, { classes, onChoose }) {
    Object.assign(this, { dataset, marks, decisions, classes, onChoose, rows: [], cursors: [0] });
    this.list = h("ol", { class: "ranked", "aria-label": "Rows", onkeydown: (event) => this.press(event) });
    this.errors = outlet();
    this.position = h("span", { class: "muted" });
    this.load = coalesced(() => attempt(this.list, this.errors, () => this.showPage()));
    this.back = action("Previous", this.errors, () => this.turnBack());
    this.on = action("Next", this.errors, () => this.turnOn());
    this.undoer = action("Undo", this.errors, () => this.undo(), { disabled: true });

    const refilter = () => this.restart();
    const filter = (name, choices) => select(choices, null, { "aria-label": name, onchange: refilter });
    this.find = h("input", { type: "search", "aria-label": "Find a row", oninput: refilter });
    this.find.addEventListener("keydown", async ({ key }) => key === "Enter" && (await this.load(), this.focus(0)));
    this.scope = filter("Which rows", SCOPES);
    this.label = filter("Class", [["", "Any class"], ...Object.keys(dataset.classes).sort()]);
    this.decision = filter("Decision", DECISIONS);
    this.sort = filter("Order", SORTS);
    // A decision on a row that this report does not flag would otherwise seem lost.
    this.decision.addEventListener("input", ({ target: { value } }) => {
      if (value && value !== "undecided") this.scope.value = "all";
    });
    const keys = Object.entries(KEYS).map(([key, use]) => h("span", {}, h("kbd", {}, key), ` ${use}`));
    this.element = [
      h("div", { class: "filters compact" }, this.find, this.scope, this.label, this.decision, this.sort, this.undoer),
      this.list,
      h(
        "div",
        { class: "row between compact paging" },
        h("small", { class: "keys muted" }, keys),
        h("div", { class: "row" }, this.position, this.back, this.on),
      ),
      this.errors,
    ];
  }

  show(edit, idColumn) {
    Object.assign(this, { edit, idColumn });
    this.find.placeholder = idColumn ? "Find an id or a row" : "Find a row number";
    this.sort.querySelector("[value=id]").hidden = !idColumn;
    return this.restart();
  }

  restart() {
    this.cursors = [0];
    return this.load();
  }

  /** A search looks through every row, whatever the filters. */
  query() {
    const text = this.find.value.trim();
    for (const filter of [this.scope, this.label, this.decision]) filter.disabled = Boolean(text);
    const [sort, reverse] = this.sort.value.split(" ");
    const chosen = text
      ? { id: text, row: text.match(/^(?:row )?(\d{1,9})$/i)?.[1] }
      : { scope: this.scope.value, label: this.label.value || null, decision: this.decision.value || null };
    return { ...chosen, sort, reverse: Boolean(reverse), cursor: this.cursors.at(-1), limit: PAGE };
  }

  async showPage() {
    await this.decisions.settled();
    const { items, next, total, before } = await get(`/edits/${this.edit.id}/rows`, this.query());
    for (const item of items) this.decisions.learn(item);
    Object.assign(this, { next, rows: items.map((item) => new RankedRow(item, this)) });
    fill(this.list, items.length ? this.rows.map(({ element }) => element) : this.emptiness());
    fill(this.position, items.length > 0 && `${count(before + 1)}–${count(before + items.length)} of ${count(total)}`);
    const goesOn = !next && this.scope.value === "flagged" && !this.scope.disabled && items.length > 0;
    if (goesOn) this.list.append(h("li", { class: "empty" }, this.pastFlagged()));
    [this.back.disabled, this.on.disabled] = [this.cursors.length < 2, !next];
    this.list.scrollTop = 0;
  }

  emptiness() {
    if (this.scope.disabled)
      return h("li", { class: "empty" }, `No row has that ${this.idColumn ? "id or " : ""}number.`);
    const isClean = !this.edit.flagged && this.scope.value === "flagged";
    return h(
      "li",
      { class: "empty" },
      isClean ? ["No label looks wrong.", this.pastFlagged()] : "No row fits these filters.",
    );
  }

  /** In the order of suspicion, a cursor is a rank. */
  pastFlagged() {
    return action("Go on to rows that were not flagged", this.errors, async () => {
      [this.scope.value, this.sort.value] = ["all", "suspicion"];
      this.cursors = this.edit.flagged ? [0, this.edit.flagged] : [0];
      await this.load();
      this.focus(0);
    });
  }

  turnOn() {
    this.cursors.push(this.next);
    this.next = null;
    return this.load();
  }

  turnBack() {
    this.cursors.pop();
    return this.load();
  }

  /** Shows what others have decided on this page's rows, and leaves the rows where they are. */
  async catchUp() {
    if (!this.rows.length) return;
    const { items } = await get(`/edits/${this.edit.id}/rows`, { row: this.rows.map(({ item }) => item.row) });
    for (const item of items) if (this.decisions.learn(item)) this.redraw(item.row);
  }

  redraw(row) {
    this.rows.find(({ item }) => item.row === row)?.show();
    this.undoer.disabled = !this.decisions.undoable.length;
  }

  /** Gives a row the focus, and searches for it if it is not on this page. */
  async reveal(row) {
    const place = () => this.rows.findIndex(({ item }) => item.row === row);
    if (place() < 0) {
      this.find.value = `row ${row}`;
      await this.restart();
    }
    this.focus(place());
  }

  focus(place) {
    this.rows.at(place)?.element.focus();
  }

  choose(chosen) {
    for (const row of this.rows) row.element.ariaCurrent = row === chosen ? "true" : null;
    this.chosen = chosen;
    this.onChoose(chosen.item);
  }

  decide(row, change) {
    this.decisions.decide(this.edit.id, row, change);
  }

  async undo() {
    const row = this.decisions.undo(this.edit.id);
    if (row !== undefined) await this.reveal(row);
  }

  async move(by) {
    const place = this.rows.indexOf(this.chosen) + by;
    if (place in this.rows) this.focus(place);
    else if (place >= 0 && this.next) await this.turnOn().then(() => this.focus(0));
    else if (place < 0 && this.cursors.length > 1) await this.turnBack().then(() => this.focus(-1));
  }

  press(event) {
    const isCommand = event.ctrlKey || event.metaKey;
    const key = isCommand ? event.key === "z" && "u" : event.key.toLowerCase();
    const fate = DECIDING_KEYS[key];
    const work = {
      arrowdown: () => this.move(1),
      arrowup: () => this.move(-1),
      n: () => this.chosen.annotate(),
      u: () => this.undo(),
      "/": () => this.find.select(),
      ...(fate && { [key]: () => (this.chosen.decide(fate), this.move(1)) }),
    }[key];
    if (!work || event.altKey || event.target.matches("input, select, .empty *")) return;
    event.preventDefault();
    // A held key must not decide a whole page, nor a hasty one a row that is about to be replaced.
    if (!(fate && event.repeat) && this.list.ariaBusy !== "true") work();
  }
}
