// The model as buttons. Layers, heads and steps are one Tab stop each; the arrow keys choose within them.

import { clamp, element } from "bertviz_core/viewer/web/paint.js";

const SVG = "http://www.w3.org/2000/svg";

function shape(kind, box, outline) {
  const picture = document.createElementNS(SVG, "svg");
  const path = picture.appendChild(document.createElementNS(SVG, "path"));
  path.setAttribute("d", outline);
  path.setAttribute("vector-effect", "non-scaling-stroke");
  picture.setAttribute("class", kind);
  picture.setAttribute("viewBox", box);
  picture.setAttribute("preserveAspectRatio", "none");
  return picture;
}

/** A vector as tiny bars above and below a line. */
function sketch(values) {
  const bars = values.map((value, i) => `M${i} 0h0.8V${-clamp(value, -1, 1)}h-0.8z`);
  return shape("sketch", `0 -1 ${values.length} 2`, `M0 -0.02H${values.length}v0.04H0z${bars.join("")}`);
}

function chooseByKey(event) {
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  const at = buttons.indexOf(event.target);
  const next = buttons[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: buttons.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}

const group = (kind, label, ...children) =>
  element("div", { class: kind, role: "group", "aria-label": label, onkeydown: chooseByKey }, ...children);

/** An element that stretches over the steps from `first` to `last`. */
function over(kind, first, last, ...children) {
  const node = element("div", { class: kind }, ...children);
  node.style.gridColumn = `${first + 1} / ${last + 2}`;
  return node;
}

function shortcut(first, last) {
  const arrow = [shape("line", "0 0 1 1", "M0 0V1H1V0"), shape("arrow", "0 0 2 1", "M0 1 1 0 2 1z")];
  const node = over("shortcut", first, last, ...arrow, element("span", {}, "residual shortcut"));
  node.style.marginInline = `calc(${50 / (last - first + 1)}% + 8px)`;
  return node;
}

function drawSteps({ steps, chosen, heads, layers, sharers, isEncoder }, button) {
  const inHead = steps.map((step) => step.inHead);
  const [first, last] = [inHead.indexOf(true), inHead.lastIndexOf(true)];
  const nodes = steps.map((step, i) => {
    const attributes = { class: "step", "aria-label": `Step ${i + 1}: ${step.label}`, title: `${step.size} numbers` };
    const result = element("span", {}, sketch(step.sketch), String(step.size));
    const node = button("step", step.name, attributes, element("b", {}, step.label), result);
    if (i) node.append(shape("arrow", "0 0 1 2", "M0 0 1 1 0 2z"));
    node.style.gridColumn = i + 1;
    return node;
  });
  const shares = sharers.length ? `; heads ${sharers[0]}–${sharers.at(-1)} share k and v` : " side by side";
  const layer = `${layers[chosen.layer - 1] ? "local " : ""}${isEncoder ? "encoder " : ""}layer ${chosen.layer}`;
  return group(
    steps.length > 12 ? "steps many" : "steps",
    "Steps",
    over("head", first, last, `Head ${chosen.head}, one of ${heads.length}${shares}`),
    over("caption", last + 1, steps.length - 1, `The rest of ${layer}.${nodes.some((node) => node.disabled) ? "" : " Click any step to open it."}`),
    ...steps.flatMap((step, i) => (step.from === null ? [] : [shortcut(step.from, i)])),
    ...nodes,
  );
}

export default function ({ data, parentElement, setTriggerValue, offered = () => true }) {
  let root = parentElement.querySelector(".diagram");
  if (!root) {
    const parts = [element("div", { class: "pickers" }), element("div", { class: "scroller" })];
    parentElement.append((root = element("div", { class: "diagram", "data-testid": "layer-diagram" }, ...parts)));
  }
  for (const [name, colour] of Object.entries(data.colours)) root.style.setProperty(`--${name}`, colour);

  function button(setting, value, attributes, ...children) {
    const pressed = data.chosen[setting] === value;
    const onclick = () => setTriggerValue("click", { setting, value });
    const state = { "data-choice": `${setting}:${value}`, "aria-pressed": pressed, tabindex: pressed ? 0 : -1 };
    const node = element("button", { type: "button", onclick, ...state, ...attributes }, ...children);
    return Object.assign(node, { disabled: !pressed && !offered({ setting, value }) });
  }
  const layers = data.layers.map((title, i) =>
    button("layer", i + 1, { "aria-label": `Layer ${i + 1}`, ...(title && { class: "local", title }) }, String(i + 1)),
  );
  const heads = data.heads.map((title, i) => {
    const startsGroup = i > 0 && i % data.sharers.length === 0;
    return button("head", i + 1, { "aria-label": `Head ${i + 1}`, title, class: startsGroup ? "apart" : "" }, String(i + 1));
  });
  const [before, after] = ["Embeddings →", data.isEncoder ? "→ Decoder" : "→ Output"].map((text) =>
    element("span", { class: "end" }, text),
  );
  const legend = data.layers.some(Boolean) ? [element("span", {}, "(dashed: local)")] : [];
  const name = element("b", {}, data.isEncoder ? "Encoder layer" : "Layer");

  const focused = root.querySelector(":focus")?.dataset.choice;
  const [pickers, scroller] = root.children;
  pickers.classList.toggle("crowded", layers.length + heads.length > 24);
  pickers.replaceChildren(
    group("picker", "Layers", before, name, ...layers, after, ...legend),
    group("picker", "Heads", element("b", {}, "Head"), ...heads),
  );
  scroller.replaceChildren(drawSteps(data, button));
  root.querySelector(`[data-choice="${focused}"]`)?.focus({ preventScroll: true });
  const open = scroller.querySelector('[aria-pressed="true"]');
  scroller.scrollLeft = open.offsetLeft + (open.offsetWidth - scroller.clientWidth) / 2;
}
