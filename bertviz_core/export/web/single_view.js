// Draws a file's one view, and again when the theme changes. In a notebook's cell, cell.js tells it the theme and is
// told its height.

import { Figures, renderFormulas, unpackBundle } from "./figures.js";

const view = /** @type {HTMLElement} */ (document.querySelector(".view"));
const darkness = matchMedia("(prefers-color-scheme: dark)");
const ready = Promise.all([unpackBundle(), document.fonts.load('16px "Source Sans"').catch(() => {})]);
/** @type {Figures | undefined} */
let figures;

async function drawView() {
  await ready;
  const notebooksTheme = document.documentElement.style.colorScheme;
  const look = (notebooksTheme ? notebooksTheme === "dark" : darkness.matches) ? "dark" : "light";
  if (figures?.look !== look) {
    figures?.erase();
    figures = new Figures(view, look);
  }
  figures.draw();
}

function takeTheme(/** @type {MessageEvent} */ { data }) {
  if (document.documentElement.style.colorScheme === data) return;
  document.documentElement.style.colorScheme = data;
  drawView();
}

addEventListener("message", (event) => {
  const [port] = event.ports;
  if (event.source !== parent || !port) return;
  takeTheme(event);
  port.onmessage = takeTheme;
  new ResizeObserver(() => port.postMessage(document.body.offsetHeight + 1)).observe(document.body);
});
addEventListener("toggle", drawView, true);
darkness.addEventListener("change", drawView);
renderFormulas();
drawView();
