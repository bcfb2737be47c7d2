// Watches one to three runs train, and replays them.

import { clamp, element, pointerIn, readLook } from "bertviz_core/viewer/web/paint.js";
import { Curves, DASHES } from "./player/curves.js";
import { Feed } from "./player/feed.js";
import { amount, percentage } from "./player/numbers.js";
import { Stage } from "./player/stage.js";
import { Transport } from "./player/transport.js";

const scoreLabel = (value, tick) => percentage(value, tick ? 0 : 1);

class Player {
  feeds = [];
  loss = new Curves();
  scores = new Curves();

  constructor(parent) {
    this.transport = new Transport((name) => this.order(name), () => this.drawSoon());
    [this.lossKey, this.scoresKey, this.scoresTitle] = [element("span"), element("div", { class: "key" }), element("small")];
    this.charts = element(
      "div",
      { class: "charts" },
      element("div", {}, element("div", {}, element("b", {}, "Training loss "), this.lossKey), this.loss.canvas),
      element("div", {}, element("div", {}, element("b", {}, "Scores "), this.scoresTitle), this.scores.canvas, this.scoresKey),
    );
    this.body = element("div", { class: "body" });
    this.tip = element("div", { class: "tip", hidden: "" });
    this.note = element("div", { class: "note", hidden: "", "data-no-export": "" });
    this.root = element("div", { class: "player", "data-testid": "training-player" }, this.transport.root, this.body, this.note, this.tip);
    parent.append(this.root);
    for (const chart of [this.loss, this.scores]) this.explainOnHover(chart);
    new ResizeObserver(() => this.drawSoon()).observe(this.root);
    this.root.addEventListener("transitionend", () => this.drawSoon()); // the text's colour: the theme has changed
  }

  order(name) {
    if (!this.feeds.some((feed) => feed.steers)) return; // a watcher's buttons move only the replay
    this.transport.ordered = true; // until the server's next word
    this.send("order", name);
  }

  /** The page has run: there may be other runs to show, or news of these. */
  async update(data, send) {
    Object.assign(this, { data, send });
    const fresh = String(data.runs.map((run) => run.id)) !== String(this.feeds.map((feed) => feed.id));
    const restarted = this.started !== undefined && data.started !== this.started;
    this.restarted ||= restarted;
    this.started = data.started;
    // A recording was sent back to its start, or its ending was asked for without watching it.
    this.jumping ||= data.at_start ? !this.atStart : this.atStart && !this.watched;
    this.atStart = data.at_start;
    if (fresh) this.replaceRuns();
    const { feeds, transport } = this;
    if (restarted && !fresh) transport.step = data.autoplay ? 0 : (transport.timeline.at(-1) ?? 0);
    feeds.forEach((feed, index) => Object.assign(feed, data.runs[index]));
    await Promise.all(feeds.map((feed) => feed.poll()));
    if (data !== this.data) return; // the page has run again, and that update takes over
    transport.ordered = false;
    const autoplay = data.autoplay && !feeds.some((feed) => feed.recorded);
    if (this.arriving || this.jumping) {
      transport.halt();
      transport.step = autoplay || data.at_start ? 0 : (transport.timeline.at(-1) ?? 0);
      transport.following = !data.at_start;
      transport.untouched = data.at_start;
      this.watched = false;
    }
    if (this.arriving ? autoplay || transport.active : this.restarted) transport.start();
    this.arriving = this.restarted = this.jumping = false;
    this.drawSoon();
  }

  replaceRuns() {
    this.close();
    this.arriving = true;
    this.transport.step = 0;
    this.feeds = this.transport.feeds = this.data.runs.map(({ id }) => new Feed(id, (outdated) => this.heard(outdated)));
    this.stages = this.feeds.map(() => new Stage());
    this.chosenScores = undefined;
    const several = this.stages.length > 1;
    const columns = this.stages.map((stage) => {
      for (const panel of [stage.maps, stage.points]) this.explainOnHover(panel);
      stage.maps.canvas.addEventListener("click", (event) => {
        const index = stage.maps.hit(...pointerIn(stage.maps.canvas, event))?.map.index;
        for (const other of this.stages) other.maps.chosen = index ?? other.maps.chosen;
        this.drawSoon();
      });
      const [first, second] = this.data.points_first ? [stage.pointsBox, stage.mapsBox] : [stage.mapsBox, stage.pointsBox];
      if (several) return [element("div", { class: "stage" }, stage.heading, stage.example, first, second)];
      if (this.data.points_first) return [element("div", { class: "stage" }, stage.example, element("div", { class: "beside" }, first, second))];
      return [element("div", { class: "stage" }, stage.example, first), element("div", { class: "below" }, second, stage.batchBox)];
    });
    this.body.classList.toggle("several", several);
    this.body.replaceChildren(this.charts, ...columns.flat());
  }

  heard(outdated) {
    if (!this.root.isConnected) return this.close();
    this.transport.heard();
    if (outdated) this.send("outdated", true);
    return this.drawSoon();
  }

  close() {
    document.body.classList.remove("replaying");
    this.transport.halt();
    for (const feed of this.feeds) feed.close();
  }

  explainOnHover(panel) {
    panel.canvas.addEventListener("pointerleave", () => (this.tip.hidden = true));
    panel.canvas.addEventListener("pointermove", (event) => {
      this.tip.textContent = panel.describe(...pointerIn(panel.canvas, event));
      this.tip.hidden = !this.tip.textContent;
      const [x, y] = pointerIn(this.root, event);
      this.tip.style.left = `${clamp(x + 14, 0, this.root.offsetWidth - this.tip.offsetWidth)}px`;
      this.tip.style.top = `${y + 18}px`;
    });
  }

  drawSoon() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      if (this.root.clientWidth && this.feeds.length) this.draw();
    });
  }

  draw() {
    const look = readLook(this.root, this.data.palettes);
    for (const name of ["paper", "panel", "faint", "rule", "attention", "masked", "random", "kept"]) {
      this.root.style.setProperty(`--${name}`, look[name]);
    }
    this.root.style.setProperty("--wrong", look.signed.at(-1));
    this.root.style.setProperty("--right", look.signed[0]);
    const { step } = this.transport;
    this.transport.draw();
    this.drawCharts(look, step);
    this.feeds.forEach((feed, index) => {
      const stage = this.stages[index];
      stage.heading.replaceChildren(this.swatch(look, index), this.data.runs[index].title, feed.status === "queued" ? " (waiting)" : "");
      if (!this.data.same_test && feed.legend?.held_out) stage.heading.append(element("small", {}, ` on ${feed.legend.held_out}`));
      stage.draw(feed, feed.at(step), look, this.feeds.length > 1);
    });
    const latest = [...new Set(this.feeds.filter((feed) => feed.frames.length).map((feed) => feed.step))];
    if (this.atStart && !this.watched && !this.arriving && !this.jumping && step > 0 && step >= Math.max(...latest)) {
      this.watched = true;
      this.send("ended", true);
    }
    this.note.hidden = this.atStart || this.transport.playing || this.transport.active || step >= Math.max(...latest);
    this.note.textContent = `The player shows step ${step.toLocaleString("en")}. The rest of the page is about the latest weights, of step ${latest.map((last) => last.toLocaleString("en")).join(" and ")}.`;
    document.body.classList.toggle("replaying", this.transport.playing && this.transport.next !== undefined);
    Object.assign(this.root.dataset, { step, status: this.feeds.map((feed) => feed.status), playing: this.transport.playing });
  }

  swatch(look, index) {
    const line = ["solid", "dashed", "dotted"][index % 3];
    return element("span", { class: "swatch", style: `border-top: 3px ${line} ${look.series[index % look.series.length]}` });
  }

  drawCharts(look, step) {
    const { feeds } = this;
    const several = feeds.length > 1;
    const legend = feeds.find((feed) => feed.legend?.scores)?.legend ?? { scores: [] };
    const steps = Math.max(1, ...feeds.map((feed) => feed.steps ?? 0));
    const line = (feed, index, label, value) => ({
      label,
      colour: look.series[index % look.series.length],
      dash: DASHES[index % 3],
      points: feed.frames.filter((frame) => frame.step <= step && value(frame) !== undefined).map((frame) => [frame.step, value(frame)]),
    });
    const latest = (lines, format) => lines.map(({ points }) => (points.length ? format(points.at(-1)[1]) : "–")).join(" · ");
    const titles = this.data.runs.map((run) => run.title);

    const losses = feeds.map((feed, i) => line(feed, i, several ? titles[i] : "Loss", (frame) => frame.loss));
    const top = Math.max(0.1, ...feeds.flatMap((feed) => feed.frames.map((frame) => frame.loss)));
    const format = (value, tick) => (tick ? String(+value.toPrecision(2)) : amount(value, 3));
    this.loss.draw({ lines: losses, steps, top, format }, look, this.loss.canvas.parentNode.clientWidth, several ? 140 : 120);
    this.lossKey.textContent = latest(losses, format);
    this.loss.canvas.setAttribute("aria-label", `Training loss by step; now ${this.lossKey.textContent}`);

    if (!this.chosenScores && legend.scores.length) {
      const focus = legend.scores.filter((score) => score.key === this.data.focus);
      this.chosenScores = new Set((focus.length ? focus : legend.scores.slice(0, several ? 1 : 2)).map((score) => score.key));
    }
    const linesOf = (score, index) =>
      feeds.map((feed, i) => line(feed, several ? i : index, several ? titles[i] : score.label, (frame) => frame.metrics[score.key]));
    const chosen = legend.scores.filter((score) => this.chosenScores.has(score.key));
    const tested = this.data.same_test ? [legend] : feeds.map((feed) => feed.legend);
    const baselines = chosen.flatMap((score) => {
      const each = tested.map((about) => about?.scores?.find(({ key }) => key === score.key)?.baseline);
      const label = `${score.baseline_label}: ${each.map((value) => (value === undefined ? "–" : percentage(Number(value.toFixed(4)), 0))).join(" · ")}`;
      const known = each.filter((value) => value !== undefined);
      return known.map((value) => ({ value, label: value === Math.max(...known) ? label : "" }));
    });
    const lines = chosen.flatMap((score) => linesOf(score, legend.scores.indexOf(score)));
    this.scores.draw({ lines, baselines, steps, top: 1, format: scoreLabel }, look, this.scores.canvas.parentNode.clientWidth, several ? 140 : 150);
    this.scores.canvas.setAttribute("aria-label", "Held-out scores by step");
    this.scoresTitle.textContent = !this.data.same_test ? "on each run's own test set" : legend.held_out ? `on ${legend.held_out}` : "";

    if (this.keyFor !== this.chosenScores) this.buildKey(legend.scores, several);
    legend.scores.forEach((score, index) => {
      const button = this.scoresKey.children[index];
      button.setAttribute("aria-pressed", this.chosenScores.has(score.key));
      button.firstChild.replaceWith(several ? element("span") : this.swatch(look, index));
      button.lastChild.textContent = latest(linesOf(score, index), scoreLabel);
    });
  }

  /** A button for each score, which shows or hides its line. With several runs, one score is shown at a time. */
  buildKey(scores, several) {
    const chosen = (this.keyFor = this.chosenScores);
    const toggle = (key) => () => {
      if (several) chosen.clear();
      if (!chosen.delete(key)) chosen.add(key);
      this.drawSoon();
    };
    const button = ({ key, label }) =>
      element("button", { type: "button", "data-score": key, onclick: toggle(key) }, element("span"), `${label} `, element("b"));
    this.scoresKey.replaceChildren(...scores.map(button));
  }
}

const players = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  if (!players.has(parentElement)) players.set(parentElement, new Player(parentElement));
  players.get(parentElement).update(data, setTriggerValue);
}
