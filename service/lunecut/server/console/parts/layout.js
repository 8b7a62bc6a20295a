// The pieces that pages are laid out with.

import { fill, h } from "../lib/dom.js";
import { count, counted, sentences } from "../lib/format.js";
import { action, outlet } from "./feedback.js";

const FIRST_CARDS = 20;
const MOST_ACROSS = 4; // columns that fit on a phone

/** `trail` and `tabs` are lists of [text, path]. */
export function heading({ title, trail = [], badges, about, actions, tabs }) {
  const [, current] = tabs?.findLast(([, path]) => location.hash.startsWith(`#${path}`)) ?? [];
  const link = ([text, path]) => h("a", { href: `#${path}`, "aria-current": path === current && "page" }, text);
  const titles = [
    trail.length > 0 && h("nav", { class: "trail", "aria-label": "Trail" }, trail.map(link)),
    h("div", { class: "row" }, h("h1", {}, title), badges),
    about && muted(about),
  ];
  const beside = [actions, tabs && h("nav", { class: "tabs", "aria-label": "Pages" }, tabs.map(link))];
  return h("header", { class: "heading" }, h("div", { class: "titles" }, titles), h("div", { class: "row" }, beside));
}

export const card = (title, beside, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), beside), children);

export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);

export const muted = (...children) => h("p", { class: "muted" }, children);

export const caption = (...texts) => h("p", { class: "caption" }, sentences(...texts));

/** In a legend: a sign, drawn by its class, and what it means. */
export const legendKey = (kind, text) => h("span", { class: "key" }, h("i", { class: kind }), text);

export const withRange = (value, range) => [
  value,
  range && h("small", { class: "range", title: "95% interval" }, range),
];

/** The first few of some categories or words. They may hold commas themselves. */
export function valuesText(values, most = Infinity) {
  const shown = values.slice(0, most).map((value, place) => [place > 0 && " · ", h("bdi", {}, value)]);
  return [shown, values.length > most && h("small", { class: "muted" }, ` and ${count(values.length - most)} more`)];
}

/** From [name, value, remark] triples. */
export function stats(...figures) {
  const figure = ([name, value, remark]) => h("div", {}, h("dt", {}, name), h("dd", {}, value, h("small", {}, remark)));
  return h("dl", { class: "stats" }, figures.map(figure));
}

/** From [name, value] pairs. One without a value is left out. */
export function facts(...pairs) {
  const fact = ([name, value]) => (value || value === 0) && [h("dt", {}, name), h("dd", {}, value)];
  return h("dl", { class: "facts" }, pairs.map(fact));
}

export const meter = (share, colour) =>
  h("span", { class: "meter", "aria-hidden": "true", "--share": share, "--colour": colour });

/** A bar to either side of zero. */
export const pull = (number, largest) =>
  h("span", { class: `pull ${number < 0 ? "against" : ""}`, "--share": Math.abs(number) / largest });

/** A bar and its figure. */
export const gauge = (...children) => h("div", { class: "gauge" }, children);

/** A box that scrolls, by keyboard too. */
export const scroller = (name, content) =>
  h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": name }, content);

/** Each column is [title, item => content, class]. On a phone, each cell of a wide table carries its own title. */
export function table(name, columns, items) {
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const row = (item) =>
    columns.map(([, show, kind], place) =>
      h("td", { class: kind, "data-title": titles[place].textContent }, show(item)),
    );
  const rows = items.map((item) => h("tr", {}, row(item)));
  const content = [h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows)];
  return scroller(name, h("table", { class: columns.length > MOST_ACROSS && "many" }, content));
}

/** Its content is drawn when it is first open. Printing opens one of the class `printed`. */
export function folded(attributes, summary, draw) {
  const body = h("div", { class: "stack" });
  const ontoggle = () => body.hasChildNodes() || fill(body, draw());
  if (attributes.open) ontoggle();
  return h("details", { ...attributes, ontoggle }, h("summary", {}, summary), body);
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details.printed")) {
    details.open = true;
    details.dispatchEvent(new Event("toggle")); // the browser's own comes after the printing
  }
});

/** A card for each of the first scorecards, and the others folded away. */
export function firstScorecards(items, draw) {
  const rest = items.slice(FIRST_CARDS);
  const title = counted(rest.length, "more scorecard");
  return [
    items.slice(0, FIRST_CARDS).map(draw),
    rest.length > 0 && folded({ class: "printed" }, title, () => rest.map((item) => draw(item))),
  ];
}

/** Shows the `first` page of a list, and further ones on request. `load` takes a cursor. */
export function growing(first, load, show) {
  const [box, errors, items] = [h("div"), outlet(), [...first.items]];
  let { next } = first;
  const extend = async () => {
    const page = await load(next);
    items.push(...page.items);
    next = page.next;
    render();
  };
  const more = action("Show more", errors, extend);
  const render = () => {
    fill(box, show(items));
    more.hidden = !next;
  };
  render();
  return [box, more, errors];
}
