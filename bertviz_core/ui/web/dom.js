// Small makers of elements. Text is always set as text.

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value !== "") node.setAttribute(name, String(value));
  }
  node.append(...children);
  return node;
}

/** @type {(name: string, attributes?: Attributes, ...children: (Node | string)[]) => HTMLElement} */
export const html = (name, attributes = {}, ...children) => filled(document.createElement(name), attributes, children);

/** @type {(name: string, attributes?: Attributes, ...children: (Node | string)[]) => SVGElement} */
export const svg = (name, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** `id` lets the keyboard keep its place when the picture is drawn again. */
export const button = (
  /** @type {string} */ id,
  /** @type {string} */ label,
  /** @type {() => void} */ onclick,
  look = "",
) => html("button", { type: "button", id, class: look, onclick, "data-no-export": "true" }, label);

export const shortened = (/** @type {string} */ text, /** @type {number} */ most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;

/**
 * A vector's first numbers as stripes, on a scale that is centred on zero.
 * @param {number[]} numbers
 * @param {number} limit the size that gets the strongest colour
 * @param {string[]} colours from negative to positive
 * @param {{x: number, y: number, width: number, height: number}} box
 */
export function stripes(numbers, limit, colours, { x, y, width, height }) {
  const each = width / numbers.length;
  return numbers.map((value, at) => {
    const look = {
      fill: colours.at(value < 0 ? 0 : -1) ?? "",
      opacity: 0.06 + (0.94 * Math.abs(value)) / (limit || 1),
    };
    return svg(
      "rect",
      { x: x + at * each, y, width: each, height, ...look },
      svg("title", {}, `number ${at}: ${value}`),
    );
  });
}
