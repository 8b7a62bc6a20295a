// Shows the page that the address names.

import { learnAccess, may } from "./lib/access.js";
import { h } from "./lib/dom.js";
import { currentKey, forgetKey } from "./lib/key.js";
import { unsaved } from "./lib/memory.js";
import { comparePage } from "./pages/compare.js";
import { datasetPage } from "./pages/dataset.js";
import { editPage } from "./pages/edit.js";
import { homePage } from "./pages/home.js";
import { jobsPage } from "./pages/jobs.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { predictPage } from "./pages/predict.js";
import { trainPage } from "./pages/train.js";
import { versionPage } from "./pages/version.js";
import { confirmed, problem } from "./parts/feedback.js";
import { heading } from "./parts/layout.js";

const NAME = "(\\w[\\w.-]*)";
const PAGES = [
  ["/", homePage],
  [`/datasets/${NAME}`, datasetPage],
  [`/datasets/${NAME}/edit(?:/${NAME})?`, editPage],
  [`/datasets/${NAME}/train`, trainPage],
  ["/models", modelsPage],
  [`/models/${NAME}(?:/release/(\\d+))?`, modelPage],
  [`/models/${NAME}/compare/(\\d+)/(\\d+)`, comparePage],
  [`/models/${NAME}/versions/(\\d+)`, versionPage],
  [`/models/${NAME}/versions/(\\d+)/predict`, predictPage],
  ["/jobs", jobsPage],
];

// A key that lacks the role is led from each of these to the nearest page that it can use.
const DETOURS = [
  ["read", /^\/(datasets.*|jobs)?$/, "/models"],
  ["read", /^(\/models\/[^/]+)\/(compare|release)\/.*/, "$1"],
  ["read", /^\/models\/[^/]+\/versions\/\d+$/, "$&/predict"],
  ["write", /^(\/datasets\/[^/]+)\/train$/, "$1"],
];

const main = document.querySelector("main");
const currentPath = () => location.hash.slice(1) || "/";
let visit;

/** A page takes a signal that fires when the reader leaves it, and then the parts of its address. */
async function build(signal) {
  const { name, role } = await learnAccess();
  Object.assign(document.querySelector("#who"), { textContent: `${name} · ${role}`, hidden: !name });
  for (const link of document.querySelectorAll(".bar .reading")) link.hidden = !may("read");
  const detour = DETOURS.find(([needed, pattern]) => !may(needed) && pattern.test(currentPath()));
  if (detour) history.replaceState(null, "", `#${currentPath().replace(...detour.slice(1))}`);
  for (const [pattern, page] of PAGES) {
    const match = currentPath().match(`^${pattern}$`);
    if (match) return page(signal, ...match.slice(1));
  }
  throw new Error("The console has no page at this address.");
}

async function show(event) {
  if (unsaved.loss && event?.oldURL && !(await confirmed("Leave this page?", unsaved.loss, ["Stay", "Leave"]))) {
    return history.pushState(null, "", event.oldURL);
  }
  unsaved.loss = null;
  visit?.abort();
  const { signal } = (visit = new AbortController());
  Object.assign(main, { ariaBusy: "true", inert: true });
  let content;
  try {
    content = await build(signal);
  } catch (error) {
    content = [heading({ title: "This page cannot be shown", trail: [["Start", "/"]] }), problem(error)];
  }
  if (signal.aborted) return;
  document.querySelector("#key").hidden = !currentKey();
  main.replaceChildren(h("div", { class: "page" }, content));
  Object.assign(main, { ariaBusy: "false", inert: false });
  document.title = `${main.querySelector("h1").textContent} · Lunecut`;
  const section = currentPath().match(/^\/(models|jobs)/)?.[0] ?? "/";
  for (const link of document.querySelectorAll(".bar nav a"))
    link.ariaCurrent = link.hash === `#${section}` ? "page" : null;
  if (event) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
}

document.querySelector("#skip").addEventListener("click", () => main.focus());
document.querySelector("#key").addEventListener("click", forgetKey);
// A file dropped beside the drop zone would otherwise replace the console.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
addEventListener("hashchange", show);
show();
