// Getting a model to run: the buttons, the progress, and what to do when it fails.

import { element } from "bertviz_core/viewer/web/paint.js";
import { downloadsOf, PartStore } from "./download.js";
import { Runner } from "./runner.js";

/** @import { Manifest, ModelEntry, Reply } from "./live.js" */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {number} bytes */
const megabytes = (bytes) => `${Math.ceil(bytes / 1e6).toLocaleString("en")} MB`;

/** A tab that runs out of memory is killed without a word, so it leaves a note while a model opens. */
const crashNote = {
  key: `bert-explorer opening ${location.pathname}`,
  /** Put a name, or nothing, in the place of the last one, which is returned. */
  swap(name = "") {
    try {
      const last = sessionStorage.getItem(this.key);
      sessionStorage.setItem(this.key, name);
      return last;
    } catch {
      return null; // storage is forbidden
    }
  },
};

export class Loader {
  /** @type {Runner | undefined} */
  runner;
  /** The models that failed or were stopped. Only a click starts them again. @type {Set<ModelEntry>} */
  halted = new Set();
  /** @type {Set<string>} */
  kept = new Set();
  progress = /** @type {HTMLProgressElement} */ (byId("progress"));

  /**
   * @param {Manifest} manifest
   * @param {URL} folder
   * @param {(model: ModelEntry) => void} onChoice hears of a click on a model's button
   * @param {() => void} onChange hears that a model has opened, failed or been stopped
   */
  constructor(manifest, folder, onChoice, onChange) {
    this.manifest = manifest;
    this.folder = folder;
    this.onChoice = onChoice;
    this.onChange = onChange;
    this.store = new PartStore(folder);
    this.main = manifest.models[0];
    this.small = manifest.models.at(1);
    this.prefersSmall = matchMedia("(pointer: coarse) and ((max-width: 600px) or (max-height: 600px))").matches;
    if (this.prefersSmall && this.small) {
      byId("status").textContent =
        `A phone may lack the memory for ${this.main.name}. BERT-tiny fits, but knows far less.`;
    }
    const name = crashNote.swap();
    const crashed = manifest.models.find((model) => model.name === name);
    if (crashed) this.reportMemory(crashed, "The last try did not finish. This device probably has");
    addEventListener("pagehide", () => crashNote.swap());
    byId("stop").onclick = () => this.halt("Stopped.");
    this.ready = this.offer();
  }

  /** What is still to be downloaded. @param {ModelEntry} model */
  missingBytes(model) {
    const parts = downloadsOf(this.manifest, model).flatMap((download) => download.parts);
    return parts.reduce((sum, { path, bytes }) => sum + (this.kept.has(path) ? 0 : bytes), 0);
  }

  /** Whether it can be opened without asking. @param {ModelEntry} model */
  isAtHand(model) {
    return !this.halted.has(model) && !this.missingBytes(model);
  }

  async offer() {
    this.kept = await this.store.paths();
    const { runner } = this;
    const isLoading = Boolean(runner && !runner.isOpen);
    const offered = isLoading ? [] : this.manifest.models.filter((model) => model !== runner?.model);
    const advised = (this.prefersSmall && this.small) || this.main;
    const buttons = offered.map((model, index) => {
      const missing = this.missingBytes(model);
      const size = element("span", { class: "size", id: `size-${index}`, "aria-hidden": true });
      size.textContent = `(${missing ? megabytes(missing) : "downloaded"})`;
      const attributes = {
        type: "button",
        class: model === advised && !runner ? "button primary" : "button",
        "aria-describedby": size.id,
        onclick: () => {
          this.load(model);
          this.onChoice(model);
        },
      };
      return element("button", attributes, model === this.main ? "Load the model " : "Load BERT-tiny ", size);
    });
    const hadFocus = [byId("loaders"), byId("stop")].some((node) => node.contains(document.activeElement));
    byId("loaders").replaceChildren(...buttons);
    this.progress.hidden = byId("stop").hidden = !isLoading;
    if (hadFocus) (isLoading ? byId("stop") : runner ? byId("text") : buttons[0]).focus();
  }

  /** @param {ModelEntry} model */
  async load(model) {
    this.runner?.stop();
    this.halted.delete(model);
    const total = downloadsOf(this.manifest, model).reduce((sum, { bytes }) => sum + bytes, 0);
    let [done, areAllKept] = [0, true];
    const onPart = (/** @type {number} */ bytes, /** @type {boolean} */ isKept) => {
      done += bytes;
      areAllKept &&= isKept;
      this.progress.value = done / total;
      byId("status").textContent =
        done < total ? `Loading ${model.name}: ${megabytes(done)} of ${megabytes(total)}` : `Opening ${model.name}…`;
    };
    byId("model-alert").textContent = "";
    onPart(0, true);
    crashNote.swap(model.name);
    const runner = new Runner(new URL(`worker.js?${this.manifest.version}`, this.folder), model, onPart);
    this.runner = runner;
    this.offer();
    const reply = await runner.open(this.manifest);
    if (reply.kind === "failed") return this.fail(reply);
    crashNote.swap();
    const unkept = " This browser could not store it, so the next visit will download it again.";
    byId("status").textContent = `${model.name} is ready. Type a sentence and press Enter.${areAllKept ? "" : unkept}`;
    this.onChange();
    await this.offer();
  }

  /** @param {string} status */
  async halt(status) {
    if (this.runner) this.halted.add(this.runner.model);
    this.runner?.stop();
    this.runner = undefined;
    crashNote.swap();
    byId("status").textContent = status;
    await this.offer();
    this.onChange();
  }

  /** @param {Extract<Reply, { kind: "failed" }>} failure */
  fail({ cause, message }) {
    const model = this.runner?.model ?? this.main;
    if (cause === "memory") this.reportMemory(model, "This device has");
    else {
      byId("model-alert").textContent =
        cause === "download"
          ? "The download was interrupted. Check the connection, then load the model again: it goes on where it stopped. If it stops at the same place, reload the page."
          : `This browser could not run ${model.name}. Try a recent Chrome, Edge, Firefox or Safari. It said: ${message}`;
    }
    return this.halt("");
  }

  /** @param {ModelEntry} model @param {string} opening */
  reportMemory(model, opening) {
    const other = this.small && model !== this.small ? "Load BERT-tiny, which needs far less, or close" : "Close";
    byId("model-alert").textContent =
      `${opening} too little free memory for ${model.name}. ${other} other tabs and try again.`;
    this.halted.add(model);
    this.prefersSmall = true;
  }
}
