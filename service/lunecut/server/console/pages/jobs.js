// The latest jobs, kept up to date.

import { get, poll, unless } from "../lib/api.js";
import { fill, h, link } from "../lib/dom.js";
import { count, counted, percent, when } from "../lib/format.js";
import { ruleName } from "../parts/datasets.js";
import { attempt, outlet } from "../parts/feedback.js";
import { cancelButton, isActive } from "../parts/job.js";
import { badge, card, heading, muted, table } from "../parts/layout.js";
import { versionLink } from "../parts/versions.js";

const TONES = { succeeded: "good", failed: "bad", running: "accent" };

const [BUSY_MS, IDLE_MS] = [1000, 3000];

function task({ kind, model, brief }) {
  if (kind === "train") return `Train ${model}${brief?.strategy === "strict" ? ", strict" : ""}`;
  if (!brief) return "Edit";
  if (brief.report_id) return "Save a review";
  if (typeof brief.decisions === "number") return `Apply ${counted(brief.decisions, "decision")}`;
  return `${brief.report_only ? "Report" : "Edit"} by ${ruleName(brief)}`;
}

const carriesOutRulings = ({ brief }) => Boolean(brief?.report_id) || typeof brief?.decisions === "number";

/** `made` says by id whether the datasets that jobs made still exist. */
function resultOf(job, made) {
  const { result, error, dataset_id, dataset_name } = job;
  if (!result) return error;
  if (!result.edit_id) return versionLink(result);
  if (carriesOutRulings(job)) {
    const changed = `${count(result.flagged)} changed`;
    return made.get(result.dataset_id) ? link(`/datasets/${result.dataset_id}`, changed) : [changed, muted("deleted")];
  }
  const flagged = `${count(result.flagged)} flagged`;
  return dataset_name === null ? flagged : link(`/datasets/${dataset_id}/edit/${result.edit_id}`, flagged);
}

export async function jobsPage(signal) {
  const [list, errors] = [h("div"), outlet()];
  const [bars, made] = [new Map(), new Map()];
  const progress = (job) => {
    bars.set(job.id, h("progress", { "aria-label": "Progress" }));
    return h("div", { class: "gauge compact" }, bars.get(job.id), cancelButton(job, errors));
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
    ["Outcome", (job) => (isActive(job) ? progress(job) : resultOf(job, made))],
    ["Took", seconds, "number"],
    ["Asked for", ({ created_at }) => when(created_at), "number muted"],
  ];
  let shown;
  const refresh = async () => {
    const { items } = await poll("/jobs");
    const unknown = items.filter((job) => job.result && carriesOutRulings(job) && !made.has(job.result.dataset_id));
    const lookUp = async (id) => made.set(id, Boolean(await get(`/datasets/${id}`).catch(unless(404))));
    await Promise.all(unknown.map(({ result }) => lookUp(result.dataset_id)));
    // Progress alone leaves the table in place, and the keyboard's focus with it.
    const state = items.map(({ id, status, dataset_name }) => [id, status, dataset_name]).join();
    if (state !== shown)
      fill(list, items.length ? table("Jobs", columns, items) : muted("No job has been started yet."));
    shown = state;
    for (const job of items.filter(isActive))
      Object.assign(bars.get(job.id), { value: job.progress, title: percent(job.progress, 0) });
    setTimeout(() => signal.aborted || attempt(list, errors, refresh), items.some(isActive) ? BUSY_MS : IDLE_MS);
  };
  await refresh();
  return [
    heading({ title: "Jobs", about: "Edits and training, newest first. A job goes on when you leave its page." }),
    card("Latest", null, errors, list),
  ];
}
