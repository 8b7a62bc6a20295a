// What this tab remembers across a reload, and what it must ask before the reader leaves a page.

export const recall = (name) => JSON.parse(sessionStorage.getItem(`lunecut-${name}`));

/** Null forgets it. */
export function remember(name, value) {
  if (value === null) sessionStorage.removeItem(`lunecut-${name}`);
  else sessionStorage.setItem(`lunecut-${name}`, JSON.stringify(value));
}

/** While `loss` is set, it says in a sentence what leaving the page would lose. */
export const unsaved = { loss: null };
addEventListener("beforeunload", (event) => unsaved.loss && event.preventDefault());
