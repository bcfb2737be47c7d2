// The three drawings of attention by hand: the inputs, the query among the keys, and the output among the values.

import { svg } from "bertviz_core/ui/web/dom.js";

export const UNIT = 43; // pixels for a step of 1
const HEIGHT = 228;

/** The origin is the drawing's centre. */
export const pixels = (/** @type {Point} */ [across, up]) => ({ x: across * UNIT, y: -up * UNIT });
export const formatPoint = (/** @type {Point} */ point) =>
  `(${point.map((one) => Number(one.toFixed(2))).join(", ")})`.replaceAll("-", "−");

/** @type {(from: Point, to: Point, attributes: Attributes) => SVGElement} */
function segment(from, to, attributes) {
  const [start, end] = [pixels(from), pixels(to)];
  return svg("line", { x1: start.x, y1: start.y, x2: end.x, y2: end.y, ...attributes });
}

/** @type {(text: string, x: number, y: number, look?: string) => SVGElement} */
const caption = (text, x, y, look = "") => svg("text", { x, y, class: look }, text);

/** Squared paper that reaches `across` and `up` from the origin. */
export function plane(/** @type {number} */ across, /** @type {number} */ up, /** @type {string} */ name) {
  const width = 2 * across * UNIT + 40;
  const box = { viewBox: `${-width / 2} ${-HEIGHT / 2} ${width} ${HEIGHT}`, width, height: HEIGHT };
  const paper = svg("svg", { ...box, role: "group", "aria-label": name });
  for (let at = -across; at <= across; at++)
    paper.append(segment([at, -up], [at, up], { class: at ? "grid" : "axis" }));
  for (let at = -up; at <= up; at++)
    paper.append(segment([-across, at], [across, at], { class: at ? "grid" : "axis" }));
  paper.append(caption(String(across), across * UNIT + 8, 4, "tick"), caption(String(up), -7, -up * UNIT + 13, "tick"));
  return paper;
}

export function inputPlane(/** @type {number} */ limit) {
  const [paper, edge] = [plane(limit, limit, "The tokens' vectors"), limit * UNIT];
  paper.append(
    caption("a: alive", edge + 28, 20, "tick"),
    caption("lifeless", -edge - 27, 4, "tick"),
    caption("b: vague", 0, -edge - 12, "tick"),
    caption("definite", 0, edge + 22, "tick"),
  );
  return paper;
}

/** Named dots. Where several are close, their names stand side by side. */
function dots(/** @type {ByHand} */ { words, queryIndex }, /** @type {Point[]} */ points, below = false) {
  return points.flatMap((point, at) => {
    const { x, y } = pixels(point);
    const crowd = points.flatMap(([a, b], other) => (Math.hypot(a - point[0], b - point[1]) < 0.55 ? [other] : []));
    const aside = 30 * (crowd.indexOf(at) - (crowd.length - 1) / 2);
    const look = at === queryIndex ? "query-token" : "";
    const dot = svg(
      "circle",
      { cx: x, cy: y, r: 5, class: look },
      svg("title", {}, `${words[at]} ${formatPoint(point)}`),
    );
    return [dot, caption(words[at], x + aside, y + (below && point[1] < 0 ? 20 : -9), `name ${look}`)];
  });
}

export function keyPlane(/** @type {ByHand} */ data) {
  const paper = plane(data.limit, data.limit, "The query as an arrow, and the keys as dots");
  const { x, y } = pixels(data.query);
  const turned = `translate(${x} ${y}) rotate(${(Math.atan2(y, x) * 180) / Math.PI})`;
  const tip = svg("path", { d: "M-2 0l-13 -6v12z", transform: turned, class: "tip" });
  const arrow = svg("g", {}, segment([0, 0], data.query, { class: "query" }), x || y ? tip : "");
  arrow.append(svg("title", {}, `query ${formatPoint(data.query)}`));
  paper.append(arrow, ...dots(data, data.keys), caption("query", x / 2 + 25, y / 2 + 14, "name mix"));
  return paper;
}

export function valuePlane(/** @type {ByHand} */ data) {
  const paper = plane(2 * data.limit, data.limit, "The values as a triangle, and the output inside it");
  const corners = data.values.map(pixels).map(({ x, y }) => `${x},${y}`);
  const pulls = data.values.map((value, at) =>
    segment(data.mix, value, { class: "pull", "stroke-width": 0.5 + 8 * data.weights[at] }),
  );
  const { x, y } = pixels(data.mix);
  const mix = svg("path", { d: `M${x} ${y - 8}l8 8l-8 8l-8 -8z`, class: "tip ringed" });
  mix.append(svg("title", {}, `output ${formatPoint(data.mix)}`));
  paper.append(svg("polygon", { points: corners.join(" ") }), ...pulls, ...dots(data, data.values, true), mix);
  paper.append(caption("output", x + (x > 3 * UNIT ? -34 : 32), y + (data.mix[1] > 0 ? 16 : -7), "name mix"));
  return paper;
}
