// The sentence itself, each token shaded by the attention that it gets.

import { element } from "./paint.js";

export class Sentence {
  root = element("div", { class: "sentence", role: "group", "aria-label": "Tokens", tabindex: -1 });

  draw(scene, look, hover) {
    const { axes, pinned, target } = scene;
    if (axes !== this.axes) this.build(axes);
    const active = hover.from ?? pinned;
    const profile = scene.profile(active);
    for (const [unit, chip] of this.chips) {
      const weight = profile[unit.column];
      chip.style.background = weight === undefined ? "transparent" : look.shade(weight);
      chip.style.color = weight === undefined ? look.faint : look.inkOn(weight);
      chip.setAttribute("aria-pressed", unit === pinned);
      chip.classList.toggle("active", unit === active);
      chip.classList.toggle("target", unit === (hover.to ?? target));
    }
    this.root.tabIndex = this.root.scrollHeight > this.root.clientHeight ? 0 : -1; // what scrolls must take the focus
    if (pinned !== this.followed) this.follow(pinned);
  }

  build(axes) {
    this.axes = axes;
    this.chips = new Map();
    this.root.replaceChildren();
    this.root.classList.toggle("crosses", axes.crosses);
    let segment = -1;
    for (const unit of axes.units.filter((unit) => unit.row !== undefined || unit.column !== undefined)) {
      if (axes.isPair && unit.segment !== segment) {
        if (axes.crosses && segment >= 0) this.root.append(element("span", { class: "break" }));
        segment = unit.segment;
        this.root.append(element("b", { class: `segment segment-${"ab"[segment]}` }, (axes.crosses ? ["Output", "Input"] : "AB")[segment]));
      }
      const attributes = { type: "button", class: "chip", tabindex: -1, "data-position": unit.position };
      this.chips.set(unit, element("button", attributes, unit.label));
      this.root.append(this.chips.get(unit));
    }
  }

  /** Bring a newly pinned token into view, without scrolling the page. */
  follow(pinned) {
    this.followed = pinned;
    if (!pinned) return;
    const top = this.chips.get(pinned).offsetTop - this.root.scrollTop;
    if (top < 0 || top > this.root.clientHeight - 24) this.root.scrollTop += top - 3;
  }

  unitAt(node) {
    return node.dataset?.position === undefined ? undefined : this.axes.at(Number(node.dataset.position));
  }
}
