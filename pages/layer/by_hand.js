// Attention by hand. The arithmetic comes from by_hand.py, or where there is no server from by_hand_sheet.js.

import { html, svg } from "bertviz_core/ui/web/dom.js";
import { recomputed } from "./by_hand_sheet.js";
import { formatPoint, inputPlane, keyPlane, pixels, UNIT, valuePlane } from "./planes.js";

const SNAP = 0.5; // a drag or a key moves by this much, so the numbers stay round
const CONFIRM_TIMEOUT = 5000; // milliseconds for the server to confirm a move, before its own vectors are shown again
/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-SNAP, 0], ArrowRight: [SNAP, 0], ArrowUp: [0, SNAP], ArrowDown: [0, -SNAP] };

/** @typedef {(Node | string)[]} Cells */

/** Each title is a name and, under it, the rule. */
function sheet(/** @type {Cells[]} */ titles, /** @type {HTMLElement} */ body) {
  const heads = titles.map(([name, ...rule]) => html("th", { scope: "col" }, html("b", {}, name), ...rule));
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...heads)), body);
  return html("div", { class: "sheet", tabindex: 0 }, table);
}

const tableRow = (/** @type {string} */ name, /** @type {Cells} */ cells) =>
  html("tr", {}, html("th", { scope: "row" }, name), ...cells.map((cell) => html("td", {}, cell)));

class ByHandPanel {
  dragging = false;
  waiting = 0; // a timer, while a move is on its way

  /** @param {ShadowRoot} parent @param {ByHand} data @param {(vectors: string) => void} send */
  constructor(parent, data, send) {
    this.data = data;
    this.send = send;
    this.points = data.inputs;
    this.plane = inputPlane(data.limit);
    this.handles = data.words.map((word, at) => this.handle(word, at));
    this.boxes = data.words.map((word, at) => [0, 1].map((axis) => this.box(word, at, axis)));
    this.rows = data.words.map((word, at) => tableRow(word, [...this.boxes[at], "", "", ""]));
    this.plane.append(...this.handles);
    const titles = [["token"], ["a", "alive"], ["b", "vague"], ["q", "(b, b)"], ["k", "(a, −b)"], ["v", "(2a, b)"]];
    const first = html("section", {}, html("p", {}, html("b", {}, "Input → q, k, v."), " Drag a token, or type."));
    first.append(this.plane, sheet(titles, html("tbody", {}, ...this.rows)));
    this.scored = html("section");
    this.mixed = html("section");
    this.root = html("div", { class: "paper", "data-testid": "by-hand" }, first, this.scored, this.mixed);
    parent.append(this.root);
  }

  handle(/** @type {string} */ word, /** @type {number} */ at) {
    const node = svg("g", { class: "handle", tabindex: 0, role: "application", "data-word": word });
    node.append(svg("circle", { r: 24, class: "reach" }), svg("circle", { r: 17 }), svg("text", { y: 4 }, word));
    node.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false }); // the page stays still
    node.addEventListener("pointerdown", (event) => {
      node.setPointerCapture(event.pointerId);
      node.focus({ preventScroll: true });
      this.dragging = true;
    });
    node.addEventListener("pointermove", (event) => {
      if (!node.hasPointerCapture(event.pointerId)) return;
      const { x, y, width, height } = this.plane.getBoundingClientRect();
      const unit = (UNIT * width) / Number(this.plane.getAttribute("width"));
      const snapped = (/** @type {number} */ distance) => Math.round(distance / unit / SNAP) * SNAP;
      this.move(at, [snapped(event.clientX - x - width / 2), snapped(y + height / 2 - event.clientY)]);
    });
    node.addEventListener("lostpointercapture", () => {
      this.dragging = false;
      if (String(this.points) !== String(this.data.inputs)) this.submit();
    });
    node.addEventListener("keydown", (event) => {
      const by = ARROWS[event.key];
      if (!by) return;
      event.preventDefault();
      event.stopPropagation();
      this.move(at, [this.points[at][0] + by[0], this.points[at][1] + by[1]]);
    });
    return node;
  }

  box(/** @type {string} */ word, /** @type {number} */ at, /** @type {number} */ axis) {
    const { limit } = this.data;
    const rules = { type: "number", min: -limit, max: limit, step: 0.1, required: "required" };
    const box = /** @type {HTMLInputElement} */ (html("input", { ...rules, "aria-label": `${word}: ${"ab"[axis]}` }));
    box.addEventListener("change", () => {
      if (box.reportValidity()) this.move(at, /** @type {Point} */ (this.points[at].with(axis, box.valueAsNumber)));
    });
    box.addEventListener("blur", () => this.drawInputs()); // a refused entry is replaced by the current number
    box.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
    return box;
  }

  move(/** @type {number} */ at, /** @type {Point} */ to) {
    const { limit } = this.data;
    const point = /** @type {Point} */ (to.map((one) => Math.max(-limit, Math.min(limit, Number(one.toFixed(1))))));
    if (String(point) === String(this.points[at])) return;
    this.points = this.points.with(at, point);
    if (this.data.offline) return this.recompute();
    this.drawInputs();
    if (!this.dragging) this.submit(); // a whole drag is one step of history
  }

  recompute() {
    const { data, reading } = recomputed(this.data, this.points);
    const values = /** @type {Record<string, string>} */ (reading.values);
    const pieces = reading.template.split(/[{}]/).map((piece, at) => (at % 2 ? html("b", {}, values[piece]) : piece));
    document.querySelector(".st-key-by_hand_reading .reading")?.replaceChildren(...pieces);
    this.show(data);
  }

  /** All the vectors go each time, so none is lost when the server skips to the latest. */
  submit() {
    clearTimeout(this.waiting);
    this.waiting = setTimeout(() => {
      this.waiting = 0;
      this.show(this.data);
    }, CONFIRM_TIMEOUT);
    this.send(String(this.points));
  }

  drawInputs() {
    for (const [at, point] of this.points.entries()) {
      const [{ x, y }, handle] = [pixels(point), this.handles[at]];
      handle.setAttribute("transform", `translate(${x} ${y})`);
      handle.setAttribute("aria-label", `${this.data.words[at]} at ${formatPoint(point)}. The arrow keys move it.`);
      handle.classList.toggle("query-token", at === this.data.queryIndex);
      for (const [axis, box] of this.boxes[at].entries()) if (!box.matches(":focus")) box.value = String(point[axis]);
    }
    this.root.classList.toggle("behind", String(this.points) !== String(this.data.inputs));
  }

  show(/** @type {ByHand} */ data) {
    this.data = data;
    if (String(data.inputs) === String(this.points)) {
      clearTimeout(this.waiting);
      this.waiting = 0;
    }
    if (!this.waiting && !this.dragging) this.points = data.inputs;
    for (const [name, colour] of Object.entries(data.colours)) this.root.style.setProperty(`--${name}`, colour);
    for (const [at, row] of this.rows.entries())
      for (const [column, text] of data.projected[at].entries()) row.children[3 + column].textContent = text;
    const body = (/** @type {string[][]} */ rows) =>
      html("tbody", {}, ...rows.map((cells, at) => tableRow(data.words[at] ?? "sum", cells)));
    const asking = data.words[data.queryIndex];
    this.scored.replaceChildren(
      html("p", {}, html("b", {}, "q · k."), ` “${asking}” asks; the dots are keys.`),
      keyPlane(data),
      sheet([["token"], ["q · k", "multiply, then add"], ["score", "÷ √2"]], body(data.scored)),
    );
    const power = html("span", {}, "e", html("sup", {}, "score"));
    this.mixed.replaceChildren(
      html("p", {}, html("b", {}, "Softmax, weighted sum."), " Each value pulls by its weight."),
      valuePlane(data),
      sheet([["token"], [power], ["weight", "its share of the sum"], ["× value", "what it adds"]], body(data.mixed)),
    );
    this.drawInputs();
    this.root.dataset.drawn = String(data.inputs);
  }
}

/** @type {WeakMap<ShadowRoot, ByHandPanel>} */
const papers = new WeakMap();

/** @param {{data: ByHand, parentElement: ShadowRoot, setTriggerValue: (name: string, value: string) => void}} component */
export default function ({ data, parentElement, setTriggerValue }) {
  const send = (/** @type {string} */ vectors) => setTriggerValue("move", vectors);
  const paper = papers.get(parentElement) ?? new ByHandPanel(parentElement, data, send);
  papers.set(parentElement, paper);
  paper.send = send;
  paper.show(data);
}
