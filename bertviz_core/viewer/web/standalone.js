// The viewer in an exported file, which carries its packets as deflated Base64.

import { unpack } from "./unpack.js";
import { Viewer } from "./viewer.js";

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return unpack(new Uint8Array(await new Response(stream).arrayBuffer()));
}

const holder = document.getElementById("viewer");
const packets = await Promise.all([inflate(holder.dataset.overview), inflate(holder.dataset.detail)]);
new Viewer(holder, { pictureButton: true }).show(...packets);
