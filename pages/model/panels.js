// What stands around the diagram: the stages' names, the answers, the chosen link, an opened layer and the table.

import { button, html, shortened, stripes, svg } from "bertviz_core/ui/web/dom.js";

const CLOSE = { open: null, token: null };

const linkName = (/** @type {WholeModel} */ data, /** @type {Link} */ [, source, target]) =>
  `${shortened(data.tokens[target], 14)} looks at ${shortened(data.tokens[source], 14)}`;
const isAmongCuts = (/** @type {WholeModel} */ data, /** @type {Link} */ link) =>
  data.cuts.some((cut) => String(cut) === String(link));
/** It names the wanted state, so that the same click sent twice does no harm. */
const toggled = (/** @type {WholeModel} */ data, /** @type {Link} */ link) => ({
  [isAmongCuts(data, link) ? "restore" : "cut"]: link.join("-"),
});

/** Each leads to its lesson. */
export function headings(/** @type {WholeModel} */ data, /** @type {number} */ stage) {
  const current = stage < 0 ? [] : stage === 0 ? [0, 1] : [stage < data.stages.length - 1 ? 2 : 3];
  const [tokens, vectors, attention, neurons, answer] = data.lessons;
  const lesson = (/** @type {Attributes} */ link, /** @type {(Node | string)[]} */ ...children) =>
    html("a", { ...link, title: link.href ? "Open its lesson" : "" }, ...children);
  const named = (/** @type {Attributes} */ link, /** @type {string} */ name, /** @type {string} */ about) =>
    lesson(link, html("b", {}, name), html("span", {}, about));
  const steps = [
    html("b", { class: "wide" }, "3 Layers. Each has two steps: "),
    lesson(attention, "attention"),
    " + ",
    lesson(neurons, "feed-forward"),
    html("span", {}, "a curve brings a clue to the token that looks; a square works on one vector alone"),
  ];
  const parts = [
    named(tokens, "1 Tokens", "text, cut up"),
    named(vectors, "2 Vectors", `${data.width} numbers`),
    html("div", {}, ...steps),
    named(answer, "4 Answer", "a row becomes a guess"),
  ];
  for (const index of current) parts[index].classList.add("current");
  return parts;
}

export function answers(/** @type {WholeModel} */ data, /** @type {Click} */ click) {
  const largest = Math.max(1, ...data.answers.flatMap(({ value, intact }) => [Math.abs(value), Math.abs(intact)]));
  const bar = (/** @type {number} */ value, look = "") =>
    html("i", { class: look, style: `width:${(100 * Math.abs(value)) / largest}%` });
  const rows = data.answers.map(({ number, name, value, intact, texts }) => {
    const shown = data.cuts.length ? `${texts[0]} → ${texts[1]}` : texts[1];
    const attributes = { type: "button", id: `answer-${number}`, title: "Show the links that carry this answer" };
    return html(
      "button",
      {
        ...attributes,
        "aria-pressed": String(number === data.followed),
        onclick: () => click({ answer: number, link: null }),
      },
      html("bdi", {}, name),
      html("span", {}, shown),
      html("span", { class: "bars" }, data.cuts.length ? bar(intact, "intact") : "", bar(value)),
    );
  });
  const note = data.cuts.length ? html("p", { class: "faint" }, "intact (grey) → with the cuts") : "";
  return html("div", { class: "answers", role: "group", "aria-label": "The answers" }, note, ...rows);
}

export function card(/** @type {WholeModel} */ data, /** @type {Click} */ click) {
  const actions = html("div", { class: "actions" });
  const [isCut, toggle] = [isAmongCuts(data, data.chosen), toggled(data, data.chosen)];
  if (click.works(toggle))
    actions.append(button("toggle", isCut ? "Restore it" : "Cut it", () => click(toggle), isCut ? "" : "primary"));
  if (data.heads?.href)
    actions.append(html("a", { ...data.heads, class: "button", "data-no-export": "true" }, "Its heads"));
  if (data.live && data.cuts.length > Number(isCut)) {
    actions.append(
      button("undo", "Undo a cut", () => click({ undo: "last" })),
      button("restore-all", "Restore all", () => click({ undo: "all" })),
    );
  }
  const title = html("b", {}, `Layer ${data.chosen[0]}: `, html("bdi", {}, linkName(data, data.chosen)));
  return html("div", { class: "card" }, title, html("p", {}, data.card), actions);
}

export function openedLayer(/** @type {WholeModel} */ data, /** @type {Click} */ click) {
  if (!data.opened) return null;
  const { layer, token, looks, steps, links } = data.opened;
  const limit = Math.max(...steps.flatMap(({ strip }) => strip.map(Math.abs)));
  const rows = steps.map(({ name, strip, length }) => {
    const drawn = svg(
      "svg",
      { width: 80, height: 18, "aria-hidden": "true" },
      ...stripes(strip, limit, data.signed, { x: 0, y: 0, width: 80, height: 18 }),
    );
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, name),
      html("td", {}, drawn),
      html("td", {}, length.toPrecision(3)),
    );
  });
  const head = html(
    "tr",
    { class: "faint" },
    ...["step", "its start", "length"].map((name) => html("th", { scope: "col" }, name)),
  );
  const onward = Object.entries(links).map(([name, link]) =>
    html("a", { ...link, class: "button", "data-no-export": "true" }, name),
  );
  return html(
    "section",
    { class: "opened" },
    html(
      "b",
      {},
      `Inside layer ${layer}: `,
      html("bdi", {}, shortened(data.tokens[token], 16)),
      data.cuts.length ? ", intact" : "",
    ),
    html("p", {}, looks),
    html("table", {}, head, ...rows),
    html(
      "div",
      { class: "actions" },
      ...onward,
      click.works(CLOSE) ? button("close", "Close", () => click(CLOSE)) : "",
    ),
  );
}

/** The same for a screen reader, and for the keyboard. */
export function linkTable(/** @type {WholeModel} */ data, /** @type {Click} */ click) {
  const rows = data.links
    .toSorted(([, one], [, other]) => Math.abs(other) - Math.abs(one))
    .map(([link, effect]) => {
      const [id, cells] = [
        link.join("-"),
        [link[0], data.tokens[link[2]], data.tokens[link[1]], effect.toPrecision(3)],
      ];
      const actions = [
        button(`cut-${id}`, isAmongCuts(data, link) ? "Restore" : "Cut", () => click(toggled(data, link))),
        button(`open-${id}`, "Open its layer", () => click({ link: id, open: link[0], token: null })),
      ];
      return html(
        "tr",
        {},
        ...cells.map((cell) => html("td", {}, String(cell))),
        html("td", {}, ...(data.live ? actions : click.works(toggled(data, link)) ? [actions[0]] : [])),
      );
    });
  const head = ["Layer", "Token", "Looks at", "Estimated effect", "Actions"].map((name) =>
    html("th", { scope: "col" }, name),
  );
  const guesses = data.guesses.map(([name, value], index) => `${index + 1}: ${name} (${value})`).join(", ");
  const strongest = data.mlpEffects.map((effects, index) => {
    const row = effects.reduce((best, effect, at) => (Math.abs(effect) > Math.abs(effects[best]) ? at : best), 0);
    return `${index + 1}: ${data.tokens[data.rows[row]]} (${effects[row].toPrecision(2)})`;
  });
  return [
    html("table", {}, html("tr", {}, ...head), ...rows),
    html("p", {}, `The strongest feed-forward step of each layer, with its estimated effect. ${strongest.join(", ")}.`),
    html("p", {}, `Logit lens, the guess after each layer. ${guesses}.`),
  ];
}
