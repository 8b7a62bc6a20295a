// A report's questions and rows, a page at a time: found, filtered, sorted, and decided by mouse or keyboard.

import { may } from "../lib/access.js";
import { get } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { action, attempt, outlet } from "./feedback.js";
import { select } from "./fields.js";
import { RankedRow } from "./ranked-row.js";

const PAGE = 40;
const QUESTIONS = 10; // each set is chosen by the answers to those before
const MOST_ROWS = 1000;
const SCOPES = [
  ["questions", "Questions"],
  ["flagged", "Flagged rows"],
  ["unflagged", "Rows not flagged"],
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
const READING_KEYS = { "↑↓": "move", "/": "find" };
const KEYS = { ...READING_KEYS, K: "keep", R: "remove", L: "relabel", N: "note", U: "undo" };

export class RowList {
  /**
   * `classes()` lists the labels that a row may be given. `onChoose` is given the row that is being looked at,
   * `onPage` is told of each new page, and `onRefusal` is given an error about a row.
   */
  constructor(dataset, marks, rulings, handlers) {
    Object.assign(this, { dataset, marks, rulings, ...handlers, rows: [], cursors: [0], skipped: [] });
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
    this.filters = [this.find, this.scope, this.label, this.decision, this.sort];
    // A ruling on a row that this report does not flag would otherwise seem lost.
    this.decision.addEventListener("input", ({ target: { value } }) => {
      if (value && value !== "undecided") this.scope.value = "all";
    });
    const keys = Object.entries(may("review") ? KEYS : READING_KEYS).map(([key, use]) =>
      h("span", {}, h("kbd", {}, key), ` ${use}`),
    );
    const paging = h("div", { class: "row" }, this.position, this.back, this.on);
    this.element = [
      h("div", { class: "filters compact" }, this.filters, may("review") && this.undoer),
      this.list,
      h("div", { class: "row between compact paging" }, h("small", { class: "keys muted" }, keys), paging),
      this.errors,
    ];
  }

  /** Where the reader left this report, or else on its questions, if answers can teach it. */
  show(edit, { id_column: idColumn, estimate }) {
    Object.assign(this, { edit, idColumn, cursors: [0], skipped: [] });
    this.find.placeholder = idColumn ? "Find an id or a row" : "Find a row number";
    this.sort.querySelector("[value=id]").hidden = !idColumn;
    this.scope.querySelector("[value=questions]").hidden = !estimate;
    const left = recall(`list-${edit.id}`);
    if (left) {
      this.filters.forEach((filter, place) => (filter.value = left.filters[place]));
      Object.assign(this, { cursors: left.cursors, skipped: left.skipped });
    } else this.scope.value = estimate ? "questions" : "flagged";
    return this.load();
  }

  restart() {
    Object.assign(this, { cursors: [0], skipped: [] });
    return this.load();
  }

  get search() {
    return this.find.value.trim();
  }

  get isAsking() {
    return this.scope.value === "questions" && !this.search;
  }

  /** A search looks through every row, whatever the filters. "Row 7" is that row alone. */
  query() {
    const [, named, row] = this.search.match(/^(row )?(\d{1,9})$/i) ?? [];
    const [sort, reverse] = this.sort.value.split(" ");
    const chosen = this.search
      ? { search: named ? null : this.search, row }
      : { scope: this.scope.value, label: this.label.value || null, decision: this.decision.value || null };
    return { ...chosen, sort, reverse: Boolean(reverse), cursor: this.cursors.at(-1), limit: PAGE };
  }

  async fetchPage() {
    if (!this.isAsking) return get(`/edits/${this.edit.id}/rows`, this.query());
    const limit = Math.min(QUESTIONS + this.skipped.length, MOST_ROWS);
    const { items } = await get(`/edits/${this.edit.id}/questions`, { limit });
    const fresh = items.filter(({ row }) => !this.skipped.includes(row)).slice(0, QUESTIONS);
    return { items: fresh, next: fresh.length > 0 };
  }

  async showPage() {
    await this.rulings.settled();
    const { isAsking, search, cursors, skipped } = this;
    this.scope.disabled = Boolean(search);
    this.label.disabled = this.decision.disabled = isAsking || Boolean(search);
    this.sort.disabled = isAsking;
    remember(`list-${this.edit.id}`, { filters: this.filters.map(({ value }) => value), cursors, skipped });
    const { items, next, total, before } = await this.fetchPage();
    for (const item of items) this.rulings.learn(item);
    Object.assign(this, { next, rows: items.map((item) => new RankedRow(item, this)) });
    fill(this.list, items.length ? this.rows.map(({ element }) => element) : this.emptiness());
    const isCounted = items.length > 0 && !isAsking;
    fill(this.position, isCounted && `${count(before + 1)}–${count(before + items.length)} of ${count(total)}`);
    const goesOn = !next && this.scope.value === "flagged" && !search && items.length > 0;
    if (goesOn) this.list.append(h("li", { class: "empty" }, this.pastFlagged()));
    [this.back.disabled, this.on.disabled] = [cursors.length < 2, !next];
    this.list.scrollTop = 0;
    this.onPage();
  }

  emptiness() {
    const say = (...content) => h("li", { class: "empty" }, content);
    if (this.search) return say(`No row has that ${this.idColumn ? "id or " : ""}number.`);
    if (this.isAsking) return say("There is nothing more to ask.");
    const isClean = this.scope.value === "flagged" && !this.label.value && !this.decision.value;
    return isClean ? say("No label looks wrong.", this.pastFlagged()) : say("No row fits these filters.");
  }

  pastFlagged() {
    return action("Go on to rows that were not flagged", this.errors, async () => {
      [this.scope.value, this.sort.value] = ["unflagged", "suspicion"];
      await this.restart();
      this.focus(0);
    });
  }

  turnOn() {
    const isOpen = ({ word }) => word.action === "undecided";
    if (this.isAsking) this.skipped.push(...this.rows.filter(isOpen).map(({ item }) => item.row));
    else this.cursors.push(this.next);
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
    for (const item of items) if (this.rulings.learn(item)) this.redraw(item.row);
  }

  redraw(row) {
    this.rows.find(({ item }) => item.row === row)?.show();
    this.undoer.disabled = !this.rulings.undoable.length;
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
    return this.rulings.decide(this.edit.id, row, change);
  }

  async undo() {
    const row = this.rulings.undo(this.edit.id);
    if (row !== undefined) await this.reveal(row);
  }

  /** Returns a promise only if it must turn the page. */
  move(by) {
    const place = this.rows.indexOf(this.chosen) + by;
    if (place in this.rows) this.focus(place);
    else if (place >= 0 && this.next) return this.turnOn().then(() => this.focus(0));
    else if (place < 0 && this.cursors.length > 1) return this.turnBack().then(() => this.focus(-1));
  }

  /** What a key does, if anything. */
  command(key) {
    const reading = { arrowdown: () => this.move(1), arrowup: () => this.move(-1), "/": () => this.find.select() };
    if (!may("review")) return reading[key];
    if (key in DECIDING_KEYS) return () => (this.chosen.decide(DECIDING_KEYS[key]), this.move(1));
    return { ...reading, n: () => this.chosen.annotate(), u: () => this.undo() }[key];
  }

  press(event) {
    const isCommand = event.ctrlKey || event.metaKey;
    const key = isCommand ? event.key === "z" && "u" : event.key.toLowerCase();
    if (event.altKey || event.target.matches("input, select, .empty *")) return;
    // What is typed after N or / is text for the box that they will open, and must not decide rows.
    const isText = this.waiting && "n/".includes(this.waiting.at(-1)?.key) && !isCommand && event.key.length === 1;
    if (!isText && !this.command(key)) return;
    event.preventDefault();
    if (isText) this.waiting.at(-1).text += event.key;
    // A held key must not decide a whole page, nor a hasty one a row that another filter is about to replace.
    else if (event.repeat && (this.waiting || key in DECIDING_KEYS)) return;
    else if (this.waiting) this.waiting.push({ key, text: "" });
    else if (this.list.ariaBusy !== "true") this.obey(key);
  }

  /** Keys that are pressed while a page turns wait for it, unless it fails to come. */
  async obey(first) {
    this.waiting = [{ key: first, text: "" }];
    for (let pressed; (pressed = this.waiting.shift());) {
      const turning = this.command(pressed.key)();
      if (pressed.text) document.execCommand("insertText", false, pressed.text);
      if (!turning) continue;
      await turning;
      if (this.errors.hasChildNodes() || !this.rows.length) break;
    }
    this.waiting = null;
  }
}
