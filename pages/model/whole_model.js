// The whole model in one picture, and "Play it through". Playing happens in the browser alone; a click goes to the server.

import { button, html } from "bertviz_core/ui/web/dom.js";
import { computeLayout, diagram, PANEL_WIDTH } from "./diagram.js";
import { answers, card, headings, linkTable, openedLayer } from "./panels.js";

const [SIDE_WIDTH, MIN_WIDE_WIDTH] = [222, 720]; // pixels: the answers' column, and the least width for the wide layout
const READING_SPEED = 19; // characters a second
const WHOLE = -1; // as a stage: everything is shown

class Picture {
  stage = WHOLE;
  timer = 0;
  drawnWidth = 0;
  /** @type {((changes: object) => boolean) | undefined} Without a server: whether a click was computed ahead. */
  offered;

  constructor(/** @type {ShadowRoot} */ parent, /** @type {WholeModel} */ data, /** @type {Send} */ click) {
    this.parent = parent;
    this.data = data;
    this.click = click;
    this.body = html("div", { "data-toggle": "true" });
    this.controls = html("div", { class: "actions" });
    this.caption = html("p", { class: "told", "aria-live": "polite" });
    this.table = html(
      "details",
      { "data-no-export": "true" },
      html("summary", {}, "The links as a table"),
      html("div", { "data-toggle": "true" }),
    );
    const foot = html("div", { class: "foot" }, this.controls, this.caption, this.table);
    const onkeydown = (/** @type {Event} */ event) => this.key(/** @type {KeyboardEvent} */ (event));
    this.root = html("div", { class: "whole", "data-testid": "whole-model", onkeydown }, this.body, foot);
    parent.append(this.root);
    new ResizeObserver(() => this.root.clientWidth !== this.drawnWidth && this.draw()).observe(this.root);
  }

  key(/** @type {KeyboardEvent} */ event) {
    const by = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (event.key === "Escape") this.goTo(WHOLE);
    else if (by && this.step(by)) event.preventDefault();
  }

  /** @returns {boolean} whether there was a stage to go to */
  step(/** @type {number} */ by) {
    const next = this.stage + by;
    if (next < WHOLE || next >= this.data.stages.length) return false;
    this.goTo(next);
    return true;
  }

  goTo(/** @type {number} */ stage, playing = false) {
    clearTimeout(this.timer);
    const { stages } = this.data;
    const seconds = (stages[stage]?.[0].length ?? 0) / READING_SPEED;
    this.stage = stage;
    this.timer =
      playing && stage < stages.length - 1 ? setTimeout(() => this.goTo(stage + 1, true), 1000 * seconds) : 0;
    this.draw();
  }

  drawFoot() {
    const { stage, data } = this;
    const atAnEnd = stage === WHOLE || stage === data.stages.length - 1;
    const label = this.timer ? "Pause" : atAnEnd ? "▶ Play it through" : "▶ Play on";
    const play = button(
      "play",
      label,
      () => (this.timer ? this.goTo(stage) : this.goTo(atAnEnd ? 0 : stage + 1, true)),
      "primary",
    );
    const [back, on] = [
      button("back", "‹", () => this.step(-1)),
      button("on", "›", () => this.step(1) || this.goTo(WHOLE)),
    ];
    play.dataset.toggle = "true";
    back.setAttribute("aria-label", "One stage back");
    on.setAttribute("aria-label", "One stage on");
    this.controls.replaceChildren(play, back, on);
    const legend = [
      html("span", { class: "key for" }),
      html("span", { class: "key square" }),
      "supports the answer, ",
      html("span", { class: "key against" }),
      html("span", { class: "key square against" }),
      "works against it. Sizes are estimates; a cut is exact.",
    ];
    this.caption.replaceChildren(...(stage === WHOLE ? legend : [html("b", {}, data.stages[stage][0])]));
  }

  draw() {
    const { data, root, stage } = this;
    const [focused, width] = [this.parent.activeElement?.id, root.clientWidth];
    if (!width) return;
    const works = (/** @type {object} */ changes) => this.offered?.(changes) ?? data.live;
    const send = (/** @type {object} */ changes) => {
      if (!works(changes) && !data.keepsClicks && !("link" in changes && changes.link)) return;
      this.goTo(WHOLE);
      this.click(changes);
    };
    const click = Object.assign(send, { works });
    const phone = width < MIN_WIDE_WIDTH;
    const at = computeLayout(data, phone ? width : width - SIDE_WIDTH, phone);
    const opened = openedLayer(data, click);
    if (opened && data.opened && !phone)
      opened.style.cssText = `left:${at.x(data.opened.layer) + 12}px;width:${PANEL_WIDTH - 16}px`;
    const unreached = stage !== WHOLE && stage < data.stages.length - 1 ? " later" : "";
    const side = html("div", { class: `side${unreached}` }, answers(data, click), card(data, click));
    const names = html("div", { class: "headings" }, ...headings(data, stage));
    const drawing = html("div", { class: "drawing" }, diagram({ data, at, stage, click }), opened ?? "");
    this.body.replaceChildren(names, drawing, side);
    this.body.className = "body";
    root.className = `whole${phone ? " phone" : ""}${opened ? " has-opened" : ""}${works({ open: 1, token: null }) ? " live" : ""}`;
    for (const [name, colour] of Object.entries(data.colours)) root.style.setProperty(`--${name}`, colour);
    this.table.lastElementChild?.replaceChildren(...linkTable(data, click));
    this.drawFoot();
    if (focused)
      (this.parent.getElementById(focused) ?? this.parent.getElementById("toggle"))?.focus({ preventScroll: true });
    this.drawnWidth = width;
    root.dataset.drawn = `${data.tokens.length}:${data.guesses.length}:${data.cuts.length}`;
    root.dataset.stage = String(stage);
    document.body.classList.toggle("before-the-answer", Boolean(unreached)); // page.css then hides the reading
  }
}

/** @type {WeakMap<ShadowRoot, Picture>} */
const pictures = new WeakMap();
/** @type {Picture | undefined} */
let latest;

// A clicker steps through the stages: for a presenter always, and otherwise once the play has begun.
window.addEventListener("bert-explorer:turn", (event) => {
  const { turn, presenting } = /** @type {CustomEvent} */ (event).detail;
  if (latest?.root.isConnected && (presenting || latest.stage !== WHOLE) && latest.step(turn)) event.preventDefault();
});

const placeOf = (/** @type {WholeModel} */ data) => [data.opened?.layer, data.opened?.token];

/** Draw it in `parent`, or draw it there again. */
export function mount(
  /** @type {ShadowRoot} */ parent,
  /** @type {WholeModel} */ data,
  /** @type {Send} */ click,
  /** @type {Picture["offered"]} */ offered = undefined,
) {
  latest = pictures.get(parent) ?? new Picture(parent, data, click);
  pictures.set(parent, latest);
  const sameText =
    String([latest.data.tokens, latest.data.stages.length]) === String([data.tokens, data.stages.length]);
  const opensAnother = data.opened && String(placeOf(data)) !== String(placeOf(latest.data));
  Object.assign(latest, { data, click, offered });
  if (sameText) latest.draw();
  else latest.goTo(WHOLE);
  if (opensAnother) latest.root.querySelector(".opened")?.scrollIntoView({ block: "nearest" }); // on a phone it is below
  return latest;
}

/** @param {{data: WholeModel, parentElement: ShadowRoot, setTriggerValue: (name: string, value: object) => void, offered?: Picture["offered"]}} component */
export default function ({ data, parentElement, setTriggerValue, offered }) {
  const detail = mount(parentElement, data, (changes) => setTriggerValue("click", changes), offered);
  window.dispatchEvent(new CustomEvent("bert-explorer:whole-model", { detail })); // for first_picture.js
}
