// What one run looks like at one step: its example, its maps, its vectors and its batch.

import { element } from "bertviz_core/viewer/web/paint.js";
import { Maps } from "./maps.js";
import { Points, SHAPES } from "./points.js";

const SIGNS = { right: "✓", wrong: "✗" };

function tokenRows(rows) {
  const chip = ([text, note, mark]) =>
    element("span", { class: "token", "data-mark": mark }, element("bdi", {}, text), element("small", {}, `${note} ${SIGNS[mark] ?? ""}`.trim()));
  return rows.map(({ title, tokens }) => element("div", { class: "row" }, title ? element("i", {}, title) : "", ...tokens.map(chip)));
}

export class Stage {
  maps = new Maps();
  points = new Points();
  heading = element("b", { class: "heading" });
  example = element("div", { class: "example" });
  groups = element("span", { class: "groups" });
  pointsTitle = element("b");
  batch = element("div");
  mapsBox = element("div", { class: "maps" }, this.maps.canvas);
  pointsBox = element("div", { class: "points" }, element("div", {}, this.pointsTitle, " ", this.groups), this.points.canvas);
  batchBox = element("div", { class: "batch" }, element("b", {}, "From this step's training batch"), this.batch);

  draw(feed, frame, look, compact) {
    const { legend } = feed;
    this.example.hidden = !frame?.example.length;
    this.mapsBox.hidden = !frame?.maps.length;
    this.pointsBox.hidden = !frame?.points || !legend.points;
    this.batchBox.hidden = !frame?.batch || compact;
    if (!frame) return;
    const aligned = frame.example[0]?.tokens.every(([text]) => text.length <= 2); // symbols line up with their answers
    this.example.style.setProperty("--least-token", aligned ? (compact ? "36px" : "44px") : "0");
    this.example.replaceChildren(...tokenRows(frame.example));
    this.batch.replaceChildren(...tokenRows(frame.batch ?? []));
    this.maps.canvas.setAttribute("aria-label", `Attention maps at step ${frame.step}. ${legend.maps_note}`);
    if (frame.maps.length) this.maps.draw(legend.maps, frame.maps, look, this.mapsBox.clientWidth, legend.maps[0]?.rows.length > 11 ? 304 : 280);
    if (this.pointsBox.hidden) return;
    this.pointsTitle.textContent = legend.points.title;
    this.points.canvas.setAttribute("aria-label", `${legend.points.title}, flattened to their two main directions`);
    const series = compact ? [...look.series.slice(3), ...look.series.slice(0, 3)] : look.series; // the first three name the runs
    const groups = this.points.draw(legend.points, frame.points, { ...look, series }, this.pointsBox.clientWidth, legend.points.labels ? 340 : compact ? 170 : 260);
    const key = (group, i) => element("bdi", { style: `color: ${series[i % series.length]}` }, `${SHAPES[i % SHAPES.length]} ${group}`);
    this.groups.replaceChildren(...groups.slice(0, 14).map(key));
  }
}
