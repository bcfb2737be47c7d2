// DOM helpers for /join and /remote. Text is never inserted as HTML.

/**
 * @typedef {object} Question
 * @property {string} text
 * @property {"choice" | "word" | "sentence"} kind
 * @property {string[]} choices
 * @property {string[]} texts that it is about
 * @property {"waiting" | "open" | "closed" | "revealed" | "done"} state
 * @property {number | null} round its id, which a vote names
 * @property {number} number of the round, from 1
 * @property {number} limit of an answer's characters
 */

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const button = (id) => /** @type {HTMLButtonElement} */ (element(id));

/**
 * Unchanged text is left alone, or a screen reader would say it again.
 * @param {string | Element} target an element, or its id
 * @param {string} text
 */
export function setText(target, text) {
  const found = typeof target === "string" ? element(target) : target;
  if (found.textContent !== text) found.textContent = text;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
export const create = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);

/**
 * The children are rebuilt only when `key` changes, so that the focus and a tap in progress are not lost.
 * @param {string} id
 * @param {unknown} key
 * @param {() => Node[]} children
 */
export function setChildren(id, key, children) {
  const [parent, name] = [element(id), JSON.stringify(key)];
  if (parent.dataset.key === name) return;
  parent.dataset.key = name;
  parent.replaceChildren(...children());
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Question} question */
export function showState({ state, number }) {
  const name = state === "waiting" ? "Not open yet" : state === "open" ? "Open" : "Closed";
  setText("state", number > 1 ? `${name}, round ${number}` : name);
  element("state").classList.toggle("open", state === "open");
}
