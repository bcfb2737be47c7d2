// Gives the splash screen the theme that Streamlit will choose, and takes it away once the page has something to show.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";

const PICTURE_TIMEOUT = 1500; // milliseconds after a run's end; a picture removes the splash screen itself when it is drawn
const splash = /** @type {HTMLElement} */ (document.getElementById("splash"));
const app = /** @type {HTMLElement} */ (document.querySelector(STREAMLIT.root));

function chosenTheme() {
  try {
    return localStorage.getItem(STREAMLIT.themeStorageKey)?.match(/Light|Dark/)?.[0];
  } catch {
    return undefined; // the browser keeps nothing for this site
  }
}

const isDark = (chosenTheme() ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "Dark" : "")) === "Dark";
splash.style.colorScheme = isDark ? "dark" : "light";
app.inert = true;

const watcher = new MutationObserver(() => {
  if (!splash.isConnected) {
    app.inert = false;
    watcher.disconnect();
  } else if (splash.querySelector(".starting")) {
    if (document.body.dataset.settled) splash.remove();
  } else if (document.body.dataset.settled === "true") setTimeout(() => splash.remove(), PICTURE_TIMEOUT);
});
watcher.observe(document.body, { attributeFilter: ["data-settled"], childList: true });

// Streamlit's script keeps a browser busy for most of a second, so it runs after the first paint. A hidden tab has none.
const streamlit = document.getElementById("streamlit")?.getAttribute("href");
const painted = new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(resolve))));
const hidden = new Promise((resolve) => setTimeout(resolve, 1000));
if (streamlit) Promise.race([painted, hidden]).then(() => import(streamlit));
