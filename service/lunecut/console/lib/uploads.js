// Files that this tab uploaded. A dataset never changes, so a correction reads its file again.

import { post, remove, unless } from "./api.js";
import { go } from "./dom.js";

const files = new Map();
const unused = new Set();

export const fileOf = (id) => files.get(id);

/** Once an edit or a version comes from an upload, a correction no longer replaces it. */
export const markUsed = (id) => unused.delete(id);

/** Uploads and opens a file. `superseded` is the id of an earlier reading of it. */
export async function upload(file, options, superseded) {
  const { id } = await post("/datasets", file, { name: file.name.slice(0, 200), ...options });
  files.set(id, file);
  unused.add(id);
  if (unused.delete(superseded)) {
    files.delete(superseded);
    await remove(`/datasets/${superseded}`).catch(unless(404, 409));
    history.replaceState(null, "", `#/datasets/${id}`);
  }
  go(`#/datasets/${id}`);
}
