// Running text with a score on each word. It is one stop for the Tab key; the arrow keys move within it.

import { html } from "bertviz_core/ui/web/dom.js";

const LONG_WORD = 20; // letters; a longer one may break, so that it fits a phone
const LONG_TEXT = 120; // words; a longer one is set smaller

/** @type {WeakMap<Element, string[]>} */
const hovers = new WeakMap();

/** Words stay inline, so the browser orders and wraps them as it would the plain text. */
function drawWord(/** @type {ScoredWord} */ word) {
  const node = html("span", { class: "word" }, word.added ? html("bdi", {}, word.text) : word.text);
  node.classList.toggle("added", Boolean(word.added));
  node.classList.toggle("long", word.text.length > LONG_WORD);
  node.classList.toggle("numbered", Boolean(word.number));
  if (word.underline && !word.chosen) node.style.borderBottom = `2px dashed ${word.underline}`;
  if (word.tag) node.append(html("bdi", { class: "tag" }, word.tag));
  if (word.number) node.append(html("bdi", { class: "number", dir: "ltr" }, word.number));
  hovers.set(node, word.hover);
  const nodes = word.continues && word.before ? [html("span", { class: "gap" }, word.before), node] : [node];
  for (const one of nodes) {
    one.style.backgroundColor = word.fill ?? "";
    one.classList.toggle("chosen", Boolean(word.chosen));
  }
  node.classList.toggle("continues", Boolean(word.continues));
  return word.continues ? nodes : [word.before, node];
}

function drawScale(/** @type {ScoreScale} */ scale, /** @type {boolean} */ titled) {
  const ramp = html("i", { style: `background-image: linear-gradient(to right, ${scale.colours.join(", ")})` });
  const low = html("span", { style: scale.underline && `border-bottom: 2px dashed ${scale.underline}` }, scale.low);
  const title = titled ? [html("bdi", { class: "title" }, scale.title)] : [];
  return html("span", { class: "scale" }, ...title, low, ramp, html("span", {}, scale.high));
}

function drawText(/** @type {ScoredTexts["texts"][number]} */ { name, words, scales }) {
  const text = html("p", { class: "text", dir: "auto" });
  let unbroken = 0; // letters since the last space. An address is many words with none.
  for (const word of words) {
    unbroken = word.text.length + (word.before ? 0 : unbroken);
    if (unbroken > LONG_WORD && !/[.,，。、]/.test(word.text)) text.append(html("wbr"));
    text.append(...drawWord(word));
  }
  text.classList.toggle("small", words.length > LONG_TEXT);
  const legends = scales.map((scale) => drawScale(scale, false));
  return name ? [html("div", { class: "name" }, html("b", {}, name), ...legends), text] : [text];
}

function point(/** @type {HTMLElement} */ picture, /** @type {Element | null | undefined} */ word) {
  const tip = /** @type {HTMLElement} */ (picture.querySelector(".tip"));
  picture.querySelector(".pointed")?.classList.remove("pointed");
  tip.hidden = !word;
  if (!word) return;
  word.classList.add("pointed");
  const [label, ...lines] = hovers.get(word) ?? [];
  tip.replaceChildren(html("b", { dir: "auto" }, label), ...lines.map((line) => html("span", {}, line)));
  const [all, own, size] = [picture, word, tip].map((one) => one.getBoundingClientRect());
  const left = Math.max(0, Math.min(own.left + (own.width - size.width) / 2 - all.left, all.width - size.width));
  const above = own.top - size.height - 6;
  const top = (above > 60 ? above : own.bottom + 6) - all.top;
  const zoom = picture.currentCSSZoom ?? 1;
  Object.assign(tip.style, { left: `${left / zoom}px`, top: `${top / zoom}px` });
}

function onKey(/** @type {HTMLElement} */ picture, /** @type {KeyboardEvent} */ event) {
  const words = [...picture.querySelectorAll(".word")];
  const at = words.findIndex((word) => word.matches(".pointed"));
  const forward = words[Math.max(at, 0)]?.parentElement?.matches(":dir(rtl)") ? -1 : 1;
  const next = { ArrowRight: at + forward, ArrowLeft: at - forward, Home: 0, End: words.length - 1 }[event.key];
  if (event.key === "Escape") point(picture, null);
  if (next === undefined) return;
  event.preventDefault();
  event.stopPropagation();
  const word = words[Math.max(0, Math.min(next, words.length - 1))];
  word?.scrollIntoView({ block: "nearest" });
  point(picture, word);
}

export default function (/** @type {{data: ScoredTexts, parentElement: ShadowRoot}} */ { data, parentElement }) {
  const picture = html(
    "div",
    {
      class: "scored",
      role: "group",
      tabindex: 0,
      "aria-label": `${data.title}. The arrow keys read each word's score.`,
    },
    ...data.texts.flatMap(drawText),
    html("div", { class: "legend" }, ...data.scales.map((scale) => drawScale(scale, true)), data.caption),
    html("div", { class: "tip", role: "status", hidden: "hidden", "data-no-export": "true" }),
  );
  picture.classList.toggle("named", Boolean(data.texts[0].name));
  picture.classList.toggle("compact", data.compact);
  picture.style.setProperty("--chosen", data.chosen);
  const follow = (/** @type {Event} */ event) => point(picture, /** @type {Element} */ (event.target).closest(".word"));
  picture.addEventListener("pointerover", follow);
  picture.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(picture, null));
  picture.addEventListener("blur", () => point(picture, null));
  picture.addEventListener("keydown", (event) => onKey(picture, event));
  parentElement.querySelector(".scored")?.remove();
  parentElement.append(picture);
}
