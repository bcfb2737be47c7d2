// While a deck is presented: keeps the projector in step with the lecture, and zooms the view to fit the screen.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";
import { sendAfterInput } from "./events.js";

const MIN_ZOOM = 0.72; // of the presenter's size, which leaves the type as large as it is on an ordinary page
const ANSWER = `p.reading, ${STREAMLIT.figure}`;
const MAX_REFITS = 20; // for one view: a picture that grows with its width could otherwise swing for ever

/** @type {EventSource | undefined} */
let stream;
let [drawnStamp, requested] = ["", ""];
let [fitting, refits] = [0, 0];
let latest = { stamp: "", count: 0 };

function catchUp() {
  if (!drawnStamp || drawnStamp === "unsure" || !latest.stamp) return;
  if (latest.stamp === drawnStamp) {
    const counter = document.querySelector(".poll [data-count]");
    if (counter) counter.textContent = `${latest.count.toLocaleString("en")} answer${latest.count === 1 ? "" : "s"}`;
  } else if (requested !== latest.stamp + drawnStamp) {
    requested = latest.stamp + drawnStamp;
    sendAfterInput({ room: true });
  }
}

function listen() {
  stream = new EventSource("./room/events");
  stream.onmessage = ({ data }) => {
    latest = JSON.parse(data);
    catchUp();
  };
  stream.onerror = () => {
    if (stream?.readyState !== EventSource.CLOSED) return; // the browser itself tries again
    setTimeout(() => stream?.readyState === EventSource.CLOSED && listen(), 2000);
  };
}

const partAt = (/** @type {string} */ selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

/** The height that is left for `part`, with the page at its top. */
function heightLeftFor(/** @type {Element} */ part) {
  return innerHeight - part.getBoundingClientRect().top - (partAt(STREAMLIT.main)?.scrollTop ?? 0) - 8;
}

/** Shrink the view to bring its readings and figures onto the screen, or as many from the top as can be read there. */
function fitView(/** @type {HTMLElement} */ body) {
  const [top, now] = [body.getBoundingClientRect().top, Number(body.style.zoom || 1)];
  const parts = [...body.querySelectorAll(ANSWER)].filter((part) => !part.closest("details"));
  const zoomFor = (/** @type {Element} */ part) =>
    Math.floor((100 * now * heightLeftFor(body)) / Math.max(1, part.getBoundingClientRect().bottom - top)) / 100;
  const reading = parts.find((part) => part.matches("p.reading"));
  const readable = parts.map(zoomFor).filter((zoom) => zoom >= MIN_ZOOM);
  const wanted = Math.max(MIN_ZOOM, Math.min(1, ...readable, reading ? zoomFor(reading) : 1));
  if (wanted < now || wanted > now + 0.04 || (wanted === 1 && now < 1))
    body.style.zoom = wanted < 1 ? String(wanted) : "";
}

/** Smaller type takes fewer lines as well as lower ones, so the size is found by trying. */
function fitPoll(/** @type {HTMLElement} */ poll) {
  for (let percent = 100; percent >= 100 * MIN_ZOOM; percent -= 2) {
    poll.style.zoom = `${percent}%`;
    if (poll.getBoundingClientRect().height <= heightLeftFor(poll)) return;
  }
}

function fit() {
  const [body, poll] = [partAt(".st-key-body"), partAt(".poll:is(.results, .asking)")];
  const isProjected = drawnStamp && innerWidth > 800;
  for (const part of [body, poll]) if (part && !isProjected) part.style.zoom = "";
  if (body && isProjected) fitView(body);
  if (poll && isProjected) fitPoll(poll);
}

/** Charts and pictures are drawn after the page, and on a slow computer long after. */
const growth = new ResizeObserver(() => {
  clearTimeout(fitting);
  if (refits-- > 0) fitting = setTimeout(fit, 100);
});

/** @param {string} stamp the lecture's fingerprint when the page was drawn; empty outside a deck */
export function followLecture(stamp) {
  const wasOn = Boolean(drawnStamp);
  drawnStamp = stamp;
  if (stamp === "unsure") sendAfterInput({ room: true }); // confirms this tab's URL, so its step becomes the lecture's
  if (stamp && !stream) listen();
  if (!stamp) {
    stream?.close();
    [stream, latest] = [undefined, { stamp: "", count: 0 }];
  }
  growth.disconnect();
  refits = MAX_REFITS;
  for (const part of stamp ? document.querySelectorAll(".st-key-body, .st-key-top") : []) growth.observe(part);
  if (stamp || wasOn) setTimeout(fit);
  setTimeout(catchUp, 400); // by then the stream has reported this tab's own change
}

window.addEventListener("resize", () => drawnStamp && fit());
