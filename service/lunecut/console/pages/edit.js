// Find the wrong labels, look at them, decide on each, and save a new dataset.

import { download, get, post, remove, unless } from "../lib/api.js";
import { coalesced, fill, go, h } from "../lib/dom.js";
import { count, counted, percent } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { markUsed } from "../lib/uploads.js";
import { datasetHeading } from "../parts/datasets.js";
import { action, attempt, form, notices, outlet } from "../parts/feedback.js";
import { segments } from "../parts/fields.js";
import { cancel, follow } from "../parts/job.js";
import { card, linkButton, muted, table } from "../parts/layout.js";
import { optionFields, optionsOf } from "../parts/options.js";
import { Review } from "../parts/review.js";
import { SkeletonPlot } from "../parts/skeleton-plot.js";

const RULES = [
  ["auto", "Auto"],
  ["vote", "Vote at β"],
];
const RULE_HINTS = {
  auto: "Tells wrong labels from overlap. β changes only the picture.",
  vote: "Flags every row that its neighbours outvote, at the slider's β.",
};

export async function editPage(signal, id) {
  const [dataset, reports, properties] = await Promise.all([
    get(`/datasets/${id}`),
    get("/edits", { source_id: id }),
    optionsOf("EditOptions"),
  ]);
  const editor = new Editor(
    signal,
    dataset,
    reports.items.find((edit) => !edit.options.decisions),
    properties,
  );
  return [datasetHeading(dataset), editor.element];
}

class Editor {
  /** Opens on the `latest` report, or else makes one. */
  constructor(signal, dataset, latest, properties) {
    Object.assign(this, { signal, dataset, rule: latest?.options.rule ?? "auto" });
    this.marks = new Marks(Object.keys(dataset.classes));
    this.plot = new SkeletonPlot(signal, dataset, this.marks, {
      beta: latest?.options.beta ?? 1,
      onBeta: () => this.rule === "vote" && this.findAgain(),
      onPick: (row) => this.review.reveal(row),
    });
    [this.status, this.saving] = [outlet(), outlet()];
    this.report = h("div", { class: "stack" }, muted("The counts by class appear once the rule has run."));
    this.findings = h("div", { class: "findings" });
    this.footer = h("footer", { class: "row between" });
    this.hint = h("small", { class: "muted" }, RULE_HINTS[this.rule]);
    this.common = optionFields(properties, ["passes", "max_neighbors", "scale"], latest?.options);
    this.ofVote = optionFields(properties, ["second_order"], latest?.options);
    this.ofVote.element.hidden = this.rule !== "vote";
    this.find = coalesced(() =>
      attempt(this.findings, this.status, () => this.runRule()).then(() => this.offerRetry()),
    );

    const rules = segments("Rule", RULES, this.rule, (rule) => this.switchTo(rule));
    const list = card("Flagged rows", rules, this.hint, this.status, this.findings, this.footer, this.saving);
    list.classList.add("review");
    const again = form(
      outlet(),
      () => this.findAgain(),
      this.common.element,
      this.ofVote.element,
      h("button", {}, "Find again"),
    );
    this.element = [
      h("div", { class: "columns plot-left" }, this.plot.element, list),
      h("div", { class: "columns plot-left" }, card("Report", null, this.report), card("Options", null, again)),
    ];
    signal.addEventListener("abort", () => this.stop());
    if (latest) {
      attempt(this.findings, this.status, () => this.show(latest));
    } else {
      this.plot.refresh();
      this.find();
    }
  }

  switchTo(rule) {
    this.rule = rule;
    this.ofVote.element.hidden = rule !== "vote";
    fill(this.hint, RULE_HINTS[rule]);
    this.findAgain();
  }

  /** A job that has just ended cannot be cancelled, and needs no cancelling. */
  stop() {
    if (this.job) cancel(this.job).catch(unless(404, 409));
  }

  findAgain() {
    this.stop();
    return this.find();
  }

  /** The status is left with something to say only by a job that failed or was cancelled. */
  offerRetry() {
    if (this.status.hasChildNodes()) this.status.append(action("Try again", outlet(), this.find));
  }

  /** Only the report is wanted yet, so the dataset that comes with it is deleted, and so is this page's last report. */
  async runRule() {
    if (this.signal.aborted) return;
    const ofVote = this.rule === "vote" && { beta: this.plot.beta, ...this.ofVote.values() };
    this.job = await post(`/datasets/${this.dataset.id}/edits`, {
      rule: this.rule,
      ...this.common.values(),
      ...ofVote,
    });
    const result = await follow(this.job, "Looking for wrong labels", this.status).finally(() => (this.job = null));
    if (!result) return;
    await remove(`/datasets/${result.dataset_id}`);
    const outdated = this.draftId;
    this.draftId = result.edit_id;
    await this.show(await get(`/edits/${result.edit_id}`));
    if (outdated) await remove(`/edits/${outdated}`);
  }

  async show(edit) {
    const review = new Review(this.dataset, edit, this.marks, {
      usual: this.review?.usual,
      onChoose: (flagged) => this.plot.choose(flagged),
      onDecide: () => this.showFooter(),
    });
    if (this.review) await review.inherit(this.review);
    await review.showPage(0);
    this.review = review;
    const figure = (value, text) => h("p", {}, h("strong", {}, value), text);
    const figures = [
      figure(count(edit.flagged), ` of ${counted(edit.rows, "row")}`),
      figure(percent(edit.noise_rate), edit.options.rule === "auto" ? " estimated noise" : " outvoted"),
    ];
    fill(this.findings, h("div", { class: "tally" }, figures), review.element);
    this.showFooter();
    this.showReport(edit);
    await this.plot.showEdit(edit.id);
  }

  showFooter() {
    const { keep, remove: removed, relabel } = this.review.tally();
    const words = h(
      "small",
      { class: "muted", role: "status" },
      `${count(removed)} removed · ${count(relabel)} relabelled · ${count(keep)} kept`,
    );
    const next =
      removed + relabel
        ? action("Save as a new dataset", this.saving, () => this.save(), { class: "primary" })
        : linkButton("Train on it as it is", `#/datasets/${this.dataset.id}/train`, "primary");
    fill(this.footer, words, next);
  }

  showReport(edit) {
    const errors = outlet();
    const columns = [
      ["Class", ({ label }) => this.marks.tag(label)],
      ["Rows", ({ rows }) => count(rows), "number"],
      ["Flagged", ({ flagged }) => count(flagged), "number"],
      ["Share", ({ flagged, rows }) => percent(rows ? flagged / rows : null), "number"],
      ["Seem to belong here", ({ suggested }) => count(suggested), "number"],
    ];
    const save = () => download("GET", `/edits/${edit.id}/rows`, { accept: "text/csv" }, "flagged.csv");
    const passes = edit.passes.length > 1 && muted(`Flagged in each pass: ${edit.passes.join(", ")}.`);
    fill(
      this.report,
      table("Counts by class", columns, edit.classes),
      passes,
      notices("", edit.notes),
      action("Download flagged rows", errors, save),
      errors,
    );
  }

  async save() {
    const job = await post(`/datasets/${this.dataset.id}/edits`, await this.review.options());
    markUsed(this.dataset.id);
    const result = await follow(job, "Saving", this.saving, this.signal);
    if (result) go(`#/datasets/${result.dataset_id}/train`);
  }
}
