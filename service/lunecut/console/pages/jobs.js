// The latest jobs, kept up to date while any is under way.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, when } from "../lib/format.js";
import { action, attempt, outlet } from "../parts/feedback.js";
import { cancel, isActive } from "../parts/job.js";
import { badge, card, heading, muted, table } from "../parts/layout.js";

const TONES = { succeeded: "good", failed: "bad", running: "accent" };

function outcome({ result, error, dataset_id }) {
  if (!result) return error;
  if (result.edit_id) return h("a", { href: `#/datasets/${dataset_id}/edit` }, `${result.flagged} flagged`);
  return h("a", { href: `#/models/${result.model}/versions/${result.version}` }, `Version ${result.version}`);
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
    [
      "Job",
      (job) => h("a", { href: `#/datasets/${job.dataset_id}` }, job.kind === "edit" ? "Edit" : `Train ${job.model}`),
    ],
    ["Status", ({ status }) => badge(status, TONES[status])],
    ["Outcome", (job) => (isActive(job) ? progress(job) : outcome(job))],
    ["Took", seconds, "number"],
    ["Started", ({ created_at }) => when(created_at), "number muted"],
  ];
  let shown;
  const refresh = async () => {
    const { items } = await get("/jobs");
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
    heading({ title: "Jobs", about: "Edits and training, newest first. Training goes on when you leave its page." }),
    card("Latest", null, errors, list),
  ];
}
