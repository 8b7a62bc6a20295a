// One row of a report: what speaks against its label, its cells, and the buttons that decide it.

import { may } from "../lib/access.js";
import { button, fill, h } from "../lib/dom.js";
import { commonestFirst, counted, NONE, percent, sum } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { select } from "./fields.js";
import { folded } from "./layout.js";

const SHOWN_VOTES = 3;
const SHOWN_CELLS = 8;
export const FATES = [
  ["keep", "Keep"],
  ["remove", "Remove"],
  ["relabel", "Relabel"],
];

export class RankedRow {
  /** `list` is the `RowList` that shows it. */
  constructor(item, list) {
    Object.assign(this, { item, list });
    const { marks } = list;
    const name = `row ${item.row}`;
    this.buttons = FATES.map(([action, text]) => {
      const onclick = ({ detail }) => detail > 1 || this.decide(this.word.action === action ? "undecided" : action);
      return button(text, onclick, { class: action, value: action, disabled: !may("review") });
    });
    this.picker = h("div", { class: "row" });
    this.author = h("small", { class: "muted" });
    this.note = h("input", {
      "aria-label": `Note on ${name}`,
      placeholder: "A note for the other reviewers",
      maxlength: 2000,
      readonly: !may("review"),
      oninput: () => (this.draft = { text: this.note.value, over: this.draft?.over ?? this.word.note }),
      onblur: () => this.saveNote(),
      onkeydown: ({ key }) => (key === "Enter" || key === "Escape") && this.element.focus(),
    });
    const noter = button("Note", () => this.annotate(), { class: "quiet" });
    const arrow = h("span", { role: "img", "aria-label": item.flagged ? "looks like" : "or else" }, "→");
    const number = item.id !== null && h("small", { class: "muted" }, ` ${name}`);
    const top = [
      h("span", { class: "name" }, h("strong", {}, item.id ?? `Row ${item.row}`), number),
      h("span", { class: "change" }, marks.tag(item.label), item.suggested && [arrow, marks.tag(item.suggested)]),
      h("span", {}, h("strong", {}, percent(item.score, 0)), h("small", { class: "muted" }, " suspect")),
    ];
    const fates = h("div", { class: "fates", role: "group", "aria-label": `Decision on ${name}` }, this.buttons);
    this.element = h(
      "li",
      { tabindex: 0, "aria-label": `Row ${item.row}`, onfocusin: () => list.choose(this) },
      h("div", { class: "row between" }, top),
      this.cells(),
      h("div", { class: "row between compact" }, this.votes(), may("review") && noter, fates),
      h("div", { class: "remarks compact" }, this.author, this.picker, this.note),
    );
    this.show();
  }

  get word() {
    return this.list.rulings.on(this.item.row);
  }

  /** A note that is not stored yet: its `text`, and the note that it was typed `over`. */
  get draft() {
    return recall(`note-${this.list.dataset.id}-${this.item.row}`);
  }

  set draft(draft) {
    remember(`note-${this.list.dataset.id}-${this.item.row}`, draft);
  }

  /** The classes that the row could be given. */
  get others() {
    return this.list.classes().filter((label) => label !== this.item.label);
  }

  decide(action, label = this.word.label ?? this.item.suggested ?? this.others[0]) {
    if (action === "relabel" && label === undefined) this.askForClass();
    else this.list.decide(this.item.row, { action, label: action === "relabel" ? label : null });
  }

  annotate() {
    this.note.hidden = false;
    this.note.focus();
  }

  /** The text stays in its box until it is stored. It replaces no note that the reader has not been shown. */
  async saveNote() {
    if (!this.draft) return;
    const { text, over } = this.draft;
    const [note, theirs] = [text.trim(), this.word.note];
    let isStored = note === theirs;
    if (!isStored && theirs !== over) {
      const news = `Someone else has just changed it to “${theirs}”. Press Enter in yours to replace theirs.`;
      this.list.onRefusal(new Error(`Your note on row ${this.item.row} was not stored. ${news}`));
    } else if (!isStored) {
      this.draft = { text, over: note };
      isStored = await this.list.decide(this.item.row, { note });
    }
    if (this.draft?.text === text) this.draft = isStored ? null : { text, over: this.word.note };
    this.show();
  }

  show() {
    const { action, label, note } = this.word;
    const author = this.list.rulings.author(this.item.row);
    Object.assign(this.author, { textContent: `by ${author}`, hidden: !author });
    for (const button of this.buttons) button.ariaPressed = button.value === action;
    const text = this.draft?.text ?? note;
    if (this.note.value !== text) this.note.value = text;
    if (document.activeElement !== this.note) this.note.hidden = !text && !this.draft;
    this.note.classList.toggle("draft", text.trim() !== note);
    if (this.naming?.action === action && this.naming.label === label) return;
    this.naming = null;
    const hadFocus = this.picker.contains(document.activeElement);
    fill(this.picker, action === "relabel" && [h("small", { class: "muted" }, "to"), this.classPicker(label)]);
    if (hadFocus) (this.picker.querySelector("select") ?? this.element).focus();
  }

  classPicker(label) {
    const labels = [...new Set([...this.others, label])].sort();
    const onchange = ({ target: { value } }) => (value ? this.decide("relabel", value) : this.askForClass());
    const attributes = { "aria-label": `New label of row ${this.item.row}`, onchange, disabled: !may("review") };
    return select([...labels, ["", "A new class…"]], label, attributes);
  }

  /** `naming` is the ruling meanwhile. Only another one takes away what is being typed. */
  askForClass() {
    this.naming = this.word;
    const input = h("input", { "aria-label": "Name of the new class", placeholder: "New class", required: true });
    const onsubmit = (event) => {
      event.preventDefault();
      this.naming = null;
      this.element.focus();
      this.decide("relabel", input.value.trim());
    };
    const onkeydown = ({ key }) => {
      if (key !== "Escape") return;
      this.naming = null;
      this.show();
    };
    fill(this.picker, h("form", { class: "row", onsubmit, onkeydown }, input, h("button", {}, "Add")));
    input.focus();
  }

  /** Unrounded and uncut, since a ruling may turn on any digit or word. */
  cells() {
    const { dataset, idColumn } = this.list;
    const names = dataset.columns.map(({ name }) => name).filter((name) => name !== idColumn);
    const pair = (name) => h("div", {}, h("dt", {}, name), h("dd", {}, String(this.item.values[name] ?? NONE)));
    const cells = (shown) => h("dl", { class: "cells" }, shown.map(pair));
    const rest = names.slice(SHOWN_CELLS);
    const more = rest.length > 0 && folded({}, counted(rest.length, "more column"), () => cells(rest));
    return [cells(names.slice(0, SHOWN_CELLS)), more];
  }

  votes() {
    const votes = commonestFirst(this.item.votes);
    const flagged = this.item.flagged ? "Flagged after the answers so far" : "Not flagged";
    if (!votes.length) return h("small", { class: "votes muted" }, flagged);
    const rest = sum(votes.slice(SHOWN_VOTES), ([, number]) => number);
    const part = ([label, number]) => h("i", { "--share": number, "--colour": this.list.marks.of(label).colour });
    const words = votes
      .slice(0, SHOWN_VOTES)
      .map(([label, number]) => h("span", {}, `${number} for `, h("bdi", {}, label)));
    return h(
      "div",
      { class: "votes" },
      h("span", { class: "split", "aria-hidden": "true" }, votes.map(part)),
      h("small", {}, "Neighbours: ", words, rest > 0 && h("span", {}, counted(rest, "other"))),
    );
  }
}
