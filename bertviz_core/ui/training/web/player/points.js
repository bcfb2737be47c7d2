// Vectors flattened to a plane. A group has a colour and a shape.

import { element, surface, write } from "bertviz_core/viewer/web/paint.js";

export const SHAPES = ["●", "▲", "■", "◆", "▼", "✚", "★"];

export class Points {
  canvas = element("canvas", { role: "img" });

  draw(legend, points, look, width, height) {
    const context = surface(this.canvas, width, height);
    const groups = [...new Set(legend.groups)].sort();
    const room = legend.labels ? 70 : 12;
    const fit = (axis, low, high) => {
      const values = points.map((point) => point[axis]);
      const [least, most] = [Math.min(...values), Math.max(...values)];
      return values.map((value) => low + ((value - least) / (most - least || 1)) * (high - low));
    };
    const [xs, ys] = [fit(0, 12, width - room), fit(1, 12, height - 28)];
    write(context, "their two main directions", width - 8, height - 11, { font: look.font(13), colour: look.faint, align: "right" });
    this.placed = points.map((_, i) => ({ x: xs[i], y: ys[i], text: (legend.labels ?? legend.hover)?.[i], group: legend.groups[i] }));
    const taken = this.placed.map(({ x, y }) => ({ x: x - 3, y, width: 6, height: 6 }));
    const isFree = (box) =>
      box.x > 2 && !taken.some((it) => Math.abs(it.y - box.y) < (it.height + box.height) / 2 && it.x < box.x + box.width && box.x < it.x + it.width);
    for (const { x, y, text, group } of this.placed) {
      const index = groups.indexOf(group);
      const style = { font: look.font(13), colour: look.series[index % look.series.length] };
      write(context, SHAPES[index % SHAPES.length], x, y, { ...style, font: look.font(10), align: "center" });
      if (!legend.labels) continue;
      context.font = style.font;
      const size = { width: context.measureText(text).width, height: 12 };
      const places = [[x + 6, y], [x - 6 - size.width, y], [x - size.width / 2, y - 10], [x - size.width / 2, y + 10]];
      const box = places.map(([left, middle]) => ({ x: left, y: middle, ...size })).find(isFree);
      if (!box) continue; // a label that would cover something is left to the hover
      taken.push(box);
      write(context, text, box.x, box.y, style);
    }
    return groups;
  }

  describe(x, y) {
    const near = (this.placed ?? []).filter((point) => Math.hypot(point.x - x, point.y - y) < 8).slice(0, 6);
    return near.map((point) => (point.text === undefined ? point.group : `${point.text} (${point.group})`)).join("\n");
  }
}
