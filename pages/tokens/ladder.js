// Text to ids as one table with a column for each token, and WordPiece's search for the chosen word.

import { element } from "bertviz_core/viewer/web/paint.js";

const MOST_TRIES = 7;

function drawSteps({ runs, tokens, chosen, positionRows, segmentRows, knowsSegments }, onClick) {
  const shade = (position) => {
    const token = tokens[position];
    const kind = token.special ? "frame" : `segment-${token.segment}${token.alternate ? " alternate" : ""}`;
    return { class: `${kind}${chosen.includes(position) ? " chosen" : ""}`, "data-position": position };
  };
  const names = ["You typed", "Normalised", "Words", "Pieces", "Ids", "Position", "Segment"];
  const rows = names.map((name) => element("tr", {}, element("th", { scope: "row" }, name)));
  const [typed, normalised, words, pieces, ids, positions, segments] = rows;
  const cell = (row, colspan, ...children) => row.append(element("td", { colspan }, ...children));

  let next = 0;
  for (const run of runs) {
    const characters = run.typed.map((text, offset) => element("span", shade(next + offset), text));
    const added = !run.typed.some(Boolean);
    cell(typed, run.typed.length, element("bdi", {}, ...(added ? [] : characters)));
    cell(normalised, run.typed.length, element("bdi", {}, run.normalised));
    for (const [word, count] of run.words) cell(words, count, word ? element("bdi", { class: "word" }, word) : "");
    next += run.typed.length;
  }
  tokens.forEach((token, position) => {
    const button = { type: "button", tabindex: position === chosen[0] ? 0 : -1, onclick: () => onClick(position) };
    const pressed = { "aria-pressed": chosen.includes(position) };
    cell(pieces, 1, element("button", { ...shade(position), ...button, ...pressed }, element("bdi", {}, token.label)));
    cell(ids, 1, element("b", {}, String(token.id)));
    cell(positions, 1, String(positionRows[position] ?? "pad"));
    const segment = segmentRows?.[position];
    cell(segments, 1, segmentRows ? element("span", { class: `letter letter-${segment}` }, "AB"[segment]) : "none");
  });
  return element("table", { "aria-label": "From text to ids" }, element("tbody", {}, ...(knowsSegments ? rows : rows.slice(0, -1))));
}

function drawSearch({ tried, token_id }, round) {
  const found = token_id !== null;
  const lines = tried.map((piece, index) =>
    found && index === tried.length - 1
      ? element("li", { class: "found" }, element("bdi", {}, piece), ` is id ${token_id}`)
      : element("li", {}, element("s", {}, element("bdi", {}, piece))),
  );
  const hidden = lines.length - MOST_TRIES + 1;
  if (hidden > 1) lines.splice(3, hidden, element("li", {}, `… ${hidden} more`));
  if (!found) lines.push(element("li", { class: "found" }, "no piece fits"));
  const heading = element("b", {}, `Piece ${round + 1}: ${tried.length} ${tried.length > 1 ? "tries" : "try"}`);
  return element("div", { class: "search" }, heading, element("ol", {}, ...lines));
}

function light(root, position) {
  for (const node of root.querySelectorAll(".lit")) node.classList.remove("lit");
  for (const node of root.querySelectorAll(`[data-position="${position}"]`)) node.classList.add("lit");
}

function stepFocus(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const next = Number(event.target.dataset.position) + step;
  event.currentTarget.querySelector(`button[data-position="${next}"]`)?.focus();
}

export default function ({ data, parentElement, setTriggerValue }) {
  let root = parentElement.querySelector(".ladder");
  if (!root) {
    const onpointerover = (event) => light(root, event.target.closest("[data-position]")?.dataset.position);
    const parts = [element("div", { class: "steps", role: "group", "aria-label": "From the text to its ids", onkeydown: stepFocus }), element("div", { class: "searches", tabindex: 0, role: "group", "aria-label": "The search for each piece" })];
    parentElement.append((root = element("div", { class: "ladder", onpointerover }, ...parts)));
  }
  for (const [name, value] of Object.entries(data.style)) root.style.setProperty(name, value);
  const [steps, searches] = root.children;
  const [focused, scrolled] = [steps.querySelector(":focus")?.dataset.position, steps.scrollLeft];
  steps.replaceChildren(drawSteps(data, (position) => setTriggerValue("click", position)));
  searches.replaceChildren(...data.searches.map(drawSearch));

  steps.scrollLeft = scrolled;
  steps.querySelector(`button[data-position="${focused}"]`)?.focus({ preventScroll: true });
  const left = steps.querySelector("button.chosen").getBoundingClientRect().left - steps.getBoundingClientRect().left;
  if (!focused && (left < 90 || left > steps.clientWidth - 40)) steps.scrollLeft += left - steps.clientWidth / 2;
}
