// The neurons with their switches, or the answer's bars.

import { html } from "bertviz_core/ui/web/dom.js";

function bar(/** @type {number[]} */ [start, length], /** @type {string} */ colour, title = "") {
  const style = `margin-left: ${100 * start}%; width: ${100 * length}%; background: ${colour}`;
  return html("span", { class: "track", title }, html("i", { style }));
}

function neuronRow(/** @type {NeuronRow} */ row, /** @type {NeuronPanel} */ panel) {
  const { setTriggerValue, offered = () => true } = panel;
  const acts = (/** @type {string} */ name) => ({
    type: "button",
    class: name,
    id: `${name}-${row.key}`,
    disabled: offered(row.key, name) ? "" : "disabled",
    onclick: () => setTriggerValue(name, row.key),
  });
  const choose = { ...acts("choose"), "aria-pressed": String(row.chosen), title: row.hover };
  const toggle = { ...acts("toggle"), role: "switch", "aria-checked": String(row.on), "aria-label": row.name };
  return html(
    "div",
    { class: row.chosen ? "neuron chosen" : "neuron" },
    html(
      "button",
      choose,
      html("span", {}, row.name),
      bar(row.bar, row.colour),
      html("span", { class: "number" }, row.effect),
    ),
    html("button", toggle, row.on ? "on" : "off"),
  );
}

function neuronList(/** @type {NeuronList} */ data, /** @type {NeuronPanel} */ panel) {
  return data.groups.flatMap(({ title, rows }, at) => [
    html("div", { class: "title" }, html("b", {}, title), html("small", {}, at ? "" : data.unit)),
    ...(rows.length
      ? rows.map((row) => neuronRow(row, panel))
      : [html("small", {}, "No neuron has a positive effect.")]),
  ]);
}

function answerBars(/** @type {NeuronAnswers} */ { title, series, answers }) {
  const key = series.map(({ name, colour }) => html("span", {}, html("i", { style: `background: ${colour}` }), name));
  const rows = answers.map(({ name, values, bars }) =>
    html(
      "div",
      { class: "answer" },
      html("bdi", {}, name),
      html("b", { class: "number" }, values.slice(0, 2).join(" → ")),
      ...bars.map((one, at) => bar(one, series[at].colour, `${series[at].name}: ${values[at]}`)),
    ),
  );
  return [html("div", { class: "title" }, html("b", {}, title)), html("div", { class: "legend" }, ...key), ...rows];
}

export default function (/** @type {NeuronPanel} */ given) {
  const { data, parentElement } = given;
  const focused = parentElement.querySelector(":focus")?.id;
  const panel = html("div", { class: "panel" }, ...("groups" in data ? neuronList(data, given) : answerBars(data)));
  for (const [name, colour] of Object.entries("colours" in data ? data.colours : {}))
    panel.style.setProperty(`--${name}`, colour);
  parentElement.querySelector(".panel")?.remove();
  parentElement.append(panel);
  if (focused) /** @type {HTMLElement | null} */ (panel.querySelector(`#${focused}`))?.focus({ preventScroll: true });
}
