// A notebook's cell. The view is a whole document in a frame, so that neither side's styles, keys or scripts reach
// the other. It is a custom element, since a notebook may run this script before it adds the output to the page.

const FIRST_HEIGHT = "560px";
const THEME_CHECK_MS = 500; // notebooks have no common event for a change of theme

/** Notebooks name their themes in many ways, but each has light text when it is dark. */
function themeOf(/** @type {Element} */ element) {
  const [red, green, blue] = (getComputedStyle(element).color.match(/[\d.]+/g) ?? []).map(Number);
  return red + green + blue > 382 ? "dark" : "light";
}

function inflate(/** @type {string} */ base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

class Cell extends HTMLElement {
  timer = 0;

  disconnectedCallback() {
    clearInterval(this.timer);
  }

  async connectedCallback() {
    if (this.shadowRoot) return;
    const frame = this.attachShadow({ mode: "open" }).appendChild(document.createElement("iframe"));
    frame.title = this.dataset.title ?? "";
    frame.sandbox.add("allow-scripts", "allow-downloads");
    frame.style.cssText = `display: block; width: 100%; height: ${FIRST_HEIGHT}; border: 0`;
    frame.onload = () => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => frame.style.setProperty("height", `${Number(data)}px`);
      clearInterval(this.timer); // a notebook that moves a cell loads its frame again
      this.timer = setInterval(() => port1.postMessage(themeOf(frame)), THEME_CHECK_MS);
      frame.contentWindow?.postMessage(themeOf(frame), "*", [port2]);
    };
    this.style.cssText = "display: block; flex: 1; width: 100%";
    frame.srcdoc = await inflate(this.dataset.document ?? "");
  }
}

if (!customElements.get("bert-explorer-cell")) customElements.define("bert-explorer-cell", Cell);
