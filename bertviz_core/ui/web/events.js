// The tab's talk with the server, and its history. The server never touches the URL: it says what the URL should be.

const pushState = history.pushState.bind(history);
const replaceState = history.replaceState.bind(history);
history.pushState = history.replaceState = () => {}; // Streamlit would put back the page that the tab opened on

/** @typedef {{number: number, went?: string, untilEnd: boolean, resolve: (report: FrameReport) => void}} Order */
/** @type {Order[]} */
let orders = [];
let senderTab = "";
let acting = 0; // orders that are about to be given
let [count, tab, step, arrivals, lastHeard] = [0, "", 0, 0, 0];
let send = (/** @type {object} */ _orders) => {};

const pause = (/** @type {number} */ milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const isSame = (/** @type {Sentence} */ one, /** @type {Sentence} */ other) =>
  one.text === other.text && one.pair === other.pair;

function flush() {
  if (tab && orders.length) send({ tab, orders: orders.map(({ resolve, ...sent }) => sent) });
}

/**
 * Tell the server what the user did. Orders are sent again until they are done, so a quick second one loses nothing.
 * @param {object} what
 * @param {boolean} untilEnd resolve when the view has been drawn, and not as soon as the order is taken in
 * @returns {Promise<FrameReport>}
 */
function order(what, untilEnd = false) {
  return new Promise((resolve) => {
    orders.push({ ...what, number: ++count, untilEnd, resolve });
    flush();
  });
}

/** Have the page drawn again, and leave alone the box that is being typed in. */
export function redraw() {
  document.body.dataset.settled = "false";
  order({}, true);
}

/** An order that comes after whatever is in the boxes, typed without Enter too. */
export async function act(/** @type {object} */ what, untilEnd = false) {
  const box = document.activeElement;
  document.body.dataset.settled = "false";
  acting++;
  if (box instanceof HTMLInputElement || box instanceof HTMLTextAreaElement) box.blur();
  await pause(20); // Streamlit takes in a box that has just lost the focus
  for (let tries = 0; document.body.classList.contains("viewer-ahead") && tries < 60; tries++) await pause(50);
  acting--;
  return order(what, untilEnd);
}

window.addEventListener(
  "popstate",
  (event) => {
    event.stopImmediatePropagation();
    document.body.classList.add("arriving");
    document.body.dataset.settled = "false";
    order({ went: location.href });
  },
  true,
);

function keepHistory(/** @type {FrameReport} */ report) {
  const isHere = (/** @type {string} */ url) => new URL(url, location.href).href === location.href;
  const state = { typed: report.typed }; // it outlasts a reload, and stays out of links
  if (report.urlLeft && report.arrivals > arrivals) replaceState(state, "", report.urlLeft); // with what was typed last
  if (!isHere(report.url)) (report.step > step ? pushState : replaceState)(state, "", report.url);
  else if (!isSame(history.state?.typed ?? {}, report.typed)) replaceState(state, "");
  ({ step, arrivals } = report);
}

/**
 * @param {FrameReport} report
 * @param {(orders: object) => void} sender
 * @returns {boolean} whether it is news, and of the page that the URL names
 */
export function hearReport(report, sender) {
  if (!report.ended) {
    // Orders from before the first report, or from before a new connection, had no way to go.
    if (senderTab !== report.tab) setTimeout(flush, 50);
    [send, senderTab] = [sender, report.tab];
  }
  if (report.tab !== tab) {
    // A new connection starts on the page that the tab opened on, or the user was quicker than the first one.
    const moved = tab || orders.some((one) => one.went);
    [tab, step, arrivals, lastHeard] = [report.tab, report.step, report.arrivals, 0];
    if (moved) {
      // After a restart it is a click that makes the new connection. That click is done once its page is back.
      const clicks = orders.filter((one) => !one.went);
      orders = [];
      order({ went: location.href }, true).then(() => {
        orders.push(...clicks.map((one) => ({ ...one, number: ++count })));
        if (clicks.length) document.body.dataset.settled = "false";
        flush();
      });
    }
    const typed = history.state?.typed;
    if (typed?.text && (moved || !isSame(typed, report.typed))) order({ typed }, true);
  }
  const heard = 2 * report.run + Number(Boolean(report.ended));
  if (heard <= lastHeard || orders.some((one) => one.went && one.number > report.done)) return false;
  lastHeard = heard;
  keepHistory(report);
  const done = orders.filter((one) => one.number <= report.done && (report.ended || !one.untilEnd));
  orders = orders.filter((one) => !done.includes(one));
  document.body.dataset.settled = String(Boolean(report.ended) && !orders.length && !acting);
  for (const one of done) one.resolve(report);
  return true;
}
