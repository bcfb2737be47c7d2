// Each model's reply as it is to the model: more of the one text that it has read.

import { html } from "bertviz_core/ui/web/dom.js";

/** @typedef {Record<"heading" | "before" | "prompt" | "after" | "reply" | "ending", string>} Card */

const withVisibleBreaks = (/** @type {string} */ text) => text.replaceAll("\n", "↵\u200b");

function drawCard(/** @type {Card} */ card) {
  const template = (/** @type {string} */ text) => html("span", { class: "template" }, withVisibleBreaks(text));
  const text = html(
    "p",
    { class: "text", dir: "auto" },
    template(card.before),
    html("b", {}, withVisibleBreaks(card.prompt)),
    template(card.after),
    html("mark", {}, withVisibleBreaks(card.reply)),
  );
  return html(
    "div",
    { class: "card" },
    html("p", { class: "heading" }, card.heading),
    text,
    html("p", { class: "ending" }, card.ending),
  );
}

/** @param {{data: {cards: Card[], colours: Record<string, string>}, parentElement: ShadowRoot}} component */
export default function ({ data, parentElement }) {
  const attributes = { class: "replies", "data-testid": "replies", "data-drawn": data.cards.length };
  const picture = html("div", attributes, ...data.cards.map(drawCard));
  for (const [name, colour] of Object.entries(data.colours)) picture.style.setProperty(`--${name}`, colour);
  parentElement.querySelector(".replies")?.remove();
  parentElement.append(picture);
}
