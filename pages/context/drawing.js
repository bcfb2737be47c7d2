// The parts of the word's picture: its marks and their labels, the small maps, and the chart of cosines.

import { html, svg } from "bertviz_core/ui/web/dom.js";

const SHAPES = {
  circle: "M-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0 -11 0",
  square: "M-5 -5h10v10h-10z",
  triangle: "M0 -6.5L6.5 5h-13z",
  diamond: "M0 -9L9 0L0 9L-9 0z",
};
const [LABEL_HEIGHT, MAX_LABELS] = [17, 7];

export const layerName = (/** @type {number} */ layer) => (layer ? `After layer ${layer}` : "Before layer 1");
export const decimals = (/** @type {number} */ value) => value.toFixed(2).replace("-", "−");
export const groupOf = (/** @type {WordMap} */ data, /** @type {number} */ use) => data.groups[data.membership[use]];
export const shape = (/** @type {UseGroup} */ group) => svg("path", { d: SHAPES[group.shape], fill: group.colour });
export const key = (/** @type {UseGroup} */ group) =>
  svg("svg", { width: 14, height: 14, viewBox: "-8 -8 16 16", "aria-hidden": "true" }, shape(group));
export const sentence = (/** @type {string[]} */ [before, word, after]) =>
  html("bdi", {}, before, html("mark", {}, word), after);

/** From the data's coordinates to pixels. One scale serves both axes and all layers. */
export function projection(
  /** @type {WordMap} */ data,
  /** @type {number} */ width,
  /** @type {number} */ height,
  /** @type {number} */ margin,
) {
  const [across, down] = [0, 1].map((axis) => {
    const values = data.points.flat().map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, extent: Math.max(high - low, 0.05) };
  });
  const scale = Math.min((width - 2 * margin) / across.extent, (height - 2 * margin) / down.extent);
  return (/** @type {number[]} */ [x, y]) => [
    width / 2 + scale * (x - across.middle),
    height / 2 + scale * (y - down.middle),
  ];
}

/** The word, with as many whole words around it as fit. */
function snippet(/** @type {string[]} */ [before, word, after], /** @type {number} */ room) {
  const left = Math.max(Math.ceil(room / 2), room - after.length);
  const start = before.length > left ? `…${before.slice(-left).replace(/^\S*\s/, "")}` : before;
  const right = room - Math.min(before.length, left);
  return start + word + (after.length > right ? `${after.slice(0, right).replace(/\s\S*$/, "")}…` : after);
}

/** Sentences beside the chosen mark, and beside as many others as can have one without covering anything. */
export function labels(
  /** @type {WordMap} */ data,
  /** @type {number[][]} */ places,
  /** @type {number} */ chosen,
  /** @type {number} */ width,
) {
  const taken = places.map(([x, y], use) =>
    use === chosen ? { left: x - 13, right: x + 13, y, reach: 20 } : { left: x - 6, right: x + 6, y, reach: 13 },
  );
  /** @type {SVGElement[]} */
  const drawn = [];
  const perGroup = data.groups.map(() => 0);
  for (const use of new Set([chosen, ...places.keys()])) {
    if (drawn.length === MAX_LABELS) break;
    if (perGroup[data.membership[use]] > MAX_LABELS / data.groups.length) continue;
    const [x, y] = places[use];
    const [chosenX, chosenY] = places[chosen];
    if (use !== chosen && Math.hypot(x - chosenX, y - chosenY) < 26) continue; // it would seem to name the chosen one
    // Outwards, so that the gap between two senses stays clear.
    const sides = data.groups.length > 1 ? [x < width / 2] : [x < width / 2, x >= width / 2];
    const tries = [30, 20, 12].flatMap((room) => {
      const text = snippet(data.uses[use], room);
      const length = [...text].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 13 : 6.2), 0);
      return sides.map((toTheLeft) => ({ text, length, left: toTheLeft ? x - 14 - length : x + 14 }));
    });
    const found = tries.find(
      ({ left, length }) =>
        left > 2 &&
        left + length < width - 2 &&
        taken.every((box) => box.right < left || box.left > left + length || Math.abs(box.y - y) > box.reach),
    );
    if (!found) continue;
    const { text, length, left } = found;
    taken.push({ left, right: left + length, y, reach: LABEL_HEIGHT });
    perGroup[data.membership[use]]++;
    const place = left < x ? { x: x - 14, class: "end" } : { x: x + 14, class: "" };
    drawn.push(svg("text", { ...place, y, "font-weight": use === chosen ? 700 : 400 }, text));
  }
  return drawn;
}

export function smallMap(
  /** @type {WordMap} */ data,
  /** @type {number} */ layer,
  /** @type {number} */ width,
  /** @type {number} */ height,
) {
  const place = projection(data, width, height, 5);
  const marks = data.points[layer].map((point, use) =>
    svg("g", { transform: `translate(${place(point)}) scale(0.4)` }, shape(groupOf(data, use))),
  );
  return svg("svg", { width, height, "aria-hidden": "true" }, ...marks);
}

export function cosineChart(
  /** @type {WordMap} */ data,
  /** @type {number} */ current,
  /** @type {number} */ width,
  /** @type {(layer: number) => void} */ choose,
) {
  const [height, left, top, last] = [142, 32, 8, data.points.length - 1];
  const [right, bottom] = [width - 10, height - 34];
  const low = Math.min(0.8, Math.floor(5 * Math.min(...data.curves.flatMap(([, values]) => values))) / 5);
  const x = (/** @type {number} */ layer) => left + ((right - left) * layer) / last;
  const y = (/** @type {number} */ value) => top + ((bottom - top) * (1 - value)) / (1 - low);
  const grid = [low, (low + 1) / 2, 1].flatMap((value) => [
    svg("line", { x1: left, x2: right, y1: y(value), y2: y(value), class: "rule" }),
    svg("text", { x: left - 6, y: y(value), class: "end" }, value.toFixed(1).replace("-", "−")),
  ]);
  const lines = data.curves.flatMap(([, values], index) => [
    svg("polyline", { points: values.map((value, at) => [x(at), y(value)]).join(" "), class: `curve n${index}` }),
    svg("circle", { cx: x(current), cy: y(values[current]), r: 4, class: `now n${index}` }),
  ]);
  const step = (right - left) / last;
  const columns = data.points.map((_, layer) => {
    const about = data.curves.map(([name, values]) => `${name} ${decimals(values[layer])}`).join(", ");
    const numbered = layer % Math.ceil(22 / step) === 0;
    return svg(
      "g",
      { class: "column", onclick: () => choose(layer) },
      svg("title", {}, `${layerName(layer)}: ${about}`),
      svg("rect", { x: x(layer) - step / 2, y: 0, width: step, height: bottom + 18 }),
      svg("text", { x: x(layer), y: bottom + 11, class: "middle" }, numbered ? String(layer) : ""),
    );
  });
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": `${data.chartTitle}, by layer` },
    ...grid,
    svg("line", { x1: x(current), x2: x(current), y1: top, y2: bottom, class: "cursor" }),
    ...lines,
    ...columns,
    svg("text", { x: (left + right) / 2, y: height - 7, class: "middle" }, "layers passed"),
  );
}
