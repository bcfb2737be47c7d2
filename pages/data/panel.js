// Shows a panel that the server wrote, and sends back what a click or an edit in it changes.

/** @type {WeakMap<Element, string>} */
const shownHtml = new WeakMap();

const boxesIn = (/** @type {Element} */ root) => [...root.querySelectorAll("textarea")];

/** A link that leaves an edited row takes along what is in its boxes now. */
function retarget(/** @type {Element} */ row) {
  for (const link of row.querySelectorAll("a")) {
    const url = new URL(link.href);
    for (const box of boxesIn(row)) url.searchParams.set(box.dataset.side ?? "", box.value);
    if (url.href.length < 25_000) link.href = url.href;
  }
}

/** @param {HTMLTextAreaElement} box */
function typeAtEnd(box) {
  box.setSelectionRange(box.value.length, box.value.length);
  box.focus({ preventScroll: true });
}

/** A click on Edit opens the boxes at once. The server's editor takes their place when it arrives. */
function openBoxes(/** @type {HTMLButtonElement} */ button) {
  const [row, boxes] = [button.closest("li"), button.parentElement?.querySelector("template")];
  if (!row || !boxes || row.dataset.opening) return;
  for (const text of row.querySelectorAll(".text")) text.remove();
  row.prepend(boxes.content);
  row.dataset.opening = button.dataset.set;
  typeAtEnd(boxesIn(row)[0]);
}

/** The keyboard keeps its place, and a box keeps what was typed while the server worked. */
function redraw(/** @type {HTMLElement} */ root, /** @type {string} */ html) {
  const focused = /** @type {HTMLElement | null} */ (root.querySelector(":focus"));
  const kept = boxesIn(root).filter((box) => box === focused || box.value !== box.defaultValue);
  const successor = (/** @type {HTMLElement | null} */ old) =>
    /** @type {HTMLElement | null} */ (root.querySelector(`[data-name="${CSS.escape(old?.dataset.name ?? "")}"]`));
  root.innerHTML = html;
  for (const box of kept) {
    const again = successor(box);
    if (!(again instanceof HTMLTextAreaElement)) continue;
    again.value = box.value;
    again.setSelectionRange(box.selectionStart, box.selectionEnd);
    retarget(again.closest("li") ?? root);
  }
  const again = successor(focused);
  const box = focused instanceof HTMLButtonElement ? again?.closest("li")?.querySelector("textarea") : null;
  if (box) typeAtEnd(box);
  else again?.focus({ preventScroll: true });
}

/** @param {{data: {html: string, colours: string}, parentElement: ShadowRoot, setTriggerValue: Function}} component */
export default function ({ data, parentElement, setTriggerValue }) {
  const known = /** @type {HTMLElement | null} */ (parentElement.querySelector(".panel"));
  const root = known ?? parentElement.appendChild(document.createElement("div"));
  root.className = "panel";
  root.style.cssText = data.colours;
  if (shownHtml.get(root) !== data.html) redraw(root, data.html);
  shownHtml.set(root, data.html);

  const sendEdit = (/** @type {Element} */ inRow) => {
    const row = inRow.closest("li") ?? root;
    const typed = Object.fromEntries(boxesIn(row).map((box) => [box.name, box.value]));
    setTriggerValue("set", { ...JSON.parse(row.dataset.opening ?? "{}"), ...typed });
  };
  root.onclick = ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    if (button?.dataset.set) {
      setTriggerValue("set", JSON.parse(button.dataset.set));
      openBoxes(button);
    } else if (button) sendEdit(button);
  };
  root.oninput = ({ target }) => retarget(/** @type {Element} */ (target).closest("li") ?? root);
  root.onkeydown = (event) => {
    if (!(event.target instanceof HTMLTextAreaElement)) return;
    event.stopPropagation(); // the app's own keys do not know that a box has the focus
    const close = /** @type {HTMLElement | null} */ (event.target.closest("li")?.querySelector("button[data-set]"));
    if (event.key === "Escape") close?.click();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sendEdit(event.target);
  };
}
