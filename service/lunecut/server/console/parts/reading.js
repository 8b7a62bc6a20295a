// A file that is refused opens the reading options that can settle the refusal.

import { fill, h } from "../lib/dom.js";
import { explain, form, outlet } from "./feedback.js";
import { disclosure } from "./fields.js";
import { card } from "./layout.js";
import { clearLabelAnswers, optionFields, optionsOf, otherThan } from "./options.js";

/** Calls `send` with reading options: none at first, then those that the reader gives in a form at `place`. */
export async function sendFile(file, place, send, given = {}, offered = {}) {
  try {
    await send(given);
    fill(place);
  } catch (error) {
    const properties = await optionsOf("ReadOptions");
    const settling = Object.entries(error.options ?? {}).filter(([name]) => name in properties);
    if (!settling.length && error.status !== 422) throw error;
    // Each refusal adds to the form, since the answers to earlier ones still hold.
    offered = { ...offered };
    for (const [name, values] of settling) offered[name] = [...new Set([...(offered[name] ?? []), ...values])];
    const named = Object.keys(offered);
    const fields = [named, otherThan(properties, ...named)].map((names) =>
      optionFields(properties, names, given, offered),
    );
    const errors = outlet();
    const retry = () => sendFile(file, place, send, { ...fields[0].values(), ...fields[1].values() }, offered);
    const more = disclosure(named.length ? "More options" : "Reading options", fields[1].element);
    const button = h("button", { class: "primary" }, "Read it again");
    const reading = clearLabelAnswers(form(errors, retry, errors, fields[0].element, more, button));
    fill(place, card(`How to read ${file.name}`, null, reading));
    explain(error, errors);
  }
}
