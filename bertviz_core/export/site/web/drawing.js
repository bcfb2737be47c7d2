// Draws a page's figures and formulas. Each script is fetched when a page first needs it.

import { Figures, renderFormulas, unpackBundle } from "bertviz_core/export/web/figures.js";
import { makeScrollersFocusable } from "bertviz_core/ui/web/scrollers.js";

const darkness = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, Promise<unknown>>} */
const loaded = new Map();
/** @type {Figures | undefined} */
let figures;
window.sitePictures = new Map();

function loadScript(/** @type {string} */ src) {
  const loading =
    loaded.get(src) ??
    new Promise((onload, reject) => {
      const onerror = () => {
        loaded.delete(src);
        reject(new Error(`${src} could not be loaded`));
      };
      document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
    });
  loaded.set(src, loading);
  return loading;
}

/** The same for equal values, whatever the order of their keys. */
const spelled = (/** @type {unknown} */ value) =>
  JSON.stringify(value, (_, one) => (one?.constructor === Object ? Object.entries(one).sort() : one));

/** A picture's script, whose clicks lead to the views that were computed ahead. */
function answered(/** @type {PageData} */ page, /** @type {string} */ src, /** @type {(way: Way) => void} */ go) {
  const make = /** @type {Window["bundle"]["scripts"][0]} */ (
    window.sitePictures.get(new URL(src, location.href).href)
  );
  return (/** @type {OwnGlobals} */ ...globals) => {
    const draw = make(...globals);
    return (/** @type {PictureArguments} */ given) => {
      const wayOf = (/** @type {unknown} */ value, name = "") =>
        page.clicks[given.key].find((way) => (!name || way.name === name) && spelled(way.value) === spelled(value));
      const setTriggerValue = (/** @type {string} */ name, /** @type {unknown} */ value) => {
        const way = wayOf(value, name);
        if (way) go(way);
        else given.setTriggerValue(name, value);
      };
      return draw({ ...given, setTriggerValue, offered: (value, name) => Boolean(wayOf(value, name)) });
    };
  };
}

/** Fetch what the page's figures need, while the page before is still in sight. */
export const prepareFigures = (/** @type {PageData} */ page) =>
  Promise.all([
    ...[...page.scripts, page.plotly].filter(Boolean).map(loadScript),
    document.fonts.load('16px "Source Sans"').catch(() => {}),
  ]);

export function unpackFigures(/** @type {PageData} */ page, /** @type {(way: Way) => void} */ go) {
  window.bundle = { ...page, scripts: page.scripts.map((src) => answered(page, src, go)) };
  return unpackBundle();
}

export function eraseFigures() {
  figures?.erase();
  figures = undefined;
}

export function drawFigures() {
  eraseFigures();
  const view = /** @type {HTMLElement} */ (document.querySelector(".view"));
  figures = new Figures(view, darkness.matches ? "dark" : "light");
  figures.draw();
}

/** KaTeX is not needed while every formula is folded away. */
export async function drawFormulas(/** @type {PageData} */ page) {
  const waiting = () => document.querySelector(".formula:not(:has(.katex), details:not([open]) *)");
  if (!waiting()) return;
  await loadScript(page.katex);
  if (waiting() && !document.querySelector(".formula .katex")) renderFormulas();
  makeScrollersFocusable();
}

addEventListener("toggle", () => figures?.draw(), true);
darkness.addEventListener("change", () => figures && drawFigures());
