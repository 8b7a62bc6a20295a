// The pieces that pages are laid out with.

import { fill, h } from "../lib/dom.js";
import { attempt, outlet } from "./feedback.js";

/** `trail` and `tabs` are lists of [text, address]. */
export function heading({ title, trail = [], badges, about, actions, tabs }) {
  const [, current] = tabs?.findLast(([, href]) => location.hash.startsWith(href)) ?? [];
  const link = ([text, href]) => h("a", { href, "aria-current": href === current && "page" }, text);
  return h(
    "header",
    { class: "heading" },
    h(
      "div",
      { class: "titles" },
      trail.length > 0 && h("nav", { class: "trail", "aria-label": "Trail" }, trail.map(link)),
      h("div", { class: "row" }, h("h1", {}, title), badges),
      about && h("p", { class: "muted" }, about),
    ),
    h("div", { class: "row" }, actions, tabs && h("nav", { class: "tabs", "aria-label": "Pages" }, tabs.map(link))),
  );
}

export const card = (title, beside, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), beside), children);

export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);

export const muted = (...children) => h("p", { class: "muted" }, children);

export const caption = (...children) => h("p", { class: "caption" }, children);

/** In a legend: a sign, drawn by its class, and what it means. */
export const legendKey = (kind, text) => h("span", { class: "key tag" }, h("i", { class: kind }), text);

export const linkButton = (text, href, kind = "") => h("a", { class: `button ${kind}`, href }, text);

/** From [name, value, remark] triples. */
export function stats(...figures) {
  const figure = ([name, value, remark]) => h("div", {}, h("dt", {}, name), h("dd", {}, value, h("small", {}, remark)));
  return h("dl", { class: "stats" }, figures.map(figure));
}

/** From [name, value] pairs. One without a value is left out. */
export function facts(...pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

export const meter = (share, colour) =>
  h("span", { class: "meter", "aria-hidden": "true", "--share": share, "--colour": colour });

/** A box that scrolls, by keyboard too. */
export const scroller = (name, content) =>
  h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": name }, content);

/** Each column is [title, item => content, class]. */
export function table(name, columns, items) {
  const head = h(
    "tr",
    {},
    columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)),
  );
  const row = (item) =>
    h(
      "tr",
      {},
      columns.map(([, show, kind]) => h("td", { class: kind }, show(item))),
    );
  return scroller(name, h("table", {}, h("thead", {}, head), h("tbody", {}, items.map(row))));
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
  const more = h("button", { type: "button", onclick: () => attempt(more, errors, extend) }, "Show more");
  const render = () => {
    fill(box, show(items));
    more.hidden = !next;
  };
  render();
  return [box, more, errors];
}
