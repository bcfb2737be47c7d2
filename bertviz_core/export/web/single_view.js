// Draws a file's one view, and again when the theme changes. In a notebook's cell, it tells cell.js how tall it is.

import { Figures, renderFormulas, unpackBundle } from "./figures.js";

const view = /** @type {HTMLElement} */ (document.querySelector(".view"));
const darkness = matchMedia("(prefers-color-scheme: dark)");
/** @type {Figures | undefined} */
let figures;

function drawView() {
  const look = darkness.matches ? "dark" : "light";
  if (figures?.look !== look) {
    figures?.erase();
    figures = new Figures(view, look);
  }
  figures.draw();
}

addEventListener("message", ({ source, ports: [port] }) => {
  if (source !== parent || !port) return;
  new ResizeObserver(() => port.postMessage(Math.ceil(document.body.offsetHeight) + 1)).observe(document.body);
});

renderFormulas();
Promise.all([unpackBundle(), document.fonts.load('16px "Source Sans"').catch(() => {})]).then(() => {
  addEventListener("toggle", drawView, true);
  darkness.addEventListener("change", drawView);
  drawView();
});
