// Plays what a model wrote. Playing happens in the browser alone; the server hears where it stopped, and of each pick.

import { button, html, shortened } from "bertviz_core/ui/web/dom.js";
import { candidates, chips, legend, sentence } from "./panels.js";

const [STEP_DELAY, REPORT_DELAY] = [650, 150]; // milliseconds: for each token, and so that a held key is one report
const MAX_LARGE_TOKENS = 40; // up to this many tokens are drawn larger
const KEYS = "The tokens. Left and right move by one step, and Home and End to the first and the last.";

const prefersReducedMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;
/** While the browser is ahead of the server, links wait for it. */
const setAhead = (/** @type {boolean} */ ahead) => document.body.classList.toggle("viewer-ahead", ahead);

class Player {
  at = 1;
  timer = 0;
  reportTimer = 0;
  serial = 0; // of the latest report; the server echoes the latest that it has seen
  picking = false;
  used = false;
  send = (/** @type {object} */ _report) => {};

  constructor(/** @type {ShadowRoot} */ parent, /** @type {Writing} */ data) {
    this.parent = parent;
    this.data = data;
    const flow = () => html("div", { class: "flow", tabindex: 0, role: "group", "aria-label": KEYS });
    this.given = flow();
    this.written = flow();
    this.headings = [html("h4"), html("h4", {}, "The output")];
    this.legend = html("p", { class: "legend" });
    this.text = html("p", { class: "text", tabindex: 0, role: "group", "aria-label": "What it has written, as text" });
    const hold = () => this.timer && this.goTo(this.at);
    this.table = html("table", { "aria-label": "Candidates for this token", onpointerdown: hold, onfocusin: hold });
    this.play = button("play", "", () => this.toggle(), "primary");
    this.play.dataset.toggle = "true";
    const moves = [
      this.stepButton("back", "‹", "One step back", () => this.at - 1),
      this.stepButton("on", "›", "One step on", () => this.at + 1),
      this.stepButton("end", "»", "To the last step", () => this.data.steps.length),
    ];
    this.count = html("span", { class: "count" });
    this.reading = html("p", { class: "reading" });
    const tokens = [this.headings[0], this.given, this.headings[1], this.written, this.legend, this.text];
    this.root = html(
      "div",
      { class: "writing", "data-testid": "writing" },
      html("div", { class: "tokens" }, ...tokens),
      html("div", { class: "candidates" }, this.table),
      html("div", { class: "foot" }, html("div", { class: "actions" }, this.play, ...moves, this.count), this.reading),
    );
    this.root.addEventListener("keydown", (event) => this.key(event));
    parent.append(this.root);
  }

  /** @type {(id: string, sign: string, name: string, step: () => number) => HTMLElement} */
  stepButton(id, sign, name, step) {
    const node = button(id, sign, () => this.goTo(step()));
    node.setAttribute("aria-label", name);
    return node;
  }

  key(/** @type {KeyboardEvent} */ event) {
    const step = { ArrowRight: this.at + 1, ArrowLeft: this.at - 1, Home: 1, End: this.data.steps.length }[event.key];
    if (step === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.goTo(step);
  }

  toggle() {
    this.used = true;
    if (this.timer) this.goTo(this.at);
    else this.show(this.at < this.data.steps.length ? this.at + 1 : 1, true);
  }

  /** The user stops on a step. */
  goTo(/** @type {number} */ step) {
    if (this.picking) return;
    this.used = true;
    this.show(step, false);
    this.report(null);
  }

  pick(/** @type {number} */ id) {
    if (this.picking) return;
    this.used = this.picking = true;
    this.show(this.at, false);
    this.report(id);
  }

  report(/** @type {number | null} */ pick) {
    const report = { id: this.data.id, visit: this.data.visit, serial: ++this.serial, step: this.at, pick };
    clearTimeout(this.reportTimer);
    setAhead(pick === null);
    if (pick === null) this.reportTimer = setTimeout(() => this.send(report), REPORT_DELAY);
    else this.send(report);
  }

  show(/** @type {number} */ step, /** @type {boolean} */ playing, anew = false) {
    const last = this.data.steps.length;
    const [before, goesOn] = [this.at, playing && step < last];
    clearTimeout(this.timer);
    this.at = Math.max(1, Math.min(step, last));
    this.timer = goesOn ? setTimeout(() => this.root.isConnected && this.show(step + 1, true), STEP_DELAY) : 0;
    this.drawState();
    if (anew || before !== this.at) this.drawStep();
    if (playing && !goesOn && (this.used || this.data.step)) this.report(null);
  }

  drawState() {
    const { root, data, timer } = this;
    this.play.textContent = timer ? "Pause" : this.at < data.steps.length ? "▶ Play" : "▶ Play again";
    this.reading.setAttribute("aria-live", timer ? "off" : "polite");
    root.classList.toggle("playing", Boolean(timer));
    root.classList.toggle("unseen", Boolean(timer) || data.presenting);
    root.classList.toggle("picking", this.picking);
    root.classList.toggle("crosses", data.crosses);
    root.classList.toggle("few", data.prompt.length + data.steps.length <= MAX_LARGE_TOKENS);
  }

  drawStep() {
    const { root, data, at } = this;
    const [step, focused] = [data.steps[at - 1], this.parent.activeElement?.id];
    for (const [name, colour] of Object.entries(data.colours)) root.style.setProperty(`--${name}`, colour);
    const { given, written } = chips(data, at, (to) => this.goTo(to));
    const looked = `tinted by its attention as it wrote “\u2068${shortened(step.token, 16)}\u2069”`;
    this.headings[0].replaceChildren(data.crosses ? "The input" : "The tokens", html("span", {}, `, ${looked}`));
    this.given.replaceChildren(...given, ...(data.crosses ? [] : written));
    this.written.replaceChildren(...(data.crosses ? written : []));
    this.legend.replaceChildren(...legend(data, step));
    this.text.replaceChildren(html("span", {}, "Written so far: "), html("bdi", {}, step.text.replaceAll("\n", "↵")));
    this.table.replaceChildren(...candidates(data, step, (id) => this.pick(id)));
    this.reading.replaceChildren(...sentence(step));
    this.count.textContent = `Step ${at} of ${data.steps.length}`;

    const [now, flow] = [written[at - 1], data.crosses ? this.written : this.given];
    flow.scrollTop = now.offsetTop + now.offsetHeight + 4 - flow.clientHeight;
    this.text.scrollTop = this.text.scrollHeight;
    if (focused?.startsWith("candidate")) {
      const same = this.timer ? null : this.parent.getElementById(focused); // the focus on one would pause the play
      (same ?? this.play).focus({ preventScroll: true });
    }
    root.dataset.drawn = `${at}:${data.steps.length}`;
  }

  /** A new text starts at its step or plays from the start, and after a pick it goes on. */
  update(/** @type {Writing} */ data, /** @type {boolean} */ first) {
    const old = this.data;
    const arrived = first || data.visit !== old.visit;
    const moved = arrived || data.id !== old.id || (data.serial === old.serial && data.step !== old.step);
    const picked = this.picking && !arrived && data.serial >= this.serial;
    this.data = data;
    this.serial = arrived ? data.serial : Math.max(this.serial, data.serial);
    if (moved || picked) this.picking = false;
    setAhead(!this.picking && data.serial < this.serial);
    const appearance = (/** @type {Writing} */ one) => JSON.stringify([one.averaged, one.colours, one.presenting]);
    if (moved) this.show(data.step ?? 1, (picked || !data.step) && !prefersReducedMotion() && !data.presenting, true);
    else if (picked || appearance(data) !== appearance(old)) this.show(this.at, Boolean(this.timer), true);
  }
}

/** @type {WeakMap<ShadowRoot, Player>} */
const players = new WeakMap();
/** @type {Player | undefined} */
let latest;

// A clicker steps through the text: for a presenter always, and otherwise while it plays or once it has been used.
window.addEventListener("bert-explorer:turn", (event) => {
  const { turn, presenting } = /** @type {CustomEvent} */ (event).detail;
  if (!latest?.root.isConnected || !(presenting || latest.used || latest.timer)) return;
  if (!latest.data.steps[latest.at - 1 + turn]) return;
  latest.goTo(latest.at + turn);
  event.preventDefault();
});
window.addEventListener(
  "bert-explorer:export",
  () => latest?.root.isConnected && latest.timer && latest.goTo(latest.at),
);

/** @param {{data: Writing, parentElement: ShadowRoot, setStateValue: (name: string, value: object) => void}} component */
export default function ({ data, parentElement, setStateValue }) {
  const known = players.get(parentElement);
  latest = known ?? new Player(parentElement, data);
  players.set(parentElement, latest);
  latest.send = (report) => setStateValue("report", report);
  latest.update(data, !known);
  return () => setAhead(false); // once it is gone, no answer will come
}
