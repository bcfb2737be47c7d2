// Every state is a whole page. This swaps one for the next in place, so that Plotly stays loaded and nothing jumps.

import { startChecks } from "./checks.js";
import { drawFigures, drawFormulas, eraseFigures, prepareFigures, unpackFigures } from "./drawing.js";

const OWN_SCRIPTS = /\/(live|deck(-[^/]*)?)\.html$/; // pages that this script does not draw
const RESET = "Your earlier choice was reset: this site holds one change at a time.";
const toast = Object.assign(document.createElement("p"), { id: "needs-app", role: "status" });
const root = /** @type {HTMLElement} */ (document.getElementById("root"));
const pageData = (/** @type {Document} */ of) =>
  /** @type {PageData} */ (JSON.parse(of.getElementById("page-data")?.textContent ?? ""));
let shown = pageData(document);
let latestVisit = 0;

/** @returns {() => void} a function that finds the same control on the next page, and focuses it */
function rememberFocus() {
  const outer = document.activeElement;
  const holder = outer?.closest(".picture");
  const control = outer?.getAttribute("data-control");
  const inner = outer?.shadowRoot?.activeElement;
  const place = [...(outer?.shadowRoot?.querySelectorAll("*") ?? [])].indexOf(/** @type {Element} */ (inner));
  return () => {
    const picture = root.querySelector(`.picture[data-key="${holder?.getAttribute("data-key")}"] > div`)?.shadowRoot;
    const candidates = [
      control && root.querySelector(`[data-control="${CSS.escape(control)}"]`),
      inner?.id ? picture?.getElementById(inner.id) : picture?.querySelectorAll("*")[place],
      picture?.querySelector("button"),
      root.querySelector("h1"),
    ];
    for (const one of candidates) {
      /** @type {HTMLElement | null} */ (one || null)?.focus({ preventScroll: true });
      if (document.activeElement !== document.body) return;
    }
  };
}

function replacePage(/** @type {Document} */ next) {
  const folds = () => [...root.querySelectorAll("main summary")];
  const opened = folds().flatMap((one) => (one.parentElement?.hasAttribute("open") ? [one.textContent] : []));
  const isSameLesson = pageData(next).lesson === shown.lesson;
  root.style.minHeight = `${root.offsetHeight}px`; // or the page would scroll up before its figures are drawn
  eraseFigures();
  root.replaceChildren(...(next.getElementById("root")?.childNodes ?? []));
  document.title = next.title;
  shown = pageData(document);
  for (const one of folds())
    one.parentElement?.toggleAttribute("open", isSameLesson && opened.includes(one.textContent));
}

function draw() {
  drawFigures();
  drawFormulas(shown);
  document.body.dataset.settled = "true";
  const visit = latestVisit;
  setTimeout(() => visit === latestVisit && root.style.removeProperty("min-height"), 500);
}

/** @param {Way} way @param {number} [top] where to scroll to. Back and Forward name it, and add nothing to the history. */
async function go({ href, resets, scrolls }, top) {
  const visit = ++latestVisit;
  document.body.dataset.settled = "false";
  let next;
  try {
    next = new DOMParser().parseFromString(await (await fetch(href)).text(), "text/html");
    await prepareFigures(pageData(next));
    if (visit === latestVisit) await unpackFigures(pageData(next), go);
  } catch {
    return location.assign(href); // a page that was opened as a file cannot fetch, and the browser explains any other fault
  }
  if (visit !== latestVisit) return;
  if (top === undefined && new URL(href, location.href).href !== location.href) {
    history.replaceState({ top: scrollY }, "");
    history.pushState(null, "", href);
  }
  const [restoreFocus, place] = [rememberFocus(), top ?? (scrolls ? 0 : scrollY)];
  replacePage(next);
  startChecks(shown.lesson);
  draw();
  scrollTo(0, place);
  if (scrolls) root.querySelector("h1")?.focus({ preventScroll: true });
  else restoreFocus();
  toast.textContent = resets ? RESET : "";
  if (resets) setTimeout(() => visit === latestVisit && toast.replaceChildren(), 4000);
}

document.addEventListener("click", (event) => {
  const link = event.composedPath().find((one) => one instanceof HTMLAnchorElement);
  if (!link?.href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey || event.defaultPrevented) return;
  if (link.origin !== location.origin || !link.pathname.endsWith(".html") || OWN_SCRIPTS.test(link.pathname)) return;
  event.preventDefault();
  go(link.dataset.way ? JSON.parse(link.dataset.way) : { href: link.href, scrolls: true });
});

root.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.dataset.labels)) return;
  target.nextElementSibling?.replaceChildren(JSON.parse(target.dataset.labels)[target.valueAsNumber]);
});

root.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLElement && target.dataset.ways)) return;
  const field = /** @type {HTMLInputElement} */ (target);
  const value = field.type === "checkbox" ? field.checked : field.value;
  go(JSON.parse(target.dataset.ways)[target instanceof HTMLSelectElement ? target.selectedIndex : Number(value)]);
});

// A finger on a chart scrolls the page, where Plotly would zoom.
for (const name of ["touchstart", "touchmove"]) {
  const keepFromPlotly = (/** @type {Event} */ event) => {
    if (event.target instanceof Element && event.target.closest(".chart")) event.stopPropagation();
  };
  addEventListener(name, keepFromPlotly, { capture: true, passive: true });
}

addEventListener("popstate", ({ state }) => go({ href: location.href }, state?.top ?? 0));
addEventListener("toggle", () => drawFormulas(shown), true);

document.body.append(toast);
startChecks(shown.lesson);
prepareFigures(shown).then(
  async () => {
    if (latestVisit) return; // the visitor has moved on
    await unpackFigures(shown, go);
    if (!latestVisit) draw();
  },
  () => toast.replaceChildren("The pictures could not be loaded. Check the network, and reload the page."),
);
