// Answers the clicks and keys of the frame's links and buttons. The server puts it into the page before any other script.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";
import { makeScrollersFocusable } from "bertviz_core/ui/web/scrollers.js";
import { receiveReport, sendAfterInput } from "./events.js";
import { saveFigure } from "./export.js";
import { followLecture } from "./lecture.js";
import { tickLessons } from "./terms.js";
import { followTheme } from "./theme.js";

const PAGING_KEYS = new Map([
  ["PageDown", 1],
  ["PageUp", -1],
  ["ArrowRight", 1],
  ["ArrowLeft", -1],
]); // as a clicker sends them
const DOUBLE_CLICK = 700; // milliseconds within which an action is not started again
const groupIsOpen = new Map(); // the groups of the sidebar that the user has opened or closed on this page
let presenting = /[?&]present=(true|1)\b/i.test(location.search);
let lastPress = { key: "", at: 0 };

const find = (/** @type {string} */ selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

function save(/** @type {string} */ href, name = "") {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

/** A class is served over plain HTTP, where navigator.clipboard does not exist. */
function copyByCommand() {
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", location.href);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { capture: true, once: true });
  return document.execCommand("copy");
}

async function copyLink() {
  await sendAfterInput({});
  const written = navigator.clipboard?.writeText(location.href).then(
    () => true,
    () => false,
  );
  if (!(await (written ?? copyByCommand()))) window.prompt("Copy this link", location.href);
  document.body.classList.add("copied");
  setTimeout(() => document.body.classList.remove("copied"), 1500);
}

function navigate(/** @type {object} */ where) {
  document.body.classList.add("arriving");
  groupIsOpen.clear();
  if (innerWidth < 768) find(STREAMLIT.closeSidebar)?.click();
  sendAfterInput(where).then(() => find(STREAMLIT.main)?.scrollTo(0, 0));
}

async function press(/** @type {string} */ key, /** @type {boolean} */ isAction) {
  if (isAction && key === lastPress.key && performance.now() - lastPress.at < DOUBLE_CLICK) return;
  lastPress = { key, at: performance.now() };
  await sendAfterInput({ press: key }, true);
  // The button has been drawn again, and so has lost the focus.
  if (document.activeElement === document.body)
    find(`[data-press="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

document.addEventListener("click", async (event) => {
  const [inside] = event.composedPath(); // a picture's own links are in its shadow DOM
  const clicked = inside instanceof Element ? inside : document.body;
  if (!clicked.closest(".export summary")) find(".export")?.removeAttribute("open");
  const target = /** @type {HTMLElement | null} */ (clicked.closest("a[data-follow], button.button"));
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const { follow, sentence = "", turn, press: key, action, copy, download, figure, file = "" } = target.dataset;
  event.preventDefault();
  if (follow) navigate({ follow: target.getAttribute("href"), sentence });
  else if (turn) navigate({ turn: Number(turn) });
  else if (key) press(key, Boolean(action));
  else if (copy) copyLink();
  else if (download) {
    const { download: address } = await sendAfterInput({ download }, true);
    if (address) save(address);
  } else if (figure) saveFigure(figure, file, (await sendAfterInput({}, true)).caption ?? "", save);
});

// The second click of a double click would undo the first, on anything that goes on and off.
window.addEventListener(
  "click",
  (event) => {
    const [inside] = event.composedPath();
    if (event.detail < 2 || !(inside instanceof Element && inside.closest("[aria-pressed], [data-toggle]"))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  true,
);

const sentenceOf = (/** @type {Element} */ box) =>
  /st-key-sentence_(\w+)--/.exec(box.closest('[class*="st-key-sentence_"]')?.className ?? "")?.[1];

// A link that is opened in a new tab does not ask the server, so it must hold what is being typed.
document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLTextAreaElement)) return;
  const name = sentenceOf(target);
  if (name !== "text" && name !== "pair") return;
  for (const link of document.querySelectorAll(
    'a[data-follow]:is([data-sentence="any"], [data-sentence="lesson"], :not([data-sentence]))',
  )) {
    const url = new URL(link.getAttribute("href") ?? "", location.href);
    url.searchParams.set(name, target.value);
    if (url.href.length < 25_000) link.setAttribute("href", url.href);
  }
});

window.addEventListener(
  "keydown",
  (event) => {
    const target = event.composedPath()[0];
    if (!(target instanceof Element) || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.key === "Escape") find(".export")?.removeAttribute("open");
    if (event.key === "Enter" && !event.shiftKey && sentenceOf(target)) {
      event.preventDefault(); // a sentence's box is a text area, so that it can grow, and submits on Ctrl+Enter
      target.dispatchEvent(
        new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true, cancelable: true }),
      );
    }
    const turn = PAGING_KEYS.get(event.key);
    if (!turn || event.repeat) return;
    if (event.key.startsWith("Arrow") && !target.matches("body, section, a, .button")) return; // they belong to the focus
    // A picture that has steps of its own handles the key, and cancels this event.
    const offered = new CustomEvent("bert-explorer:turn", { detail: { turn, presenting }, cancelable: true });
    const turnsDeck = document.body.classList.contains("in-deck") && event.key.startsWith("Page");
    if (!turnsDeck && !find(".curtain") && !window.dispatchEvent(offered)) return event.preventDefault();
    if (!presenting) return;
    event.preventDefault();
    const curtain = find(".curtain");
    if (!curtain || turn < 0) navigate({ turn });
    else if (curtain.getBoundingClientRect().top > innerHeight - 100) curtain.scrollIntoView({ block: "center" });
    else curtain.click();
  },
  true,
);

// A finger on a chart scrolls the page. Plotly would zoom, and still hears a tap as a click.
for (const name of ["touchstart", "touchmove"]) {
  const keepFromPlotly = (/** @type {Event} */ event) => {
    if (event.target instanceof Element && event.target.closest(".js-plotly-plot")) event.stopPropagation();
  };
  window.addEventListener(name, keepFromPlotly, { capture: true, passive: true });
}

document.addEventListener("click", ({ target }) => {
  const group = target instanceof Element ? target.closest("nav summary")?.parentElement : null;
  if (group instanceof HTMLDetailsElement) groupIsOpen.set(group.dataset.group, !group.open);
});

// The server draws the sidebar again when the sentence changes, with only the group in use open.
new MutationObserver(() => {
  for (const [name, isOpen] of groupIsOpen) find(`nav [data-group="${name}"]`)?.toggleAttribute("open", isOpen);
}).observe(document.documentElement, { childList: true, subtree: true });

// When controls.py replaces a widget, Streamlit keeps the old one beside the new until the run ends.
new MutationObserver(() => {
  /** @type {Map<string, HTMLElement[]>} */
  const byName = new Map();
  const keyOf = (/** @type {Element} */ one) => /st-key-(\w+)--(\d+)/.exec(one.className) ?? [];
  for (const widget of document.querySelectorAll(`${STREAMLIT.element}[class*="--"]`)) {
    const name = keyOf(widget)[1];
    if (name && widget instanceof HTMLElement) byName.set(name, [...(byName.get(name) ?? []), widget]);
  }
  for (const widgets of byName.values()) {
    for (const old of widgets.sort((one, other) => Number(keyOf(other)[2]) - Number(keyOf(one)[2])).slice(1)) {
      old.style.display = "none";
      for (const field of old.querySelectorAll("[aria-label], label"))
        for (const name of ["aria-label", "for"]) field.removeAttribute(name);
    }
  }
}).observe(document.documentElement, { childList: true, subtree: true });

window.bertExplorer = {
  onReport(report, send) {
    if (!receiveReport(report, send)) return;
    presenting = report.presenting;
    tickLessons(report.learned);
    followTheme(report.theme);
    document.body.classList.toggle("presenting", presenting);
    document.body.classList.toggle("in-deck", report.inDeck);
    if (report.ended) followLecture(report.stamp ?? "");
    if (report.ended) setTimeout(makeScrollersFocusable, 500); // formulas and charts are drawn after the page
    if (report.ended)
      setTimeout(() => document.body.dataset.settled === "true" && document.body.classList.remove("arriving"), 100);
    if (report.scrollTo) find(`.st-key-${report.scrollTo}`)?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  },
};
