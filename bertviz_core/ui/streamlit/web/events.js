// Sends the user's actions to the server as numbered events, and keeps the browser's history.
// The server never touches the URL: its reports say what the URL should be.

const pushState = history.pushState.bind(history);
const replaceState = history.replaceState.bind(history);
history.pushState = history.replaceState = () => {}; // Streamlit would put back the page that the tab opened on

/** @typedef {{number: number, went?: string, untilEnd: boolean, resolve: (report: FrameReport) => void}} PendingEvent */
/** @type {PendingEvent[]} */
let events = [];
let senderTab = "";
let waitingForInput = 0; // events that wait for a text box to be submitted
let [count, tab, historyIndex, pageLoads, lastReport] = [0, "", 0, 0, 0];
let send = (/** @type {object} */ _events) => {};

const pause = (/** @type {number} */ milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const isSame = (/** @type {Sentence} */ one, /** @type {Sentence} */ other) =>
  one.text === other.text && one.pair === other.pair;

function flush() {
  if (tab && events.length) send({ tab, events: events.map(({ resolve, ...sent }) => sent) });
}

/**
 * Tell the server what the user did. Events are sent again until they are done, so a quick second one loses nothing.
 * @param {object} what
 * @param {boolean} untilEnd resolve when the view has been drawn, and not as soon as the event is handled
 * @returns {Promise<FrameReport>}
 */
function sendEvent(what, untilEnd = false) {
  return new Promise((resolve) => {
    events.push({ ...what, number: ++count, untilEnd, resolve });
    flush();
  });
}

/** Have the page drawn again, and leave alone the box that is being typed in. */
export function redraw() {
  document.body.dataset.settled = "false";
  sendEvent({}, true);
}

/** Send an event after whatever is in the text boxes, even if it was typed without Enter. */
export async function sendAfterInput(/** @type {object} */ what, untilEnd = false) {
  const box = document.activeElement;
  document.body.dataset.settled = "false";
  waitingForInput++;
  if (box instanceof HTMLInputElement || box instanceof HTMLTextAreaElement) box.blur();
  await pause(20); // Streamlit submits a box that has just lost the focus
  for (let tries = 0; document.body.classList.contains("viewer-ahead") && tries < 60; tries++) await pause(50);
  waitingForInput--;
  return sendEvent(what, untilEnd);
}

window.addEventListener(
  "popstate",
  (event) => {
    event.stopImmediatePropagation();
    document.body.classList.add("arriving");
    document.body.dataset.settled = "false";
    sendEvent({ went: location.href });
  },
  true,
);

function keepHistory(/** @type {FrameReport} */ report) {
  const isHere = (/** @type {string} */ url) => new URL(url, location.href).href === location.href;
  const state = { typed: report.typed }; // it outlasts a reload, and stays out of links
  if (report.previousUrl && report.pageLoads > pageLoads) replaceState(state, "", report.previousUrl); // with what was typed last
  if (!isHere(report.url)) (report.historyIndex > historyIndex ? pushState : replaceState)(state, "", report.url);
  else if (!isSame(history.state?.typed ?? {}, report.typed)) replaceState(state, "");
  ({ historyIndex, pageLoads } = report);
}

/**
 * @param {FrameReport} report
 * @param {(events: object) => void} sender
 * @returns {boolean} whether the report is new, and is of the page that the URL names
 */
export function receiveReport(report, sender) {
  if (!report.ended) {
    // Events from before the first report, or from before a new connection, had no way to go.
    if (senderTab !== report.tab) setTimeout(flush, 50);
    [send, senderTab] = [sender, report.tab];
  }
  if (report.tab !== tab) {
    // A new connection starts on the page that the tab opened on, or the user was quicker than the first one.
    const moved = tab || events.some((one) => one.went);
    [tab, historyIndex, pageLoads, lastReport] = [report.tab, report.historyIndex, report.pageLoads, 0];
    if (moved) {
      // After a restart it is a click that makes the new connection. That click is done once its page is back.
      const clicks = events.filter((one) => !one.went);
      events = [];
      sendEvent({ went: location.href }, true).then(() => {
        events.push(...clicks.map((one) => ({ ...one, number: ++count })));
        if (clicks.length) document.body.dataset.settled = "false";
        flush();
      });
    }
    const typed = history.state?.typed;
    if (typed?.text && (moved || !isSame(typed, report.typed))) sendEvent({ typed }, true);
  }
  const serial = 2 * report.run + Number(Boolean(report.ended));
  if (serial <= lastReport || events.some((one) => one.went && one.number > report.lastEvent)) return false;
  lastReport = serial;
  keepHistory(report);
  const done = events.filter((one) => one.number <= report.lastEvent && (report.ended || !one.untilEnd));
  events = events.filter((one) => !done.includes(one));
  document.body.dataset.settled = String(Boolean(report.ended) && !events.length && !waitingForInput);
  for (const one of done) one.resolve(report);
  return true;
}
