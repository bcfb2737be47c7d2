// The architecture on the screen, and by itself on one sheet whenever the page is printed.

import { button, html } from "bertviz_core/ui/web/dom.js";
import { architectureDiagram } from "./architecture_diagram.js";

const [MIN_COLUMNS_WIDTH, COLUMNS_WIDTH, MIN_COLUMN, MAX_COLUMN] = [900, 1020, 360, 460]; // pixels

/** @type {WeakMap<ShadowRoot, {root: HTMLElement, data: Architecture}>} */
const diagrams = new WeakMap();
/** @type {{root: HTMLElement, data: Architecture} | undefined} */
let onScreen;

function drawArchitecture(/** @type {{root: HTMLElement, data: Architecture}} */ { root, data }) {
  const available = root.clientWidth;
  if (!available) return;
  const narrow = available < MIN_COLUMNS_WIDTH;
  const width = narrow ? Math.min(Math.max(available, MIN_COLUMN), MAX_COLUMN) : COLUMNS_WIDTH;
  const hasLinks = data.inputs.some(({ link }) => link.href);
  const foot = html(
    "p",
    { "data-no-export": "true" },
    hasLinks ? "Each part leads to its lesson." : "",
    data.offline ? "" : button("print", "Print this sheet", () => window.print()),
  );
  root.classList.toggle("narrow", narrow);
  root.replaceChildren(architectureDiagram(data, data.colours, width, narrow), foot);
  Object.assign(root.dataset, { drawn: `${data.hidden}:${data.layers}`, width: available });
}

// page.css hides all else while a sheet is there. A handout prints its steps in a way of its own.
window.addEventListener("beforeprint", () => {
  if (!onScreen?.root.isConnected || onScreen.data.offline) return;
  const { data } = onScreen;
  const sheet = html(
    "div",
    { id: "architecture-sheet" },
    html("h1", {}, `The architecture of ${data.model}`),
    architectureDiagram(data, data.paperColours, COLUMNS_WIDTH, false),
    html("p", {}, data.history),
  );
  document.body.append(sheet);
  window.addEventListener("afterprint", () => sheet.remove(), { once: true });
});

/** @param {{data: Architecture, parentElement: ShadowRoot}} component */
export default function ({ data, parentElement }) {
  const shown = diagrams.get(parentElement) ?? { root: html("div", { "data-testid": "architecture" }), data };
  if (!diagrams.has(parentElement)) {
    diagrams.set(parentElement, shown);
    parentElement.append(shown.root);
    const { root } = shown;
    new ResizeObserver(() => String(root.clientWidth) !== root.dataset.width && drawArchitecture(shown)).observe(root);
  }
  onScreen = Object.assign(shown, { data });
  drawArchitecture(shown);
}
