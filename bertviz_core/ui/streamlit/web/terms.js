// Shows a term's meaning on hover, tap and focus, and ticks the finished lessons in the sidebar.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";

const DONE = "bert-explorer-done";
const tip = Object.assign(document.createElement("div"), { id: "meaning", hidden: true });
tip.setAttribute("role", "tooltip");
const ticks = document.createElement("style");

function showMeaning(/** @type {Event} */ { target }) {
  const term = target instanceof Element ? target.closest("dfn[data-meaning]") : null;
  if (target === tip) return;
  tip.hidden = !term;
  if (!(term instanceof HTMLElement)) return;
  tip.textContent = term.dataset.meaning ?? "";
  term.setAttribute("aria-describedby", tip.id);
  (document.querySelector(STREAMLIT.app) ?? document.body).append(tip); // the static site has no Streamlit
  const place = term.getBoundingClientRect();
  const below = place.bottom + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(place.left, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${below ? place.bottom + 2 : place.top - tip.offsetHeight - 2}px`;
}

for (const name of ["mouseover", "focusin", "click"]) document.addEventListener(name, showMeaning);
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") tip.hidden = true;
});

/** @param {string} [path] of a lesson whose questions have just been answered. The server never hears of the list. */
export function tickLessons(path) {
  /** @type {Set<string>} */
  const done = new Set(path ? [path] : []);
  try {
    for (const earlier of localStorage.getItem(DONE)?.split(" ") ?? []) done.add(earlier);
    if (path) localStorage.setItem(DONE, [...done].join(" "));
  } catch {
    // A browser that keeps nothing ticks only the lesson that it is on.
  }
  const links = [...done].map((one) => `nav a[data-path="${CSS.escape(one)}"]`);
  ticks.textContent = links.length ? `:is(${links})::after { content: " ✓" / " (done)"; color: var(--accent); }` : "";
  document.head.append(ticks);
}
