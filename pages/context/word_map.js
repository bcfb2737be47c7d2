// The uses of one word on a map that plays through the layers. Every layer is in the data, so none needs the server.

import { button, html, svg } from "bertviz_core/ui/web/dom.js";
import {
  cosineChart,
  decimals,
  groupOf,
  key,
  labels,
  layerName,
  projection,
  sentence,
  shape,
  smallMap,
} from "./drawing.js";

const [SIDE, MIN_WIDE, MAP_HEIGHT, SMALL_HEIGHT] = [370, 760, 310, 52]; // pixels
const [FIRST_STEP, STEP, REPORT_DELAY] = [1800, 900, 500]; // milliseconds

const stateKey = (/** @type {MapState} */ { after, use }) => `${after}:${use}`;

class WordPicture {
  timer = 0;
  reportTimer = 0;
  drawnWidth = 0;
  /** @type {Set<string>} States that were reported, and that the server has yet to send back. */
  reported = new Set();
  /** @type {SVGElement[]} */
  marks = [];

  constructor(
    /** @type {ShadowRoot} */ parent,
    /** @type {WordMap} */ data,
    /** @type {(state: MapState) => void} */ report,
  ) {
    this.parent = parent;
    this.data = data;
    this.report = report;
    this.state = data.state;
    this.title = html("b", { class: "title" });
    this.legend = html("span", { class: "legend" });
    this.playButton = button("play", "", () => this.togglePlay(), "primary");
    this.playButton.dataset.toggle = "true";
    this.slider = /** @type {HTMLInputElement} */ (
      html("input", {
        type: "range",
        min: 0,
        "aria-label": "Layer",
        oninput: () => this.go({ after: this.slider.valueAsNumber }),
      })
    );
    this.map = html("div", { class: "map" });
    this.names = svg("g");
    this.strip = html("div", { class: "strip" });
    this.side = html("div", { class: "side" });
    const bar = html("div", { class: "bar" }, this.playButton, this.slider, this.title, this.legend);
    const main = html("div", {}, bar, this.map, this.strip);
    this.root = html("div", { class: "words", "data-testid": "word-map" }, main, this.side);
    parent.append(this.root);
    new ResizeObserver(() => this.root.clientWidth !== this.drawnWidth && this.build()).observe(this.root);
  }

  get lastLayer() {
    return this.data.points.length - 1;
  }

  get isNarrow() {
    return this.drawnWidth < MIN_WIDE;
  }

  get mapWidth() {
    return this.isNarrow ? this.drawnWidth : this.drawnWidth - SIDE - 20;
  }

  togglePlay() {
    if (this.timer) this.go({});
    else this.go({ after: 0 }, true);
  }

  /** Once the picture rests, the server is told, so that the link shows the same. */
  go(/** @type {Partial<MapState>} */ changes, playing = false) {
    clearTimeout(this.timer);
    clearTimeout(this.reportTimer);
    this.state = { ...this.state, ...changes };
    const { after } = this.state;
    const next = () => this.root.isConnected && this.go({ after: after + 1 }, true);
    this.timer = playing && after < this.lastLayer ? setTimeout(next, after ? STEP : FIRST_STEP) : 0;
    if (!this.timer && !this.data.offline)
      this.reportTimer = setTimeout(() => {
        if (!this.root.isConnected || (!this.reported.size && stateKey(this.state) === stateKey(this.data.state)))
          return;
        this.reported.add(stateKey(this.state));
        this.report(this.state);
      }, REPORT_DELAY);
    this.draw();
  }

  /** New data keeps the reader's place, unless it has other uses or the link has changed, as with Back. */
  receive(/** @type {WordMap} */ data) {
    const sameUses = JSON.stringify([data.uses, data.points]) === JSON.stringify([this.data.uses, this.data.points]);
    const sameColours = data.colours.panel === this.data.colours.panel;
    const isEcho = this.reported.has(stateKey(data.state));
    if (!sameUses || (!isEcho && stateKey(data.state) !== stateKey(this.data.state))) {
      clearTimeout(this.timer);
      clearTimeout(this.reportTimer);
      Object.assign(this, { timer: 0, state: data.state });
    }
    if (stateKey(data.state) === stateKey(this.state)) this.reported.clear();
    this.data = data;
    if (sameUses && sameColours && this.drawnWidth) this.draw();
    else this.build();
  }

  /** What lasts from layer to layer: the marks stay, so that they can glide. */
  build() {
    const { data, root } = this;
    this.drawnWidth = root.clientWidth;
    if (!this.drawnWidth) return;
    root.classList.toggle("narrow", this.isNarrow);
    for (const [name, colour] of Object.entries(data.colours)) root.style.setProperty(`--${name}`, colour);
    this.slider.max = String(this.lastLayer);
    const named = data.groups.filter(({ name }) => name);
    this.legend.replaceChildren(...named.map((group) => html("span", {}, key(group), group.name)));
    this.marks = data.uses.map((parts, use) =>
      svg(
        "g",
        { class: "use", onclick: () => this.go({ use }) },
        svg("title", {}, parts.join("")),
        svg("circle", { r: 11 }),
        shape(groupOf(data, use)),
      ),
    );
    const about = "A map of the word's uses. The list beside it gives each one's nearest uses.";
    const size = { width: this.mapWidth - 2, height: MAP_HEIGHT, role: "img", "aria-label": about };
    this.map.replaceChildren(svg("svg", size, this.names, ...this.marks));
    const count = Math.min(this.lastLayer + 1, this.isNarrow ? 4 : 7);
    const width = Math.min(130, Math.floor(this.mapWidth / count) - 8);
    const smallMaps = Array.from({ length: count }, (_, at) => {
      const layer = Math.round((at * this.lastLayer) / (count - 1));
      const attributes = { type: "button", "data-layer": layer, onclick: () => this.go({ after: layer }) };
      const name = layer ? `layer ${layer}` : "embedding";
      return html("button", attributes, smallMap(data, layer, width, SMALL_HEIGHT), name);
    });
    this.strip.replaceChildren(...smallMaps);
    this.draw();
  }

  draw() {
    if (!this.drawnWidth) return;
    const [{ data }, { after, use }, focused] = [this, this.state, this.parent.activeElement?.id];
    const places = data.points[after].map(projection(data, this.mapWidth - 2, MAP_HEIGHT - 14, 16));
    for (const [at, mark] of this.marks.entries()) {
      mark.setAttribute("transform", `translate(${places[at]})`);
      mark.classList.toggle("chosen", at === use);
    }
    const share = `This flat map (PCA) shows ${Math.round(100 * data.explained[after])}% of how the uses differ.`;
    this.names.replaceChildren(
      svg("g", { class: "labels" }, ...(this.timer ? [] : labels(data, places, use, this.mapWidth))),
      svg("text", { x: 8, y: MAP_HEIGHT - 9 }, data.uses.length > 3 ? share : ""),
    );
    this.title.textContent = layerName(after);
    this.playButton.textContent = this.timer ? "Pause" : "▶ Play the layers";
    this.slider.value = String(after);
    this.slider.setAttribute("aria-valuetext", layerName(after));
    for (const small of this.strip.children)
      small.setAttribute("aria-pressed", String(small.getAttribute("data-layer") === String(after)));
    this.side.replaceChildren(this.neighbours(), this.chart());
    if (focused) this.parent.getElementById(focused)?.focus({ preventScroll: true });
    this.root.dataset.drawn = `${data.uses.length}:${stateKey(this.state)}`;
  }

  neighbours() {
    const [{ data }, { after, use }, count] = [this, this.state, this.data.uses.length];
    const turns = Object.entries({ "Previous use": count - 1, "Next use": 1 }).map(([label, by], at) => {
      const turn = button(`turn-${at}`, "‹›"[at], () => this.go({ use: (use + by) % count }));
      turn.setAttribute("aria-label", label);
      return turn;
    });
    const rows = data.nearest[after][use].map((other, rank) => {
      const group = groupOf(data, other);
      return html(
        "button",
        { type: "button", id: `near-${rank}`, title: group.name, onclick: () => this.go({ use: other }) },
        html("b", {}, decimals(data.cosines[after][use][rank])),
        key(group),
        sentence(data.uses[other]),
      );
    });
    const chosen = html("p", { class: "subject" }, key(groupOf(data, use)), sentence(data.uses[use]));
    if (!rows.length) return chosen;
    const heading = html("div", { class: "bar" }, html("b", {}, "The nearest uses, by cosine, to"), ...turns);
    return html("div", { class: "nearest" }, heading, chosen, ...rows);
  }

  chart() {
    const [{ data }, { after }] = [this, this.state];
    const values = data.curves.map(([name, curve], index) =>
      html("span", {}, html("i", { class: `n${index}` }), `${name} `, html("b", {}, decimals(curve[after]))),
    );
    return html(
      "div",
      {},
      html("b", {}, data.chartTitle),
      html("p", { class: "legend means" }, ...values),
      cosineChart(data, after, this.isNarrow ? this.drawnWidth : SIDE, (layer) => this.go({ after: layer })),
    );
  }
}

/** @type {WeakMap<ShadowRoot, WordPicture>} */
const wordPictures = new WeakMap();

/** @param {{data: WordMap, parentElement: ShadowRoot, setTriggerValue: (name: string, value: object) => void}} component */
export default function ({ data, parentElement, setTriggerValue }) {
  const report = (/** @type {MapState} */ state) => setTriggerValue("click", state);
  const picture = wordPictures.get(parentElement) ?? new WordPicture(parentElement, data, report);
  wordPictures.set(parentElement, Object.assign(picture, { report }));
  picture.receive(data);
}
