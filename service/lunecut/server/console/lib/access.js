// What the reader's key may do, which the service tells by what it refuses.

import { get, unless } from "./api.js";
import { askForKey, currentKey } from "./key.js";

let known;

/** False for a key that may only read models and predict. */
export const mayManage = () => known.mayManage;

export async function learnAccess() {
  while (known?.key !== currentKey()) {
    const allows = async (path) => Boolean(await get(path, { limit: 1 }).catch(unless(403)));
    const seesDatasets = await allows("/datasets");
    const isUsable = seesDatasets || !currentKey() || (await allows("/models"));
    if (isUsable) known = { key: currentKey(), mayManage: seesDatasets || !currentKey() };
    else if (!(await askForKey("That key may only read metrics."))) throw new Error("This key may only read metrics.");
  }
}
