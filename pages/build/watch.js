// Draws nothing. It waits for the student's file to be saved, and then has the page made again.

const RETRY_DELAY = 2000; // milliseconds, while the server does not answer
const REPEAT_DELAY = 15000; // milliseconds, after which a report counts as lost

/** @typedef {{drawn: string, report: (stamp: string) => void}} State */

/** @type {WeakMap<ShadowRoot, State>} */
const states = new WeakMap();

async function watch(/** @type {ShadowRoot} */ root, /** @type {State} */ state) {
  let [seen, reportedAt] = [state.drawn, 0];
  while (root.isConnected) {
    const response = await fetch(`./watched-file?stamp=${seen}`).catch(() => undefined);
    if (!response?.ok) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY));
      continue;
    }
    const stamp = await response.text();
    // A report interrupts the page's run, so repeating it too soon could keep a busy server from ever finishing one.
    if (stamp !== state.drawn && root.isConnected && (stamp !== seen || Date.now() - reportedAt > REPEAT_DELAY)) {
      state.report(stamp);
      reportedAt = Date.now();
    }
    seen = stamp;
  }
  states.delete(root);
}

/** @param {{data: {stamp: string}, parentElement: ShadowRoot, setTriggerValue: (name: string, value: string) => void}} host */
export default function ({ data, parentElement, setTriggerValue }) {
  const known = states.get(parentElement);
  const report = (/** @type {string} */ stamp) => setTriggerValue("saved", stamp);
  const state = Object.assign(known ?? {}, { drawn: data.stamp, report });
  states.set(parentElement, state);
  if (!known) watch(parentElement, state);
}
