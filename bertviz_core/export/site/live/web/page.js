// live.html: keeps the boxes, the result and the link in step.

import { element } from "bertviz_core/viewer/web/paint.js";
import { Stack, unpack } from "bertviz_core/viewer/web/unpack.js";
import { Viewer } from "bertviz_core/viewer/web/viewer.js";
import { answerRows } from "./answers.js";
import { linkTo, readLink, viewOf } from "./link.js";
import { byId, Loader } from "./loader.js";

/** @import { Manifest, ModelEntry, Result, State, Texts } from "./live.js" */

const LINK_DELAY = 150; // milliseconds: browsers limit how often the address may change, and a held arrow key is faster

class LivePage {
  /** @type {Manifest} */
  manifest = JSON.parse(byId("manifest").textContent ?? "");
  folder = new URL("live/", location.href);
  boxes = {
    text: /** @type {HTMLInputElement} */ (byId("text")),
    pair: /** @type {HTMLInputElement} */ (byId("pair")),
  };
  /** Counts the requests for a result. Only the latest is shown. */
  serial = 0;
  linkTimer = 0;
  /** What was wrong with the link. */
  linkNotice = "";

  constructor() {
    const shadow = byId("viewer").attachShadow({ mode: "open" });
    const sheet = element("link", { rel: "stylesheet", href: `live/viewer.css?${this.manifest.version}` });
    this.styled = new Promise((resolve) => {
      sheet.onload = sheet.onerror = resolve;
    });
    shadow.append(sheet);
    this.viewer = new Viewer(shadow, {
      pictureButton: true,
      onChange: (view) => {
        this.state.view = view;
        clearTimeout(this.linkTimer);
        this.linkTimer = setTimeout(() => this.writeLink(), LINK_DELAY);
      },
    });
    this.loader = new Loader(
      this.manifest,
      this.folder,
      (model) => this.go(this.typed(), model),
      () => this.update(),
    );
    this.state = this.arrive();
    this.update();

    byId("form").onsubmit = (event) => {
      event.preventDefault();
      this.go(this.typed());
    };
    byId("copy").onclick = () => this.copyLink();
    addEventListener("resize", () => this.viewer.scene && this.viewer.drawSoon());
    addEventListener("popstate", () => {
      clearTimeout(this.linkTimer);
      if (location.hash && !location.hash.includes("=")) return this.writeLink(); // a jump within the page
      this.state = this.arrive();
      this.update();
    });
  }

  typed() {
    return { text: this.boxes.text.value, pair: this.boxes.pair.value };
  }

  arrive() {
    const { state, ignored } = readLink(this.manifest);
    this.linkNotice = ignored.length
      ? `The link’s ${ignored.join(" and ")} did not fit this page, and was left out.`
      : "";
    if (location.search) history.replaceState(null, "", linkTo(this.manifest, state)); // a reload would send it again
    this.showInput(state);
    return state;
  }

  writeLink() {
    clearTimeout(this.linkTimer);
    history.replaceState(null, "", linkTo(this.manifest, this.state));
  }

  /** A pinned token belongs to its text, and a head to its model. @param {Texts} texts @param {ModelEntry} model */
  go({ text, pair }, model = this.state.model) {
    const last = this.state;
    const longest = Math.max(text.length, pair.length);
    if (longest > this.manifest.maxCharacters) return this.refuseLength(longest);
    if (text !== last.text || pair !== last.pair || model !== last.model) {
      this.writeLink();
      const { token, target, zoom, part, ...kept } = last.view;
      this.state = { text, pair, model, view: model === last.model ? kept : {} };
      history.pushState(null, "", linkTo(this.manifest, this.state));
    }
    this.linkNotice = "";
    this.showInput(this.state);
    this.update();
  }

  /** @param {number} length */
  refuseLength(length) {
    const [found, limit] = [length, this.manifest.maxCharacters].map((count) => count.toLocaleString("en"));
    this.serial++;
    this.showProblem(`That text has ${found} characters, and the limit is ${limit}. Try one paragraph of it.`);
  }

  /** @param {State} state */
  showInput({ model, text, pair }) {
    this.boxes.text.value = text;
    this.boxes.pair.value = pair;
    const tips = [
      model.fillsMasks ? `Put ${model.special.mask} where it should guess a word.` : "",
      model.judgesPairs ? "Add a second sentence to ask whether it follows the first." : "",
    ];
    byId("intro").textContent =
      `${model.name} runs in your browser, so what you type never leaves it. ${tips.join(" ")}`;
    const holder = byId("examples");
    if (holder.dataset.model !== model.name) {
      holder.dataset.model = model.name;
      holder.replaceChildren(
        ...model.examples.map((one) =>
          element("button", { type: "button", class: "button pill", onclick: () => this.go(one) }, one.label),
        ),
      );
    }
    model.examples.forEach((one, index) => {
      const isChosen = one.text === text && one.pair === pair;
      holder.children[index].classList.toggle("chosen", isChosen);
      holder.children[index].setAttribute("aria-pressed", String(isChosen));
    });
  }

  async update() {
    const serial = ++this.serial;
    const isWanted = () => serial === this.serial;
    const longest = Math.max(this.state.text.length, this.state.pair.length);
    if (longest > this.manifest.maxCharacters) return this.refuseLength(longest);
    byId("result").setAttribute("aria-busy", "true");
    const [found] = await Promise.all([this.resultFor(this.state, isWanted), this.styled]);
    if (!isWanted()) return;
    if (typeof found === "string") this.showProblem(found);
    else this.showResult(...found);
  }

  /**
   * The result and where it comes from, or else why there is none.
   * @param {State} state
   * @param {() => boolean} isWanted
   * @returns {Promise<[Result, string] | string>}
   */
  async resultFor({ model, text, pair }, isWanted) {
    const { loader, manifest } = this;
    const example = model.examples.find((one) => one.text === text && one.pair === pair);
    if (loader.runner?.isOpen && loader.runner.model === model) {
      const reply = await loader.runner.run({ text, pair }, isWanted);
      if (reply?.kind === "failed" && reply.cause === "text") return reply.message;
      if (reply?.kind === "failed") await loader.fail(reply);
      if (reply?.kind !== "result") return "";
      const { answers, attention } = reply;
      const maps = new Stack(attention, [answers.ids.length, answers.ids.length]);
      const { layers, heads, name } = model;
      const result = { ...answers, layers, heads, maps, source: name, palettes: manifest.palettes };
      if (example) result.token = example.token;
      return [result, `${name} computed this in your browser.`];
    }
    if (example) {
      const response = await fetch(new URL(example.path, this.folder)).catch(() => undefined);
      const packet = response?.ok && (await response.arrayBuffer().catch(() => undefined));
      if (packet)
        return [unpack(new Uint8Array(packet)), `${model.name} computed this example when the site was built.`];
      return location.protocol === "file:"
        ? "A browser lets this page read its files only from a web server. Run “python -m http.server” in the site’s folder, and open the address that it prints."
        : "The example did not arrive. Check the connection, then reload the page.";
    }
    if (!(text + pair).trim()) return "There is nothing to read yet. Type a sentence.";
    await loader.ready;
    if (isWanted() && loader.runner?.model !== model && loader.isAtHand(model)) loader.load(model);
    return loader.runner?.model === model ? "" : "This text needs the model. Load it above, or choose an example.";
  }

  /** No picture stays under a text that it is not of. @param {string} message */
  showProblem(message) {
    byId("result").hidden = true;
    byId("text-alert").textContent = `${this.linkNotice} ${message}`.trim();
  }

  /** @param {Result} result @param {string} origin */
  showResult(result, origin) {
    byId("text-alert").textContent = this.linkNotice;
    byId("answers").replaceChildren(...answerRows(this.state.model, result, this.manifest.topK));
    byId("origin").textContent = origin;
    byId("result").hidden = false;
    byId("result").setAttribute("aria-busy", "false");
    byId("result").dataset.ids = result.ids.join(" ");
    const view = viewOf(this.state, result);
    this.state.view = view;
    this.viewer.show(result, { view });
  }

  /** Over plain HTTP there is no navigator.clipboard, and this way works everywhere. */
  copyLink() {
    this.writeLink();
    const put = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", location.href);
      event.preventDefault();
    };
    document.addEventListener("copy", put);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", put);
    byId("status").textContent = isCopied
      ? "The link is copied. It holds your text."
      : "Copy the link from the address bar.";
  }
}

// For the browser's console, where `live.viewer.overview` has every number.
Object.assign(window, { live: new LivePage() });
