// The view in words: the sentence that reads the result, and what a hover says.

import { element, number } from "./paint.js";
import { MEAN } from "./scene.js";

const word = (unit, kind = "") => element("bdi", { class: `word ${kind}` }, unit.label);
const percent = (share) => `${(100 * share).toFixed(share < 0.01 ? 1 : 0)}%`;

function strongestLink(scene) {
  let best;
  for (const from of scene.axes.rows.filter((unit) => !unit.special)) {
    for (const to of scene.axes.columns) {
      if (to.special || to === from) continue;
      const weight = scene.weight(from, to);
      if (!best || weight > best.weight) best = { from, to, weight };
    }
  }
  return best;
}

export function reading(scene) {
  const { pinned, target, axes, layer, head } = scene;
  const where = head === MEAN ? `In layer ${layer}, on average over its heads, ` : `In layer ${layer}, head ${head}, `;
  const figure = (weight) => ` (${number(weight, scene.coarse)})`;
  if (target) {
    const rank = scene.links && scene.link(layer, head).rank;
    const place = rank ? `: rank ${rank} of ${scene.links.length}.` : ".";
    return [where, word(pinned, "pinned"), " looks at ", word(target), figure(scene.weight(pinned, target)), place];
  }
  const profile = scene.profile(pinned);
  const [first, second] = [...axes.columns].sort((a, b) => profile[b.column] - profile[a.column]);
  const twins = first.label === second?.label;
  const named = (unit) => [word(unit), twins ? ` at position ${unit.position}` : ""];
  const most = [...named(first), figure(profile[first.column])];
  if (pinned) {
    const then = profile[second?.column] >= 0.005 ? [", then at ", ...named(second), figure(profile[second.column])] : [];
    return [where, word(pinned, "pinned"), " looks most at ", ...most, ...then, "."];
  }
  const link = strongestLink(scene);
  const between = link ? [" The strongest link between words: ", word(link.from), " → ", word(link.to), figure(link.weight), "."] : [];
  return [where, "tokens look most at ", ...most, ".", ...between];
}

/** How much attention goes to what is not shown. */
export function hiddenNote(scene) {
  const { axes, view, pinned } = scene;
  const parts = [];
  if (view.hide_special) {
    parts.push(`${percent(scene.share((unit) => unit.special && unit.column === undefined))} goes to the hidden special tokens`);
  }
  if (axes.isPart) {
    const other = (unit) => unit.column === undefined && !(view.hide_special && unit.special);
    parts.push(`${percent(scene.share(other))} goes to sentence ${view.part[1] === "a" ? "B" : "A"}`);
  }
  if (!parts.length) return [];
  return ["Of ", ...(pinned ? ["the attention from ", word(pinned)] : ["this attention"]), `, ${parts.join(", and ")}.`];
}

export function hint(scene) {
  if (scene.target) return "Click a word to start again.";
  return scene.pinned ? "Click a second word to rank all heads by that link." : "Click a word to pin it.";
}

/** What the head atlas's measures call a head on this text, if the overview says. A layer's mean has no label. */
export const headLabel = (overview, layer, head) => overview.headLabels?.[layer - 1][head - 1];

export function tooltip(scene, hover) {
  if (hover.layer) {
    const name = `Layer ${hover.layer}, ${hover.head === MEAN ? "mean of its heads" : `head ${hover.head}`}`;
    const label = headLabel(scene.overview, hover.layer, hover.head);
    if (!scene.links) return [label ? `${name}: ${label}` : name];
    const { weight, coarse, rank } = scene.link(hover.layer, hover.head);
    return [`${name}: `, element("b", {}, number(weight, coarse, 3)), rank ? `, rank ${rank}` : ""];
  }
  const from = hover.from ?? scene.pinned;
  if (!hover.from && !hover.to) return [];
  const profile = scene.profile(from);
  const to = hover.to ?? scene.favourite(from);
  const figure = element("b", {}, number(profile[to.column], scene.coarse, 3));
  if (!from) return [word(to), " gets ", figure, " on average"];
  return [word(from, "pinned"), hover.to ? " → " : " looks most at ", word(to), " ", figure];
}
