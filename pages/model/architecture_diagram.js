// The architecture as one SVG that needs no style sheet, so that the screen and the printed sheet can share it.

import { shortened, svg } from "bertviz_core/ui/web/dom.js";

const [TITLE, STEP, GAP, HEADING] = [25, 18, 15, 26]; // heights: a part's title and each step, a wire, a column's name
const [LANE, GUTTER] = [30, 40]; // widths: beside the parts for residuals and branches, and between two columns

const heightOf = (/** @type {ArchitecturePart} */ part) => TITLE + STEP * part.steps.length + (part.steps.length && 3);

class Drawing {
  /** @type {SVGElement[]} */
  nodes = [];

  constructor(/** @type {Record<string, string>} */ colours) {
    this.colours = colours;
  }

  /** @type {(x: number, y: number, words: string, look?: Attributes) => SVGElement} */
  text = (x, y, words, look = {}) =>
    svg("text", { x, y, fill: this.colours.ink, "dominant-baseline": "central", ...look }, words);

  /** A line through the points, with an arrowhead that points down or right. */
  wire(/** @type {number[][]} */ points, width = 1.5) {
    const [[x0, y0], [x, y], colour] = [points[points.length - 2], points[points.length - 1], this.colours.faint];
    const head = x === x0 && y > y0 ? "l-4 -7h8z" : "l-7 -4v8z";
    this.nodes.push(
      svg("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": width }),
      svg("path", { d: `M${x} ${y}${head}`, fill: colour }),
    );
  }

  part(/** @type {ArchitecturePart} */ part, /** @type {number[]} */ [x, y, width]) {
    const [colour, right, faint] = [this.colours[part.kind], x + width - 8, { fill: this.colours.faint }];
    const box = { x, y, width, height: heightOf(part), rx: 6 };
    const steps = part.steps.flatMap(([name, shape], at) => [
      this.text(x + 8, y + TITLE + STEP * (at + 0.4), name),
      this.text(right, y + TITLE + STEP * (at + 0.4), shape, { "text-anchor": "end", "font-weight": 700 }),
    ]);
    const fits = 7 * part.title.length + 6.1 * (part.parameters.length + 11) < width - 16;
    const count = part.parameters && fits ? `${part.parameters} parameters` : part.parameters;
    this.nodes.push(
      svg(
        part.link.href ? "a" : "g",
        part.link,
        svg("rect", { ...box, fill: colour, "fill-opacity": 0.09, stroke: colour, "stroke-width": 1.3 }),
        this.text(x + 8, y + TITLE / 2, part.title, { "font-size": 14.5, "font-weight": 700, class: "name" }),
        this.text(right, y + TITLE / 2, count, { ...faint, "text-anchor": "end" }),
        ...steps,
      ),
    );
  }

  /** Parts one under the other, joined by wires. Returns where the last one ends. */
  stack(/** @type {ArchitecturePart[]} */ parts, /** @type {number[]} */ [x, top, width]) {
    const [tops, middle] = [[top], x + width / 2];
    for (const [at, part] of parts.entries()) {
      const y = tops[at];
      if (at)
        this.wire([
          [middle, y - GAP],
          [middle, y],
        ]);
      if (part.residual) {
        const [from, lane] = [tops[at - part.residual] - GAP + 4, x - LANE + 8];
        const turned = `rotate(-90 ${lane + 11} ${(from + y + TITLE / 2) / 2})`;
        const look = { fill: this.colours.faint, "text-anchor": "middle", transform: turned };
        this.wire([
          [middle, from],
          [lane, from],
          [lane, y + TITLE / 2],
          [x, y + TITLE / 2],
        ]);
        this.nodes.push(this.text(lane + 11, (from + y + TITLE / 2) / 2, "residual", look));
      }
      this.part(part, [x, y, width]);
      tops.push(y + heightOf(part) + GAP);
    }
    return tops[parts.length] - GAP;
  }

  heading(/** @type {number} */ x, /** @type {number} */ y, /** @type {string} */ words) {
    this.nodes.push(this.text(x, y + 9, words, { "font-size": 15, "font-weight": 700 }));
  }
}

/** In three columns, or if `narrow` in one. */
export function architectureDiagram(
  /** @type {Architecture} */ data,
  /** @type {Record<string, string>} */ colours,
  /** @type {number} */ width,
  /** @type {boolean} */ narrow,
) {
  const drawing = new Drawing(colours);
  const side = narrow ? width - 2 : Math.round(0.275 * width);
  const blockWidth = narrow ? side : width - 2 * side - 2 * GUTTER - 2;
  const [blockLeft, outLeft] = narrow ? [1, 1] : [1 + side + GUTTER, width - side - 1];
  const inner = [blockLeft + LANE + 4, blockWidth - LANE - 14];
  const [inMiddle, blockMiddle, outMiddle] = [1 + side / 2, inner[0] + inner[1] / 2, outLeft + side / 2];
  /** From the bottom of one column to the top of the next. */
  const onward = (
    /** @type {number[]} */ [x0, y0],
    /** @type {number[]} */ [x1, y1],
    /** @type {number} */ between,
  ) => {
    const [below, above] = [y0 + (narrow ? 8 : 22), y1 - (y1 > HEADING + 20 ? 38 : 14)];
    const detour = narrow
      ? [[x1, below]]
      : [
          [between, below],
          [between, above],
          [x1, above],
        ];
    drawing.wire([[x0, y0], [x0, below], ...detour, [x1, y1]], 2);
  };

  drawing.heading(1, 0, "From text to vectors");
  const tokens = shortened(data.tokens, Math.floor(side / 5.8));
  drawing.nodes.push(drawing.text(inMiddle, HEADING + 6, tokens, { "text-anchor": "middle" }));
  drawing.wire([
    [inMiddle, HEADING + 17],
    [inMiddle, HEADING + 32],
  ]);
  const inEnd = drawing.stack(data.inputs, [1, HEADING + 32, side]);

  const blockTop = narrow ? inEnd + 20 : 0;
  const [frameTop, first] = [blockTop + HEADING + 8, blockTop + HEADING + 32];
  drawing.heading(blockLeft, blockTop, `One layer, × ${data.layers}`);
  const behind = drawing.nodes.length;
  const blockEnd = drawing.stack(data.block, [inner[0], first, inner[1]]);
  const frame = { width: blockWidth - 4, height: blockEnd + 10 - frameTop, rx: 10, fill: colours.paper };
  const sheets = (data.layers > 1 ? [4, 0] : [0]).map((shift) =>
    svg("rect", { ...frame, x: blockLeft + shift, y: frameTop + shift, stroke: colours.faint }),
  );
  drawing.nodes.splice(behind, 0, ...sheets);
  onward([inMiddle, inEnd], [blockMiddle, first], blockLeft - GUTTER / 2);

  const outTop = narrow ? blockEnd + 26 : 0;
  const outFirst = outTop + HEADING + (narrow ? 0 : 32);
  drawing.heading(outLeft, outTop, narrow ? "To an answer" : "From vectors to an answer");
  let y = drawing.stack(data.outputs, [outLeft, outFirst, side]);
  onward([blockMiddle, blockEnd], [outMiddle, outFirst], outLeft - GUTTER / 2);
  const branch = y;
  for (const head of data.heads) {
    y += GAP + 6;
    drawing.wire([
      [outLeft + 9, branch],
      [outLeft + 9, y + TITLE / 2],
      [outLeft + 24, y + TITLE / 2],
    ]);
    drawing.part(head, [outLeft + 24, y, side - 24]);
    y += heightOf(head);
  }
  const notes = [
    ...(data.heads.length ? [] : ["This model has no head: it ends here."]),
    "Bold numbers are shapes, such as",
    `tokens × width: ${data.hidden}. In attention,`,
    "a third size in front counts the heads.",
  ];
  for (const note of notes) {
    y += note === notes[0] ? 24 : STEP;
    drawing.nodes.push(drawing.text(outLeft, y, note, { fill: colours.faint }));
  }

  const height = Math.max(inEnd + 26, blockEnd + 26, y + 12);
  const about = { role: "group", "aria-label": `The architecture of ${data.model}`, "font-size": 13 };
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width: "100%", ...about }, ...drawing.nodes);
}
