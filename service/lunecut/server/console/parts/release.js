// Which version an alias means: promote, set a canary or a shadow, roll back.

import { may } from "../lib/access.js";
import { get, post, put, Refusal, remove, unless } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, when } from "../lib/format.js";
import { action, attempt, deletion, outlet, unlessBreaking } from "./feedback.js";
import { field, select, suggestions } from "./fields.js";
import { card, muted, table } from "./layout.js";

const ACTIONS = { set: "Set to", rollback: "Rolled back to", delete: "Deleted" };
const HISTORY = 8;
export const eventText = (event) => `${ACTIONS[event.action]} ${event.version ? targetText(event) : ""}`;
const HISTORY_COLUMNS = [
  ["History", eventText],
  ["By", (event) => event.author ?? "", "muted"],
  ["When", (event) => when(event.created_at), "muted"],
];

export function targetText({ version, canary, shadow }) {
  const parts = [canary && `${percent(canary.share)} to version ${canary.version}`, shadow && `shadow ${shadow}`];
  return [`version ${version}`, ...parts.filter(Boolean)].join(", ");
}

export const versionChoices = (versions) => versions.map(({ version }) => [version, `Version ${version}`]);

function traffic({ alias, version, canary, shadow }) {
  const part = (number, share, kind) =>
    h("span", { class: kind, "--share": share }, `Version ${number} · ${percent(share)}`);
  const parts = [part(version, 1 - (canary?.share ?? 0)), canary && part(canary.version, canary.share, "canary")];
  return [
    muted("Requests to ", h("code", {}, alias), " are answered by"),
    h("div", { class: "traffic" }, parts),
    shadow && muted(`Version ${shadow} scores the same rows as a shadow.`),
  ];
}

/** `candidate` is the version on offer at first, and `onChange` is given the model whenever it is read. */
export async function releaseCard(name, versions, candidate, onChange) {
  const [history, errors, known] = [outlet(), outlet(), h("div", { hidden: true })];
  const state = h("div", { class: "stack tight", role: "status" });
  const onchange = () => attempt(alias, errors, refresh);
  const alias = h("input", { value: "production", "data-option": "alias", onchange });
  const version = select(versionChoices(versions), candidate);
  const share = h("input", { type: "number", value: 10, step: "any", "data-option": "canary.share" });
  const path = () => `/models/${name}/aliases/${encodeURIComponent(alias.value)}`;
  let current;
  // A button says what it would do to the alias as it is shown, so it must do nothing to one that has changed since.
  const asShown = () => ({ if_revision: current?.revision ?? 0 });

  const promoter = action("", errors, () => point({ version: +version.value }), { class: "primary" });
  const roller = action("", errors, () =>
    post(`${path()}/rollback`, undefined, { to: current.rollback_to, ...asShown() }).finally(refresh),
  );
  const starter = action("Set canary", errors, async () => {
    if (!(share.value > 0 && share.value < 100)) {
      throw new Refusal("A canary's share lies above 0 and below 100.", 422, { "canary.share": [] });
    }
    const canary = { version: +version.value, share: share.value / 100 };
    await point({ version: current.version, canary, shadow: isShadow() ? null : current.shadow });
  });
  const isShadow = () => current?.shadow === +version.value;
  const shadower = action("", errors, () =>
    point({ version: current.version, canary: current.canary, shadow: isShadow() ? null : +version.value }),
  );
  const consequence = "Requests that name it will be refused. Its versions stay.";
  const erase = () => remove(path()).then(refresh);
  const eraser = deletion("Delete this alias?", consequence, errors, erase, "Delete alias");

  function nameButtons() {
    fill(promoter, `Promote version ${version.value}`);
    const back = current?.rollback_to;
    fill(roller, back ? `${current.canary ? "End the canary: all" : "Roll back"} to version ${back}` : "Roll back");
    roller.disabled = !back;
    fill(shadower, isShadow() ? "End the shadow" : "Set shadow");
    shadower.disabled = starter.disabled = eraser.disabled = !current;
  }

  async function refresh() {
    const [model, target, events] = await Promise.all([
      get(`/models/${name}`),
      alias.value ? get(path()).catch(unless(404)) : null,
      alias.value && get(`${path()}/history`, { limit: HISTORY }).catch(unless(404)),
    ]);
    current = target;
    fill(state, target ? traffic(target) : muted("There is no such alias yet. Promoting a version makes it."));
    fill(known, suggestions(alias, Object.keys(model.aliases)));
    fill(history, events && table("History", HISTORY_COLUMNS, events.items));
    nameButtons();
    onChange?.(model);
  }

  async function point(target) {
    if (!alias.value) throw new Refusal("The alias needs a name.", 422, { alias: [] });
    const shown = asShown();
    await unlessBreaking(errors, (force) => put(path(), target, { force, ...shown }).finally(refresh));
  }

  // A warning, and the offer to override it, hold only for the values that it was given for.
  const oninput = () => {
    fill(errors);
    nameButtons();
  };
  const fields = [field("Alias", alias), may("write") && [field("Version", version), field("Canary share, %", share)]];
  await refresh();
  return card(
    "Release",
    null,
    state,
    h("div", { class: "fields three", oninput }, fields),
    known,
    may("write") && h("div", { class: "row" }, promoter, starter, shadower, roller, eraser),
    errors,
    history,
  );
}
