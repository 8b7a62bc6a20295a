// Which version an alias means: promote, set a canary, roll back.

import { get, post, put, remove, unless } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, when } from "../lib/format.js";
import { action, attempt, deletion, outlet, problem } from "./feedback.js";
import { field, select, suggestions } from "./fields.js";
import { card, muted, table } from "./layout.js";

const ACTIONS = { set: "Set to", rollback: "Rolled back to", delete: "Deleted" };
const HISTORY = 8;

export const targetText = ({ version, canary }) =>
  `version ${version}${canary ? `, ${percent(canary.share)} to version ${canary.version}` : ""}`;

export const versionChoices = (versions) => versions.map(({ version }) => [version, `Version ${version}`]);

function traffic(alias, { version, canary }) {
  const part = (number, share, kind) =>
    h("span", { class: kind, "--share": share }, `Version ${number} · ${percent(share)}`);
  const parts = [part(version, 1 - (canary?.share ?? 0)), canary && part(canary.version, canary.share, "canary")];
  return [muted("Requests to ", h("code", {}, alias), " are answered by"), h("div", { class: "traffic" }, parts)];
}

/** `candidate` is the version on offer at first, and `onChange` is given the model whenever it is read. */
export async function releaseCard(name, versions, candidate, onChange) {
  const alias = h("input", { value: "production", onchange: () => attempt(alias, errors, refresh) });
  const version = select(versionChoices(versions), candidate);
  const share = h("input", { type: "number", value: 10, min: 0, max: 100, step: "any" });
  const [state, history, known, errors] = [
    h("div", { class: "stack tight", role: "status" }),
    outlet(),
    h("div", { hidden: true }),
    outlet(),
  ];
  const path = () => `/models/${name}/aliases/${encodeURIComponent(alias.value)}`;

  async function refresh() {
    const [model, events] = await Promise.all([
      get(`/models/${name}`),
      get(`${path()}/history`, { limit: HISTORY }).catch(unless(404)),
    ]);
    const exists = Object.hasOwn(model.aliases, alias.value);
    fill(
      state,
      exists
        ? traffic(alias.value, model.aliases[alias.value])
        : muted("There is no such alias yet. Promoting a version makes it."),
    );
    fill(known, suggestions(alias, Object.keys(model.aliases)));
    const change = (event) => `${ACTIONS[event.action]} ${event.version ? targetText(event) : ""}`;
    fill(
      history,
      events &&
        table(
          "History",
          [
            ["History", change],
            ["When", (event) => when(event.created_at), "number muted"],
          ],
          events.items,
        ),
    );
    onChange?.(model);
  }

  async function point(target, force) {
    try {
      await put(path(), target, { force });
    } catch (error) {
      if (!error.message.includes("force=true")) throw error;
      fill(
        errors,
        problem(
          error,
          action("Do it anyway", errors, () => point(target, true)),
        ),
      );
    }
    await refresh();
  }

  const startCanary = async () =>
    point({ version: (await get(path())).version, canary: { version: +version.value, share: share.value / 100 } });
  await refresh();
  return card(
    "Release",
    null,
    state,
    h(
      "div",
      { class: "fields three" },
      field("Alias", alias),
      field("Version", version),
      field("Canary share, %", share),
    ),
    known,
    h(
      "div",
      { class: "row" },
      action("Promote", errors, () => point({ version: +version.value }), { class: "primary" }),
      action("Set canary", errors, startCanary),
      action("Roll back", errors, () => post(`${path()}/rollback`).then(refresh)),
      deletion(
        "Delete this alias?",
        "Requests that name it will be refused. Its versions stay.",
        errors,
        () => remove(path()).then(refresh),
        "Delete alias",
      ),
    ),
    errors,
    history,
  );
}
