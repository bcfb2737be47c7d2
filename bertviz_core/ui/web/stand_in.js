// Gives the stand-in the theme that Streamlit will choose, and takes it away once the page has something to show.

const PICTURE_PATIENCE = 1500; // milliseconds after a run's end; a picture that comes takes the stand-in away itself
const standIn = /** @type {HTMLElement} */ (document.getElementById("stand-in"));
const app = /** @type {HTMLElement} */ (document.getElementById("root"));

function chosenTheme() {
  try {
    return localStorage.getItem(`stActiveTheme-${location.pathname}-v2`)?.match(/Light|Dark/)?.[0];
  } catch {
    return undefined; // the browser keeps nothing for this site
  }
}

const isDark = (chosenTheme() ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "Dark" : "")) === "Dark";
standIn.style.colorScheme = isDark ? "dark" : "light";
app.inert = true;

const watcher = new MutationObserver(() => {
  if (!standIn.isConnected) {
    app.inert = false;
    watcher.disconnect();
  } else if (standIn.querySelector(".starting")) {
    if (document.body.dataset.settled) standIn.remove();
  } else if (document.body.dataset.settled === "true") setTimeout(() => standIn.remove(), PICTURE_PATIENCE);
});
watcher.observe(document.body, { attributeFilter: ["data-settled"], childList: true });

// Streamlit's script keeps a browser busy for most of a second, so it runs after the first paint. A hidden tab has none.
const streamlit = document.getElementById("streamlit")?.getAttribute("href");
const painted = new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(resolve))));
const hidden = new Promise((resolve) => setTimeout(resolve, 1000));
if (streamlit) Promise.race([painted, hidden]).then(() => import(streamlit));
