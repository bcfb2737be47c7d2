// Draws nothing. It waits for the student's file to be saved, and then has the page made again.

const RETRY_DELAY = 2000; // milliseconds, while the server does not answer

/** @typedef {{drawn: string, report: (stamp: string) => void}} State */

/** @type {WeakMap<ShadowRoot, State>} */
const states = new WeakMap();

async function watch(/** @type {ShadowRoot} */ root, /** @type {State} */ state) {
  let seen = state.drawn;
  while (root.isConnected) {
    const response = await fetch(`./watched-file?stamp=${seen}`).catch(() => undefined);
    if (!response?.ok) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY));
      continue;
    }
    seen = await response.text();
    if (seen !== state.drawn && root.isConnected) state.report(seen);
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
