// The causal mask as a staircase: each row sees more of the tokens, and predicts the one after them.

import { html, shortened } from "bertviz_core/ui/web/dom.js";

/** @typedef {{seen: number, cached: number, following: string, bar: number, numbers: string[]}} Stair */
/**
 * @typedef {{title: string, tokens: string[], stairs: Stair[], columns: string[], legend: Record<string, string>,
 *   colours: Record<string, string>}} Staircase
 */

const MAX_LETTERS = 12;

function drawRow(/** @type {Staircase} */ data, /** @type {Stair} */ stair) {
  const tokens = data.tokens.map((label, at) => {
    const look = at >= stair.seen ? "hidden" : at < stair.cached ? "cached" : "new";
    const attributes = { class: `token ${look}${at === stair.seen - 1 ? " last" : ""}`, title: data.legend[look] };
    return html("span", attributes, html("bdi", {}, shortened(label, MAX_LETTERS)));
  });
  const [first, ...others] = stair.numbers;
  const bar = html("span", { class: "bar" }, html("i", { style: `width:${100 * stair.bar}%` }));
  return html(
    "tr",
    {},
    html("td", {}, html("div", { class: "tokens" }, ...tokens)),
    html("th", { scope: "row" }, "→ ", html("bdi", {}, shortened(stair.following, MAX_LETTERS))),
    html("td", {}, html("div", { class: "measure" }, html("span", {}, first), bar)),
    ...others.map((text) => html("td", { class: "other" }, html("bdi", {}, shortened(text, MAX_LETTERS)))),
  );
}

export default function (/** @type {{data: Staircase, parentElement: ShadowRoot}} */ { data, parentElement }) {
  const head = html("tr", {}, ...data.columns.map((name) => html("th", { scope: "col" }, name)));
  const table = html(
    "table",
    {},
    html("thead", {}, head),
    html("tbody", {}, ...data.stairs.map((one) => drawRow(data, one))),
  );
  const keys = Object.entries(data.legend).map(([look, words]) => html("span", {}, html("i", { class: look }), words));
  const picture = html(
    "div",
    { class: "staircase", "data-testid": "staircase", "data-drawn": data.stairs.length },
    html("div", { class: "scroller", role: "group", tabindex: 0, "aria-label": data.title }, table),
    html("p", { class: "legend" }, ...keys),
  );
  for (const [name, colour] of Object.entries(data.colours)) picture.style.setProperty(`--${name}`, colour);
  parentElement.querySelector(".staircase")?.remove();
  parentElement.append(picture);
}
