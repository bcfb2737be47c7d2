// A deck's list of steps, or the links that start it.

import { html } from "bertviz_core/ui/web/dom.js";

/** @typedef {Record<string, string> | null} Link */
/** @typedef {{id: string, title: string, subtitle: string, hasQuestion: boolean, problem: string, open: Link, present: Link}} Row */
/** @typedef {{done: string[], refused: boolean, rows?: Row[], chosen?: string, start?: Link, download?: string}} Data */
/** @typedef {{events: {id: string}[], drawn: string, chosen?: string, follow: string, held?: Promise<unknown>, fetched?: string}} State */
/** @typedef {(what: object) => void} Send */

const BLUR_DELAY = 100; // milliseconds that Streamlit gets to send a box that has lost the focus

/** @type {WeakMap<ShadowRoot, State>} */
const states = new WeakMap();

/** A step's link that is still being typed must be saved first. The link is then followed as it is drawn anew. */
function link(
  /** @type {State} */ state,
  /** @type {Send} */ send,
  /** @type {string} */ label,
  /** @type {Attributes} */ attributes,
) {
  let typing = false;
  const onpointerdown = () => {
    typing = Boolean(document.activeElement?.closest('[class*="st-key-line_link_"]'));
  };
  const onclick = (/** @type {Event} */ event) => {
    if (!typing) return;
    typing = false;
    event.preventDefault();
    event.stopPropagation();
    setTimeout(() => {
      state.follow = String(attributes.id);
      send({});
    }, BLUR_DELAY);
  };
  return html("a", { ...attributes, draggable: "false", onpointerdown, onclick }, label);
}

function start(/** @type {Data} */ data, /** @type {State} */ state, /** @type {Send} */ send) {
  if (!data.start) return [];
  const onclick = (/** @type {Event} */ event) => {
    if (window.open("./remote", "bert-explorer-notes", "popup,width=480,height=760")) event.preventDefault();
  };
  return [
    link(state, send, "Present", { ...data.start, id: "present", class: "main" }),
    html("a", { href: "./remote", target: "_blank", id: "notes", onclick }, "Notes in a second window"),
  ];
}

/** @returns {Attributes} */
function dragging(/** @type {string} */ id, /** @type {Send} */ send) {
  const mark = (/** @type {Event} */ event, /** @type {boolean} */ on) => {
    event.preventDefault();
    if (event.currentTarget instanceof Element) event.currentTarget.classList.toggle("target", on);
  };
  const dataTransfer = (/** @type {Event} */ event) => (event instanceof DragEvent ? event.dataTransfer : null);
  return {
    ondragstart: (event) => dataTransfer(event)?.setData("application/x-step", id),
    ondragover: (event) => mark(event, true),
    ondragleave: (event) => mark(event, false),
    ondrop: (event) => {
      mark(event, false);
      const move = dataTransfer(event)?.getData("application/x-step");
      if (move && move !== id) send({ move, onto: id });
    },
  };
}

function rows(/** @type {Data} */ data, /** @type {State} */ state, /** @type {Send} */ send) {
  return (data.rows ?? []).map(({ id, title, subtitle, hasQuestion, problem, open, present }, index) => {
    const chosen = id === data.chosen ? "step" : "";
    const choose = html(
      "button",
      {
        type: "button",
        id: `choose-${id}`,
        "aria-current": chosen,
        title,
        draggable: "true",
        onclick: () => send({ choose: id }),
      },
      html("span", { class: "number" }, String(index + 1)),
      html(
        "span",
        { class: "words" },
        html("span", { class: "title", dir: "auto" }, title),
        html("span", { class: "subtitle" }, subtitle),
      ),
      problem ? html("span", { class: "mark problem", title: problem }, open ? "model missing" : "page missing") : "",
      hasQuestion ? html("span", { class: "mark" }, "question") : "",
    );
    const to = (/** @type {string} */ label, /** @type {Link} */ where, /** @type {string} */ name) =>
      where ? link(state, send, label, { ...where, id: `${label}-${id}`, "aria-label": `${name} ${index + 1}` }) : "";
    return html(
      "li",
      dragging(id, send),
      choose,
      to("Open", open, "Open step"),
      to("Present", present, "Present from step"),
    );
  });
}

/** Within the list alone: the page stays where it is. */
function bringIntoView(/** @type {Element} */ list) {
  const row = list.querySelector("li:has([aria-current])");
  if (!(row instanceof HTMLElement)) return;
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), row.offsetTop);
}

/** @param {{data: Data, parentElement: ShadowRoot, setStateValue: (name: string, value: unknown) => void}} component */
export default function ({ data, parentElement, setStateValue }) {
  const state = states.get(parentElement) ?? { events: [], drawn: "", follow: "" };
  states.set(parentElement, state);
  state.events = state.events.filter((one) => !data.done.includes(one.id));
  /** @type {Send} */
  const send = (what) => {
    state.events = [...state.events, { ...what, id: Math.random().toString(36).slice(2) }];
    setStateValue("events", state.events);
  };

  // Leaving a box saves it. To redraw between that press and its release would lose the click.
  const onpointerdown = () => {
    state.held = new Promise((resolve) => {
      for (const end of ["pointerup", "pointercancel"])
        addEventListener(end, () => setTimeout(resolve), { once: true });
    }).then(() => {
      state.held = undefined;
    });
  };
  const container =
    parentElement.querySelector("ol, .start") ??
    parentElement.appendChild(
      data.rows ? html("ol", { "aria-label": "Steps", onpointerdown }) : html("div", { class: "start", onpointerdown }),
    );
  const drawn = JSON.stringify([data.rows, data.chosen, data.start]);
  const redraw = () => {
    const focused = parentElement.activeElement?.id ?? "";
    const place = `${data.chosen} ${data.rows?.findIndex((row) => row.id === data.chosen)}`;
    container.replaceChildren(...(data.rows ? rows : start)(data, state, send));
    parentElement.getElementById(focused)?.focus({ preventScroll: true });
    if (place !== state.chosen) bringIntoView(container);
    state.chosen = place;
  };
  if (drawn !== state.drawn) {
    state.drawn = drawn;
    if (state.held) state.held.then(() => state.drawn === drawn && redraw());
    else redraw();
  }

  if (state.follow && !state.events.length) {
    const wanted = state.follow;
    state.follow = "";
    if (!data.refused) setTimeout(() => parentElement.getElementById(wanted)?.click(), 20);
  }
  if (data.download && data.download !== state.fetched) {
    state.fetched = data.download;
    Object.assign(document.createElement("a"), { href: data.download, download: "" }).click();
  }
}
