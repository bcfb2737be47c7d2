// Drawing tools that the panels share.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A weight as text. Coarse ones, which the server is about to refine, say so. */
export const number = (weight, coarse, digits = 2) => (coarse ? "≈" : "") + weight.toFixed(digits);

/** The same for a sentence or a hover: a weight that would print as zero, and is not, gets two significant digits. */
export const precise = (weight, coarse, digits = 2) =>
  coarse || !weight || Number(weight.toFixed(digits)) ? number(weight, coarse, digits) : String(Number(weight.toPrecision(2)));

/** A DOM element. Strings among the children become text nodes, so a user's text is never markup. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/** The colours and the font in force at `root`. The page is dark if its text is light. */
export function readLook(root, palettes) {
  const style = getComputedStyle(root);
  const [red, green, blue] = style.color.match(/[\d.]+/g).map(Number);
  const dark = red + green + blue > 384;
  const palette = dark ? palettes.dark : palettes.light;
  const stops = palette.weights.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  const ramp = Array.from({ length: 256 }, (_, level) => {
    const place = (level / 255) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return stops[low].map((channel, c) => Math.round(channel + (stops[low + 1][c] - channel) * (place - low)));
  });
  const level = (weight) => Math.round(255 * Math.sqrt(clamp(weight, 0, 1)));
  return {
    ...palette,
    dark,
    pixels: Uint32Array.from(ramp, ([r, g, b]) => (255 << 24) | (b << 16) | (g << 8) | r),
    level,
    shade: (weight) => `rgb(${ramp[level(weight)]})`,
    inkOn: (weight) => (level(weight) > 158 ? palette.paper : palette.ink),
    font: (size, bold) => `${bold ? 700 : 400} ${size}px ${style.fontFamily}`,
  };
}

/** How much larger than its own pixels an element is drawn, as in presenter mode. */
export const zoomOf = (node) => node.currentCSSZoom ?? 1;

/** Where the pointer is within an element, in the element's own pixels. */
export function pointerIn(node, event) {
  const box = node.getBoundingClientRect();
  return [(event.clientX - box.left) / zoomOf(node), (event.clientY - box.top) / zoomOf(node)];
}

let forcedDensity;

/** Canvas pixels to a CSS pixel. */
export const density = () => forcedDensity ?? window.devicePixelRatio ?? 1;

export function withDensity(value, draw) {
  forcedDensity = value;
  try {
    return draw();
  } finally {
    forcedDensity = undefined;
  }
}

/** Size and clear a canvas, and return a context that measures in CSS pixels. */
export function surface(canvas, width, height) {
  const ratio = density() * (forcedDensity ? 1 : zoomOf(canvas));
  canvas.width = Math.round(width * ratio);
  canvas.height = Math.round(height * ratio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.textBaseline = "middle";
  context.direction = "ltr";
  context.imageSmoothingEnabled = false;
  return context;
}

/** One line of text, shortened with an ellipsis if it would be wider than `room`. */
export function write(context, text, x, y, { font, colour, align = "left", room = Infinity, angle = 0 }) {
  context.save();
  Object.assign(context, { font, fillStyle: colour, textAlign: align });
  const letters = [...text].slice(0, room < Infinity ? 200 : undefined);
  while (letters.length > 1 && context.measureText(text).width > room) {
    letters.pop();
    text = `${letters.join("")}…`;
  }
  context.translate(x, y);
  context.rotate(angle);
  context.fillText(text, 0, 0);
  context.restore();
}

export function widest(context, units, font) {
  context.font = font;
  return Math.ceil(Math.max(...[...new Set(units.map((unit) => unit.label))].map((l) => context.measureText(l).width)));
}

export function outline(context, x, y, width, height, colour, thickness = 2) {
  Object.assign(context, { strokeStyle: colour, lineWidth: thickness });
  context.strokeRect(x, y, width, height);
}

/**
 * Paint a window of a matrix into a box of an ImageData. Where cells share a pixel the strongest wins,
 * so that a thin diagonal survives.
 */
export function rasterise(image, box, map, look, window = { row: 0, column: 0, rows: map.height, columns: map.width }) {
  const pixels = new Uint32Array(image.data.buffer);
  const edges = (first, cells, size) => Array.from({ length: size + 1 }, (_, i) => first + Math.floor((i * cells) / size));
  const rowAt = edges(window.row, window.rows, box.height);
  const columnAt = edges(window.column, window.columns, box.width);
  for (let y = 0; y < box.height; y++) {
    for (let x = 0; x < box.width; x++) {
      let strongest = 0;
      for (let row = rowAt[y]; row < Math.max(rowAt[y + 1], rowAt[y] + 1); row++) {
        for (let column = columnAt[x]; column < Math.max(columnAt[x + 1], columnAt[x] + 1); column++) {
          strongest = Math.max(strongest, map.values[row * map.width + column]);
        }
      }
      pixels[(box.y + y) * image.width + box.x + x] = look.pixels[look.level(strongest)];
    }
  }
}

export function imageCanvas(image) {
  const canvas = element("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
