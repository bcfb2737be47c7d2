// The row of switches, and the best heads for a link.

import { element, precise } from "./paint.js";

export function button(label, onclick, attributes = {}) {
  return element("button", { type: "button", class: "tool", onclick, ...attributes }, label);
}

export class Tools {
  constructor(viewer, extras) {
    this.switches = [];
    const choice = (label, key, value, title) => {
      const node = button(label, () => viewer.set({ [key]: value, zoom: null }), { title });
      this.switches.push({ node, isOn: (view) => view[key] === value });
      return node;
    };
    const group = (label, ...choices) => element("div", { class: "group", role: "group", "aria-label": label }, ...choices);
    this.hide = button("", () => viewer.set({ hide_special: !viewer.view.hide_special, zoom: null }));
    this.switches.push({ node: this.hide, isOn: (view) => view.hide_special });
    this.parts = group(
      "Which sentence looks at which",
      choice("All", "part", "all", "Both sentences"),
      ...["AA", "AB", "BA", "BB"].map(([from, to]) =>
        choice(`${from}→${to}`, "part", (from + to).toLowerCase(), `Sentence ${from} looks at sentence ${to}`),
      ),
    );
    const units = group(
      "Unit",
      choice("Pieces", "unit", "pieces", "The tokens that the model reads"),
      choice("Words", "unit", "words", "Merge each word's pieces"),
    );
    this.root = element("div", { class: "tools", "data-no-export": "" }, this.parts, units, this.hide, ...extras);
  }

  draw({ view, axes }) {
    const special = [...new Set(axes.units.filter((unit) => unit.special).map((unit) => unit.label))];
    this.hide.textContent = `Hide ${special.slice(0, 2).join(" ")}`;
    this.hide.hidden = !special.length;
    this.parts.hidden = !axes.isPair || axes.crosses;
    for (const { node, isOn } of this.switches) node.setAttribute("aria-pressed", isOn(view));
  }
}

/** The five heads that are strongest on the link, as buttons. */
export function bestHeads(scene, viewer) {
  const clear = button("Clear", () => viewer.set({ target: null }));
  if (scene.links.length > 1 && scene.ranking.at(-1).rank === 1) return [`Every head gives this link ${scene.links[0].rounded ? "about " : ""}the same weight.`, clear];
  const buttons = scene.ranking.slice(0, 5).map(({ layer, head, weight, coarse }) =>
    button(`${layer}-${head} (${precise(weight, coarse)})`, () => viewer.set({ layer, head }), {
      title: `Layer ${layer}, head ${head}`,
      "aria-pressed": layer === scene.layer && head === scene.head,
    }),
  );
  return ["Strongest (layer-head):", ...buttons, clear];
}
