// The reader's rulings on their way to the service: shown at once, stored in order, and open to undoing.

import { get, post } from "./api.js";

const UNDECIDED = { action: "undecided", label: null, note: "" };
const DONE = { keep: "kept it", remove: "removed it", undecided: "left it open" };

let unsent = 0;
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

const wordOf = (stored) => (stored ? { action: stored.action, label: stored.label, note: stored.note } : UNDECIDED);

export class Rulings {
  /** `onChange` is given a row whose ruling must be shown again, and `onStored` any error once it is settled. */
  constructor({ onChange, onStored }) {
    Object.assign(this, { onChange, onStored, rows: new Map(), undoable: [], queue: Promise.resolve(true) });
    this.revision = 0; // of the reader's own latest ruling
  }

  /** What a row shows: its action, new label and note. */
  on(row) {
    const { stored, waiting } = this.rows.get(row);
    return waiting.at(-1) ?? wordOf(stored);
  }

  /** The name of the key that made the row's stored ruling, unless another is on its way. */
  author(row) {
    const { stored, waiting } = this.rows.get(row);
    return waiting.length ? null : stored?.author;
  }

  /** Takes in a row as the service has it. Returns whether that is news. Another's word is not ours to undo. */
  learn({ row, decision }) {
    const known = this.rows.get(row);
    if (known && (known.waiting.length || (known.stored?.revision ?? 0) >= (decision?.revision ?? 0))) return false;
    this.rows.set(row, { stored: decision, waiting: [] });
    this.undoable = this.undoable.filter((step) => step.row !== row);
    return true;
  }

  /** Resolves to whether it has been stored. */
  decide(editId, row, change) {
    this.undoable.push({ row, before: this.on(row) });
    return this.store(editId, row, { ...this.on(row), ...change });
  }

  /** Returns the row whose last ruling was taken back, if any. */
  undo(editId) {
    const step = this.undoable.pop();
    if (step) this.store(editId, step.row, { ...step.before });
    return step?.row;
  }

  /** Resolves when nothing is on its way, to whether all that was has been stored. */
  settled() {
    return unsent ? this.queue : true;
  }

  store(editId, row, word) {
    const entry = this.rows.get(row);
    const send = async () => {
      if (!entry.waiting.includes(word)) return;
      const body = { row, ...word, new_class: word.action === "relabel", replaces: entry.stored?.revision };
      entry.stored = await post(`/edits/${editId}/decisions`, body);
      entry.waiting.shift();
      this.revision = Math.max(this.revision, entry.stored.revision);
      if (entry.stored.author) this.onChange(row);
    };
    const earlier = unsent ? this.queue : Promise.resolve(true);
    entry.waiting.push(word);
    unsent += 1;
    this.onChange(row);
    this.queue = earlier.then(async (wereStored) => {
      const error = await send().catch((refusal) => this.withdraw(editId, row, refusal));
      unsent -= 1;
      this.onStored(error);
      return wereStored && !error;
    });
    return this.queue.then(() => entry.stored?.action === word.action && entry.stored.note === word.note);
  }

  /** Later rulings on the row were made on top of the refused one, so they go too. */
  async withdraw(editId, row, error) {
    const isDecided = error.code === "already_decided";
    const latest = isDecided && (await get(`/edits/${editId}/rows`, { row }).catch(() => null));
    this.rows.get(row).waiting = [];
    this.undoable = this.undoable.filter((step) => step.row !== row);
    if (latest) this.learn(latest.items[0]);
    this.onChange(row);
    const { action, label, note } = this.on(row);
    const done = (DONE[action] ?? `relabelled it ${label}`) + (note && `, with the note “${note}”`);
    const other = `Someone else has just ${done}. Decide again to overrule them.`;
    return new Error(`Your decision on row ${row} was not stored. ${latest ? other : error.message}`);
  }
}
