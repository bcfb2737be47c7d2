// A student's phone.

import { follow, request } from "./line.js";
import { button, element, fill, make, showState, write } from "./page.js";

/** @typedef {import("./page.js").Question} Question */
/** @typedef {{round: number, answer: string}} Vote */

const AGAIN = 1500; // milliseconds before an answer is sent again
const READING = 10_000; // milliseconds for which an earlier round's refusal stays
const NO_COOKIE = "To answer, allow cookies for this site and reload the page.";
const box = /** @type {HTMLTextAreaElement} */ (element("text"));

/** @type {{lecture: boolean, question: Question | null, step?: string, answer: string | null, link: string, cookie: boolean, trouble: string} | undefined} */
let room;
/** What outlasts a reload: what was typed for each question, and a vote that has no receipt yet. */
const kept = { drafts: /** @type {Record<string, string>} */ ({}), unsent: /** @type {Vote | null} */ (null) };
/** @type {{round: number, at: number, text: string} | undefined} */
let refusal;
let [sending, delay, boxIsFor] = [false, "", ""];

function keep() {
  try {
    sessionStorage.setItem("join", JSON.stringify(kept));
  } catch {} // a browser that stores nothing still has it until the next reload
}

/** @param {string} answer */
function answerWith(answer) {
  const question = room?.question;
  if (question?.state !== "open" || question.round === null) return;
  [kept.unsent, refusal] = [{ round: question.round, answer }, undefined];
  keep();
  draw();
  send();
}

/** One at a time, so that the last answer given is the last to arrive. */
async function send() {
  if (sending) return;
  sending = true;
  while (kept.unsent) {
    const vote = kept.unsent;
    const { status, reply } = await request("./room/vote", vote);
    const later = status === 0 || status >= 429;
    delay = later ? (reply.error ?? "The server is out of reach.") : "";
    if (status === 200 && room?.question?.round === vote.round) room.answer = reply.answer;
    if (!later && kept.unsent === vote) {
      kept.unsent = null;
      const text = `“${vote.answer}” was not counted. ${reply.error}`;
      if (status !== 200) refusal = { round: vote.round, at: Date.now(), text };
      keep();
    }
    draw();
    if (later) await new Promise((go) => setTimeout(go, AGAIN));
  }
  sending = false;
}

/** @param {Question} question */
function drawChoices({ choices, state, round }) {
  fill("choices", choices, () =>
    choices.map((choice) => make("button", { textContent: choice, dir: "auto", onclick: () => answerWith(choice) })),
  );
  element("choices")
    .querySelectorAll("button")
    .forEach((one, index) => {
      one.disabled = state !== "open";
      one.setAttribute("aria-pressed", String(choices[index] === room?.answer));
      one.classList.toggle("waiting", kept.unsent?.round === round && kept.unsent.answer === choices[index]);
    });
}

/** @param {Question} question */
function drawForm({ kind, state, limit }) {
  const name = `${room?.step} ${kind}`;
  if (boxIsFor !== name) [boxIsFor, box.value] = [name, kept.drafts[name] ?? room?.answer ?? ""];
  const [isWord, length] = [kind === "word", [...box.value.trim()].length];
  box.rows = isWord ? 1 : 4;
  box.setAttribute("autocapitalize", isWord ? "none" : "sentences");
  write("label", `Your ${kind}`);
  write("length", `${length} of ${limit} characters${length > limit ? ": shorten it to send it" : ""}`);
  write("send", room?.answer ? "Change my answer" : "Send");
  button("send").disabled = state !== "open" || length === 0 || length > limit;
}

function ownAnswer() {
  const { question, answer } = room ?? {};
  if (!question) return "";
  if (kept.unsent && !delay) return "Sending…";
  if (answer) return `Your answer: “${answer}”${question.state === "open" ? "\nYou can still change it." : ""}`;
  if (question.state === "waiting") return "You can answer once your teacher opens the question.";
  return question.state === "open" ? "" : "You gave no answer in this round.";
}

function draw() {
  if (!room) return;
  const { question, lecture, link } = room;
  write("title", question?.text ?? (lecture || room.trouble ? "No question just now" : "No lecture is on"));
  const texts = question?.texts ?? [];
  fill("texts", texts, () => texts.map((text) => make("blockquote", { textContent: text, dir: "auto" })));
  write("about", question ? "" : "Keep this page open. The next question will appear by itself.");
  write("trouble", room.trouble || (room.cookie ? "" : NO_COOKIE));
  write("own", ownAnswer());
  const waits = kept.unsent && delay && `“${kept.unsent.answer}” is not sent yet. ${delay} Trying again…`;
  write("unsent", waits || (refusal?.text ?? ""));
  write("view", lecture ? "Open the current view" : "Explore the app");
  element("view").setAttribute("href", lecture ? `.${link}` : "./model");
  element("view").hidden = lecture && !link;
  element("state").hidden = !question;
  element("choices").hidden = question?.kind !== "choice";
  element("form").hidden = !question || question.kind === "choice";
  if (!question) return;
  showState(question);
  (question.kind === "choice" ? drawChoices : drawForm)(question);
}

box.addEventListener("input", () => {
  kept.drafts[boxIsFor] = box.value;
  keep();
  draw();
});
box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  button("send").click();
});
element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  answerWith(box.value.trim());
});

try {
  Object.assign(kept, JSON.parse(sessionStorage.getItem("join") ?? "{}"));
} catch {}
follow("./room/phone", (news) => {
  const [before, now] = [room?.question, news.question];
  const reopened = before && before.state !== "open" && now?.state === "open";
  if (refusal && (now?.round === refusal.round ? reopened : Date.now() - refusal.at > READING)) refusal = undefined;
  room = news;
  draw();
});
send();
