// Beside the title: the page's new terms, or on a first visit a short tour.

import { element } from "bertviz_core/viewer/web/paint.js";

const TOURED = "bert-explorer-toured";

function storage(act) {
  try {
    return act(localStorage);
  } catch {
    return null; // a browser that keeps nothing offers the tour each time
  }
}

function term([name, meaning], index) {
  const tip = element("span", { class: "meaning", role: "tooltip", id: `meaning-${index}` }, meaning);
  const onkeydown = (event) => event.key === "Escape" && event.target.blur();
  const attributes = { type: "button", class: "term", "aria-describedby": tip.id, onkeydown };
  return element("span", {}, element("button", { ...attributes, onclick: (event) => event.target.focus() }, name), tip);
}

/** `step` counts the tour's stops from 0; outside them, the terms are shown. */
function draw(root, data, step) {
  const [part, words] = data.tour[step] ?? [];
  const main = document.querySelector('[data-testid="stMain"]');
  if (part) main.dataset.tour = part;
  else delete main.dataset.tour;
  const go = (label, to) => {
    const onclick = () => {
      if (!data.tour[to]) storage((kept) => kept.setItem(TOURED, "yes"));
      draw(root, data, to);
      root.querySelector(".go").focus({ preventScroll: true });
    };
    return element("button", { type: "button", class: "go", onclick }, label);
  };
  const last = step === data.tour.length - 1;
  const stop = () => [
    element("span", { class: "stop" }, element("b", {}, `${step + 1} of ${data.tour.length} `), words),
    go(last ? "Done" : "Next", step + 1),
    last ? "" : go("Skip", -1),
  ];
  const terms = () => ["New here:", ...Object.entries(data.terms).map(term), data.tour.length ? go("Tour", 0) : ""];
  root.replaceChildren(...(part ? stop() : terms()));
}

export default function ({ data, parentElement }) {
  let root = parentElement.querySelector(".guide");
  if (!root) parentElement.append((root = element("div", { class: "guide", "aria-live": "polite" })));
  if (root.dataset.page === data.page) return;
  root.dataset.page = data.page;
  draw(root, data, data.offer && !storage((kept) => kept.getItem(TOURED)) ? 0 : -1);
}
