// The line to the server. A browser has six connections for a host, so only the tab that was last looked at holds a
// stream. Another tab in sight asks every few seconds, and so does one whose stream is broken.

import { element, write } from "./page.js";

const SILENCE = 25_000; // milliseconds; the server repeats itself every ten seconds
const [ASK_EVERY, PATIENCE] = [2000, 6000];

/**
 * @param {string} url
 * @param {object} [body] makes it a POST
 * @returns {Promise<{status: number, reply: any}>} status 0 if nothing of ours came back
 */
export async function request(url, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const control = new AbortController();
  const timer = setTimeout(() => control.abort(), PATIENCE);
  try {
    const response = await fetch(url, { ...post, signal: control.signal });
    return { status: response.status, reply: await response.json() };
  } catch {
    return { status: 0, reply: {} };
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {string} url of the news; its stream is under /events
 * @param {(news: any) => void} hear
 */
export function follow(url, hear) {
  const tabs = "BroadcastChannel" in window ? new BroadcastChannel(url) : undefined;
  /** @type {EventSource | undefined} */
  let source;
  let [holds, asking, heardAt, openedAt] = [false, false, 0, 0];

  /** @param {boolean} connected */
  function tell(connected) {
    write("line", connected ? "Connected" : "Reconnecting…");
    element("line").classList.toggle("lost", !connected);
  }

  function close() {
    source?.close();
    [source, heardAt] = [undefined, 0];
  }

  function open() {
    close();
    [source, openedAt] = [new EventSource(`${url}/events`), Date.now()];
    source.onerror = close;
    source.onmessage = ({ data }) => {
      heardAt = Date.now();
      tell(true);
      hear(JSON.parse(data));
    };
  }

  async function ask() {
    asking = true;
    const { status, reply } = await request(url);
    asking = false;
    if (heardAt) return; // the stream is back, and knows better
    if (status === 403) location.reload(); // the page then says how to get the right again
    tell(status === 200);
    if (status === 200) hear(reply);
  }

  function check() {
    if (document.hidden) return;
    if (holds && (!source || Date.now() - Math.max(heardAt, openedAt) > SILENCE)) open();
    if (!heardAt && !asking) ask();
  }

  function letGo() {
    holds = false;
    close();
  }

  function wake() {
    if (document.hidden) return letGo();
    holds = true;
    tabs?.postMessage("mine");
    open();
  }

  tabs?.addEventListener("message", letGo);
  document.addEventListener("visibilitychange", wake);
  window.addEventListener("online", wake);
  window.addEventListener("focus", () => holds || wake());
  window.addEventListener("pageshow", ({ persisted }) => persisted && wake());
  window.addEventListener("pagehide", letGo);
  window.addEventListener("offline", () => {
    close();
    tell(false);
  });
  setInterval(check, ASK_EVERY);
  wake();
}
