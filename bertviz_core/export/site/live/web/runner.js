// The page's end of the worker.

/** @import { Manifest, ModelEntry, Reply, Request, Texts } from "./live.js" */

export class Runner {
  isOpen = false;
  /** @type {(reply: Reply) => void} */
  answer = () => {};
  /** @type {Promise<unknown>} */
  turn = Promise.resolve();

  /**
   * @param {URL} script
   * @param {ModelEntry} model
   * @param {(bytes: number, isKept: boolean) => void} onPart
   */
  constructor(script, model, onPart) {
    this.model = model;
    this.worker = new Worker(script, { type: "module" });
    this.worker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) =>
      data.kind === "progress" ? onPart(data.bytes, data.isKept) : this.answer(data);
    // An event without a message means that a script did not arrive.
    this.worker.onerror = ({ message }) =>
      this.answer({ kind: "failed", cause: message ? "other" : "download", message });
  }

  /** @param {Request} request @returns {Promise<Reply>} */
  ask(request) {
    return new Promise((resolve) => {
      this.answer = resolve;
      this.worker.postMessage(request);
    });
  }

  /** @param {Manifest} manifest */
  async open(manifest) {
    const reply = await this.ask({ open: { manifest, model: this.model } });
    this.isOpen = reply.kind === "opened";
    return reply;
  }

  /** Nothing, if the text is no longer wanted when its turn comes. @param {Texts} texts @param {() => boolean} isWanted */
  run({ text, pair }, isWanted) {
    const reply = this.turn.then(() => (isWanted() ? this.ask({ run: { text, pair } }) : undefined));
    this.turn = reply;
    return reply;
  }

  /** This alone gives WebAssembly's memory back. What was asked is never answered. */
  stop() {
    this.worker.terminate();
  }
}
