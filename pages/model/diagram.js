// The tokens, their vectors, the layers and the curves between them, as one SVG.

import { shortened, stripes, svg } from "bertviz_core/ui/web/dom.js";

export const PANEL_WIDTH = 290; // the width of an opened layer
const [TOP, MAX_HEIGHT] = [24, 330];

/** Where everything stands. A run of folded tokens takes one row. */
export function computeLayout(
  /** @type {WholeModel} */ data,
  /** @type {number} */ width,
  /** @type {boolean} */ phone,
) {
  /** @type {{first: number, count: number, shown: boolean}[]} */
  const rows = [];
  for (const position of data.tokens.keys()) {
    const [last, shown] = [rows.at(-1), data.rows.includes(position)];
    if (last && !shown && !last.shown) last.count++;
    else rows.push({ first: position, count: 1, shown });
  }
  const [layers, opened] = [data.guesses.length, phone ? 0 : (data.opened?.layer ?? 0)];
  const [rowHeight, left] = [phone ? 28 : Math.min(40, MAX_HEIGHT / rows.length), phone ? 84 : opened ? 100 : 226];
  const column = (width - left - 16 - (opened ? PANEL_WIDTH : 0)) / layers;
  const x = (/** @type {number} */ layer) => left + layer * column + (opened && layer > opened ? PANEL_WIDTH : 0);
  return {
    rows,
    rowHeight,
    left,
    column,
    x,
    start: (/** @type {number} */ layer) => x(layer) - column,
    y: (/** @type {number} */ position) =>
      TOP + rowHeight * (0.5 + rows.findLastIndex(({ first }) => first <= position)),
    bottom: TOP + rowHeight * rows.length,
    slanted: column < 40,
    width,
    compact: left < 200,
  };
}

/** @typedef {ReturnType<typeof computeLayout>} Layout */
/** @typedef {{data: WholeModel, at: Layout, stage: number, click: Click}} Scene */

/** The class that dims a layer which "Play it through" has not reached yet. */
const dimUntil = (/** @type {Scene} */ { data, stage }, /** @type {number} */ layer) =>
  stage < 0 || layer <= data.stages[stage][1] ? "" : " later";

/** How many layers before this one came with the current stage; below 0 if it did not come with it. */
function arrival(/** @type {Scene} */ { data, stage }, /** @type {number} */ layer) {
  return stage < 1 || layer > data.stages[stage][1] ? -1 : layer - 1 - data.stages[stage - 1][1];
}

/** The attributes with which the layers of one stage come in one after the other. */
function arriving(/** @type {Scene} */ scene, /** @type {number} */ layer, /** @type {string} */ classes) {
  const order = arrival(scene, layer);
  const style = order < 0 ? "" : `--delay: ${(4 * order) / scene.data.guesses.length}s`;
  return { class: `${classes}${order < 0 ? "" : " new"}${dimUntil(scene, layer)}`, style };
}

/** Curves and squares share one scale. */
const largestEffect = (/** @type {WholeModel} */ data) =>
  Math.max(...[...data.links.map(([, effect]) => effect), ...data.mlpEffects.flat()].map(Math.abs)) || 1;

function tokenRows(/** @type {Scene} */ scene) {
  const { data, at, click } = scene;
  const [height, boxWidth] = [Math.min(22, at.rowHeight - 2), at.compact ? at.left - 8 : 88];
  const limit = Math.max(...data.strips.flat().map(Math.abs));
  return at.rows.flatMap(({ first, count, shown }) => {
    const [y, name] = [at.y(first), data.tokens[first]];
    const rail = { x1: at.left, x2: at.x(data.guesses.length), y1: y, y2: y };
    if (!shown) {
      const folded = svg("title", {}, shortened(data.tokens.slice(first, first + count).join(" "), 300));
      return [svg("text", { x: boxWidth / 2, y, class: "faint middle" }, folded, `⋯ ${count} more`)];
    }
    const asked = first === data.position ? " asked" : "";
    const onclick = () =>
      click(
        data.askable.includes(first) && !asked
          ? { ask: first, answer: null }
          : { token: first, open: data.opened?.layer ?? 1 },
      );
    const label = svg(
      "g",
      { class: `token${asked}`, onclick },
      svg("title", {}, `${name}: id ${data.ids[first]}, position ${first}`),
      svg("rect", { x: 1, y: y - height / 2, width: boxWidth, height, rx: 5 }),
      svg("text", { x: boxWidth / 2 + 1, y, class: "middle" }, shortened(name, at.compact ? 10 : 12)),
    );
    const line = svg("line", { ...rail, class: `rail${asked}${dimUntil(scene, 1)}` });
    if (at.compact) return [line, label];
    const box = { x: 140, y: y - height / 2 + 1, width: 80, height: height - 2 };
    const strip = svg("g", {}, ...stripes(data.strips[data.rows.indexOf(first)], limit, data.signed, box));
    return [line, label, svg("text", { x: 134, y, class: "faint end" }, String(data.ids[first])), strip];
  });
}

function layerColumns(/** @type {Scene} */ scene) {
  const { data, at, click } = scene;
  return data.guesses.map(([name, value], index) => {
    const [layer, x, half] = [index + 1, at.x(index + 1), Math.min(9, at.column / 2 - 1)];
    const [isOpen, isLast] = [layer === data.opened?.layer, layer === data.guesses.length];
    /** @type {Attributes} */
    const place = at.slanted
      ? { transform: `translate(${x + 2} ${at.bottom + 8}) rotate(-60)`, class: "end" }
      : {
          x: Math.min(x, at.width - 3.6 * Math.min(name.length, 12)),
          y: at.bottom + 12 + 17 * (index % 2),
          class: "middle",
        };
    const guess = svg("text", place, svg("title", {}, `After layer ${layer}: ${name}, ${value}`));
    guess.append(shortened(data.showsValues ? value : name, at.slanted ? 10 : 12));
    const current = isOpen || arrival(scene, layer) >= 0 ? " current" : "";
    const numbered = at.column > 17 || layer % 2 === 0 || isOpen;
    return svg(
      "g",
      {
        class: `layer${current}${dimUntil(scene, layer)}`,
        onclick: () => click({ open: isOpen ? null : layer, token: null }),
      },
      svg("title", {}, `${isOpen ? "Close" : "Open"} layer ${layer}`),
      svg("rect", { x: x - half, y: 0, width: 2 * half, height: at.bottom, rx: half }),
      svg("text", { x, y: 12, class: "faint middle" }, numbered ? String(layer) : ""),
      svg("g", { class: isLast ? "final" : "" }, guess),
    );
  });
}

function curves(/** @type {Scene} */ scene) {
  const { data, at, click } = scene;
  const largest = largestEffect(data);
  const rank = (/** @type {[Link, number]} */ [link, effect]) =>
    String(link) === String(data.chosen) ? Infinity : Math.abs(effect);
  return data.links
    .filter(([, effect]) => effect)
    .toSorted((one, other) => rank(one) - rank(other))
    .map(([link, effect]) => {
      const [layer, source, target] = link;
      const [x0, x1, y0, y1] = [at.start(layer), at.x(layer), at.y(source), at.y(target)];
      const d = `M${x0} ${y0}C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
      const isCut = data.cuts.some((cut) => String(cut) === String(link));
      const classes = [
        effect > 0 ? "for" : "against",
        String(link) === String(data.chosen) ? "chosen" : "",
        isCut ? "cut" : "",
      ];
      const about = `Layer ${layer}: ${data.tokens[target]} looks at ${data.tokens[source]}, effect ${effect.toPrecision(2)}`;
      const width = 1 + (Math.min(10, at.column / 3) * Math.abs(effect)) / largest;
      const dashes = effect > 0 ? "" : `${4 + 1.5 * width} 4`;
      return svg(
        "g",
        {
          ...arriving(scene, layer, `link ${classes.join(" ")}`),
          "data-link": link.join("-"),
          onclick: () => click({ link: link.join("-"), ...(data.opened ? { open: layer, token: null } : {}) }),
        },
        svg("title", {}, about),
        svg("path", { d, class: "reach" }),
        svg("path", { d, class: "curve", "stroke-width": width, "stroke-dasharray": dashes }),
        isCut ? svg("text", { x: (x0 + x1) / 2, y: (y0 + y1) / 2, class: "scissors middle" }, "✕") : "",
      );
    });
}

/** Each token's feed-forward step in each layer. A square's area grows with its effect on the answer. */
function squares(/** @type {Scene} */ scene) {
  const { data, at, click } = scene;
  const [largest, most] = [largestEffect(data), Math.max(6, Math.min(18, at.rowHeight - 3, at.column - 3))];
  return data.mlpEffects.flatMap((effects, index) =>
    data.rows.map((token, row) => {
      const [layer, effect] = [index + 1, effects[row]];
      const isOpen = data.opened?.layer === layer && data.opened.token === token;
      const size = 3 + (most - 3) * Math.sqrt(Math.abs(effect) / largest);
      const [x, y] = [at.x(layer), at.y(token)];
      const square = (/** @type {number} */ side, /** @type {string} */ look) =>
        svg("rect", { x: x - side / 2, y: y - side / 2, width: side, height: side, class: look });
      return svg(
        "g",
        { ...arriving(scene, layer, `mlp${isOpen ? " open" : ""}`), onclick: () => click({ open: layer, token }) },
        svg(
          "title",
          {},
          `Layer ${layer}: the feed-forward step of ${data.tokens[token]}, effect ${effect.toPrecision(2)}`,
        ),
        square(Math.max(size + 5, 12), "around"),
        square(size, effect < 0 ? "against" : "for"),
      );
    }),
  );
}

export function diagram(/** @type {Scene} */ scene) {
  const { at, data } = scene;
  const lines = at.compact
    ? ["Logit lens:", "its guess"]
    : ["Logit lens: its guess so far", "(early ones mean little)"];
  const caption = lines.map((line, row) =>
    svg(
      "text",
      {
        x: at.left - 2,
        y: at.bottom + 14 + 15 * row,
        class: `faint end${dimUntil(scene, 1)}`,
      },
      line,
    ),
  );
  const about = `${data.tokens.length} tokens pass through ${data.guesses.length} layers. The table below lists the links.`;
  const size = { width: at.width, height: at.bottom + (at.slanted ? 70 : 40), role: "img", "aria-label": about };
  return svg("svg", size, ...layerColumns(scene), ...tokenRows(scene), ...curves(scene), ...squares(scene), ...caption);
}
