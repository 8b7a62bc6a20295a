// A dataset's review, as one of its reports shows it: how much is left, the rows, and saving the outcome.

import { download, get, poll, post } from "../lib/api.js";
import { Decisions } from "../lib/decisions.js";
import { coalesced, fill, go, h } from "../lib/dom.js";
import { count, counted, percent } from "../lib/format.js";
import { action, attempt, outlet, problem } from "./feedback.js";
import { segments } from "./fields.js";
import { follow } from "./job.js";
import { linkButton, meter, muted } from "./layout.js";
import { FATES } from "./ranked-row.js";
import { RowList } from "./row-list.js";

const CATCH_UP_MS = 5000;

export class Review {
  /** `onChoose` is given the row that is being looked at. */
  constructor(signal, dataset, marks, onChoose) {
    Object.assign(this, { signal, dataset, remembered: `lunecut-undecided-${dataset.id}` });
    [this.refusals, this.errors, this.saving] = [outlet(), outlet(), outlet()];
    const staleness = outlet();
    this.refresh = coalesced(() => attempt(staleness, staleness, () => this.loadState()));
    this.decisions = new Decisions({
      onChange: (row) => this.list.redraw(row),
      onStored: (error) => {
        if (error)
          this.refusals.append(
            problem(
              error,
              action("Dismiss", outlet(), () => fill(this.refusals)),
            ),
          );
        this.refresh();
      },
    });
    const classes = () => [...Object.keys(dataset.classes), ...this.state.new_classes];
    this.list = new RowList(dataset, marks, this.decisions, { classes, onChoose });
    this.tally = h("div", { class: "stack tight", role: "status" });
    this.rest = h("div", { class: "row between" });
    this.links = h("div", { class: "row" });
    this.saver = action("", this.saving, () => this.save(), { class: "primary" });
    const changes = action("Download changes", this.errors, () => this.downloadChanges());
    const ends = h("div", { class: "row between" }, changes, h("div", { class: "row" }, this.links, this.saver));
    this.body = h("div", { class: "findings", hidden: true }, this.tally, this.list.element);
    this.choices = h("div", { class: "stack" }, this.rest, ends);
    this.element = [this.body, this.refusals, staleness];
    const parts = [this.choices, this.errors, this.saving];
    this.outcome = h("section", { class: "card", "aria-label": "Outcome", hidden: true }, parts);
    const timer = setInterval(() => this.edit && !document.hidden && this.refresh(), CATCH_UP_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  get path() {
    return `/edits/${this.edit.id}`;
  }

  /** What becomes of the flagged rows that nobody has decided. */
  get undecided() {
    return localStorage.getItem(this.remembered) ?? this.edit.options.action;
  }

  async show(edit) {
    this.state = await get(`/edits/${edit.id}/review`);
    this.edit = edit;
    await this.list.show(edit, this.state.id_column);
    const choose = (fate) => {
      localStorage.setItem(this.remembered, fate);
      this.showState();
    };
    const name = "Flagged rows left undecided";
    fill(this.rest, muted(name), segments(name, FATES, this.undecided, choose));
    this.showState();
    this.body.hidden = this.outcome.hidden = false;
  }

  async loadState() {
    const { edit, state: before } = this;
    const state = await poll(`${this.path}/review`);
    if (edit !== this.edit || JSON.stringify(state) === JSON.stringify(before)) return;
    this.state = state;
    this.showState();
    await this.list.catchUp();
  }

  showState() {
    const { flagged, left, kept, removed, relabeled, applied, revision } = this.state;
    const figure = (value, text) => h("p", {}, h("strong", {}, value), text);
    const decided = `${count(kept)} kept · ${count(removed)} removed · ${count(relabeled)} relabelled`;
    fill(
      this.tally,
      h(
        "div",
        { class: "tally" },
        figure(count(left), ` of ${counted(flagged, "flagged row")} left`),
        figure(percent(this.edit.noise_rate), this.edit.options.rule === "auto" ? " estimated noise" : " outvoted"),
      ),
      h("div", { class: "gauge" }, meter(flagged ? 1 - left / flagged : 1, "var(--accent)"), h("small", {}, decided)),
    );
    this.rest.hidden = !left;
    const { report_id, revision: savedAt, undecided } = applied?.review ?? {};
    const isSaved = report_id === this.edit.id && savedAt === revision && (!left || undecided === this.undecided);
    const changed = removed + relabeled + (this.undecided === "keep" ? 0 : left);
    const training = (id) => `#/datasets/${id}/train`;
    fill(this.saver, `Save ${counted(changed, "change")} as a new dataset`);
    this.saver.hidden = isSaved || !changed;
    fill(
      this.links,
      applied && !isSaved && h("a", { href: `#/datasets/${applied.dataset_id}` }, "Saved before, differently"),
      isSaved
        ? linkButton("Saved. Train on it", training(applied.dataset_id), "primary")
        : !changed && linkButton("Train on it as it is", training(this.dataset.id), "primary"),
    );
  }

  async downloadChanges() {
    await this.decisions.settled();
    const query = { undecided: this.undecided };
    await download("GET", `${this.path}/changes`, { query, accept: "text/csv" }, "changes.csv");
  }

  /** Nothing can be decided meanwhile, so what is counted is what is saved. `job` is one that is under way already. */
  async save(job) {
    this.body.inert = this.choices.inert = true;
    try {
      if (!(await this.decisions.settled())) return;
      job ??= await post(`${this.path}/apply`, { undecided: this.undecided });
      const result = await follow(job, "Saving", this.saving, this.signal);
      if (result) go(`#/datasets/${result.dataset_id}/train`);
    } finally {
      this.body.inert = this.choices.inert = false;
    }
  }

  resumeSaving(job) {
    return attempt(this.body, this.saving, () => this.save(job));
  }
}
