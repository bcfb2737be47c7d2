// The viewer in an exported file or a notebook. Its holder carries the packets as deflated Base64.

import { element } from "./paint.js";
import { unpack } from "./unpack.js";
import { Viewer } from "./viewer.js";

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return unpack(new Uint8Array(await new Response(stream).arrayBuffer()));
}

async function mount(holder) {
  const { overview, detail, style } = holder.dataset;
  const shadow = holder.attachShadow({ mode: "open" }); // keeps the notebook's styles out, and ours in
  shadow.append(element("style", {}, style));
  const viewer = new Viewer(shadow, { pictureButton: true, fillsScreen: holder.parentNode.tagName === "MAIN" });
  viewer.show(...(await Promise.all([inflate(overview), inflate(detail)])));
}

// A notebook may run this before its output is in the page, and holds other viewers that are mounted already.
function mountNew(triesLeft) {
  const holders = [...document.querySelectorAll("[data-bert-explorer]")].filter((holder) => !holder.shadowRoot);
  holders.forEach(mount);
  if (!holders.length && triesLeft) setTimeout(() => mountNew(triesLeft - 1), 100);
}

mountNew(50);
