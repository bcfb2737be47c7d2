// The view as a PNG file: the reading and the three panels, as they are on the screen.

import { element, write } from "./paint.js";

export function savePicture(viewer) {
  const { scene, look } = viewer;
  const [margin, top, scale] = [20, 124, 2];
  const panels = viewer.drawSharp(scale);
  const canvas = element("canvas");
  const context = canvas.getContext("2d");
  const captions = [viewer.readingText(), viewer.hidden.textContent, `${scene.axes.crosses ? "Cross-attention" : "Attention"} in ${scene.overview.source}`];
  context.font = look.font(17);
  const across = panels.reduce((sum, panel) => sum + panel.width + margin, margin);
  const width = Math.max(across, context.measureText(captions[0]).width + 2 * margin);
  canvas.width = scale * width;
  canvas.height = scale * (top + Math.max(...panels.map((panel) => panel.height)) + margin);
  context.fillStyle = look.paper;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(scale, scale);

  const faint = { font: look.font(14), colour: look.faint };
  write(context, captions[0], margin, 32, { font: look.font(17), colour: look.ink });
  write(context, `${captions[2]}. ${captions[1]}`, margin, 56, { ...faint, room: width - 2 * margin });
  let left = margin;
  for (const { image, width, height, headings } of panels) {
    write(context, headings[0], left, top - 30, { font: look.font(15, true), colour: look.ink });
    write(context, headings[1].replace(/^(Click|Zoom).*|; (drag|scroll).*/, ""), left, top - 10, { ...faint, room: width });
    context.drawImage(image, left, top, width, height);
    left += width + margin;
  }
  canvas.toBlob((blob) => {
    const href = URL.createObjectURL(blob);
    element("a", { href, download: `${scene.axes.crosses ? "cross-" : ""}attention-layer${scene.layer}-head${scene.head}.png` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
