// While a deck is presented: keeps the projector in step with the room, and its answer within the screen.

import { act } from "./events.js";

const SMALLEST = 0.72; // of the presenter's size, which leaves the type as large as it is on an ordinary page
const ANSWER = 'p.reading, [data-testid="stPlotlyChart"], [data-testid="stDataFrame"], .stBidiComponent';
const MAX_REFITS = 20; // for one view: a picture that grows with its width could otherwise swing for ever

/** @type {EventSource | undefined} */
let room;
let [drawnFor, asked] = ["", ""];
let [fitting, refits] = [0, 0];
let news = { stamp: "", count: 0 };

function catchUp() {
  if (!drawnFor || drawnFor === "unsure" || !news.stamp) return;
  if (news.stamp === drawnFor) {
    const counter = document.querySelector(".poll [data-count]");
    if (counter) counter.textContent = `${news.count.toLocaleString("en")} answer${news.count === 1 ? "" : "s"}`;
  } else if (asked !== news.stamp + drawnFor) {
    asked = news.stamp + drawnFor;
    act({ room: true });
  }
}

function listen() {
  room = new EventSource("./room/events");
  room.onmessage = ({ data }) => {
    news = JSON.parse(data);
    catchUp();
  };
  room.onerror = () => {
    if (room?.readyState !== EventSource.CLOSED) return; // the browser itself tries again
    setTimeout(() => room?.readyState === EventSource.CLOSED && listen(), 2000);
  };
}

const partAt = (/** @type {string} */ selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

/** The height that is left for `part`, with the page at its top. */
function roomFor(/** @type {Element} */ part) {
  return innerHeight - part.getBoundingClientRect().top - (partAt('[data-testid="stMain"]')?.scrollTop ?? 0) - 8;
}

/** Shrink the view to bring its readings and figures onto the screen, or as many from the top as can be read there. */
function fitView(/** @type {HTMLElement} */ body) {
  const [top, now] = [body.getBoundingClientRect().top, Number(body.style.zoom || 1)];
  const parts = [...body.querySelectorAll(ANSWER)].filter((part) => !part.closest("details"));
  const zoomFor = (/** @type {Element} */ part) =>
    Math.floor((100 * now * roomFor(body)) / Math.max(1, part.getBoundingClientRect().bottom - top)) / 100;
  const reading = parts.find((part) => part.matches("p.reading"));
  const readable = parts.map(zoomFor).filter((zoom) => zoom >= SMALLEST);
  const wanted = Math.max(SMALLEST, Math.min(1, ...readable, reading ? zoomFor(reading) : 1));
  if (wanted < now || wanted > now + 0.04 || (wanted === 1 && now < 1))
    body.style.zoom = wanted < 1 ? String(wanted) : "";
}

/** Smaller type takes fewer lines as well as lower ones, so the size is found by trying. */
function fitPoll(/** @type {HTMLElement} */ poll) {
  for (let percent = 100; percent >= 100 * SMALLEST; percent -= 2) {
    poll.style.zoom = `${percent}%`;
    if (poll.getBoundingClientRect().height <= roomFor(poll)) return;
  }
}

function fit() {
  const [body, poll] = [partAt(".st-key-body"), partAt(".poll:is(.results, .asking)")];
  const isProjected = drawnFor && innerWidth > 800;
  for (const part of [body, poll]) if (part && !isProjected) part.style.zoom = "";
  if (body && isProjected) fitView(body);
  if (poll && isProjected) fitPoll(poll);
}

/** Charts and pictures are drawn after the page, and on a slow computer long after. */
const growth = new ResizeObserver(() => {
  clearTimeout(fitting);
  if (refits-- > 0) fitting = setTimeout(fit, 100);
});

/** @param {string} stamp of the room as the page was drawn; empty outside a deck */
export function followRoom(stamp) {
  const wasOn = Boolean(drawnFor);
  drawnFor = stamp;
  if (stamp === "unsure") act({ room: true }); // the server may then take this tab's step for the room's
  if (stamp && !room) listen();
  if (!stamp) {
    room?.close();
    [room, news] = [undefined, { stamp: "", count: 0 }];
  }
  growth.disconnect();
  refits = MAX_REFITS;
  for (const part of stamp ? document.querySelectorAll(".st-key-body, .st-key-top") : []) growth.observe(part);
  if (stamp || wasOn) setTimeout(fit);
  setTimeout(catchUp, 400); // by then the room has heard of what this tab did itself
}

window.addEventListener("resize", () => drawnFor && fit());
