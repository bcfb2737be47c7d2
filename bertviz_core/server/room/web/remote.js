// The teacher's second screen.

import { request, subscribe } from "./connection.js";
import { button, counted, create, element, setChildren, setText, showState } from "./dom.js";

/** @typedef {import("./dom.js").Question} Question */
/** @typedef {{text: string, counts: number[], shown: boolean}} AnswerCount */
/**
 * @typedef {object} Step
 * @property {string} id
 * @property {string} deck
 * @property {number} number
 * @property {number} of
 * @property {string} title
 * @property {string} notes
 * @property {string | null} next
 * @property {Question | null} question
 * @property {Record<string, string>} commands each one's label; a clicker does the first
 * @property {number} count
 * @property {AnswerCount[]} given
 * @property {boolean} runs whether its view has a box for a student's sentence
 */
/** @typedef {{id: string, title: string, steps: number}} Deck */

const NOT_CONFIRMED = "The server did not answer. Look at the projector before you press again.";

/** @type {Step | null} */
let step = null;
/** @type {object[]} */
const pending = [];
/** @type {Map<string, HTMLLIElement>} */
const rows = new Map();

/**
 * Commands are sent one at a time. After a failure the rest are dropped, or the step would change by itself later.
 * @param {string} what
 */
async function sendCommand(what, text = "") {
  if (!step || pending.push({ do: what, step: step.id, text }) > 1) return;
  while (pending.length) {
    const { status, reply } = await request("./room/command", pending[0]);
    setText("failed", status === 200 ? "" : (reply.error ?? NOT_CONFIRMED));
    pending.splice(0, status === 200 ? 1 : pending.length);
    if (status === 200) draw(reply);
  }
}

/** @param {string} text @param {Question["kind"]} kind @param {boolean} runs */
function newRow(text, kind, runs) {
  const row = create("li");
  row.append(create("span", { textContent: text, dir: "auto" }), create("b"));
  if (kind !== "choice") row.append(create("button", { onclick: () => sendCommand(row.dataset.offers ?? "", text) }));
  if (kind === "sentence" && runs) row.append(create("button", { onclick: () => sendCommand("run", text) }));
  rows.set(text, row);
  element("given").append(row);
}

/**
 * Until the question's next stage a row stays where it is, even once nobody gives its answer: Show must not move
 * under the teacher's finger.
 * @param {Step} step
 * @param {Question} question
 */
function drawAnswers({ id, given, runs }, { text, kind, choices, number, state }) {
  setChildren("given", [id, text, kind, choices, number, state, runs], () => {
    rows.clear();
    return [];
  });
  const byText = new Map(given.map((one) => [one.text, one]));
  for (const one of given) if (!rows.has(one.text)) newRow(one.text, kind, runs);
  for (const [answer, row] of rows) {
    const one = byText.get(answer);
    row.dataset.offers = one?.shown ? "hide" : "show";
    setText(row.children[1], (one?.counts ?? Array(number).fill(0)).join(" → "));
    row.querySelectorAll("button").forEach((each, index) => {
      const label = index ? "Run" : one?.shown ? "Hide" : "Show";
      setText(each, label);
      each.setAttribute("aria-label", `${label} “${answer}”`);
      each.classList.toggle("primary", label === "Hide");
      each.disabled = !one;
    });
  }
}

/** @param {Step} step @param {Question} question */
function drawQuestion(step, question) {
  showState(question);
  setText("question", question.text);
  setText("count", question.number ? counted(step.count, "answer") : "");
  const others = Object.entries(step.commands).slice(question.state === "done" ? 0 : 1); // Next does the first
  setChildren("commands", others, () =>
    others.map(([name, label]) =>
      create("button", { textContent: label, onclick: () => sendCommand("command", name) }),
    ),
  );
  const free = question.kind === "choice" ? "" : "Show lets an answer onto the projector when you reveal. ";
  setText("hint", free + (question.number > 1 ? "Counts go from the first round to the last." : ""));
  drawAnswers(step, question);
}

/** @param {Step} step */
function drawStep(step) {
  const asks = step.question && step.question.state !== "done";
  setText("place", `Step ${step.number} of ${step.of} · ${step.deck}`);
  setText("title", step.title || "A step without a title");
  setText("notes", step.notes || "None for this step.");
  setText("following", step.next === null ? "None: this is the last." : step.next || "A step without a title");
  setText("does", asks ? Object.values(step.commands)[0] : "");
  button("back").disabled = step.number === 1;
  button("next").disabled = !asks && step.next === null;
  button("skip").disabled = !asks || step.next === null;
  element("poll").hidden = !step.question;
  if (step.question) drawQuestion(step, step.question);
}

/** @param {Deck[]} decks @param {string} trouble */
function drawDecks(decks, trouble) {
  setText("place", "");
  setText("title", trouble ? "The lecture cannot be read" : "No lecture is on");
  const first = decks.length ? "On the projector, open Decks" : "There are no decks yet. On the projector, make one";
  setText("advice", `${first} and press Present. This page then follows by itself.`);
  setChildren("decks", decks, () =>
    decks.map(({ title, steps }) => {
      const row = create("li");
      row.append(create("b", { textContent: title, dir: "auto" }), counted(steps, "step"));
      return row;
    }),
  );
}

/** @param {{step: Step | null, decks: Deck[], trouble: string}} update */
function draw(update) {
  if (update.step?.id !== step?.id) scrollTo(0, 0);
  const wasRevealed = step?.question?.state === "revealed";
  step = update.step;
  setText("trouble", update.trouble);
  element("idle").hidden = Boolean(step || update.trouble);
  element("lecture").hidden = element("turning").hidden = !step;
  if (step) drawStep(step);
  else drawDecks(update.decks, update.trouble);
  // Next is about to let these answers onto the projector, and on a phone they lie below the notes.
  if (step?.commands.allow && !wasRevealed) element("given").scrollIntoView({ block: "nearest" });
}

for (const name of ["back", "next", "skip"]) button(name).addEventListener("click", () => sendCommand(name));
window.addEventListener("keydown", (event) => {
  const what = { PageDown: "next", PageUp: "back" }[event.key];
  if (!what || !step || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) sendCommand(what);
});
subscribe("./room/teacher", draw);
