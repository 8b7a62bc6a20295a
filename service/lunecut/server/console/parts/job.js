// A job under way: its progress, and a way to cancel it.

import { may } from "../lib/access.js";
import { get, poll, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { action, outlet } from "./feedback.js";

const WAIT_SECONDS = 0.4;

export const isActive = (job) => job.status === "queued" || job.status === "running";
export const activeJobs = async (dataset_id) => (await get("/jobs", { dataset_id })).items.filter(isActive);
export const cancel = (job) => post(`/jobs/${job.id}/cancel`);
export const cancelButton = (job, errors) => may("write") && action("Cancel", errors, () => cancel(job));

/** Resolves to the job's result, or to null if it was cancelled or `signal` fired. Throws its error if it failed. */
export async function follow(job, title, place, signal) {
  const [bar, state, errors] = [h("progress", { "aria-label": title }), h("span", { class: "muted" }), outlet()];
  const words = h("div", { class: "row between" }, h("strong", { role: "status" }, title), state);
  const box = h("div", { class: "job" }, h("div", {}, words, bar), cancelButton(job, errors));
  fill(place, box, errors);
  try {
    while (isActive(job) && !signal?.aborted) {
      fill(state, job.status === "queued" ? "Waiting for a worker" : `${Math.round(100 * job.progress)}%`);
      if (job.progress > 0) bar.value = job.progress;
      job = await poll(`/jobs/${job.id}`, { wait: WAIT_SECONDS });
    }
  } finally {
    box.remove();
    errors.remove();
  }
  if (job.status === "failed") throw new Error(job.error);
  if (job.status === "cancelled" && !place.hasChildNodes()) {
    fill(place, h("p", { class: "notice", role: "status" }, "The job was cancelled. Nothing was stored."));
  }
  return signal?.aborted ? null : job.result;
}
