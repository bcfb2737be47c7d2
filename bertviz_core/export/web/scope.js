// A picture's script expects to have the page to itself. Here each step gives it a window and a body of its own.

const FRAMES_ON_PAPER = 50; // so that an animation cannot hold up the printing

/** `real`, except for what `own` has. Whatever is set goes to `own`. */
const overlay = (/** @type {object} */ real, /** @type {object} */ own) =>
  new Proxy(own, {
    get(_, name) {
      if (name in own) return Reflect.get(own, name);
      const value = Reflect.get(real, name);
      return typeof value === "function" && !value.prototype ? value.bind(real) : value;
    },
  });

/**
 * @param {HTMLElement} body
 * @param {AbortSignal} signal ends the scripts' listeners
 * @param {boolean} onPaper
 * @returns {OwnGlobals}
 */
export function ownGlobals(body, signal, onPaper) {
  const events = new EventTarget();
  const ownWindow = {
    addEventListener: (/** @type {string} */ name, /** @type {EventListener} */ listener) =>
      (name.startsWith("bert-explorer:") ? events : window).addEventListener(name, listener, { signal }),
    dispatchEvent: (/** @type {Event} */ event) => events.dispatchEvent(event),
    ...(onPaper && { devicePixelRatio: 2, innerHeight: 0 }),
  };
  const ownDocument = { body, querySelector: body.querySelector.bind(body) };
  let framesLeft = onPaper ? FRAMES_ON_PAPER : 0;
  /** A browser draws no frame between "beforeprint" and the printing. */
  const nextFrame = (/** @type {FrameRequestCallback} */ draw) => {
    if (framesLeft-- <= 0) return requestAnimationFrame(draw);
    queueMicrotask(() => draw(performance.now()));
    return -1;
  };
  return [overlay(window, ownWindow), overlay(document, ownDocument), nextFrame];
}
