// Select words of the output, and the input lights up by each span's effect on them.

import { button, html, shortened } from "bertviz_core/ui/web/dom.js";

const MAX_TINT = 0.46; // beyond this, the text on it has too little contrast
const MIN_SCALE = 1; // so that effects which are all tiny look tiny
const MAX_NUMBERED = 16; // of more spans than this, only the strong ones show their number

const signed = (/** @type {number} */ value) => {
  const digits = Math.abs(value).toFixed(2);
  return Number(digits) ? `${value < 0 ? "−" : "+"}${digits}` : digits;
};

/** From its logarithm, since a long output's probability is too small for a float. */
function probability(/** @type {number} */ logProb) {
  if (logProb > Math.log(0.9995)) return ">0.999";
  if (logProb >= Math.log(0.001)) return Math.exp(logProb).toFixed(3);
  if (logProb > Math.log(1e-6)) return Math.exp(logProb).toPrecision(2);
  const power = Math.floor(logProb / Math.LN10);
  const [digit, carry] = (10 ** (logProb / Math.LN10 - power)).toExponential(0).split("e");
  return `${digit}e−${-power - Number(carry)}`;
}

/** A group is one stop for the Tab key, and the arrow keys move within it. */
function moveFocus(/** @type {Event} */ event) {
  if (!(event instanceof KeyboardEvent)) return;
  const [group, own] = /** @type {HTMLElement[]} */ ([event.currentTarget, event.target]);
  const items = /** @type {HTMLElement[]} */ ([...group.querySelectorAll("[role=button]")]);
  const at = items.indexOf(own);
  const to = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1 }[event.key];
  if (event.key === "Enter" || event.key === " ")
    own.dispatchEvent(new MouseEvent("click", { shiftKey: event.shiftKey }));
  else if (to === undefined) return;
  else items[to]?.focus();
  event.preventDefault();
  event.stopPropagation();
}

class CausesPicture {
  /** @type {Set<number>} */
  selected = new Set();
  anchor = 0; // the word that was clicked last
  /** @type {number | null} */
  opened = null;
  sent = ""; // the choice that the server has yet to echo
  send = (/** @type {object} */ _choice) => {};

  constructor(/** @type {ShadowRoot} */ parent, /** @type {Causes} */ data) {
    this.parent = parent;
    this.data = data;
    const group = (/** @type {string} */ look, /** @type {string} */ name) =>
      html("p", { class: look, role: "group", dir: "auto", "aria-label": name, onkeydown: moveFocus });
    this.input = group("text input", "The input. The arrow keys read each part's effect.");
    this.inner = group("text inner", "The words of one sentence. The arrow keys read each one's effect.");
    this.output = group("text output", "The output. The arrow keys move, and Enter selects a word.");
    this.headings = [html("p", { class: "heading" }), html("p", { class: "heading" }), html("p", { class: "heading" })];
    this.legend = html("p", { class: "legend" });
    this.readout = html("div", { class: "readout", role: "status" });
    this.all = button("all", "Select all", () => this.choose(this.data.words.keys(), this.opened));
    this.root = html(
      "div",
      { class: "causes", "data-testid": "causes" },
      html("div", { class: "side" }, this.headings[0], this.input, this.headings[1], this.inner, this.legend),
      html(
        "div",
        { class: "side" },
        html("div", { class: "top" }, this.headings[2], this.all),
        this.output,
        this.readout,
      ),
    );
    this.root.addEventListener("pointerleave", () => this.drawReadout());
    parent.append(this.root);
  }

  total(/** @type {number[]} */ byWord) {
    return [...this.selected].reduce((sum, word) => sum + byWord[word], 0);
  }

  /** The first click picks one word out of all. Later ones add or drop a word, and Shift adds a stretch. */
  clickWord(/** @type {number} */ word, /** @type {boolean} */ stretch) {
    const count = this.data.words.length;
    const next = new Set(this.selected.size === count ? [] : this.selected);
    if (stretch) for (let at = Math.min(word, this.anchor); at <= Math.max(word, this.anchor); at++) next.add(at);
    else if (!next.delete(word)) next.add(word);
    this.anchor = word;
    this.choose(next.size ? next : this.data.words.keys(), this.opened);
  }

  choose(/** @type {Iterable<number>} */ words, /** @type {number | null} */ opened) {
    const choice = { words: [...words].sort((a, b) => a - b), sentence: opened };
    [this.selected, this.opened] = [new Set(choice.words), opened];
    this.draw();
    if (this.data.offline) return;
    this.sent = JSON.stringify(choice.words);
    this.send(choice);
  }

  tint(/** @type {number} */ share) {
    const opacity = Math.round(255 * MAX_TINT * Math.min(1, Math.abs(share)));
    return this.data.colours[share < 0 ? "negative" : "positive"] + opacity.toString(16).padStart(2, "0");
  }

  /** @type {(spans: CauseSpan[], kind: string, limit: number, onclick: (at: number) => void) => (Node | string)[]} */
  drawSpans(spans, kind, limit, onclick) {
    return spans.flatMap((span, at) => {
      const [effect, text] = [this.total(span.effects), span.text.trimEnd()];
      const strong = Math.abs(effect) > limit / 5;
      const numbered = strong || (kind === "span" && this.data.unit === "sentence" && spans.length <= MAX_NUMBERED);
      const isOpen = kind === "span" && at === this.opened;
      const point = () => this.drawReadout(span);
      const attributes = {
        id: `${kind}-${at}`,
        class: `span${effect < -limit / 50 ? " against" : ""}${isOpen ? " open" : ""}`,
        role: "button",
        tabindex: at ? -1 : 0,
        style: `background-color:${this.tint(effect / limit)}`,
        "aria-expanded": kind === "span" && this.data.canOpen ? String(isOpen) : "",
        onclick: () => onclick(at),
        onpointerenter: point,
        onfocus: point,
      };
      const number = numbered ? html("bdi", { class: "number", dir: "ltr" }, signed(effect)) : "";
      return [html("span", attributes, text, number), span.text.slice(text.length)];
    });
  }

  strongest() {
    const effects = this.data.spans.map((span) => this.total(span.effects));
    return effects.indexOf(Math.max(...effects));
  }

  drawReadout(span = this.data.spans[this.opened ?? this.strongest()]) {
    const [whole, effect] = [this.total(this.data.words.map((word) => word.logProb)), this.total(span.effects)];
    const without = Math.min(0, whole - effect);
    /** @type {(label: (Node | string)[], logProb: number) => HTMLElement[]} */
    const row = (label, logProb) => [
      html("span", { class: "label" }, ...label),
      html("span", { class: "bar" }, html("i", { style: `width:${100 * Math.exp(logProb)}%` })),
      html("b", {}, probability(logProb)),
    ];
    this.readout.replaceChildren(
      html("span", { class: "title" }, "The probability of the selected words"),
      ...row(["With the whole input"], whole),
      ...row(["Without “", html("bdi", {}, shortened(span.text.trim(), 60)), `” (effect ${signed(effect)})`], without),
    );
  }

  draw() {
    const { data, root } = this;
    const focused = this.parent.activeElement?.id;
    const inner = this.opened === data.opened ? data.inner : [];
    const limit = Math.max(MIN_SCALE, ...[...data.spans, ...inner].map((span) => Math.abs(this.total(span.effects))));
    for (const [name, colour] of Object.entries(data.colours)) root.style.setProperty(`--${name}`, colour);
    const open = (/** @type {number} */ at) =>
      data.canOpen && this.choose(this.selected, at === this.opened ? null : at);
    this.input.replaceChildren(...this.drawSpans(data.spans, "span", limit, open));
    this.inner.replaceChildren(...this.drawSpans(inner, "inner", limit, () => {}));
    this.output.replaceChildren(
      ...data.words.flatMap(({ text, before }, at) => {
        const onclick = (/** @type {Event} */ event) => this.clickWord(at, /** @type {MouseEvent} */ (event).shiftKey);
        const state = { tabindex: at ? -1 : 0, "aria-pressed": String(this.selected.has(at)) };
        return [
          at ? before : "",
          html("span", { id: `word-${at}`, class: "word", role: "button", ...state, onclick }, text),
        ];
      }),
    );
    const hint = (/** @type {string} */ words) => html("span", { "data-no-export": "true" }, words);
    this.headings[0].replaceChildren(
      html("b", {}, "The input"),
      hint(data.canOpen ? " · click a sentence for its words" : ""),
    );
    this.headings[1].replaceChildren(html("b", {}, "The marked sentence, word by word"));
    this.headings[2].replaceChildren(html("b", {}, data.heading), hint(" · click its words"));
    this.inner.hidden = this.headings[1].hidden = !inner.length;
    const ramp = html("i", {
      style: `background:linear-gradient(90deg, ${[-1, -0.001, 0, 1].map((one) => this.tint(one))})`,
    });
    const low = html("span", { class: "against" }, signed(-limit));
    this.legend.replaceChildren("Effect: the fall in log-probability without it", low, ramp, signed(limit));
    this.drawReadout();
    if (focused) this.parent.getElementById(focused)?.focus({ preventScroll: true });
    root.dataset.drawn = `${this.selected.size}:${data.spans.length}:${inner.length}`;
  }

  update(/** @type {Causes} */ data, /** @type {boolean} */ first) {
    const isNew = first || data.id !== this.data.id;
    this.data = data;
    if (isNew || !this.sent || this.sent === JSON.stringify(data.selected)) {
      [this.selected, this.opened, this.sent] = [new Set(data.selected), data.opened, ""];
    }
    this.draw();
    const shown = /** @type {HTMLElement} */ (this.input.children[this.opened ?? this.strongest()]);
    if (isNew) this.input.scrollTop = shown.offsetTop - this.input.clientHeight / 3;
  }
}

/** @type {WeakMap<ShadowRoot, CausesPicture>} */
const pictures = new WeakMap();

/** @param {{data: Causes, parentElement: ShadowRoot, setTriggerValue: (name: string, value: object) => void}} component */
export default function ({ data, parentElement, setTriggerValue }) {
  const known = pictures.get(parentElement);
  const picture = known ?? new CausesPicture(parentElement, data);
  pictures.set(parentElement, picture);
  picture.send = (choice) => setTriggerValue("choose", choice);
  picture.update(data, !known);
}
