// A row of tokens. It is one stop for the Tab key; the arrow keys move within it.

import { element } from "bertviz_core/viewer/web/paint.js";

function drawChip(chip, clickable, onClick) {
  const small = (text) => (text ? [element("small", {}, text)] : []);
  const parts = [...small(chip.above), element("bdi", { class: "label" }, chip.label), ...small(chip.below)];
  const node = clickable
    ? element("button", { type: "button", tabindex: -1, "aria-pressed": chip.chosen, onclick: onClick }, ...parts)
    : element("span", {}, ...parts);
  node.className = `chip${chip.chosen ? " chosen" : ""}${chip.colour && chip.tint === 1 ? " strong" : ""}`;
  if (chip.hover) node.title = chip.hover;
  if (chip.colour) node.style.setProperty("--colour", chip.colour);
  if (chip.colour) node.style.setProperty("--tint", `${100 * chip.tint}%`);
  return node;
}

function moveFocus(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
}

export default function ({ data, parentElement, setTriggerValue, offered = () => true }) {
  let row = parentElement.querySelector(".chips");
  if (!row) parentElement.append((row = element("div", { class: "chips", role: "group", onkeydown: moveFocus })));
  row.setAttribute("aria-label", data.label);
  for (const [name, value] of Object.entries(data.style)) row.style.setProperty(name, value);

  const focused = [...row.children].indexOf(row.querySelector(":focus"));
  const click = (index) => () => setTriggerValue("click", index);
  row.replaceChildren(...data.chips.map((chip, i) => drawChip(chip, data.clickable && chip.clickable && offered(i), click(i))));
  const chosen = row.querySelector(".chosen");
  const stop = row.querySelector("button.chosen") ?? row.querySelector("button");
  if (stop) stop.tabIndex = 0;
  else if (row.scrollHeight > row.clientHeight) row.tabIndex = 0;
  row.children[focused]?.focus({ preventScroll: true });
  const top = chosen ? chosen.offsetTop - row.scrollTop : 0;
  if (focused < 0 && (top < 0 || top > row.clientHeight - 24)) row.scrollTop += top - 3;
}
