// Draws one step's figures: charts with plotly.js, and our own pictures with their scripts.

import { makeScrollersFocusable } from "bertviz_core/ui/web/scrollers.js";
import { ownGlobals } from "./scope.js";

const SHADOW_STYLE = "a.button:not([href]) { display: none; } a:not([href]) { color: inherit; }"; // app links
const PAPER_STYLE = "[data-no-export] { display: none !important; } * { max-height: none !important; }";
const NEEDS_APP = "That needs the app. This file holds only the view that you see.";

/** @type {(string | Uint8Array)[]} */
let unpacked = [];
let noticeTimer = 0;
/** @type {Event | undefined} Its phase is 0 once it has been handled. */
let latestAct;

for (const name of ["click", "pointermove", "keydown", "change"]) {
  const note = (/** @type {Event} */ event) => {
    latestAct = event;
  };
  addEventListener(name, note, true);
}

/** All at the start, since printing cannot wait. */
export async function unpackBundle() {
  const inflated = window.bundle.data.map(async ([kind, base64]) => {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const content = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
    return kind === "json" ? content.text() : new Uint8Array(await content.arrayBuffer());
  });
  unpacked = await Promise.all(inflated);
}

export function renderFormulas() {
  for (const formula of document.querySelectorAll(".formula")) {
    const options = { output: "mathml", throwOnError: false, displayMode: formula.matches(".alone") };
    window.katex?.render(formula.textContent ?? "", formula, options);
  }
}

/** A script also sends word by itself, as when a recording ends. That is no wish of the reader's. */
function sayItNeedsTheApp() {
  const notice = document.getElementById("needs-app");
  if (!notice || !latestAct?.eventPhase) return;
  notice.textContent = NEEDS_APP;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), 4000);
}

export class Figures {
  /** @type {Map<string, DrawPicture>} */
  scripts = new Map();
  /** @type {Set<HTMLElement>} */
  drawn = new Set();
  ending = new AbortController();

  /** @param {HTMLElement} view @param {"light" | "dark" | "paper"} look */
  constructor(view, look) {
    this.view = view;
    this.look = look;
    this.globals = ownGlobals(view, this.ending.signal, look === "paper");
  }

  /** What is in a closed fold waits until that is opened. */
  draw() {
    for (const holder of this.view.querySelectorAll("[data-light]")) {
      if (!(holder instanceof HTMLElement) || this.drawn.has(holder) || holder.closest("details:not([open])")) continue;
      this.drawn.add(holder);
      const packed = unpacked[Number(holder.dataset[this.look === "dark" ? "dark" : "light"])];
      const data = typeof packed === "string" ? JSON.parse(packed) : packed;
      try {
        if (holder.dataset.script) this.drawPicture(holder, data);
        else this.drawChart(holder, data);
      } catch (error) {
        reportError(error); // the other figures are still drawn
      }
    }
    makeScrollersFocusable();
  }

  drawChart(/** @type {HTMLElement} */ holder, /** @type {{layout: {height?: number}}} */ figure) {
    const config = { displayModeBar: false, responsive: this.look !== "paper", staticPlot: this.look === "paper" };
    holder.style.height = `${figure.layout.height ?? 450}px`;
    window.Plotly.newPlot(holder, { ...figure, config }).then(() => holder.setAttribute("data-plotted", "true"));
  }

  drawPicture(/** @type {HTMLElement} */ holder, /** @type {unknown} */ data) {
    const { script = "", sheet, key = "" } = holder.dataset;
    const draw = this.scripts.get(script) ?? window.bundle.scripts[Number(script)](...this.globals);
    this.scripts.set(script, draw);
    const parentElement = holder.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
    const style = parentElement.appendChild(document.createElement("style"));
    style.textContent = window.bundle.sheets[Number(sheet)] + SHADOW_STYLE + (this.look === "paper" ? PAPER_STYLE : "");
    const noServer = { setStateValue() {}, setTriggerValue: sayItNeedsTheApp, offered: () => false };
    draw({ name: key, key, data, parentElement, ...noServer });
  }

  /** Whatever plays stands still, as for a figure's export in the app. */
  hold() {
    /** @type {Window} */ (this.globals[0]).dispatchEvent(new Event("bert-explorer:export"));
  }

  erase() {
    this.ending.abort();
    for (const holder of this.drawn) {
      if (!holder.dataset.script) window.Plotly.purge(holder);
      holder.removeAttribute("data-plotted");
      holder.replaceChildren();
    }
    this.view.className = "view stack";
  }
}
