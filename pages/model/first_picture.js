// Draws the recording on the splash screen. The page's own picture then takes over its stage, its focus and its clicks.

import { html } from "bertviz_core/ui/web/dom.js";
import { mount } from "./whole_model.js";

const holder = /** @type {HTMLElement} */ (document.getElementById("first-picture"));
const given = JSON.parse(holder.dataset.given ?? "");
const shadow = holder.attachShadow({ mode: "open" });
const clicked = {};

/** @returns {WholeModel} */
function withChosen(/** @type {string} */ link) {
  const theme = getComputedStyle(holder).colorScheme === "dark" ? given.dark : given.light;
  return { ...given.data, ...theme, chosen: link.split("-").map(Number), card: given.cards[link], keepsClicks: true };
}

function keep(/** @type {{link?: string}} */ changes) {
  Object.assign(clicked, changes);
  if (changes.link) mount(shadow, withChosen(changes.link), keep);
}

shadow.append(html("style", {}, holder.dataset.style ?? ""));
const recording = mount(shadow, withChosen(given.data.chosen.join("-")), keep);

function handOver(/** @type {Event} */ event) {
  const [picture, focused] = [/** @type {CustomEvent} */ (event).detail, shadow.activeElement?.id];
  const [{ stage }, playing] = [recording, Boolean(recording.timer)];
  clearTimeout(recording.timer);
  document.getElementById("splash")?.remove();
  if (String(picture.data.ids) !== String(given.data.ids)) return; // the toy has taken the model's place
  picture.table.open = recording.table.hasAttribute("open");
  picture.goTo(stage, playing);
  if (focused) queueMicrotask(() => picture.parent.getElementById(focused)?.focus({ preventScroll: true }));
  if (Object.keys(clicked).length) picture.click(clicked);
}

window.addEventListener("bert-explorer:whole-model", handOver, { once: true });
