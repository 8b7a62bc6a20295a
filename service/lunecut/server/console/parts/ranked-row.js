// One row of a report: what speaks against its label, its cells, and the buttons that decide it.

import { fill, h } from "../lib/dom.js";
import { commonestFirst, counted, NONE, percent } from "../lib/format.js";
import { select } from "./fields.js";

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
      return h("button", { type: "button", class: action, value: action, onclick }, text);
    });
    this.picker = h("div", { class: "row" });
    this.author = h("small", { class: "muted" });
    this.note = h("input", {
      "aria-label": `Note on ${name}`,
      placeholder: "A note for the other reviewers",
      maxlength: 2000,
      onchange: () => list.decide(item.row, { note: this.note.value.trim() }),
      onkeydown: ({ key }) => (key === "Enter" || key === "Escape") && this.element.focus(),
    });
    const noter = h("button", { type: "button", class: "quiet", onclick: () => this.annotate() }, "Note");
    const arrow = h("span", { role: "img", "aria-label": item.flagged ? "looks like" : "or else" }, "→");
    this.element = h(
      "li",
      { tabindex: 0, "aria-label": `Row ${item.row}`, onfocusin: () => list.choose(this) },
      h(
        "div",
        { class: "row between" },
        h(
          "span",
          { class: "name" },
          h("strong", {}, item.id ?? `Row ${item.row}`),
          item.id !== null && h("small", { class: "muted" }, ` ${name}`),
        ),
        h("span", { class: "change" }, marks.tag(item.label), item.suggested && [arrow, marks.tag(item.suggested)]),
        h("span", { class: "score" }, percent(item.score, 0), h("small", {}, " suspect")),
      ),
      this.cells(),
      h(
        "div",
        { class: "row between compact" },
        item.flagged ? this.votes() : h("small", { class: "votes muted" }, "Not flagged"),
        this.author,
        noter,
        h("div", { class: "fates", role: "group", "aria-label": `Decision on ${name}` }, this.buttons),
      ),
      h("div", { class: "remarks compact" }, this.picker, this.note),
    );
    this.show();
  }

  get word() {
    return this.list.decisions.on(this.item.row);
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

  show() {
    const { action, label, note } = this.word;
    const author = this.list.decisions.author(this.item.row);
    Object.assign(this.author, { textContent: `by ${author}`, hidden: !author });
    for (const button of this.buttons) button.ariaPressed = button.value === action;
    if (document.activeElement !== this.note) Object.assign(this.note, { value: note, hidden: !note });
    if (this.naming?.action === action && this.naming.label === label) return;
    this.naming = null;
    const hadFocus = this.picker.contains(document.activeElement);
    fill(this.picker, action === "relabel" && [h("small", { class: "muted" }, "to"), this.classPicker(label)]);
    if (hadFocus) (this.picker.querySelector("select") ?? this.element).focus();
  }

  classPicker(label) {
    const labels = [...new Set([...this.others, label])].sort();
    const onchange = ({ target: { value } }) => (value ? this.decide("relabel", value) : this.askForClass());
    const picker = select([...labels, ["", "A new class…"]], label, {
      "aria-label": `New label of row ${this.item.row}`,
      onchange,
    });
    labels.forEach((whole, place) => (picker.options[place].text = whole));
    return picker;
  }

  /** `naming` is the decision meanwhile. Only another one takes away what is being typed. */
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

  /** Unrounded and uncut, since a decision may turn on any digit or word. */
  cells() {
    const { dataset, idColumn } = this.list;
    const names = dataset.columns.map(({ name }) => name).filter((name) => name !== idColumn);
    const pair = (name) => h("div", {}, h("dt", {}, name), h("dd", {}, String(this.item.values[name] ?? NONE)));
    const cells = h("dl", { class: "cells" }, names.slice(0, SHOWN_CELLS).map(pair));
    if (names.length <= SHOWN_CELLS) return cells;
    const rest = h("dl", { class: "cells" });
    const ontoggle = () => fill(rest, names.slice(SHOWN_CELLS).map(pair));
    return [
      cells,
      h("details", { ontoggle }, h("summary", {}, counted(names.length - SHOWN_CELLS, "more column")), rest),
    ];
  }

  votes() {
    const votes = commonestFirst(this.item.votes);
    const rest = votes.slice(SHOWN_VOTES).reduce((sum, [, number]) => sum + number, 0);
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
