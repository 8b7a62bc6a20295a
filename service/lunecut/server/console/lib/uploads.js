// Files that this tab uploaded. A dataset never changes, so a correction reads its file again.

import { post } from "./api.js";

const files = new Map();

export const fileOf = (id) => files.get(id);

/** Resolves to the path of the new dataset. */
export async function upload(file, options) {
  const { id } = await post("/datasets", file, { name: file.name.slice(0, 200), ...options });
  files.set(id, file);
  return `/datasets/${id}`;
}
