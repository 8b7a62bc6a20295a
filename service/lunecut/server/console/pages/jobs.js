// The latest jobs, kept up to date while any is under way.

import { poll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, percent, when } from "../lib/format.js";
import { ruleName } from "../parts/datasets.js";
import { action, attempt, outlet } from "../parts/feedback.js";
import { cancel, isActive } from "../parts/job.js";
import { badge, card, heading, muted, table } from "../parts/layout.js";
import { versionPath } from "../parts/versions.js";

const TONES = { succeeded: "good", failed: "bad", running: "accent" };

const link = (path, text) => h("a", { href: `#${path}` }, text);

function task({ kind, model, brief }) {
  if (kind === "train") return `Train ${model}${brief?.strategy === "strict" ? ", strict" : ""}`;
  if (!brief) return "Edit";
  if (brief.report_id) return "Save a review";
  if (typeof brief.decisions === "number") return `Apply ${counted(brief.decisions, "decision")}`;
  return `${brief.report_only ? "Report" : "Edit"} by ${ruleName(brief)}`;
}

function outcome({ result, error, dataset_id, dataset_name, brief }) {
  if (!result) return error;
  if (!result.edit_id) return link(versionPath(result), `Version ${result.version}`);
  if (brief?.report_id || typeof brief?.decisions === "number") {
    return link(`/datasets/${result.dataset_id}`, `${count(result.flagged)} changed`);
  }
  const flagged = `${count(result.flagged)} flagged`;
  return dataset_name === null ? flagged : link(`/datasets/${dataset_id}/edit/${result.edit_id}`, flagged);
}

export async function jobsPage(signal) {
  const [list, errors] = [h("div"), outlet()];
  const bars = new Map();
  const progress = (job) => {
    bars.set(job.id, h("progress", { "aria-label": "Progress" }));
    return h(
      "div",
      { class: "gauge compact" },
      bars.get(job.id),
      action("Cancel", errors, () => cancel(job)),
    );
  };
  const seconds = ({ started_at, ended_at }) =>
    started_at && ended_at && `${((new Date(ended_at) - new Date(started_at)) / 1000).toFixed(1)} s`;
  const columns = [
    ["Job", task],
    [
      "Dataset",
      (job) => (job.dataset_name === null ? muted("deleted") : link(`/datasets/${job.dataset_id}`, job.dataset_name)),
    ],
    ["Status", ({ status }) => badge(status, TONES[status])],
    ["Outcome", (job) => (isActive(job) ? progress(job) : outcome(job))],
    ["Took", seconds, "number"],
    ["Started", ({ created_at }) => when(created_at), "number muted"],
  ];
  let shown;
  const refresh = async () => {
    const { items } = await poll("/jobs");
    // Progress alone leaves the table in place, and the keyboard's focus with it.
    const state = items.map(({ id, status }) => id + status).join();
    if (state !== shown)
      fill(list, items.length ? table("Jobs", columns, items) : muted("No job has been started yet."));
    shown = state;
    for (const job of items.filter(isActive))
      Object.assign(bars.get(job.id), { value: job.progress, title: percent(job.progress, 0) });
    if (items.some(isActive)) setTimeout(() => signal.aborted || attempt(list, errors, refresh), 1000);
  };
  await refresh();
  return [
    heading({ title: "Jobs", about: "Edits and training, newest first. A job goes on when you leave its page." }),
    card("Latest", null, errors, list),
  ];
}
