// A frame's attention maps: a few in full, or one in full and the rest as thumbnails to click.

import { element, outline, surface, widest, write } from "bertviz_core/viewer/web/paint.js";

const MAPS = { title: 20, gap: 14, scale: 26, leastLabelled: 12, mostLabel: 72 };

export class Maps {
  canvas = element("canvas", { role: "img", "aria-label": "Attention maps at this step" });

  draw(legends, packed, look, width, height) {
    const maps = legends.map((legend, index) => ({ ...legend, index, stride: legend.columns.length, bytes: atob(packed[index] ?? "") }));
    const allInFull = maps.length <= 3 && width >= 185 * maps.length;
    const stacked = !allInFull && width < 420;
    this.chosen = Math.min(this.chosen ?? maps.length - 1, maps.length - 1);
    this.boxes = [];
    const context = surface(this.canvas, width, height + (stacked ? 64 : 0));
    const room = height - MAPS.scale;
    if (allInFull) {
      const share = width / maps.length;
      maps.forEach((map, i) => this.drawFull(context, map, look, i * share, share - MAPS.gap, room));
    } else if (stacked) {
      this.drawFull(context, maps[this.chosen], look, 0, width, room);
      this.drawThumbnails(context, maps, look, { x: 2, y: height + 4, width: width - 4, height: 58, across: maps.length });
    } else {
      const left = this.drawFull(context, maps[this.chosen], look, 0, width * 0.55, room) + MAPS.gap;
      const across = maps.length <= 3 ? 1 : Math.ceil(maps.length / 2);
      this.drawThumbnails(context, maps, look, { x: left, y: MAPS.title, width: width - left - 2, height: room - MAPS.title, across });
    }
    this.drawScale(context, look, room + 6, width);
  }

  cells(context, map, look, x, y, pitch) {
    const size = pitch - (pitch >= 10 ? 1 : 0);
    map.rows.forEach((_, row) =>
      map.columns.forEach((_, column) => {
        context.fillStyle = look.shade(this.weight(map, row, column));
        context.fillRect(x + column * pitch, y + row * pitch, size, size);
      }),
    );
    this.boxes.push({ map, x, y, pitch });
  }

  weight(map, row, column) {
    return ((map.bytes.charCodeAt(row * map.stride + column) || 0) / 255) ** 2;
  }

  /** As many tokens as there is room to label. Returns where it ends on the right. */
  drawFull(context, whole, look, x, width, height) {
    const style = { font: look.font(13), colour: look.ink, room: MAPS.mostLabel };
    const room = (labels) => Math.min(MAPS.mostLabel, widest(context, labels.map((label) => ({ label })), style.font)) + 5;
    const [left, top] = [x + room(whole.rows), MAPS.title + room(whole.columns)];
    const count = Math.max(1, Math.floor(Math.min(x + width - left, height - top) / MAPS.leastLabelled));
    const map = { ...whole, rows: whole.rows.slice(0, count), columns: whole.columns.slice(0, count) };
    const title = count < Math.max(whole.rows.length, whole.columns.length) ? `${map.title}, first ${count} tokens` : map.title;
    const pitch = Math.max(1, Math.floor(Math.min((x + width - left) / map.columns.length, (height - top) / map.rows.length, 28)));
    write(context, title, x, 9, { font: look.font(14, true), colour: look.ink, room: width });
    this.cells(context, map, look, left, top, pitch);
    map.rows.forEach((label, i) => write(context, label, left - 4, top + (i + 0.5) * pitch, { ...style, align: "right" }));
    map.columns.forEach((label, j) => {
      const upright = label.length <= 2 && pitch >= 14 ? { align: "center" } : { angle: -Math.PI / 2 };
      write(context, label, left + (j + 0.5) * pitch, top - (upright.angle ? 4 : 9), { ...style, ...upright });
    });
    return left + map.columns.length * pitch;
  }

  drawThumbnails(context, maps, look, { x, y, width, height, across }) {
    const down = Math.ceil(maps.length / across);
    const side = Math.min(width / across, height / down - 16);
    for (const map of maps) {
      const [left, top] = [x + (map.index % across) * side, y + Math.floor(map.index / across) * (side + 16) + 16];
      const pitch = (side - 6) / Math.max(map.rows.length, map.columns.length);
      const short = map.title.replace(/Layer (\d+), head (\d+)/, "$1-$2").replace(/:.*/, "");
      write(context, short, left, top - 9, { font: look.font(13), colour: look.faint, room: across > 1 ? side : width });
      this.cells(context, map, look, left, top, pitch);
      if (map.index === this.chosen) outline(context, left - 1, top - 1, side - 4, side - 4, look.chosen);
    }
  }

  drawScale(context, look, top, width) {
    const style = { font: look.font(13), colour: look.faint };
    const ramp = context.createLinearGradient(12, 0, 82, 0);
    look.weights.forEach((colour, index) => ramp.addColorStop(index / (look.weights.length - 1), colour));
    context.fillStyle = ramp;
    context.fillRect(12, top + 5, 70, 8);
    write(context, "0", 0, top + 10, style);
    write(context, width < 340 ? "1  rows look at columns" : "1  attention: each row looks at the columns", 87, top + 10, { ...style, room: width - 87 });
  }

  hit(x, y) {
    for (const { map, x: left, y: top, pitch } of this.boxes ?? []) {
      const [row, column] = [Math.floor((y - top) / pitch), Math.floor((x - left) / pitch)];
      if (row in map.rows && column in map.columns) return { map, row, column };
    }
    return undefined;
  }

  describe(x, y) {
    const { map, row, column } = this.hit(x, y) ?? {};
    return map ? `${map.title}\n${map.rows[row]} → ${map.columns[column]}: ${this.weight(map, row, column).toFixed(2)}` : "";
  }
}
