// Turns the pages. A step is drawn when it is first shown, and again for another theme or for paper.

import { Figures, renderFormulas, unpackBundle } from "./figures.js";

const SHEET_HEIGHT = 960; // pixels that both A4 and Letter have room for
const [USUAL_SCALE, SMALLEST_SCALE] = [0.68, 0.5]; // on paper; handout.css lays a page out wider than the sheet

const pages = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".page")]);
const [back, next, printButton, place] = ["back", "next", "print", "place"].map(
  (id) => /** @type {HTMLButtonElement} */ (document.getElementById(id)),
);
const darkness = matchMedia("(prefers-color-scheme: dark)");
const { classList: state } = document.documentElement;
/** @type {Map<HTMLElement, Figures>} */
const figures = new Map();
/** @type {HTMLDetailsElement[]} */
let openedForPaper = [];

const current = () =>
  Math.max(
    0,
    pages.findIndex((page) => `#${page.id}` === location.hash),
  );

function drawPage(/** @type {HTMLElement} */ page) {
  const view = page.querySelector(".view");
  if (!(view instanceof HTMLElement && state.contains("ready"))) return;
  const look = state.contains("paper") ? "paper" : darkness.matches ? "dark" : "light";
  if (figures.get(page)?.look !== look) {
    figures.get(page)?.erase();
    figures.set(page, new Figures(view, look));
  }
  figures.get(page)?.draw();
}

function showPage() {
  if (state.contains("paper")) return;
  const at = current();
  for (const [index, page] of pages.entries()) page.hidden = index !== at;
  place.textContent = at ? `${at} of ${pages.length - 1}` : "";
  back.disabled = at === 0;
  next.disabled = at === pages.length - 1;
  drawPage(pages[at]);
}

function arrive() {
  showPage();
  scrollTo(0, 0);
  dispatchEvent(new Event("resize")); // the window may have changed while this page was hidden
  if (!document.activeElement?.matches("nav button:enabled"))
    /** @type {HTMLElement} */ (pages[current()].firstElementChild).focus({ preventScroll: true });
}

function turn(/** @type {number} */ by) {
  const page = pages[current() + by];
  if (page) location.hash = page.id;
}

function drawForPaper() {
  if (state.contains("paper")) return;
  state.add("paper");
  const closed = document.querySelectorAll(":is(.with-figure, .answer):not([open])"); // paper cannot be clicked
  openedForPaper = /** @type {HTMLDetailsElement[]} */ ([...closed]);
  for (const fold of openedForPaper) fold.open = true;
  for (const page of pages) page.hidden = false;
  for (const page of pages) drawPage(page);
  for (const drawn of figures.values()) drawn.hold();
}

/** A step shrinks to fit one sheet, as long as it can be read. */
function fitToSheets() {
  for (const page of pages) {
    const fitting = SHEET_HEIGHT / page.offsetHeight;
    page.style.setProperty("--scale", String(fitting < SMALLEST_SCALE ? USUAL_SCALE : Math.min(USUAL_SCALE, fitting)));
  }
}

function leavePaper() {
  state.remove("paper");
  for (const fold of openedForPaper) fold.open = false;
  for (const drawn of figures.values()) drawn.erase();
  figures.clear();
  showPage();
}

addEventListener("hashchange", arrive);
addEventListener(
  "keydown",
  (event) => {
    const by = { PageDown: 1, PageUp: -1 }[event.key];
    if (!by || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    turn(by);
  },
  true,
);
addEventListener("toggle", showPage, true);
darkness.addEventListener("change", showPage);
back.addEventListener("click", () => turn(-1));
next.addEventListener("click", () => turn(1));

// Two listeners, because what the pictures have put off runs between them.
addEventListener("beforeprint", drawForPaper);
addEventListener("beforeprint", fitToSheets);
addEventListener("afterprint", leavePaper);
printButton.addEventListener("click", () => {
  drawForPaper();
  setTimeout(print);
});

renderFormulas();
showPage();
Promise.all([unpackBundle(), document.fonts.load('16px "Source Sans"').catch(() => {})]).then(() => {
  state.add("ready");
  showPage();
  scrollTo(0, 0);
});
