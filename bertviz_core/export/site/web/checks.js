// Check yourself. The picks last as long as the tab, and a finished lesson's tick is kept as in the app.

import { tickLessons } from "bertviz_core/ui/streamlit/web/terms.js";

/** @type {Record<string, number[]>} By lesson: the choice for each question. */
let picks = {};
try {
  picks = JSON.parse(sessionStorage.getItem("bert-explorer-picks") ?? "{}");
} catch {
  // A browser that keeps nothing forgets them with a reload.
}

function keepPicks() {
  try {
    sessionStorage.setItem("bert-explorer-picks", JSON.stringify(picks));
  } catch {
    // As above.
  }
}

/** @returns {boolean} whether the pick is right, or none can be */
function showPick(/** @type {Element} */ check, /** @type {number | undefined} */ pick) {
  const reasons = /** @type {HTMLElement[]} */ ([...check.querySelectorAll(".reasons > *")]);
  for (const [at, button] of check.querySelectorAll("button").entries()) {
    button.classList.toggle("chosen", at === pick);
    button.setAttribute("aria-pressed", String(at === pick));
    reasons[at].hidden = at !== pick;
  }
  const shown = reasons.find((reason) => !reason.hidden);
  return Boolean(shown && (shown.querySelector(".right") || !check.querySelector(".right")));
}

export function startChecks(/** @type {string} */ lesson) {
  const checks = [...document.querySelectorAll(".check")];
  picks[lesson] ??= [];
  const show = () => {
    const passed = checks.map((check, at) => showPick(check, picks[lesson][at]));
    tickLessons(passed.length && passed.every(Boolean) ? lesson : undefined);
  };
  for (const [number, check] of checks.entries())
    for (const [choice, button] of check.querySelectorAll("button").entries())
      button.addEventListener("click", () => {
        picks[lesson][number] = choice;
        keepPicks();
        show();
      });
  show();
}
