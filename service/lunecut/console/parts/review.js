// The flagged rows of an edit, and the reader's word on each: keep, remove or relabel.

import { get, getAll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cell, commonestFirst, count, counted, percent } from "../lib/format.js";
import { action, attempt, outlet } from "./feedback.js";
import { segments, select } from "./fields.js";
import { facts, muted } from "./layout.js";

const PAGE = 40;
const SHOWN_VOTES = 3;
const CHOICES = [
  ["keep", "Keep"],
  ["remove", "Remove"],
  ["relabel", "Relabel"],
];

export class Review {
  /** `onChoose` is given the flagged row that is being looked at, and `onDecide` is told of each decision. */
  constructor(dataset, edit, marks, { usual = "remove", onChoose, onDecide }) {
    Object.assign(this, { dataset, edit, marks, usual, onChoose, onDecide });
    this.path = `/edits/${edit.id}/rows`;
    this.exceptions = new Map();
    this.list = h("ol", { class: "flagged", "aria-label": "Flagged rows, most suspect first" });
    this.errors = outlet();
    this.position = h("span", { class: "muted" });
    const turn = (pages) => () => this.showPage(this.start + pages * PAGE);
    const [back, on] = [action("Previous", this.errors, turn(-1)), action("Next", this.errors, turn(1))];
    const decideAll = (choice) => {
      this.usual = choice;
      this.exceptions.clear();
      this.render();
      onDecide();
    };
    this.element = edit.flagged
      ? [
          h(
            "div",
            { class: "row between" },
            muted("For all of them"),
            segments("All flagged rows", CHOICES, usual, decideAll),
          ),
          this.list,
          edit.flagged > PAGE && h("div", { class: "row between compact" }, back, this.position, on),
          this.errors,
        ]
      : h("p", { class: "empty" }, "No label looks wrong.");
  }

  async showPage(start) {
    if (start < 0 || start >= this.edit.flagged) return;
    this.rows = (await get(this.path, { cursor: start, limit: PAGE })).items;
    this.start = start;
    fill(this.position, `${count(start + 1)}–${count(start + this.rows.length)} of ${count(this.edit.flagged)}`);
    this.render();
    this.list.scrollTop = 0;
  }

  async everyRow() {
    return (this.all ??= await getAll(this.path));
  }

  /** Takes over an earlier review's decisions on the rows that are still flagged. */
  async inherit({ exceptions }) {
    for (const { row } of exceptions.size ? await this.everyRow() : []) {
      if (exceptions.has(row)) this.exceptions.set(row, exceptions.get(row));
    }
  }

  /** Turns to a row and gives it the focus. */
  reveal(row) {
    return attempt(this.list, this.errors, async () => {
      const find = (rows) => rows.findIndex((flagged) => flagged.row === row);
      if (find(this.rows) < 0) await this.showPage(Math.floor(find(await this.everyRow()) / PAGE) * PAGE);
      this.list.children[find(this.rows)].querySelector("summary").focus();
    });
  }

  /** How many rows get each choice. */
  tally() {
    const tally = { keep: 0, remove: 0, relabel: 0, [this.usual]: this.edit.flagged - this.exceptions.size };
    for (const { choice } of this.exceptions.values()) tally[choice] += 1;
    return tally;
  }

  /** The options of the edit that carries out the review. Where the rule alone says it all, the lineage keeps the rule. */
  async options() {
    if (!this.exceptions.size) return { ...this.edit.options, action: this.usual };
    const decisions = (await this.everyRow()).flatMap((flagged) => {
      const { choice, label } = this.wordOn(flagged);
      return choice === "keep" ? [] : { row: flagged.row, label: choice === "relabel" ? label : null };
    });
    return { decisions };
  }

  wordOn(flagged) {
    return this.exceptions.get(flagged.row) ?? { choice: this.usual, label: flagged.suggested };
  }

  render() {
    fill(
      this.list,
      this.rows.map((flagged) => this.item(flagged)),
    );
  }

  item(flagged) {
    const { marks } = this;
    const others = Object.keys(this.dataset.classes).filter((label) => label !== flagged.label);
    const decide = (change) => {
      const word = { ...this.wordOn(flagged), ...change };
      if (word.choice === this.usual && (word.choice !== "relabel" || word.label === flagged.suggested))
        this.exceptions.delete(flagged.row);
      else this.exceptions.set(flagged.row, word);
      showPicker();
      this.onDecide();
    };
    const picker = h("div", { class: "compact relabel" });
    const showPicker = () => {
      const { choice, label } = this.wordOn(flagged);
      picker.hidden = choice !== "relabel" || others.length < 2;
      if (picker.hidden || picker.hasChildNodes()) return;
      const onchange = (event) => decide({ label: event.target.value });
      fill(picker, select(others.sort(), label, { "aria-label": `New label of row ${flagged.row}`, onchange }));
    };
    showPicker();
    const choose = () => {
      for (const other of this.list.children) other.ariaCurrent = other === item ? "true" : null;
      this.onChoose(flagged);
    };
    const summary = h(
      "summary",
      {},
      h("strong", {}, `Row ${flagged.row}`),
      h(
        "span",
        { class: "change" },
        marks.tag(flagged.label),
        h("span", { role: "img", "aria-label": "looks like" }, "→"),
        marks.tag(flagged.suggested),
      ),
      h("span", { class: "score" }, percent(flagged.score, 0), h("small", {}, " suspect")),
    );
    const cells = h("div");
    const showCells = () =>
      fill(cells, facts(...Object.entries(flagged.values).map(([name, value]) => [name, cell(value)])));
    const choices = segments(`Row ${flagged.row}`, CHOICES, this.wordOn(flagged).choice, (choice) =>
      decide({ choice }),
    );
    const item = h(
      "li",
      { onfocusin: choose, onclick: choose },
      h("details", { ontoggle: showCells }, summary, cells),
      h("div", { class: "row between" }, this.votes(flagged), choices),
      picker,
    );
    return item;
  }

  votes(flagged) {
    const votes = commonestFirst(flagged.votes);
    const rest = votes.slice(SHOWN_VOTES).reduce((sum, [, number]) => sum + number, 0);
    const part = ([label, number]) => h("i", { "--share": number, "--colour": this.marks.of(label).colour });
    const words = votes
      .slice(0, SHOWN_VOTES)
      .map(([label, number]) => h("span", {}, `${number} for `, h("bdi", {}, label)));
    return h(
      "div",
      { class: "votes" },
      h("span", { class: "split", "aria-hidden": "true" }, votes.map(part)),
      h("small", {}, words, rest > 0 && h("span", {}, counted(rest, "other"))),
    );
  }
}
