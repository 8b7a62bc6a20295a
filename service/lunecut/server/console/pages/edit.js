// Find the wrong labels, look at them, decide on each, and save a new dataset.

import { may } from "../lib/access.js";
import { download, get, getAll, post, remove, unless } from "../lib/api.js";
import { coalesced, fill, go, h, link } from "../lib/dom.js";
import { count, percent, when } from "../lib/format.js";
import { Marks } from "../lib/marks.js";
import { recall, remember } from "../lib/memory.js";
import { datasetHeading, ruleName } from "../parts/datasets.js";
import { action, attempt, deletion, form, notices, outlet, problem } from "../parts/feedback.js";
import { segments } from "../parts/fields.js";
import { activeJobs, cancel, follow } from "../parts/job.js";
import { card, muted, table } from "../parts/layout.js";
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
const COMMON = ["passes", "max_neighbors", "scale"];

export async function editPage(signal, id, reportId) {
  // Jobs first: one that ends between the two calls has stored its report.
  const jobs = (await activeJobs(id)).filter(({ kind }) => kind === "edit");
  const [dataset, edits, properties] = await Promise.all([
    get(`/datasets/${id}`),
    getAll("/edits", { source_id: id }),
    optionsOf("EditOptions"),
  ]);
  const reports = edits.filter((edit) => !edit.options.decisions);
  if (reportId && !reports.some((edit) => edit.id === reportId)) {
    const other = link(`/datasets/${id}/edit`, reports.length ? "Open another report" : "Make a new report", "button");
    const gone = { message: "That report has been deleted. The decisions that were made on it stay." };
    return [datasetHeading(dataset), problem(gone, other)];
  }
  if (!reports.length && !may("write") && !jobs.some(({ brief }) => brief?.report_only)) {
    return [datasetHeading(dataset), notices("", "There is no report yet. Making one takes a key that may write.")];
  }
  const wanted = reportId ?? localStorage.getItem(`lunecut-report-${id}`);
  const report = reports.find((edit) => edit.id === wanted) ?? reports[0];
  return [datasetHeading(dataset), new Editor(signal, dataset, properties, reports, report, jobs).element];
}

class Editor {
  /** Opens on `report` and picks up the `jobs` under way. If there is neither, it makes a report. */
  constructor(signal, dataset, properties, reports, report, jobs) {
    Object.assign(this, { signal, dataset, properties, reports });
    const finding = jobs.find(({ brief }) => brief?.report_only);
    const options = finding?.brief ?? report?.options ?? {};
    this.marks = new Marks(Object.keys(dataset.classes));
    this.plot = new SkeletonPlot(signal, dataset, this.marks, {
      beta: options.beta ?? 1,
      onBeta: () => may("write") && this.rule === "vote" && this.ask(),
      onPick: (row) => this.review.list.reveal(row),
    });
    this.review = new Review(signal, dataset, this.marks, {
      onChoose: (row) => this.plot.choose(row),
      onFlags: () => this.plot.refresh(),
    });
    this.status = outlet();
    this.summary = h("div", { class: "stack" }, muted("The counts by class appear once the rule has run."));
    this.hint = h("small", { class: "muted" });
    this.common = optionFields(properties, COMMON, options);
    this.ofVote = optionFields(properties, ["second_order"], options);
    this.rules = segments("Rule", RULES, null, (rule) => {
      this.showRule(rule);
      this.ask();
    });
    this.showRule(options.rule ?? "auto");
    const list = card(
      "Review",
      may("write") && this.rules,
      may("write") && this.hint,
      this.status,
      this.review.element,
    );
    list.classList.add("review");
    const again = h("button", {}, "Find again");
    const tuning = form(outlet(), () => this.ask(true), this.common.element, this.ofVote.element, again);
    this.element = [
      h("div", { class: "columns reviewing" }, this.plot.element, list, this.review.ending),
      h("div", { class: "columns" }, card("Report", null, this.summary), may("write") && card("Options", null, tuning)),
    ];
    const saving = jobs.find(({ brief }) => brief?.report_id);
    const opened = this.open(report, saving);
    this.work = coalesced(async () => {
      await opened;
      await attempt(this.rules, this.status, () => this.find());
      this.conclude();
    });
    if (finding) this.request({ job: finding, options: finding.brief });
    else if (!report) this.ask();
  }

  async open(report, saving) {
    if (report) await attempt(this.rules, this.status, () => this.show(report));
    else this.plot.refresh();
    if (saving) this.review.resumeSaving(saving);
  }

  showRule(rule) {
    this.rule = rule;
    this.rules.querySelector(`[value=${rule}]`).checked = true;
    this.ofVote.element.hidden = rule !== "vote";
    fill(this.hint, RULE_HINTS[rule]);
  }

  /** For the report that the controls describe. One that exists will do, unless it must be made `anew`. */
  ask(anew = false) {
    const ofVote = this.rule === "vote" && { beta: this.plot.beta, ...this.ofVote.values() };
    return this.request({ options: { rule: this.rule, ...this.common.values(), ...ofVote }, anew });
  }

  /** Only a job that this tab started is cancelled. Anyone else's goes on unwatched. One that has just ended needs neither. */
  request(asked) {
    this.asked = asked;
    if (this.job && this.job.id === recall(`job-${this.dataset.id}`)) cancel(this.job).catch(unless(404, 409));
    else this.watching?.abort();
    return this.work();
  }

  async find() {
    const asked = (this.tried = this.asked);
    const { options } = asked;
    const isAsked = (report) =>
      ["rule", "beta", "second_order", ...COMMON].every(
        (name) => report.options[name] === (options[name] ?? this.properties[name].default ?? null),
      );
    let report = !asked.anew && !asked.job && this.reports.find(isAsked);
    if (!report) {
      this.job = asked.job ?? (await post(`/datasets/${this.dataset.id}/edits`, { ...options, report_only: true }));
      if (!asked.job) remember(`job-${this.dataset.id}`, this.job.id);
      this.watching = new AbortController();
      if (asked !== this.asked) this.request(this.asked);
      const signal = AbortSignal.any([this.signal, this.watching.signal]);
      const following = follow(this.job, `Running ${ruleName(options)}`, this.status, signal);
      const result = await following.finally(() => (this.job = null));
      if (!result) return;
      this.reports.unshift((report = await get(`/edits/${result.edit_id}`)));
    }
    await this.show(report);
  }

  /** The status is left with something to say only if no report came of it. The controls then go back to the one shown. */
  conclude() {
    if (this.tried !== this.asked || !this.status.hasChildNodes()) return;
    const { options } = this.asked;
    if (this.report) this.setControls(this.report.options);
    const retry = () => {
      this.setControls(options);
      return this.request({ options, anew: true });
    };
    if (may("write")) this.status.append(action("Try again", outlet(), retry));
  }

  setControls({ rule = "auto", beta }) {
    this.showRule(rule);
    if (rule === "vote") this.plot.setBeta(beta ?? 1);
  }

  async show(report) {
    await this.review.show(report);
    if (this.signal.aborted) return;
    this.report = report;
    history.replaceState(null, "", `#/datasets/${this.dataset.id}/edit/${report.id}`);
    localStorage.setItem(`lunecut-report-${this.dataset.id}`, report.id);
    this.showSummary(report);
    await this.plot.showEdit(report.id);
  }

  showSummary(report) {
    const errors = outlet();
    const columns = [
      ["Class", ({ label }) => this.marks.tag(label)],
      ["Rows", ({ rows }) => count(rows), "number"],
      ["Flagged", ({ flagged }) => count(flagged), "number"],
      ["Share", ({ flagged, rows }) => percent(rows ? flagged / rows : null), "number"],
      ["Seem to belong here", ({ suggested }) => count(suggested), "number"],
    ];
    const save = () => download("GET", `/edits/${report.id}/rows`, { accept: "text/csv" }, "flagged.csv");
    const erase = async () => {
      await remove(`/edits/${report.id}`);
      go(`/datasets/${this.dataset.id}${this.reports.length > 1 ? "/edit" : ""}`);
    };
    const consequence = "Anyone who has it open must reload. Decisions and saved datasets stay.";
    const eraser = deletion("Delete this report?", consequence, errors, erase, "Delete report");
    fill(
      this.summary,
      muted(`Made by ${ruleName(report.options)}, ${when(report.created_at)}.`),
      table("Counts by class", columns, report.classes),
      report.passes.length > 1 && muted(`Flagged in each pass: ${report.passes.join(", ")}.`),
      notices("", report.notes),
      h("div", { class: "row between" }, action("Download flagged rows", errors, save), eraser),
      errors,
    );
  }
}
