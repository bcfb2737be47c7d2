// The guesses for each mask, the next-sentence verdict, and a classifier's labels.

import { element } from "bertviz_core/viewer/web/paint.js";

/** @import { Answers, ModelEntry } from "./live.js" */

/** Three decimals, or as many as it takes to tell it from 0 and from 1, like format_prob in wording.py. @param {number} p */
export function formatProb(p) {
  if (p > 0 && p < 0.001) return String(Number(p.toPrecision(2)));
  let decimals = 3;
  while (p < 1 && Number(p.toFixed(decimals)) === 1 && decimals < 8) decimals++;
  return p.toFixed(decimals);
}

/** @param {string} title @param {[string, number][]} choices */
function answerRow(title, choices) {
  const items = choices.map(([name, p]) => {
    const item = element("li", {}, element("bdi", {}, element("b", {}, name)), ` ${formatProb(p)}`);
    item.style.setProperty("--share", `${100 * p}%`);
    return item;
  });
  return element("div", { class: "answer-row" }, element("span", {}, title), element("ol", {}, ...items));
}

/** @param {number} p the probability of IsNext */
function verdict(p) {
  if (p === 0.5) return "The model cannot decide whether B follows A:";
  return `The model says that B ${p > 0.5 ? "follows" : "does not follow"} A:`;
}

/** @param {ModelEntry} model @param {Answers} answers @param {number} topK */
export function answerRows(model, { masks, guesses, outputs, segments, special, unknown }, topK) {
  const { guess_probs = [], is_next, label_probs } = outputs;
  const rows = masks.map((position, index) => {
    const name = masks.length > 1 ? `${model.special.mask} ${index + 1}` : model.special.mask;
    const ranks = Array.from({ length: topK }, (_, rank) => index * topK + rank);
    const row = answerRow(
      `Likeliest for ${name}:`,
      ranks.map((at) => [guesses[at], guess_probs[at]]),
    );
    if (special[position + 1])
      row.append(
        element(
          "span",
          { class: "caption" },
          "At the very end, a model expects punctuation. Try a full stop after the mask.",
        ),
      );
    return row;
  });
  if (is_next && segments.some(Boolean)) {
    const [p] = is_next;
    rows.push(
      answerRow(verdict(p), [
        ["IsNext", p],
        ["NotNext", 1 - p],
      ]),
    );
  }
  if (label_probs) {
    const ranked = [...label_probs.keys()].sort((a, b) => label_probs[b] - label_probs[a]).slice(0, topK);
    rows.push(
      answerRow(
        "Likeliest labels:",
        ranked.map((at) => [model.labels[at], label_probs[at]]),
      ),
    );
  }
  if (unknown) {
    const count = `${unknown} of ${special.filter((is) => !is).length} tokens`;
    const notice = `This model’s vocabulary cannot spell all of the text, so it sees ${model.special.unknown} for ${count}.`;
    rows.push(element("p", { class: "notice" }, notice));
  }
  return rows;
}
