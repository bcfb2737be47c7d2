// Pictures get their colours on the server, and Streamlit changes its theme without telling the server.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";
import { redraw } from "./events.js";

let serverTheme = "";
let requestedTheme = "";

function compare() {
  const app = document.querySelector(STREAMLIT.app);
  const shown = app ? getComputedStyle(app).colorScheme : serverTheme;
  if (shown === serverTheme) requestedTheme = "";
  else if (shown !== requestedTheme) {
    requestedTheme = shown;
    redraw();
  }
}

const restyled = new MutationObserver(compare);

/** @param {string} theme "light" or "dark": the one that the server draws in */
export function followTheme(theme) {
  const app = document.querySelector(STREAMLIT.app);
  if (app) restyled.observe(app, { attributeFilter: ["class"] });
  serverTheme = theme;
  compare();
}
