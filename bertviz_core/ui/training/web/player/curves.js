// A small line chart that grows with the playhead.

import { element, surface, write } from "bertviz_core/viewer/web/paint.js";

export const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];
const PLOT = { left: 40, right: 14, top: 8, bottom: 20 };

function roundStep(range, count) {
  const unit = 10 ** Math.floor(Math.log10(range / count));
  return [1, 2, 5, 10].map((factor) => factor * unit).find((step) => range / step <= count);
}

export class Curves {
  canvas = element("canvas", { role: "img" });

  /** Each line has `label`, `points` as [step, value], `colour` and `dash`. Baselines have `value` and `label`. */
  draw({ lines, baselines = [], steps, top, format }, look, width, height) {
    const context = surface(this.canvas, width, height);
    const x = (step) => PLOT.left + (step / steps) * (width - PLOT.left - PLOT.right);
    const y = (value) => PLOT.top + (1 - Math.min(value, top) / top) * (height - PLOT.top - PLOT.bottom);
    Object.assign(this, { lines, x, format });
    const faint = { font: look.font(13), colour: look.faint };
    const stroke = (points, colour, thickness, dash = []) => {
      Object.assign(context, { strokeStyle: colour, lineWidth: thickness, lineJoin: "round" });
      context.setLineDash(dash);
      context.stroke(new Path2D(`M${points.map(([step, value]) => `${x(step)} ${y(value)}`).join("L")}`));
    };
    const across = (value) => [[0, value], [steps, value]];

    for (let value = 0; value <= top * 1.0001; value += roundStep(top, 3)) {
      stroke(across(value), look.rule, 1);
      write(context, format(value, true), PLOT.left - 5, y(value), { ...faint, align: "right" });
    }
    const tick = Math.max(1, roundStep(steps, 4));
    for (let step = 0; step <= steps; step += tick) {
      const label = step ? step.toLocaleString("en") : "step 0";
      write(context, label, x(step), height - 8, { ...faint, align: x(step) > width - 18 ? "right" : "center" });
    }
    let lastLabelled = -Infinity;
    for (const { value, label } of [...baselines].sort((a, b) => b.value - a.value)) {
      stroke(across(value), look.faint, 1, [3, 3]);
      if (y(value) - lastLabelled < 18) continue;
      write(context, label, width - PLOT.right, y(value) - 8, { ...faint, align: "right" });
      lastLabelled = y(value);
    }
    for (const { points, colour, dash } of lines.filter((line) => line.points.length)) {
      stroke(points, colour, 2.2, dash);
      context.fillStyle = colour;
      context.beginPath();
      context.arc(x(points.at(-1)[0]), y(points.at(-1)[1]), 3.5, 0, 2 * Math.PI);
      context.fill();
    }
  }

  describe(pointerX) {
    const distance = (point) => Math.abs(this.x(point[0]) - pointerX);
    const nearest = ({ points }) => points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    const shown = this.lines.filter((line) => line.points.length);
    return shown.map((line) => `${line.label}, step ${nearest(line)[0]}: ${this.format(nearest(line)[1])}`).join("\n");
  }
}
