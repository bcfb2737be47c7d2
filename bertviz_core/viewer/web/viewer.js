// The attention viewer: holds the view, and keeps the sentence and the three panels in step with it.

import { listen } from "./gestures.js";
import { HeadsPanel } from "./heads.js";
import { LinesPanel } from "./lines.js";
import { MatrixPanel } from "./matrix.js";
import { clamp, element, pointerIn, readLook, withDensity, zoomOf } from "./paint.js";
import { savePicture } from "./picture.js";
import { hiddenNote, hint, reading, tooltip } from "./reading.js";
import { Axes, Scene } from "./scene.js";
import { Sentence } from "./sentence.js";
import { NumberTable } from "./table.js";
import { Tools, bestHeads, button } from "./tools.js";

const KEYS_HELP =
  "Attention viewer. Arrow keys move between heads, and M shows the layer's mean. " +
  "Shift with left or right moves the pinned token; Shift with up or down picks the token that it looks at.";
const STACKED_BELOW = 760; // pixels; viewer.css has the same number

export class Viewer {
  hover = {};

  /** `onChange(view)` hears of every change that the user makes. */
  constructor(parent, { onChange = () => {}, pictureButton = false, fillsScreen = true } = {}) {
    Object.assign(this, { parent, onChange, fillsScreen });
    this.sentence = new Sentence();
    this.heads = new HeadsPanel();
    this.lines = new LinesPanel(() => this.drawSoon());
    this.matrix = new MatrixPanel();
    this.table = new NumberTable();
    this.tableButton = button("Table", () => this.showTable(this.table.root.hidden), { "aria-pressed": false });
    this.tools = new Tools(this, [this.tableButton, ...(pictureButton ? [button("Save PNG", () => savePicture(this))] : [])]);
    this.reading = element("span", { class: "reading", "aria-live": "polite" });
    this.hidden = element("span", { class: "hidden-share" });
    this.hint = element("span", { class: "hint", "data-no-export": "" });
    this.note = element("div", { class: "note" });
    this.tip = element("div", { class: "tip", role: "tooltip", hidden: "" });
    const zoom = (label, name, factor) =>
      button(label, () => this.set({ zoom: this.matrix.zoomed(factor, ...(factor < 1 ? this.focusOfZoom() : [])) }), {
        "aria-label": name,
      });
    this.zoom = element("div", { class: "group zoom", "data-no-export": "" }, zoom("−", "Zoom out", 4), zoom("+", "Zoom in", 1 / 4));
    this.sections = [this.heads, this.lines, this.matrix].map((panel) => {
      const headings = [element("b"), element("small")];
      const header = element("header", {}, ...headings, panel === this.matrix ? this.zoom : "");
      return { panel, headings, node: element("div", { class: "panel" }, header, panel.frame ?? panel.canvas) };
    });
    this.panels = element("div", { class: "panels" }, ...this.sections.map((section) => section.node));
    this.root = element(
      "div",
      { class: "viewer", "data-testid": "attention-viewer", tabindex: 0, role: "application", "aria-label": KEYS_HELP },
      this.sentence.root,
      element("p", {}, this.reading, " ", this.hidden, " ", this.hint),
      element("div", { class: "bar" }, this.note, this.tools.root),
      this.table.root,
      this.panels,
      this.tip,
    );
  }

  /** Show packets from packing.py. The view is taken from `detail`, unless the user has moved on since. */
  show(overview, detail, { keepView = false } = {}) {
    if (overview !== this.overview) this.axes = undefined;
    Object.assign(this, { overview, detail });
    if (!this.scene) this.attach();
    this.apply(keepView && this.view ? this.view : detail.view);
  }

  attach() {
    this.parent.append(this.root);
    listen(this);
    new ResizeObserver(() => this.drawSoon()).observe(this.root);
    this.root.addEventListener("transitionend", () => this.drawSoon()); // the text's colour: the theme has changed
    document.fonts.ready.then(() => this.drawSoon());
  }

  /** The table goes above the panels, which stay, since they choose its head. */
  showTable(shown) {
    this.table.root.hidden = !shown;
    this.tableButton.setAttribute("aria-pressed", shown);
    this.draw();
  }

  set(change) {
    const view = { ...this.view, ...change };
    const pinned = this.axes.at(change.token);
    if (view.zoom && pinned?.row !== undefined && !this.matrix.showsRow(pinned)) view.zoom = this.matrix.zoomed(1, pinned);
    this.apply(view);
    this.onChange(view);
  }

  apply(view) {
    if (!this.axes || ["unit", "hide_special", "part"].some((key) => view[key] !== this.view[key])) {
      this.axes = new Axes(this.overview, view);
      this.point({});
    }
    this.view = view;
    this.scene = new Scene(this.overview, this.detail, view, this.axes);
    this.describe();
    this.draw();
  }

  /** The first zoom goes to the pinned token; later ones stay where the user has moved to. */
  focusOfZoom() {
    return this.view.zoom && !this.matrix.showsRow(this.scene.pinned) ? [] : [this.scene.pinned, this.scene.target];
  }

  describe() {
    const { scene } = this;
    const hidden = hiddenNote(scene);
    const hadFocus = this.note.matches(":focus-within");
    this.reading.replaceChildren(...reading(scene));
    this.hidden.replaceChildren(...hidden);
    this.hint.textContent = hidden.length ? "" : hint(scene);
    this.note.replaceChildren(...(scene.links ? bestHeads(scene, this) : this.pageNote()));
    if (hadFocus) this.root.focus({ preventScroll: true });
    this.tools.draw(scene);
    for (const [panel, form] of [[this.lines, "lines"], [this.matrix, "a matrix"]]) {
      panel.canvas.setAttribute("aria-label", `The chosen head as ${form}. ${this.readingText()} The Table button has every number.`);
    }
    this.root.classList.toggle("waiting", scene.waiting);
  }

  /** The page's remark about one head, with the way back to that head. */
  pageNote() {
    if (!this.detail.note) return [];
    const { text, layer, head } = this.detail.note;
    const away = layer !== this.view.layer || head !== this.view.head;
    const back = button(`Back to layer ${layer}, head ${head}`, () => this.set({ layer, head }));
    return away ? [back] : [element("span", {}, text)];
  }

  readingText() {
    return [...this.reading.childNodes].map((node) => (node.tagName ? `“\u2068${node.textContent}\u2069”` : node.data)).join("");
  }

  point(hover, event) {
    const changed = ["layer", "head", "from", "to"].some((key) => hover[key] !== this.hover[key]);
    this.hover = hover;
    if (changed) this.drawSoon();
    const words = event ? tooltip(this.scene, hover) : [];
    this.tip.hidden = !words.length;
    if (!words.length) return;
    this.tip.replaceChildren(...words);
    const box = { width: this.root.offsetWidth, height: this.root.offsetHeight };
    const [x, y] = pointerIn(this.root, event);
    this.tip.style.left = `${clamp(x + 14, 0, box.width - this.tip.offsetWidth - 4)}px`;
    this.tip.style.top = `${y + 60 > box.height ? y - this.tip.offsetHeight - 10 : y + 20}px`;
  }

  drawSoon() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.draw();
    });
  }

  /** Side by side, the panels end at the bottom of the first screen; stacked, each takes what it needs. */
  panelHeight(width) {
    if (width < STACKED_BELOW) return clamp(width * 1.3, 400, 520);
    if (!this.fillsScreen) return clamp(width * 0.41, 340, 460);
    let top = this.sections[0].node.querySelector("header").getBoundingClientRect().bottom;
    for (let node = this.root; node; node = node.parentNode ?? node.host) top += node.scrollTop ?? 0;
    return top > window.innerHeight * 0.7 ? 420 : clamp(Math.floor((window.innerHeight - top) / zoomOf(this.root) - 20), 340 / zoomOf(this.root), width * 0.41);
  }

  draw() {
    const { scene, hover, root } = this;
    if (!root.clientWidth) return;
    const look = (this.look = readLook(root, this.overview.palettes));
    for (const name of ["paper", "panel", "faint", "rule", "attention", "chosen", "chosen_ink", "segment_a", "segment_b"]) {
      root.style.setProperty(`--${name.replace("_", "-")}`, look[name]);
    }
    this.sentence.draw(scene, look, hover);
    const height = this.panelHeight(this.panels.clientWidth);
    for (const { panel, headings, node } of this.sections) {
      panel.draw(scene, look, hover, node.clientWidth, height);
      panel.headings(scene).forEach((text, index) => (headings[index].textContent = text));
    }
    if (!this.table.root.hidden) this.table.draw(scene, look, height);
    this.zoom.hidden = !this.matrix.zoomable;
    this.matrix.canvas.classList.toggle("draggable", Boolean(this.matrix.zoomable && this.view.zoom));
    root.dataset.drawn = `${this.axes.units.length}:${scene.layer}:${scene.head}`;
  }

  /** Copies of the panels at `scale` pixels to the point, without any hover. */
  drawSharp(scale) {
    this.point({});
    const copies = withDensity(scale, () => {
      this.draw();
      return this.sections.map(({ panel }) => {
        const { canvas } = panel;
        const image = element("canvas", { width: canvas.width, height: canvas.height });
        image.getContext("2d").drawImage(canvas, 0, 0);
        return { image, width: canvas.clientWidth, height: canvas.clientHeight, headings: panel.headings(this.scene) };
      });
    });
    this.draw();
    return copies;
  }
}
