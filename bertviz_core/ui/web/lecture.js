// While a deck is presented: keeps the projector in step with the room, and its answer within the screen.

import { act } from "./orders.js";

const SMALLEST = 0.72; // of the presenter's size, which leaves the type as large as it is on an ordinary page

/** @type {EventSource | undefined} */
let room;
let [drawnFor, asked] = ["", ""];
let news = { stamp: "", count: 0 };

function compare() {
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
    compare();
  };
  room.onerror = () => {
    if (room?.readyState !== EventSource.CLOSED) return; // the browser itself tries again
    setTimeout(() => room?.readyState === EventSource.CLOSED && listen(), 2000);
  };
}

/** Shrink the view, if it takes that to bring its first reading onto the screen. */
function fit() {
  const body = /** @type {HTMLElement | null} */ (document.querySelector(".st-key-body"));
  if (!body) return;
  const reading = drawnFor && innerWidth > 800 && body.querySelector("p.reading");
  const scrolled = document.querySelector('[data-testid="stMain"]')?.scrollTop ?? 0;
  const [top, now] = [body.getBoundingClientRect().top, Number(body.style.zoom || 1)];
  const needs = reading ? (reading.getBoundingClientRect().bottom - top) / now : 1;
  const wanted = Math.max(SMALLEST, Math.min(1, Math.floor((100 * (innerHeight - top - scrolled - 10)) / needs) / 100));
  if (wanted < now || wanted > now + 0.04 || (wanted === 1 && now < 1))
    body.style.zoom = wanted < 1 ? String(wanted) : "";
}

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
  if (stamp || wasOn) for (const delay of [0, 400, 1200]) setTimeout(fit, delay); // charts are drawn after the page
  setTimeout(compare, 400); // by then the room has heard of what this tab did itself
}

window.addEventListener("resize", () => drawnFor && fit());
