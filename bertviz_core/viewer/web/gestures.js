// What the pointer and the keys mean.

import { clamp, pointerIn, zoomOf } from "./paint.js";
import { MEAN } from "./scene.js";

/** Pin a token, or let go of it if it is pinned already. */
function pin(scene, unit) {
  return { token: unit === scene.pinned && !scene.target ? null : unit.position, target: null };
}

/** The change that a click on a word, a cell or a head makes. */
function clicked(scene, { layer, head, from, to }) {
  if (layer) return { layer, head };
  if (from && to) return { token: from.position, target: from === scene.pinned && to !== scene.target ? to.position : null };
  if (from) return pin(scene, from);
  if (to && scene.pinned) return { target: to === scene.target ? null : to.position };
  return to?.row === undefined ? undefined : pin(scene, to);
}

/** In the sentence, a first click pins a word, a second picks what it looks at, and a third starts again. */
function roleOfChip(scene, unit) {
  if (!unit) return {};
  const second = scene.pinned && !scene.target && unit !== scene.pinned && unit.column !== undefined;
  return second || unit.row === undefined ? { to: unit } : { from: unit };
}

function keyed({ scene, view, matrix }, { key, shiftKey }) {
  const { layers, heads } = scene.overview;
  const [down, right] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key] ?? [];
  const neighbour = (units, unit, step) => units[clamp(units.indexOf(unit) + step, 0, units.length - 1)].position;
  if (shiftKey && right) return { token: neighbour(scene.axes.rows, scene.pinned, right), target: null };
  if (shiftKey && down) return scene.pinned && { target: neighbour(scene.axes.columns, scene.target, down) };
  if (down) return { layer: clamp(view.layer + down, 1, layers) };
  if (right) return { head: view.head === MEAN ? (right < 0 ? heads : MEAN) : clamp(view.head + right, 1, heads) };
  if (key === "m" || key === "M") return { head: MEAN };
  if (key === "Escape") return scene.target ? { target: null } : { token: null, target: null };
  if (key === "+" || key === "=") return { zoom: matrix.zoomed(1 / 2, scene.pinned, scene.target) };
  if (key === "-") return { zoom: matrix.zoomed(2) };
  return undefined;
}

function listenForDrags(viewer, hit) {
  const { matrix } = viewer;
  let start;
  matrix.canvas.addEventListener("pointerdown", (event) => {
    start = viewer.view.zoom && matrix.zoomable && { x: event.clientX, y: event.clientY, ...matrix.window };
    viewer.dragged = false;
    if (start) matrix.canvas.setPointerCapture(event.pointerId);
  });
  matrix.canvas.addEventListener("pointermove", (event) => {
    if (!start || !event.buttons) return;
    const [down, right] = [event.clientY - start.y, event.clientX - start.x].map((way) => way / zoomOf(matrix.canvas));
    viewer.dragged ||= Math.hypot(down, right) > 4;
    if (!viewer.dragged || !viewer.view.zoom) return;
    const corner = [start.row - Math.round(down / matrix.pitchY), start.column - Math.round(right / matrix.pitchX)];
    viewer.set({ zoom: matrix.placed(viewer.view.zoom[0], ...corner) });
  });
  matrix.canvas.addEventListener("wheel", (event) => {
    if (!matrix.zoomable || !(event.ctrlKey || event.metaKey)) return; // a pinch arrives as Ctrl + wheel
    event.preventDefault();
    const { from, to } = hit(event);
    viewer.set({ zoom: matrix.zoomed(event.deltaY < 0 ? 0.8 : 1.25, from, to) });
  });
}

export function listen(viewer) {
  const { root, sentence, heads, lines, matrix } = viewer;
  const onCanvas = (panel) => (event) => panel.hit(...pointerIn(panel.canvas, event));
  const surfaces = [
    [sentence.root, (event) => roleOfChip(viewer.scene, sentence.unitAt(event.target))],
    ...[heads, lines, matrix].map((panel) => [panel.canvas, onCanvas(panel)]),
  ];
  for (const [node, hit] of surfaces) {
    node.addEventListener("pointermove", (event) => viewer.point(hit(event), event));
    node.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && viewer.point({}));
    node.addEventListener("click", (event) => {
      const touched = hit(event);
      const change = !(node === matrix.canvas && viewer.dragged) && clicked(viewer.scene, touched);
      root.focus({ preventScroll: true });
      if (change) viewer.set(change);
      // A finger cannot hover, so its tap shows the number. A mouse's tooltip gets out of the reading's way.
      if (event.pointerType === "touch" && node !== sentence.root) viewer.point(touched, event);
      else viewer.point({});
    });
  }
  listenForDrags(viewer, onCanvas(matrix));
  root.addEventListener("keydown", (event) => {
    if (event.target === viewer.table.root) return; // there the arrow keys scroll
    const change = !(event.ctrlKey || event.metaKey || event.altKey) && keyed(viewer, event);
    if (!change) return;
    event.preventDefault();
    event.stopPropagation();
    viewer.set(change);
  });
}
