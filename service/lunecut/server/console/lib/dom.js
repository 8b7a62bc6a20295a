// Elements are built here and never parsed from HTML, so whatever a user named stays text.

const SVG = "http://www.w3.org/2000/svg";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function assemble(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** An attribute `onclick` is a listener and `--size` a CSS variable. A child that is null, false or "" is left out. */
export const h = (tag, attributes, ...children) => assemble(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) => assemble(document.createElementNS(SVG, tag), attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export const link = (path, text, kind) => h("a", { href: `#${path}`, class: kind }, text);

export const button = (text, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, text);

/** Resolves to the `value` of the button that closes the dialog, or to "" if the reader escapes. */
export function modal(title, ...content) {
  const form = h("form", { method: "dialog", class: "stack" }, h("h2", {}, title), content);
  const dialog = document.body.appendChild(h("dialog", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue))).finally(() => dialog.remove());
}

/** Resolves once the element is on the screen, or nearly. */
export const whenNear = (element) =>
  new Promise((resolve) => {
    const onChange = (entries) => entries.some((entry) => entry.isIntersecting) && resolve();
    new IntersectionObserver(onChange, { rootMargin: "300px" }).observe(element);
  });

let made = 0;
export const newId = () => `id${++made}`;

export function go(path) {
  if (location.hash === `#${path}`) reload();
  else location.hash = path;
}

export const reload = () => dispatchEvent(new Event("hashchange"));

/** Runs `work` once at a time. Calls made meanwhile become one more run, and all resolve when that has ended. */
export function coalesced(work) {
  let running;
  let isWanted = false;
  const run = async () => {
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      running = null;
    }
  };
  return () => {
    isWanted = true;
    return (running ??= run());
  };
}
