// The connection to the server. A browser allows six connections per host, so only the most recently focused tab holds
// an event stream. Any other visible tab polls every few seconds, and so does one whose stream is broken.

import { element, setText } from "./dom.js";

const STREAM_TIMEOUT = 25_000; // milliseconds; the server sends a heartbeat every ten seconds
const [POLL_INTERVAL, REQUEST_TIMEOUT] = [2000, 6000];

/**
 * @param {string} url
 * @param {object} [body] makes it a POST
 * @returns {Promise<{status: number, reply: any}>} status 0 if nothing of ours came back
 */
export async function request(url, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), REQUEST_TIMEOUT);
  try {
    const response = await fetch(url, { ...post, signal: controller.signal });
    return { status: response.status, reply: await response.json() };
  } catch {
    return { status: 0, reply: {} };
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {string} url of the state; its stream is under /events
 * @param {(state: any) => void} onState
 */
export function subscribe(url, onState) {
  const tabs = "BroadcastChannel" in window ? new BroadcastChannel(url) : undefined;
  /** @type {EventSource | undefined} */
  let source;
  let [ownsStream, polling, lastMessageAt, openedAt] = [false, false, 0, 0];

  /** @param {boolean} connected */
  function showStatus(connected) {
    setText("line", connected ? "Connected" : "Reconnecting…");
    element("line").classList.toggle("lost", !connected);
  }

  function close() {
    source?.close();
    [source, lastMessageAt] = [undefined, 0];
  }

  function open() {
    close();
    [source, openedAt] = [new EventSource(`${url}/events`), Date.now()];
    source.onerror = close;
    source.onmessage = ({ data }) => {
      lastMessageAt = Date.now();
      showStatus(true);
      onState(JSON.parse(data));
    };
  }

  async function poll() {
    polling = true;
    const { status, reply } = await request(url);
    polling = false;
    if (lastMessageAt) return; // the stream is back, and is more up to date
    if (status === 403) location.reload(); // the page then says how to get access again
    showStatus(status === 200);
    if (status === 200) onState(reply);
  }

  function check() {
    if (document.hidden) return;
    if (ownsStream && (!source || Date.now() - Math.max(lastMessageAt, openedAt) > STREAM_TIMEOUT)) open();
    if (!lastMessageAt && !polling) poll();
  }

  function releaseStream() {
    ownsStream = false;
    close();
  }

  function claimStream() {
    if (document.hidden) return releaseStream();
    ownsStream = true;
    tabs?.postMessage("mine");
    open();
  }

  tabs?.addEventListener("message", releaseStream);
  document.addEventListener("visibilitychange", claimStream);
  window.addEventListener("online", claimStream);
  window.addEventListener("focus", () => ownsStream || claimStream());
  window.addEventListener("pageshow", ({ persisted }) => persisted && claimStream());
  window.addEventListener("pagehide", releaseStream);
  window.addEventListener("offline", () => {
    close();
    showStatus(false);
  });
  setInterval(check, POLL_INTERVAL);
  claimStream();
}
