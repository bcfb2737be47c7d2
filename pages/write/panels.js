// The parts of one step: the tokens with their tints, the candidates, and the sentence that reads them.

import { html } from "bertviz_core/ui/web/dom.js";

const MAX_OPACITY = 0.55; // of the attention's colour: the text on it must stay readable

const tint = (/** @type {Writing} */ data, /** @type {number} */ share) =>
  data.colours.attention +
  Math.round(255 * MAX_OPACITY * Math.min(share, 1))
    .toString(16)
    .padStart(2, "0");

const share = (/** @type {number} */ weight) =>
  weight > 0 && weight < 0.001 ? "under 0.1%" : `${(100 * weight).toFixed(1)}%`;

/**
 * The given tokens and the written ones.
 * @param {Writing} data
 * @param {number} at the step, from 1
 * @param {(step: number) => void} goTo
 */
export function chips(data, at, goTo) {
  const { weights, top, sink } = data.steps[at - 1];
  /** @type {(label: string, position: number, look: string, note: string) => HTMLElement} */
  const chip = (label, position, look, note) => {
    const weight = weights[position];
    const title = [note, weight === undefined ? "" : `${share(weight)} of the attention`].filter(Boolean).join(": ");
    const style = weight === undefined || position === sink ? "" : `background:${tint(data, weight / top)}`;
    return html("bdi", { class: `chip ${look}${position === sink ? " sink" : ""}`, title, style }, label);
  };
  const given = data.prompt.map((label, position) =>
    data.template[position] ? chip(label, position, "added", "Added by the template") : chip(label, position, "", ""),
  );
  const written = data.steps.map(({ token, picked }, index) => {
    const look = `own${index + 1 === at ? " now" : index >= at ? " later" : ""}${picked ? " picked" : ""}`;
    const position = data.crosses ? -1 : data.prompt.length + index;
    const node = chip(token, position, look, `Step ${index + 1}${picked ? ", your pick" : ""}`);
    node.addEventListener("click", () => goTo(index + 1));
    return node;
  });
  return { given, written };
}

export function legend(/** @type {Writing} */ data, /** @type {WritingStep} */ step) {
  const scale = html("i", { style: `background:linear-gradient(90deg, ${tint(data, 0.02)}, ${tint(data, 1)})` });
  const added = data.template.filter(Boolean).length;
  /** @type {(look: string, label: string, words: string) => HTMLElement} */
  const key = (look, label, words) => html("span", {}, html("bdi", { class: `key ${look}` }, label), ` ${words}`);
  return [
    html("span", {}, "0%", scale, `${step.topLabel} of the attention, ${data.averaged}`),
    html("span", {}, "Attention is not the cause."),
    added ? key("added", "dashed", `the template's ${added} tokens`) : "",
    step.sink === null ? "" : key("sink", data.prompt[step.sink], `takes ${step.sinkLabel}, off the scale`),
  ];
}

/**
 * @param {Writing} data
 * @param {WritingStep} step
 * @param {(id: number) => void} pick
 */
export function candidates(data, step, pick) {
  /** @type {(row: CandidateRow, column: number) => HTMLElement | ""} */
  const cell = ({ values, numbers, cut }, column) => {
    const cutFrom = cut ? (values[1] ? 2 : 1) : 3;
    if (column >= cutFrom) return column > cutFrom ? "" : html("td", { class: "cut", colspan: 3 - column }, cut);
    const bar = html("span", { class: "bar" }, html("i", { style: `width:${100 * values[column]}%` }));
    return html("td", {}, html("div", {}, html("span", { class: "number" }, numbers[column]), bar));
  };
  const rows = step.rows.map((row, index) => {
    const { id, label, written } = row;
    const title = written ? "This one was written" : `Write “${label}” here, and go on from there`;
    const attributes = { type: "button", id: `candidate-${index}`, "aria-pressed": String(written), title };
    const name = id === null || data.offline ? label : html("button", attributes, html("bdi", {}, label));
    const onclick = () => id !== null && !written && !data.offline && pick(id);
    const look = id === null ? "others" : written ? "written" : data.offline ? "" : "open";
    return html(
      "tr",
      { class: look, onclick },
      html("th", { scope: "row" }, name),
      ...[0, 1, 2].map((at) => cell(row, at)),
    );
  });
  const names = ["Candidate", "Model's probability", data.tempered, "Chance in sampling"];
  const head = html("tr", {}, ...names.map((name) => html("th", { scope: "col" }, name)));
  return [html("thead", {}, head), html("tbody", {}, ...rows)];
}

export const sentence = (/** @type {WritingStep} */ step) =>
  step.reading.map((piece, index) => (index % 2 ? html("b", {}, html("bdi", {}, piece)) : piece));
