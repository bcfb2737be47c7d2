// Any figure as it stands on the screen, as an SVG or a PNG. Text stays text, and the file needs no network.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";

const SVG = "http://www.w3.org/2000/svg";
const PAINT = "fill fill-opacity stroke stroke-width stroke-opacity stroke-dasharray opacity display visibility";
const TYPE = "font-family font-size font-weight font-style text-anchor dominant-baseline white-space";
const [MARGIN, LINE] = [16, 20];

function svgNode(/** @type {string} */ name, /** @type {Record<string, string | number>} */ attributes, text = "") {
  const node = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, String(value));
  node.textContent = text;
  return node;
}

const boundsOf = (/** @type {DOMRect} */ { x, y, width, height }) => ({ x, y, width, height });

/** Any CSS colour as rgba(), which every program that opens an SVG reads. */
function plainColour(/** @type {string} */ colour) {
  if (!colour.startsWith("color(") && !colour.startsWith("ok")) return colour;
  const pixel = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
  pixel.fillStyle = colour;
  pixel.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
  return `rgba(${red}, ${green}, ${blue}, ${alpha / 255})`;
}

function styleOf(/** @type {Element} */ node, /** @type {string} */ names) {
  const style = getComputedStyle(node);
  return names
    .split(" ")
    .map((name) => `${name}:${plainColour(style.getPropertyValue(name))}`)
    .join(";");
}

function copySvg(/** @type {SVGSVGElement} */ svg) {
  const copy = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
  const copies = [copy, ...copy.querySelectorAll("*")];
  for (const [index, node] of [svg, ...svg.querySelectorAll("*")].entries()) {
    const names = node.matches("text, tspan") ? `${PAINT} ${TYPE}` : `${PAINT} image-rendering`;
    copies[index].setAttribute("style", styleOf(node, names));
  }
  for (const [name, value] of Object.entries(boundsOf(svg.getBoundingClientRect())))
    copy.setAttribute(name, String(value));
  copy.style.overflow = getComputedStyle(svg).overflow;
  return copy;
}

/** Word by word, so that each lands where the browser has wrapped it to. A word that wraps goes letter by letter. */
function copyText(/** @type {Text} */ node, /** @type {Element} */ parent) {
  const style = getComputedStyle(parent);
  const [range, zoom] = [document.createRange(), parent.currentCSSZoom ?? 1];
  const look = `${styleOf(parent, "font-family font-weight font-style text-decoration-line direction")};font-size:${Number.parseFloat(style.fontSize) * zoom}px`;
  const select = (/** @type {RegExpExecArray} */ word) => {
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
  };
  const pieces = [...node.data.matchAll(/\S+/g)].flatMap((word) => {
    select(word);
    if (new Set([...range.getClientRects()].map((line) => line.y)).size < 2) return [word];
    const letters = [...word[0].matchAll(/.\p{M}*/gu)];
    for (const letter of letters) letter.index += word.index;
    return letters;
  });
  return pieces.flatMap((word) => {
    select(word);
    const { x, y, width, height } = range.getBoundingClientRect();
    const [middle, upright] = [{ x: x + width / 2, y: y + height / 2 }, style.writingMode.startsWith("horizontal")];
    const turned = upright
      ? ""
      : `rotate(${style.rotate === "none" && style.transform === "none" ? 90 : -90} ${middle.x} ${middle.y})`;
    const placed = { ...middle, transform: turned, "text-anchor": "middle", "dominant-baseline": "central" };
    return width ? [svgNode("text", { ...placed, fill: plainColour(style.color), style: look }, word[0])] : [];
  });
}

/** A gradient of evenly spaced colours, as a scale is. */
function gradient(/** @type {string} */ image) {
  const colours = image.match(/rgba?\([^)]*\)/g) ?? [];
  const upward = /to top|\(0deg/.test(image)
    ? { x2: 0, y1: 1, y2: 0 }
    : /right|90deg/.test(image)
      ? {}
      : { x2: 0, y2: 1 };
  const node = svgNode("linearGradient", {
    id: `g${crypto.getRandomValues(new Uint32Array(1))[0]}`,
    .../** @type {{}} */ (upward),
  });
  node.append(
    ...colours.map((colour, at) => svgNode("stop", { offset: at / (colours.length - 1), "stop-color": colour })),
  );
  return node;
}

function copyBox(/** @type {CSSStyleDeclaration} */ style, /** @type {DOMRect} */ box) {
  const shape = { ...boundsOf(box), rx: Math.min(Number.parseFloat(style.borderTopLeftRadius), box.height / 2) };
  const parts = style.backgroundColor.endsWith(", 0)")
    ? []
    : [svgNode("rect", { ...shape, fill: plainColour(style.backgroundColor) })];
  if (style.backgroundImage.startsWith("linear-gradient")) {
    const scale = gradient(style.backgroundImage);
    parts.push(scale, svgNode("rect", { ...shape, fill: `url(#${scale.id})` }));
  }
  const edge = (/** @type {string} */ name) => {
    const width =
      style.getPropertyValue(`${name}-style`) === "none"
        ? 0
        : Number.parseFloat(style.getPropertyValue(`${name}-width`));
    return { fill: "none", stroke: plainColour(style.getPropertyValue(`${name}-color`)), "stroke-width": width };
  };
  for (const line of [edge("border-top"), edge("outline")])
    if (line["stroke-width"]) parts.push(svgNode("rect", { ...shape, ...line }));
  if (edge("border-bottom")["stroke-width"] > edge("border-top")["stroke-width"]) {
    parts.push(svgNode("path", { d: `M${box.left} ${box.bottom - 1}h${box.width}`, ...edge("border-bottom") }));
  }
  return parts;
}

/** @returns {Element[]} */
function copy(/** @type {Element} */ node) {
  const [style, box] = [getComputedStyle(node), node.getBoundingClientRect()];
  const unseen =
    style.display === "none" || style.visibility === "hidden" || (box.width <= 1 && style.overflow === "hidden");
  if (unseen || node.matches("input, select, [data-no-export], details:not([open]) > :not(summary)")) return [];
  if (node instanceof SVGSVGElement) return [copySvg(node)];
  const group = svgNode("g", { opacity: style.opacity });
  for (const line of node.getClientRects()) group.append(...copyBox(style, line)); // a wrapped span has several
  if (node instanceof HTMLCanvasElement && node.width && node.height) {
    const image = { href: node.toDataURL(), preserveAspectRatio: "none", style: styleOf(node, "image-rendering") };
    group.append(svgNode("image", { ...boundsOf(box), ...image }));
  }
  for (const child of (node.shadowRoot ?? node).childNodes) {
    if (child instanceof Element) group.append(...copy(child));
    else if (child instanceof Text) group.append(...copyText(child, node));
  }
  if (style.overflow === "visible") return [group];
  const frame = svgNode("svg", { ...boundsOf(box), viewBox: `${box.x} ${box.y} ${box.width} ${box.height}` }); // it clips
  frame.append(group);
  return [frame];
}

/** The page's own font, which the app serves, as a rule that holds the file. */
async function embeddedFont() {
  const loaded = performance.getEntriesByType("resource").find(({ name }) => STREAMLIT.fontFile.test(name));
  if (!loaded) return "";
  const bytes = new Uint8Array(await (await fetch(loaded.name)).arrayBuffer());
  const data = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return `@font-face { font-family: "Source Sans"; font-weight: 100 900; src: url(data:font/woff2;base64,${data}); }`;
}

async function figureAsSvg(/** @type {Element} */ figure, /** @type {string} */ caption) {
  const [box, page] = [
    figure.getBoundingClientRect(),
    getComputedStyle(document.querySelector(STREAMLIT.app) ?? figure),
  ];
  const across = Math.floor(box.width / 7.5);
  const lines = caption.match(new RegExp(`\\S.{0,${across}}(?=\\s|$)|\\S{1,${across}}`, "gsu")) ?? [];
  const [x, y] = [box.x - MARGIN, box.y - MARGIN - LINE * lines.length - 6];
  const [width, height] = [Math.ceil(box.width + 2 * MARGIN), Math.ceil(box.bottom + MARGIN - y)];
  const svg = svgNode("svg", { width, height, viewBox: `${x} ${y} ${width} ${height}` });
  const look = { x: box.x, fill: page.color, style: 'font: 14px "Source Sans", sans-serif' };
  svg.append(svgNode("rect", { x, y, width, height, fill: page.backgroundColor }), ...copy(figure));
  svg.append(...lines.map((line, at) => svgNode("text", { ...look, y: y + MARGIN + 12 + LINE * at }, line)));
  svg.append(svgNode("style", {}, await embeddedFont()));
  return { width, height, blob: new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }) };
}

/**
 * @param {string} key the figure's, on the page
 * @param {string} name the file's, ending in .png or .svg
 * @param {string} caption the model and the text
 * @param {(href: string, name: string) => void} save
 */
export async function saveFigure(key, name, caption, save) {
  await new Promise((resolve) => setTimeout(resolve, 400)); // a figure that has just arrived is drawn a moment later
  const figure = document.querySelector(`.st-key-${CSS.escape(key)}`);
  if (!figure) return;
  window.dispatchEvent(new Event("bert-explorer:export")); // a canvas may draw itself sharper
  const { width, height, blob } = await figureAsSvg(figure, caption);
  const href = URL.createObjectURL(blob);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  if (name.endsWith(".svg")) return save(href, name);
  const image = Object.assign(new Image(), { src: href });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * width, height: 2 * height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  save(canvas.toDataURL("image/png"), name);
}
