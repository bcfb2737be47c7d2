// The view in words: the sentence that reads the result, and what a hover says.

import { element, precise } from "./paint.js";
import { MEAN, ties } from "./scene.js";

const word = (unit, kind = "") => element("bdi", { class: `word ${kind}` }, unit.label);
const others = (count, noun) => `${count} other ${noun}${count === 1 ? "" : "s"}`;
const level = (count, noun, rounded) => (count ? `, ${rounded ? "too close to tell from" : "tied with"} ${others(count, noun)}` : "");

function percent(share) {
  if (share > 0 && share < 0.0005) return "under 0.1%";
  if (share >= 0.995 && !ties(share, 1)) return "over 99%";
  return `${(100 * share).toFixed(share && share < 0.01 ? 1 : 0)}%`;
}

/** The strongest link between two different words, and how many others are as strong. */
function strongestLink(scene) {
  const { words } = scene.overview;
  let best;
  for (const from of scene.axes.rows.filter((unit) => !unit.special)) {
    for (const to of scene.axes.columns) {
      const weight = scene.weight(from, to);
      if (to.special || words[to.position] === words[from.position] || !weight) continue;
      if (!best || !ties(best.weight, weight)) best = { from, to, weight, tied: 0 };
      else if (ties(weight, best.weight)) best.tied++;
    }
  }
  return best;
}

/** What follows "looks" or "look": where `from`, or with no `from` the average token, looks most. */
function looksMost(scene, from, withSecond) {
  const { columns, hidesColumns } = scene.axes;
  const profile = scene.profile(from);
  const top = scene.favourites(from);
  const figure = (unit, each = "") => ` (${precise(profile[unit.column], scene.coarse)}${each})`;
  if (!profile[top[0].column]) return ["at none of the tokens shown"];
  const among = hidesColumns ? " among the tokens shown" : "";
  if (columns.length === 1) return ["at ", word(top[0]), figure(top[0]), among ? ", the only token shown" : ", the only token"];
  if (top.length === columns.length) return [`equally at all ${top.length} tokens${among && " shown"}`, figure(top[0], " each")];
  if (top.length > 1) return ["most at ", word(top[0]), ` and ${others(top.length - 1, "token")}`, figure(top[0], " each"), among];
  const [second, third] = columns.filter((unit) => unit !== top[0]).sort((a, b) => profile[b.column] - profile[a.column]);
  const named = (unit) => [word(unit), top[0].label === second.label ? ` at position ${unit.place}` : "", figure(unit)];
  const alone = !third || !ties(profile[third.column], profile[second.column]);
  const then = withSecond && alone && profile[second.column] >= 0.005 ? [", then at ", ...named(second)] : [];
  return ["most at ", ...named(top[0]), ...then, among && `,${among}`];
}

export function reading(scene) {
  const { pinned, target, layer, head } = scene;
  const within = `In ${scene.axes.crosses ? "the cross-attention of " : ""}layer ${layer}`;
  const where = head === MEAN ? `${within}, on average over its heads, ` : `${within}, head ${head}, `;
  const figure = (weight) => ` (${precise(weight, scene.coarse)})`;
  if (target) {
    const { rank, tied, rounded } = scene.links ? scene.link(layer, head) : {};
    const place = rank ? `: rank ${rank} of ${scene.links.length}${level(tied, "head", rounded)}.` : ".";
    const weight = scene.weight(pinned, target);
    return [where, word(pinned, "pinned"), weight || scene.coarse ? " looks at " : " does not look at ", word(target), figure(weight), place];
  }
  if (pinned) return [where, word(pinned, "pinned"), " looks ", ...looksMost(scene, pinned, true), "."];
  const link = strongestLink(scene);
  const tied = `${level(link?.tied, "link", scene.rounded)}.`;
  const among = scene.axes.isPart && !scene.axes.crosses ? "the words shown" : "words";
  const between = link ? [` The strongest link between ${among}: `, word(link.from), " → ", word(link.to), figure(link.weight), tied] : [];
  const even = scene.favourites().length > 1 ? "on average, " : "";
  return [where, `${even}tokens look `, ...looksMost(scene), ".", ...between];
}

/** How much attention goes to what is not shown. */
export function hiddenNote(scene) {
  const { axes, view, pinned } = scene;
  const parts = [];
  if (view.hide_special) {
    parts.push(`${percent(scene.share((unit) => unit.special && unit.column === undefined))} goes to the hidden special tokens`);
  }
  if (axes.isPart && !axes.crosses) {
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
    const { weight, coarse, rounded, rank, tied } = scene.link(hover.layer, hover.head);
    return [`${name}: `, element("b", {}, precise(weight, coarse, 3)), rank ? `, rank ${rank}${tied ? (rounded ? " (too close to tell)" : " (tied)") : ""}` : ""];
  }
  const from = hover.from ?? scene.pinned;
  if (!hover.from && !hover.to) return [];
  if (!hover.to) return [word(from, "pinned"), " looks ", ...looksMost(scene, from)];
  const figure = element("b", {}, precise(scene.profile(from)[hover.to.column], scene.coarse, 3));
  if (!from) return [word(hover.to), " gets ", figure, " on average"];
  return [word(from, "pinned"), " → ", word(hover.to), " ", figure];
}
