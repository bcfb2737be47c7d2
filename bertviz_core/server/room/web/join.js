// A student's phone.

import { request, subscribe } from "./connection.js";
import { button, create, element, setChildren, setText, showState } from "./dom.js";

/** @typedef {import("./dom.js").Question} Question */
/** @typedef {{round: number, answer: string}} Vote */

const RETRY_DELAY = 1500; // milliseconds before an answer is sent again
const REFUSAL_DURATION = 10_000; // milliseconds for which an earlier round's refusal stays
const NO_COOKIE = "To answer, allow cookies for this site and reload the page.";
const box = /** @type {HTMLTextAreaElement} */ (element("text"));

/** @type {{lecture: boolean, question: Question | null, step?: string, answer: string | null, link: string, cookie: boolean, trouble: string} | undefined} */
let room;
/** What outlasts a reload: what was typed for each question, and a vote that has no receipt yet. */
const saved = { drafts: /** @type {Record<string, string>} */ ({}), unsent: /** @type {Vote | null} */ (null) };
/** @type {{round: number, at: number, text: string} | undefined} */
let refusal;
let [sending, retryReason, draftKey] = [false, "", ""];

function save() {
  try {
    sessionStorage.setItem("join", JSON.stringify(saved));
  } catch {} // a browser that stores nothing still has it until the next reload
}

/** @param {string} answer */
function answerWith(answer) {
  const question = room?.question;
  if (question?.state !== "open" || question.round === null) return;
  [saved.unsent, refusal] = [{ round: question.round, answer }, undefined];
  save();
  draw();
  send();
}

/** One at a time, so that the last answer given is the last to arrive. */
async function send() {
  if (sending) return;
  sending = true;
  while (saved.unsent) {
    const vote = saved.unsent;
    const { status, reply } = await request("./room/vote", vote);
    const shouldRetry = status === 0 || status >= 429;
    retryReason = shouldRetry ? (reply.error ?? "The server is out of reach.") : "";
    if (status === 200 && room?.question?.round === vote.round) room.answer = reply.answer;
    if (!shouldRetry && saved.unsent === vote) {
      saved.unsent = null;
      const text = `“${vote.answer}” was not counted. ${reply.error}`;
      if (status !== 200) refusal = { round: vote.round, at: Date.now(), text };
      save();
    }
    draw();
    if (shouldRetry) await new Promise((go) => setTimeout(go, RETRY_DELAY));
  }
  sending = false;
}

/** @param {Question} question */
function drawChoices({ choices, state, round }) {
  setChildren("choices", choices, () =>
    choices.map((choice) => create("button", { textContent: choice, dir: "auto", onclick: () => answerWith(choice) })),
  );
  element("choices")
    .querySelectorAll("button")
    .forEach((one, index) => {
      one.disabled = state !== "open";
      one.setAttribute("aria-pressed", String(choices[index] === room?.answer));
      one.classList.toggle("waiting", saved.unsent?.round === round && saved.unsent.answer === choices[index]);
    });
}

/** @param {Question} question */
function drawForm({ kind, state, limit }) {
  const name = `${room?.step} ${kind}`;
  if (draftKey !== name) [draftKey, box.value] = [name, saved.drafts[name] ?? room?.answer ?? ""];
  const [isWord, length] = [kind === "word", [...box.value.trim()].length];
  box.rows = isWord ? 1 : 4;
  box.setAttribute("autocapitalize", isWord ? "none" : "sentences");
  setText("label", `Your ${kind}`);
  setText("length", `${length} of ${limit} characters${length > limit ? ": shorten it to send it" : ""}`);
  setText("send", room?.answer ? "Change my answer" : "Send");
  button("send").disabled = state !== "open" || length === 0 || length > limit;
}

function ownAnswer() {
  const { question, answer } = room ?? {};
  if (!question) return "";
  if (saved.unsent && !retryReason) return "Sending…";
  if (answer) return `Your answer: “${answer}”${question.state === "open" ? "\nYou can still change it." : ""}`;
  if (question.state === "waiting") return "You can answer once your teacher opens the question.";
  return question.state === "open" ? "" : "You gave no answer in this round.";
}

function draw() {
  if (!room) return;
  const { question, lecture, link } = room;
  setText("title", question?.text ?? (lecture || room.trouble ? "No question just now" : "No lecture is on"));
  const texts = question?.texts ?? [];
  setChildren("texts", texts, () => texts.map((text) => create("blockquote", { textContent: text, dir: "auto" })));
  setText("about", question ? "" : "Keep this page open. The next question will appear by itself.");
  setText("trouble", room.trouble || (room.cookie ? "" : NO_COOKIE));
  setText("own", ownAnswer());
  const waits = saved.unsent && retryReason && `“${saved.unsent.answer}” is not sent yet. ${retryReason} Trying again…`;
  setText("unsent", waits || (refusal?.text ?? ""));
  setText("view", lecture ? "Open the current view" : "Explore the app");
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
  saved.drafts[draftKey] = box.value;
  save();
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
  Object.assign(saved, JSON.parse(sessionStorage.getItem("join") ?? "{}"));
} catch {}
subscribe("./room/phone", (update) => {
  const [before, now] = [room?.question, update.question];
  const reopened = before && before.state !== "open" && now?.state === "open";
  if (refusal && (now?.round === refusal.round ? reopened : Date.now() - refusal.at > REFUSAL_DURATION))
    refusal = undefined;
  room = update;
  draw();
});
send();
