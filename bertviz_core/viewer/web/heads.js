// All heads as thumbnails, or shaded and ranked by one link.

import { density, element, imageCanvas, outline, rasterise, surface, write } from "./paint.js";
import { headLabel } from "./reading.js";
import { MEAN, headMap } from "./scene.js";

const GRID = { left: 36, top: 36, meanGap: 8, meanRoom: 8 };

export class HeadsPanel {
  canvas = element("canvas", { role: "img", "aria-label": "All heads: a row for each layer" });
  label = element("span", { class: "head-label", title: "Where the chosen head looks, over all tokens of this text" });
  frame = element("div", { class: "labelled" }, this.label, this.canvas);

  headings(scene) {
    const { layers, heads } = scene.overview;
    if (scene.links) return [`All ${layers * heads} heads, ranked`, "Shaded by that one link; 1 is the strongest"];
    return [`All ${layers * heads} ${scene.axes.crosses ? "cross-attention " : ""}heads`, "Click one, then use the arrow keys"];
  }

  draw(scene, look, hover, width, height) {
    const { layers, heads } = scene.overview;
    const across = (width - GRID.left - GRID.meanGap - GRID.meanRoom) / (heads + 1);
    const down = (height - GRID.top - 2) / layers;
    // Cells are nearly square: a little stretch lets the grid fill its panel.
    [this.pitchX, this.pitchY] = [Math.min(across, down * 1.45, 130), Math.min(down, across * 1.2, 130)].map((pitch) =>
      Math.max(4, Math.floor(pitch)),
    );
    const gap = this.pitchY > 20 ? 2 : 1;
    this.size = [this.pitchX - gap, this.pitchY - gap];
    this.scene = scene;
    const context = surface(this.canvas, width, GRID.top + layers * this.pitchY + 2);
    if (scene.links) this.drawRanks(context, look);
    else this.drawThumbnails(context, look);
    this.drawAxes(context, look);
    if (hover.layer) outline(context, ...this.corner(hover.layer, hover.head), ...this.size, look.ink, 1.5);
    const [x, y] = this.corner(scene.view.layer, scene.view.head);
    outline(context, x - 1, y - 1, this.size[0] + 2, this.size[1] + 2, look.chosen, 2.5);
    this.drawLabel(scene);
  }

  drawLabel({ overview, view: { layer, head } }) {
    const label = headLabel(overview, layer, head);
    this.label.hidden = !label;
    this.label.textContent = label ? `${layer}-${head}: ${label}` : "";
  }

  corner(layer, head) {
    const x = head === MEAN ? this.scene.overview.heads * this.pitchX + GRID.meanGap : (head - 1) * this.pitchX;
    return [GRID.left + x, GRID.top + (layer - 1) * this.pitchY];
  }

  *cells() {
    const { layers, heads } = this.scene.overview;
    for (let layer = 1; layer <= layers; layer++) {
      for (let column = 0; column <= heads; column++) yield { layer, column, head: column < heads ? column + 1 : MEAN };
    }
  }

  drawThumbnails(context, look) {
    const { overview, axes } = this.scene;
    const [width, height] = this.size.map((side) => Math.round(side * density()));
    const inputs = [overview, axes, look.dark, width, height];
    if (!this.inputs?.every((input, index) => input === inputs[index])) {
      const image = new ImageData((overview.heads + 1) * width, overview.layers * height);
      for (const { layer, column, head } of this.cells()) {
        const map = overview.maps
          ? axes.arrange(headMap(overview, layer, head))
          : overview.thumbnails.matrix((layer - 1) * (overview.heads + 1) + column);
        rasterise(image, { x: column * width, y: (layer - 1) * height, width, height }, map, look);
      }
      Object.assign(this, { inputs, sheet: imageCanvas(image) });
    }
    for (const { layer, column, head } of this.cells()) {
      const source = [column * width, (layer - 1) * height, width, height];
      context.drawImage(this.sheet, ...source, ...this.corner(layer, head), ...this.size);
    }
  }

  drawRanks(context, look) {
    const mostDigits = this.size[1] < 12 ? 0 : Math.floor((this.size[0] + 1) / 7.4);
    for (const { layer, head } of this.cells()) {
      const { weight, rank } = this.scene.link(layer, head);
      const [x, y] = this.corner(layer, head);
      context.fillStyle = look.shade(weight);
      context.fillRect(x, y, ...this.size);
      if (!rank || String(rank).length > mostDigits) continue;
      const colour = weight < 0.02 && rank > 10 ? look.faint : look.inkOn(weight);
      const style = { font: look.font(13, rank <= 10), colour, align: "center" };
      write(context, String(rank), x + this.size[0] / 2, y + this.size[1] / 2 + 1, style);
    }
  }

  drawAxes(context, look) {
    const { layers, heads } = this.scene.overview;
    const { view } = this.scene;
    const style = (chosen, align = "center") => ({
      font: look.font(13, chosen),
      colour: chosen ? look.chosen_ink : look.faint,
      align,
    });
    const [centre, middle] = this.size.map((side) => side / 2);
    for (let head = 1; head <= heads; head += this.pitchX < 18 ? 2 : 1) {
      write(context, String(head), this.corner(1, head)[0] + centre, GRID.top - 9, style(head === view.head));
    }
    for (let layer = 1; layer <= layers; layer += this.pitchY < 13 ? 2 : 1) {
      write(context, String(layer), GRID.left - 5, this.corner(layer, 1)[1] + middle, style(layer === view.layer, "right"));
    }
    write(context, "mean", this.corner(1, MEAN)[0] + centre, GRID.top - 9, style(view.head === MEAN));
    write(context, "head", GRID.left + (heads * this.pitchX) / 2, 9, style(false));
    write(context, "layer", 7, GRID.top + (layers * this.pitchY) / 2, { ...style(false), angle: -Math.PI / 2 });
  }

  /** What lies under the pointer. */
  hit(x, y) {
    for (const { layer, head } of this.cells()) {
      const [left, top] = this.corner(layer, head);
      if (x >= left && x < left + this.pitchX && y >= top && y < top + this.pitchY) return { layer, head };
    }
    return {};
  }
}
