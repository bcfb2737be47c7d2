// The chosen head as a matrix, with its colour scale. A long text can be zoomed and dragged.

import { clamp, density, element, imageCanvas, number, outline, rasterise, surface, widest, write } from "./paint.js";

const MATRIX = { labelPitch: 12, mostPitch: 52, legend: 50, axisName: 18, mostLabel: 84 };

export class MatrixPanel {
  canvas = element("canvas", { role: "img", "aria-label": "The chosen head as a matrix" });

  headings(scene) {
    const { rows, columns, hidesColumns } = scene.axes;
    const { row, column, rows: down, columns: across } = this.window;
    if (down < rows.length || across < columns.length) {
      const range = (list, first, count) => `${list[first].place}–${list[first + count - 1].place}`;
      return ["As a matrix", `Tokens ${range(rows, row, down)} → ${range(columns, column, across)}; drag to move`];
    }
    if (this.zoomable) return ["As a matrix", "Zoom in to read every label"];
    return ["As a matrix", hidesColumns ? "Hidden columns hold the rest of each row" : scene.rowsSumToOne ? "Each row sums to 1" : "Not every row sums to 1"];
  }

  /** The window that a zoom of [size, first row, first column] gives, kept inside the matrix. */
  windowFor(zoom) {
    const { height, width } = this.scene.map;
    const [size, row, column] = (this.zoomable && zoom) || [Infinity, 0, 0];
    const [rows, columns] = [Math.min(size, height), Math.min(size, width)];
    return { rows, columns, row: clamp(row, 0, height - rows), column: clamp(column, 0, width - columns) };
  }

  /** The zoom after scaling the window by `factor` around a cell, or null once everything is in view. */
  zoomed(factor, from, to) {
    const { row, column, rows, columns } = this.window;
    const size = Math.max(this.readable, Math.round(Math.max(rows, columns) * factor));
    if (size >= Math.max(this.scene.map.height, this.scene.map.width)) return null;
    const centre = [from?.row ?? row + rows / 2, to?.column ?? from?.column ?? column + columns / 2];
    return this.placed(size, ...centre.map((at) => Math.round(at - size / 2)));
  }

  placed(size, row, column) {
    const window = this.windowFor([size, row, column]);
    return [size, window.row, window.column];
  }

  draw(scene, look, hover, width, height) {
    this.scene = scene;
    const { rows, columns } = scene.axes;
    const measure = this.canvas.getContext("2d");
    const room = (units) => Math.min(widest(measure, units, look.font(13, true)), MATRIX.mostLabel);
    this.left = MATRIX.axisName + room(rows) + 6;
    this.top = MATRIX.axisName + room(columns) + 6;
    const [across, down] = [width - this.left - 12, height - this.top - MATRIX.legend];
    this.readable = Math.max(4, Math.floor(Math.min(across, down) / (MATRIX.labelPitch + 2)));
    this.zoomable = Math.min(across / columns.length, down / rows.length) < MATRIX.labelPitch;
    const shown = (this.window = this.windowFor(scene.view.zoom));
    this.pitch = Math.min(across / shown.columns, down / shown.rows, MATRIX.mostPitch);
    if (this.pitch > 8) this.pitch = Math.floor(this.pitch);
    // One sentence of a pair may be far shorter than the other; its cells are stretched to stay visible.
    this.pitchX = Math.max(this.pitch, Math.min(MATRIX.labelPitch, across / shown.columns));
    this.pitchY = Math.max(this.pitch, Math.min(MATRIX.labelPitch, down / shown.rows));
    this.width = shown.columns * this.pitchX;
    this.height = shown.rows * this.pitchY;

    const context = surface(this.canvas, width, Math.ceil(this.top + this.height + MATRIX.legend));
    this.drawCells(context, look);
    this.drawMarks(context, look, hover);
    this.drawLabels(context, look, hover);
    this.drawLegend(context, look, Math.min(Math.max(this.width, 200), across));
  }

  x = (column) => this.left + (column - this.window.column) * this.pitchX;
  y = (row) => this.top + (row - this.window.row) * this.pitchY;
  showsRow = (unit) => unit && unit.row >= this.window.row && unit.row < this.window.row + this.window.rows;
  showsColumn = (unit) => unit && unit.column >= this.window.column && unit.column < this.window.column + this.window.columns;

  drawCells(context, look) {
    const { scene, window: shown } = this;
    const ratio = density();
    const width = Math.min(shown.columns, Math.floor(this.width * ratio));
    const height = Math.min(shown.rows, Math.floor(this.height * ratio));
    const image = new ImageData(Math.max(1, width), Math.max(1, height));
    rasterise(image, { x: 0, y: 0, width, height }, scene.map, look, shown);
    context.drawImage(imageCanvas(image), this.left, this.top, this.width, this.height);
    if (this.pitch < 10) return;
    for (let i = 1; i < shown.rows; i++) context.clearRect(this.left, this.y(shown.row + i), this.width, 1);
    for (let j = 1; j < shown.columns; j++) context.clearRect(this.x(shown.column + j), this.top, 1, this.height);
    if (this.pitch < 32) return;
    for (const from of scene.axes.rows.filter(this.showsRow)) {
      for (const to of scene.axes.columns.filter(this.showsColumn)) {
        const weight = scene.weight(from, to);
        const style = { font: look.font(13), colour: look.inkOn(weight), align: "center" };
        write(context, number(weight), this.x(to.column + 0.5), this.y(from.row + 0.5), style);
      }
    }
  }

  drawMarks(context, look, hover) {
    const { pinned, target, axes } = this.scene;
    const box = (from, to, colour, thickness) => {
      if ((from && !this.showsRow(from)) || (to && !this.showsColumn(to)) || !(from || to)) return;
      const [x, width] = to ? [this.x(to.column), this.pitchX] : [this.left, this.width];
      const [y, height] = from ? [this.y(from.row), this.pitchY] : [this.top, this.height];
      outline(context, x, y, width, height, colour, thickness);
    };
    const [firstRow, firstColumn] = [axes.rows, axes.columns].map((units) => units.find((unit) => unit.segment));
    context.fillStyle = look.faint; // where the second sentence starts
    if (this.showsRow(firstRow) && firstRow.row) context.fillRect(this.left, this.y(firstRow.row), this.width, 1);
    if (this.showsColumn(firstColumn) && firstColumn.column) {
      context.fillRect(this.x(firstColumn.column), this.top, 1, this.height);
    }
    box(pinned, undefined, look.chosen, this.pitch < 6 ? 1 : 2);
    if (target) box(pinned, target, look.chosen, 3.5);
    box(hover.from, hover.to, look.ink, 1.5);
  }

  drawLabels(context, look, hover) {
    const { axes, pinned, target } = this.scene;
    // Every label if they fit, else every few; a marked unit always has its own, and its neighbours give way.
    const pick = (units, pitch, marked) => {
      const step = pitch >= MATRIX.labelPitch ? 1 : Math.ceil((MATRIX.labelPitch + 3) / pitch);
      const at = units.indexOf(marked);
      return units.filter((unit, i) => i === at || (i % step === 0 && (at < 0 || Math.abs(i - at) >= step)));
    };
    const ink = (unit) => (axes.isPair ? [look.segment_a, look.segment_b][unit.segment] : look.ink);
    const [markedRow, markedColumn] = [hover.from ?? pinned, hover.to ?? target ?? (pinned && this.scene.favourite(pinned))];
    // Where most labels are left out, positions say more about the place than a stray word would.
    const label = (unit, pitch, marked) => (pitch < 3.5 && unit !== marked ? String(unit.place) : unit.label);
    const room = MATRIX.mostLabel;
    for (const unit of pick(axes.rows.filter(this.showsRow), this.pitchY, markedRow)) {
      const colour = unit === pinned ? look.chosen_ink : ink(unit);
      const style = { font: look.font(13, unit === markedRow), colour, align: "right", room };
      write(context, label(unit, this.pitchY, markedRow), this.left - 5, this.y(unit.row + 0.5), style);
    }
    for (const unit of pick(axes.columns.filter(this.showsColumn), this.pitchX, markedColumn)) {
      const upright = this.pitchX < 18 || this.x(unit.column + 0.5) + widest(context, [unit], look.font(13)) / 2 > this.canvas.clientWidth;
      const angle = upright ? -Math.PI / 2 : -Math.PI / 2.8;
      const style = { font: look.font(13, unit === markedColumn), colour: ink(unit), room, angle };
      write(context, label(unit, this.pitchX, markedColumn), this.x(unit.column + 0.5), this.top - 5, style);
    }
    const name = { font: look.font(13), colour: look.faint, align: "center" };
    write(context, axes.crosses ? "…looks at input" : "…looks at", this.left + this.width / 2, 9, name);
    write(context, axes.crosses ? "output…" : "this word…", 7, this.top + this.height / 2, { ...name, angle: -Math.PI / 2 });
  }

  drawLegend(context, look, width) {
    const top = this.top + this.height + 9;
    const ramp = context.createLinearGradient(this.left, 0, this.left + width, 0);
    look.weights.forEach((colour, index) => ramp.addColorStop(index / (look.weights.length - 1), colour));
    context.fillStyle = ramp;
    context.fillRect(this.left, top, width, 8);
    const style = { font: look.font(13), colour: look.faint, align: "center" };
    for (const tick of [0, 0.05, 0.25, 0.5, 1]) write(context, String(tick), this.left + width * Math.sqrt(tick), top + 18, style);
    write(context, "attention weight", this.left + width / 2, top + 33, style);
  }

  hit(x, y) {
    const { rows, columns } = this.scene.axes;
    if (x >= this.left + this.width || y >= this.top + this.height) return {};
    return {
      from: y >= this.top ? rows[this.window.row + Math.floor((y - this.top) / this.pitchY)] : undefined,
      to: x >= this.left ? columns[this.window.column + Math.floor((x - this.left) / this.pitchX)] : undefined,
    };
  }
}
