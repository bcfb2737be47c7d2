// The playhead and its buttons. Workers train at full speed; the pace only plays frames that are already computed.

import { element } from "bertviz_core/viewer/web/paint.js";

const PACES = { Slow: 600, Normal: 170, Fast: 50, "No delay": 0 }; // milliseconds a frame

export class Transport {
  step = 0;
  playing = false;
  following = false; // it stands at the last frame for want of more, and not because the user stopped it
  untouched = false; // a recording that waits at its start offers only the way to play it
  feeds = [];

  /** `order(name)` asks the server to pause, resume or step the runs. */
  constructor(order, redraw) {
    Object.assign(this, { order, redraw });
    const button = (label, onclick) => element("button", { type: "button", "data-no-export": "", onclick }, label);
    this.toggle = button("Play", () => (this.playing ? this.pause() : this.play()));
    this.toggle.dataset.toggle = "";
    this.toggle.className = "main";
    this.slider = element("input", { type: "range", min: 0, "aria-label": "Step to show", oninput: () => this.seek() });
    const paces = Object.keys(PACES).map((name) => element("option", name === "Normal" ? { selected: "" } : {}, name));
    this.pace = element("select", { "aria-label": "Pace" }, ...paces);
    this.status = element("span", { class: "status" });
    this.root = element(
      "div",
      { class: "transport" },
      this.toggle,
      button("Step", () => this.stepOnce()),
      button("Reset", () => this.reset()),
      element("label", { "data-no-export": "" }, "Pace ", this.pace),
      this.slider,
      this.status,
    );
  }

  get timeline() {
    return [...new Set(this.feeds.flatMap((feed) => feed.frames.map((frame) => frame.step)))].sort((a, b) => a - b);
  }

  /** The next step that can be shown. Runs that are being trained together are shown in step with each other. */
  get next() {
    const limit = Math.min(...this.feeds.filter((feed) => feed.status === "running" && feed.step >= 0).map((feed) => feed.step));
    return this.timeline.find((step) => step > this.step && step <= limit);
  }

  get active() {
    return this.feeds.some((feed) => feed.active);
  }

  get resumable() {
    return this.feeds.some((feed) => feed.steers && !feed.active && !feed.blew_up && feed.step < feed.steps);
  }

  play() {
    if (this.resumable || this.active) this.order("resume");
    else if (this.next === undefined) this.step = 0;
    this.start();
  }

  start() {
    this.playing = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.tick(), PACES[this.pace.value] || 30);
    this.redraw();
  }

  tick() {
    const before = this.step;
    do this.step = this.next ?? this.step;
    while (!PACES[this.pace.value] && this.next !== undefined);
    const waiting = this.active || this.ordered || this.feeds.some((feed) => !feed.status);
    this.playing = this.next !== undefined || waiting;
    this.following = !this.playing;
    if (this.playing) this.timer = setTimeout(() => this.tick(), PACES[this.pace.value] || 30);
    if (this.step !== before || !this.playing) this.redraw();
  }

  halt() {
    this.playing = this.stepping = this.following = false;
    clearTimeout(this.timer);
  }

  pause() {
    this.halt();
    if (this.active || this.ordered) this.order("pause");
    this.redraw();
  }

  stepOnce() {
    const { next } = this;
    if (next !== undefined) this.step = next;
    if (next !== undefined || !(this.resumable || this.active)) return this.pause();
    this.halt();
    this.stepping = true;
    this.order("step");
    return this.redraw();
  }

  reset() {
    this.step = 0;
    this.pause();
  }

  seek() {
    this.halt();
    this.step = this.timeline.findLast((step) => step <= this.slider.valueAsNumber) ?? 0;
    this.redraw();
  }

  heard() {
    this.step = Math.min(this.step, this.timeline.at(-1) ?? 0); // a run that died goes back to its last save
    if (this.following && !this.playing && (this.active || this.next !== undefined)) this.start(); // someone else has resumed it
    if (this.stepping && this.next !== undefined) [this.step, this.stepping] = [this.next, false];
  }

  draw() {
    const steps = Math.max(1, ...this.feeds.map((feed) => feed.steps ?? 0));
    const atEnd = this.step >= (this.timeline.at(-1) ?? 0);
    this.untouched &&= !this.playing && !this.step;
    this.root.classList.toggle("untouched", this.untouched);
    this.toggle.textContent = this.untouched ? "Play the recording" : this.playing ? "Pause" : this.resumable ? "Resume" : atEnd && !this.active ? "Replay" : "Play";
    Object.assign(this.slider, { max: steps, value: this.step });
    this.status.textContent = `Step ${this.step.toLocaleString("en")} of ${steps.toLocaleString("en")} · ${this.describe(atEnd)}`;
  }

  describe(atEnd) {
    if (this.untouched) return "before the first training step";
    const having = (status) => this.feeds.find((feed) => feed.status === status);
    if (this.feeds.some((feed) => feed.unreachable)) return "the server does not answer";
    if (having("")) return "asking the server";
    if (having("running")) {
      const left = Math.max(...this.feeds.map((feed) => feed.seconds_left ?? -1));
      return having("running").doing || (left < 0 ? "training" : left < 90 ? `${Math.ceil(left)} s left` : `${Math.round(left / 60)} min left`);
    }
    if (having("queued")) return `number ${having("queued").place} in the queue`;
    if (this.playing) return `${Math.ceil((this.timeline.filter((step) => step > this.step).length * PACES[this.pace.value]) / 1000)} s left`;
    return atEnd && having("stopped") ? "stopped" : atEnd && !having("paused") ? "finished" : "paused";
  }
}
