// Pictures get their colours on the server, and Streamlit changes its theme without telling the server.

import { redraw } from "./events.js";

let drawnIn = "";
let askedFor = "";

function compare() {
  const app = document.querySelector('[data-testid="stApp"]');
  const shown = app ? getComputedStyle(app).colorScheme : drawnIn;
  if (shown === drawnIn) askedFor = "";
  else if (shown !== askedFor) {
    askedFor = shown;
    redraw();
  }
}

const restyled = new MutationObserver(compare);

/** @param {string} theme "light" or "dark": the one that the server draws in */
export function followTheme(theme) {
  const app = document.querySelector('[data-testid="stApp"]');
  if (app) restyled.observe(app, { attributeFilter: ["class"] });
  drawnIn = theme;
  compare();
}
