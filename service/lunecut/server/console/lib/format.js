// Numbers, times and names as people read them.

export const NONE = "–";
export const DAY = 86_400_000;

export const sum = (items, read = (item) => item) => items.reduce((total, item) => total + read(item), 0);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const fixed = (number) => (number == null ? NONE : number.toFixed(3));
export const twoPlaces = (number) => number?.toFixed(2);
export const exact = (number) => String(number).replace("-", "−");
export const when = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const sentenceCase = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** Nearly all is never rounded to all, nor nearly none to none. */
export function percent(share, digits = 1) {
  if (share == null) return NONE;
  const [shown, least] = [+(100 * share).toFixed(digits), 10 ** -digits];
  if (shown === 100 && share < 1) return `>${100 - least}%`;
  return shown === 0 && share > 0 ? `<${least}%` : `${shown}%`;
}

/** A table's cell. Digits before the point are never rounded away. */
export function cell(value) {
  if (typeof value !== "number") return value ?? NONE;
  return String(Math.abs(value) < 1e4 ? +value.toPrecision(5) : +value.toFixed(1));
}

/** A scorecard's points. */
export const points = (number) => exact(+(Math.abs(number) < 1 ? number.toPrecision(2) : number.toFixed(1)));

export const signed = (number, format) => `${number < 0 ? "−" : "+"}${format(Math.abs(number))}`;

export const rangeText = (range, format) => range && `${format(range.low)} to ${format(range.high)}`;

/** ISO 8601, from days since 1970. */
export const dateText = (days) => new Date(days * DAY).toJSON()?.slice(0, 19).replace("T00:00:00", "") ?? NONE;

/** Those that are not false, null or empty, as one text. */
export const sentences = (...texts) => texts.filter(Boolean).join(" ");

export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export const commonestFirst = (counts) => Object.entries(counts).sort((a, b) => b[1] - a[1]);
