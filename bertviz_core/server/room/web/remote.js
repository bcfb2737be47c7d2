// The teacher's second screen.

import { follow, request } from "./line.js";
import { button, counted, element, fill, make, showState, write } from "./page.js";

/** @typedef {import("./page.js").Question} Question */
/** @typedef {{text: string, counts: number[], shown: boolean}} Given */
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
 * @property {Given[]} given
 * @property {boolean} runs whether its view has a box for a student's sentence
 */
/** @typedef {{id: string, title: string, steps: number}} Deck */

const NOT_CONFIRMED = "The server did not answer. Look at the projector before you press again.";

/** @type {Step | null} */
let step = null;
/** @type {object[]} */
const orders = [];
/** @type {Map<string, HTMLLIElement>} */
const rows = new Map();

/**
 * Orders go in turn. One that fails is never sent again, nor those behind it: the page would turn by itself later.
 * @param {string} what
 */
async function order(what, text = "") {
  if (!step || orders.push({ do: what, step: step.id, text }) > 1) return;
  while (orders.length) {
    const { status, reply } = await request("./room/command", orders[0]);
    write("failed", status === 200 ? "" : (reply.error ?? NOT_CONFIRMED));
    orders.splice(0, status === 200 ? 1 : orders.length);
    if (status === 200) draw(reply);
  }
}

/** @param {string} text @param {Question["kind"]} kind @param {boolean} runs */
function newRow(text, kind, runs) {
  const row = make("li");
  row.append(make("span", { textContent: text, dir: "auto" }), make("b"));
  if (kind !== "choice") row.append(make("button", { onclick: () => order(row.dataset.offers ?? "", text) }));
  if (kind === "sentence" && runs) row.append(make("button", { onclick: () => order("run", text) }));
  rows.set(text, row);
  element("given").append(row);
}

/**
 * Until the question's next stage a row stays where it is, even once nobody gives its answer: Show must not move
 * under the teacher's finger.
 * @param {Step} step
 * @param {Question} question
 */
function drawGiven({ id, given, runs }, { text, kind, choices, number, state }) {
  fill("given", [id, text, kind, choices, number, state, runs], () => {
    rows.clear();
    return [];
  });
  const byText = new Map(given.map((one) => [one.text, one]));
  for (const one of given) if (!rows.has(one.text)) newRow(one.text, kind, runs);
  for (const [answer, row] of rows) {
    const one = byText.get(answer);
    row.dataset.offers = one?.shown ? "hide" : "show";
    write(row.children[1], (one?.counts ?? Array(number).fill(0)).join(" → "));
    row.querySelectorAll("button").forEach((each, index) => {
      const label = index ? "Run" : one?.shown ? "Hide" : "Show";
      write(each, label);
      each.setAttribute("aria-label", `${label} “${answer}”`);
      each.classList.toggle("primary", label === "Hide");
      each.disabled = !one;
    });
  }
}

/** @param {Step} step @param {Question} question */
function drawQuestion(step, question) {
  showState(question);
  write("question", question.text);
  write("count", question.number ? counted(step.count, "answer") : "");
  const others = Object.entries(step.commands).slice(question.state === "done" ? 0 : 1); // Next does the first
  fill("commands", others, () =>
    others.map(([name, label]) => make("button", { textContent: label, onclick: () => order("command", name) })),
  );
  const free = question.kind === "choice" ? "" : "Show lets an answer onto the projector when you reveal. ";
  write("hint", free + (question.number > 1 ? "Counts go from the first round to the last." : ""));
  drawGiven(step, question);
}

/** @param {Step} step */
function drawStep(step) {
  const asks = step.question && step.question.state !== "done";
  write("place", `Step ${step.number} of ${step.of} · ${step.deck}`);
  write("title", step.title || "A step without a title");
  write("notes", step.notes || "None for this step.");
  write("following", step.next === null ? "None: this is the last." : step.next || "A step without a title");
  write("does", asks ? Object.values(step.commands)[0] : "");
  button("back").disabled = step.number === 1;
  button("next").disabled = !asks && step.next === null;
  button("skip").disabled = !asks || step.next === null;
  element("poll").hidden = !step.question;
  if (step.question) drawQuestion(step, step.question);
}

/** @param {Deck[]} decks @param {string} trouble */
function drawDecks(decks, trouble) {
  write("place", "");
  write("title", trouble ? "The lecture cannot be read" : "No lecture is on");
  const first = decks.length ? "On the projector, open Decks" : "There are no decks yet. On the projector, make one";
  write("advice", `${first} and press Present. This page then follows by itself.`);
  fill("decks", decks, () =>
    decks.map(({ title, steps }) => {
      const row = make("li");
      row.append(make("b", { textContent: title, dir: "auto" }), counted(steps, "step"));
      return row;
    }),
  );
}

/** @param {{step: Step | null, decks: Deck[], trouble: string}} news */
function draw(news) {
  if (news.step?.id !== step?.id) scrollTo(0, 0);
  step = news.step;
  write("trouble", news.trouble);
  element("idle").hidden = Boolean(step || news.trouble);
  element("lecture").hidden = element("turning").hidden = !step;
  if (step) drawStep(step);
  else drawDecks(news.decks, news.trouble);
}

for (const name of ["back", "next", "skip"]) button(name).addEventListener("click", () => order(name));
window.addEventListener("keydown", (event) => {
  const what = { PageDown: "next", PageUp: "back" }[event.key];
  if (!what || !step || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) order(what);
});
follow("./room/teacher", draw);
