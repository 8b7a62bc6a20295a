// A dataset's review, as one of its reports shows it: how much is left, the rows, and saving the result.

import { may } from "../lib/access.js";
import { download, get, poll, post, put } from "../lib/api.js";
import { coalesced, fill, go, h, link } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { Rulings } from "../lib/rulings.js";
import { figure, interval, noiseFigure } from "./estimate.js";
import { action, attempt, outlet, problem } from "./feedback.js";
import { segments } from "./fields.js";
import { follow } from "./job.js";
import { gauge, meter, muted } from "./layout.js";
import { FATES } from "./ranked-row.js";
import { RowList } from "./row-list.js";

const CATCH_UP_MS = 5000;

export class Review {
  /** `onChoose` is given the row that is being looked at, and `onFlags` is told when answers may have moved flags. */
  constructor(signal, dataset, marks, { onChoose, onFlags }) {
    Object.assign(this, { signal, dataset, choices: 0, choosing: Promise.resolve() });
    [this.errors, this.saving] = [outlet(), outlet()];
    const [staleness, refusals] = [outlet(), h("div", { class: "outlet floating" })];
    const dismisser = () => action("Dismiss", outlet(), () => fill(refusals));
    const onRefusal = (error) => refusals.append(problem(error, dismisser()));
    this.refresh = coalesced(() => attempt(staleness, staleness, () => this.loadState()));
    this.rulings = new Rulings({
      onChange: (row) => this.list.redraw(row),
      onStored: (error) => {
        if (error) onRefusal(error);
        this.refresh();
      },
    });
    const classes = () => [...Object.keys(dataset.classes), ...this.state.new_classes];
    // Drawing takes a while, so the picture follows a page at a time.
    const onPage = () => {
      if (this.state.estimate && this.drawn !== this.revision) onFlags();
      this.drawn = this.revision;
    };
    this.list = new RowList(dataset, marks, this.rulings, { classes, onChoose, onPage, onRefusal });
    this.tally = h("div", { class: "stack tight", role: "status" });
    const name = "Flagged rows left undecided";
    const fates = segments(name, FATES, null, (fate) => this.choose(fate));
    this.rest = h("div", { class: "row between" }, muted(name), fates);
    for (const input of this.rest.querySelectorAll("input")) input.disabled = !may("review");
    this.links = h("div", { class: "row" });
    this.saver = action("", this.saving, () => this.save(), { class: "primary" });
    const changes = action("Download changes", this.errors, () => this.downloadChanges());
    const onwards = may("write") && h("div", { class: "row" }, this.links, this.saver);
    this.body = h("div", { class: "findings", hidden: true }, this.tally, this.list.element);
    this.controls = h("div", { class: "stack" }, this.rest, h("div", { class: "row between" }, changes, onwards));
    this.element = [this.body, refusals, staleness];
    const parts = [this.controls, this.errors, this.saving];
    this.ending = h("section", { class: "card", "aria-label": "Outcome", hidden: true }, parts);
    const timer = setInterval(() => this.edit && !document.hidden && this.refresh(), CATCH_UP_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  get path() {
    return `/edits/${this.edit.id}`;
  }

  /** The latest that the page shows. */
  get revision() {
    return Math.max(this.state.revision, this.rulings.revision);
  }

  /** What becomes of the flagged rows that nobody has decided. */
  get undecided() {
    return this.state.undecided;
  }

  async show(edit) {
    this.state = await get(`/edits/${edit.id}/review`);
    Object.assign(this, { edit, drawn: this.revision });
    await this.list.show(edit, this.state);
    this.showState();
    this.body.hidden = this.ending.hidden = false;
  }

  /** Shown at once, and stored in order. If that fails, the next refresh shows what holds. */
  choose(undecided) {
    this.state = { ...this.state, undecided };
    this.choices += 1;
    this.showState();
    const store = () => attempt(this.rest, this.errors, () => put(`${this.path}/review`, { undecided }));
    this.choosing = this.choosing.then(store);
  }

  async loadState() {
    const { edit, choices } = this;
    await this.choosing;
    const state = await poll(`${this.path}/review`);
    if (choices !== this.choices) return void this.refresh();
    if (edit !== this.edit || JSON.stringify(state) === JSON.stringify(this.state)) return;
    this.state = state;
    this.showState();
    await this.list.catchUp();
  }

  showState() {
    const { flagged, left, kept, removed, relabeled, applied, revision, estimate } = this.state;
    const decided = `${count(kept)} kept · ${count(removed)} removed · ${count(relabeled)} relabelled`;
    const figures = [
      figure(count(left), ` of ${counted(flagged, "flagged row")} left`),
      noiseFigure(this.edit, estimate),
    ];
    const progress = gauge(meter(flagged ? 1 - left / flagged : 1, "var(--accent)"), h("small", {}, decided));
    fill(this.tally, h("div", { class: "tally" }, figures), progress, estimate && interval(estimate));
    this.rest.hidden = !left;
    this.rest.querySelector(`[value=${this.undecided}]`).checked = true;
    const { report_id, revision: savedAt, undecided } = applied?.review ?? {};
    const isSaved = report_id === this.edit.id && savedAt === revision && (!left || undecided === this.undecided);
    const changed = removed + relabeled + (this.undecided === "keep" ? 0 : left);
    const training = (text, id) => link(`/datasets/${id}/train`, text, "button primary");
    fill(this.saver, `Save ${counted(changed, "change")} as a new dataset`);
    this.saver.hidden = isSaved || !changed;
    fill(
      this.links,
      applied && !isSaved && link(`/datasets/${applied.dataset_id}`, "Saved before, differently"),
      isSaved
        ? training("Saved. Train on it", applied.dataset_id)
        : !changed && training("Train on it as it is", this.dataset.id),
    );
  }

  async downloadChanges() {
    await this.rulings.settled();
    const query = { undecided: this.undecided };
    await download("GET", `${this.path}/changes`, { query, accept: "text/csv" }, "changes.csv");
  }

  /** It saves what the page shows, or nothing. `job` is one that is under way already. */
  async save(job) {
    this.body.inert = this.controls.inert = true;
    try {
      if (!(await this.rulings.settled())) return;
      job ??= await post(`${this.path}/apply`, { undecided: this.undecided, revision: this.revision });
      const result = await follow(job, "Saving", this.saving, this.signal);
      if (result) go(`/datasets/${result.dataset_id}/train`);
    } catch (error) {
      if (error.code !== "review_changed") throw error;
      await this.refresh();
      throw new Error("Nothing was saved, since someone else has just decided rows. Check the count, and save again.");
    } finally {
      this.body.inert = this.controls.inert = false;
    }
  }

  resumeSaving(job) {
    return attempt(this.body, this.saving, () => this.save(job));
  }
}
