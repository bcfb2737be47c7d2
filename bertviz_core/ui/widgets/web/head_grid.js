// Heads as cells, a row for each layer. The large grid is one stop for the Tab key; the arrow keys move within it.

import { element } from "bertviz_core/viewer/web/paint.js";

function shade(stops, fraction) {
  if (fraction === null) return "transparent";
  const place = fraction * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return `color-mix(in srgb, ${stops[low + 1]} ${100 * (place - low)}%, ${stops[low]})`;
}

function thumbnail(map, data, send) {
  const cells = map.shades.map((fraction) => element("i", { style: `background: ${shade(map.stops, fraction)}` }));
  const picture = element("span", { class: "cells", style: `--heads: ${data.heads}` }, ...cells);
  const attributes = { type: "button", class: "thumbnail", "aria-pressed": map.name === data.chosen };
  const range = element("small", {}, `${map.low} to ${map.high}`);
  return element("button", { ...attributes, onclick: () => send(map.name) }, map.title, picture, range);
}

function grid(map, data, send) {
  const { layers, heads } = data;
  const readout = element("output", {}, "");
  const cell = (layer, head) => {
    const at = (layer - 1) * heads + head - 1;
    const off = data.off?.includes(at);
    const chosen = data.chosen?.[0] === layer && data.chosen?.[1] === head;
    const text = `Layer ${layer}, head ${head}: ${map.texts[at]}${off ? " (off)" : ""}`;
    const tell = () => (readout.textContent = text);
    const look = { class: `cell${chosen ? " chosen" : ""}${off ? " off" : ""}`, style: `background: ${shade(map.stops, map.shades[at])}` };
    const acts = { onclick: () => send([layer, head]), onpointerenter: tell, onfocus: tell };
    return element("button", { type: "button", tabindex: -1, "aria-label": text, "data-toggle": "", ...look, ...acts }, off ? "×" : "");
  };
  const rowLabel = (layer) =>
    data.off
      ? element("button", { type: "button", tabindex: -1, class: "layer", "data-toggle": "", "aria-label": `All of layer ${layer}`, onclick: () => send([layer, 0]) }, `${layer}`)
      : element("span", { class: "layer" }, `${layer}`);
  const count = (length) => Array.from({ length }, (_, index) => index + 1);
  const moveFocus = (event) => {
    const buttons = [...event.currentTarget.querySelectorAll("button")];
    const row = buttons.length / layers;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons[buttons.indexOf(event.target) + step]?.focus();
  };
  const table = element(
    "div",
    { class: "table", role: "group", "aria-label": map.title, style: `--heads: ${heads}; --layers: ${layers}`, onkeydown: moveFocus },
    element("span"),
    ...count(heads).map((head) => element("span", {}, `${head}`)),
    ...count(layers).flatMap((layer) => [rowLabel(layer), ...count(heads).map((head) => cell(layer, head))]),
  );
  const ramp = element("i", { style: `background: linear-gradient(to right, ${map.stops})` });
  return element(
    "div",
    { class: "grid" },
    element("span", { class: "across" }, "head"),
    element("span", { class: "down" }, "layer"),
    table,
    element("div", { class: "scale" }, map.title, element("span", {}, map.low, ramp, map.high)),
    readout,
  );
}

export default function ({ data, parentElement, setTriggerValue }) {
  let root = parentElement.querySelector(".heads");
  if (!root) parentElement.append((root = element("div", { class: "heads" })));
  for (const [name, value] of Object.entries(data.style)) root.style.setProperty(name, value);
  const focused = [...root.querySelectorAll("button")].indexOf(root.querySelector(":focus"));
  const send = (value) => setTriggerValue("click", value);
  root.replaceChildren(...data.maps.map((map) => (data.thumbnails ? thumbnail : grid)(map, data, send)));
  const stop = root.querySelector(".cell.chosen") ?? root.querySelector(".cell");
  if (stop) stop.tabIndex = 0;
  root.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}
