// The chosen head as lines, from each word on the left to the words that it looks at.

import { clamp, element, number, surface, widest, write } from "./paint.js";

const LINES = { leastPitch: 17, mostPitch: 60, faintest: 0.008, numberRoom: 34 };

export class LinesPanel {
  canvas = element("canvas", { role: "img", "aria-label": "The chosen head as lines" });
  // Long texts scroll natively, while the canvas stays put and draws only what is in view.
  track = element("div", { class: "track" }, this.canvas);
  frame = element("div", { class: "scroller", tabindex: -1 }, this.track);

  constructor(redraw) {
    this.frame.addEventListener("scroll", redraw);
  }

  headings(scene) {
    if (scene.axes.crosses) return [scene.title, `Output looks at input${this.scrolls ? "; scroll for more" : ""}`];
    return [scene.title, this.scrolls ? "Left looks at right; scroll for more" : "Left word looks at right word"];
  }

  draw(scene, look, hover, width, height) {
    const { rows, columns } = scene.axes;
    const count = Math.max(rows.length, columns.length);
    this.pitch = clamp(height / count, LINES.leastPitch, LINES.mostPitch);
    this.scrolls = count * LINES.leastPitch > height;
    this.scene = scene;
    height = Math.floor(Math.min(height, count * this.pitch));
    this.frame.style.height = `${height}px`;
    this.track.style.height = `${this.scrolls ? count * this.pitch : height}px`;
    this.follow(scene.pinned, height);
    width = this.frame.clientWidth;

    const context = surface(this.canvas, width, height);
    const size = this.pitch > 22 ? 15 : 13;
    const room = (units) => Math.min(widest(context, units, look.font(size, true)), (width - LINES.numberRoom) * 0.34);
    this.left = room(rows) + 2;
    this.right = width - room(columns) - LINES.numberRoom;
    const y = (index) => (index + 0.5) * this.pitch - this.frame.scrollTop;
    const inView = (index) => y(index) > -this.pitch && y(index) < height + this.pitch;
    const active = hover.from ?? scene.pinned;
    const wanted = hover.to ?? (active === scene.pinned ? scene.target : undefined);

    const stroke = (from, to, colour, strength) => {
      const weight = scene.weight(from, to);
      if (weight < LINES.faintest) return;
      const [start, end, middle] = [this.left + 6, this.right - 6, (this.left + this.right) / 2];
      Object.assign(context, { strokeStyle: colour, lineWidth: 0.7 + 6 * weight, lineCap: "round" });
      context.globalAlpha = strength * Math.min(1, 1.25 * Math.sqrt(weight));
      context.beginPath();
      context.moveTo(start, y(from.row));
      context.bezierCurveTo(middle, y(from.row), middle, y(to.column), end, y(to.column));
      context.stroke();
    };
    for (const from of rows.filter((unit) => unit !== active && inView(unit.row))) {
      for (const to of columns) stroke(from, to, look.attention, active || (wanted && wanted !== to) ? 0.2 : 0.75);
    }
    if (active) for (const to of columns) stroke(active, to, look.chosen, wanted && wanted !== to ? 0.35 : 1);
    context.globalAlpha = 1;

    const ink = (unit) => (scene.axes.isPair ? [look.segment_a, look.segment_b][unit.segment] : look.ink);
    for (const unit of rows.filter((unit) => inView(unit.row))) {
      const colour = unit === active ? look.chosen_ink : ink(unit);
      const style = { font: look.font(size, unit === active), colour, align: "right", room: this.left };
      write(context, unit.label, this.left, y(unit.row), style);
    }
    const profile = active && scene.profile(active);
    const strongest = wanted ?? (active && scene.favourite(active));
    // A strongest link that leads out of view takes the place of the last label on its side.
    const away = strongest && (y(strongest.column) < 0 || y(strongest.column) > height);
    const edge = away && (y(strongest.column) < 0 ? 9 : height - 9);
    const placed = columns.filter((unit) => inView(unit.column) && !(away && (unit === strongest || Math.abs(y(unit.column) - edge) < 15)));
    for (const unit of away ? [...placed, strongest] : placed) {
      const [at, arrow] = away && unit === strongest ? [edge, edge > 9 ? "↓" : "↑"] : [y(unit.column), ""];
      const font = look.font(size, unit === strongest);
      const style = { font, colour: ink(unit), room: width - this.right - LINES.numberRoom };
      write(context, unit.label, this.right, at, style);
      if (arrow) write(context, arrow, this.right - 12, at, { font, colour: look.ink });
      if (active && (profile[unit.column] >= 0.05 || unit === strongest)) {
        const figure = { font: look.font(13, unit === strongest), colour: look.faint, align: "right" };
        write(context, number(profile[unit.column]), width - 1, at, figure);
      }
    }
  }

  /** Bring a newly pinned token into view. Only this panel scrolls, and never because of a hover. */
  follow(pinned, height) {
    if (pinned === this.followed) return;
    this.followed = pinned;
    if (!pinned) return;
    const top = pinned.row * this.pitch - this.frame.scrollTop;
    if (top < 0 || top > height - this.pitch) this.frame.scrollTop += top - height / 2;
  }

  hit(x, y) {
    const index = Math.floor((y + this.frame.scrollTop) / this.pitch);
    const { rows, columns } = this.scene.axes;
    return x < (this.left + this.right) / 2 ? { from: rows[index] } : { to: columns[index] };
  }
}
