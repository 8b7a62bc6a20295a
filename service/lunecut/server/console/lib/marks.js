// Each class has a colour and a shape, so that no picture rests on colour alone.

import { h, svg } from "./dom.js";

// After Okabe and Ito's palette. Eight colours and seven shapes give 56 different marks.
const COLOURS = ["#2b83c6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8b6fd6", "#8c8c5a"];
const SHAPES = Object.entries({
  circle: "M1 6a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  "triangle-up": "M6 .8l5.8 10H.2z",
  square: "M1.5 1.5h9v9h-9z",
  diamond: "M6 0l6 6-6 6-6-6z",
  "triangle-down": "M6 11.2L.2 1.2h11.6z",
  cross: "M4 .5h4V4h3.5v4H8v3.5H4V8H.5V4H4z",
  star: "M6 0l1.7 4.1L12 4.4 8.7 7.3l1 4.4L6 9.3l-3.7 2.4 1-4.4L0 4.4l4.3-.3z",
});

export class Marks {
  /** Sorted, so that a class keeps its mark from page to page. */
  constructor(labels) {
    this.places = new Map([...labels].sort().map((label, place) => [label, place]));
  }

  get doRepeat() {
    return this.places.size > COLOURS.length * SHAPES.length;
  }

  of(label) {
    if (!this.places.has(label)) this.places.set(label, this.places.size);
    const place = this.places.get(label);
    const [symbol, path] = SHAPES[place % SHAPES.length];
    return { colour: COLOURS[place % COLOURS.length], symbol, path };
  }

  /** The label, led by its mark. */
  tag(label) {
    const { colour, path } = this.of(label);
    const mark = svg("svg", { viewBox: "0 0 12 12", "aria-hidden": "true" }, svg("path", { d: path, fill: colour }));
    return h("span", { class: "tag" }, mark, h("bdi", {}, label));
  }
}
