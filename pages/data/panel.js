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
  const row = button.closest("li");
  const boxes = button.nextElementSibling instanceof HTMLTemplateElement ? button.nextElementSibling : null;
  if (!row || !boxes || row.dataset.opening) return;
  for (const text of row.querySelectorAll(".text")) text.remove();
  row.prepend(boxes.content);
  row.dataset.opening = button.dataset.set;
  typeAtEnd(boxesIn(row)[0]);
}

const inputsIn = (/** @type {Element} */ root, /** @type {string} */ selector) =>
  /** @type {HTMLInputElement[]} */ ([...root.querySelectorAll(selector)]);

/** Keeps the rows' checkboxes, those for many rows, and the buttons in step. `changed` is the one that was clicked. */
function syncTicks(/** @type {Element} */ root, /** @type {HTMLInputElement | null} */ changed = null) {
  const rows = inputsIn(root, ".tick input");
  if (changed?.matches(".tools [type=checkbox]")) for (const box of rows) box.checked = changed.checked;
  const every = rows.every((box) => box.checked);
  for (const box of inputsIn(root, ".tools [type=checkbox]"))
    box.checked = every && (box.name === "page" || box.checked);
  for (const button of inputsIn(root, "[data-fix]")) button.disabled = !rows.some((box) => box.checked);
}

/** What a button of the tools asks for. The ticks are cleared, so a second click cannot do it twice. */
function takeFix(/** @type {Element} */ root, /** @type {HTMLElement} */ button) {
  const [action, choice] = JSON.parse(button.dataset.fix ?? "");
  const ticked = inputsIn(root, ".tick :checked");
  const all = inputsIn(root, "[name=all]:checked").length ? Number(button.parentElement?.dataset.rows) : 0;
  for (const box of ticked) box.checked = false;
  ticked[0].focus({ preventScroll: true });
  syncTicks(root);
  const rows = ticked.map((box) => Number(box.value));
  return { action, choice: choice ?? inputsIn(root, "[name=choice]")[0]?.value ?? "", rows, all };
}

/** The keyboard keeps its place, and a box keeps what was typed or ticked while the server worked. */
function redraw(/** @type {HTMLElement} */ root, /** @type {string} */ html) {
  const focused = /** @type {HTMLElement | null} */ (root.querySelector(":focus"));
  const kept = boxesIn(root).filter((box) => box === focused || box.value !== box.defaultValue);
  const successor = (/** @type {HTMLElement | null} */ old) =>
    /** @type {HTMLElement | null} */ (root.querySelector(`[data-name="${CSS.escape(old?.dataset.name ?? "")}"]`));
  const [ticked, choices] = [inputsIn(root, ".tick :checked"), inputsIn(root, "[name=choice]")];
  root.innerHTML = html;
  for (const box of ticked) Object.assign(successor(box) ?? {}, { checked: true });
  for (const field of choices) Object.assign(successor(field) ?? {}, { value: field.value });
  syncTicks(root);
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
    if (button?.dataset.fix) setTriggerValue("fix", takeFix(root, button));
    else if (button?.dataset.set) {
      setTriggerValue("set", JSON.parse(button.dataset.set));
      openBoxes(button);
    } else if (button) sendEdit(button);
  };
  root.oninput = ({ target }) => retarget(/** @type {Element} */ (target).closest("li") ?? root);
  root.onchange = ({ target }) => syncTicks(root, /** @type {HTMLInputElement} */ (target));
  root.onkeydown = (event) => {
    if (/** @type {Element} */ (event.target).matches("input, select")) event.stopPropagation();
    if (!(event.target instanceof HTMLTextAreaElement)) return;
    event.stopPropagation(); // the app's own keys do not know that a box has the focus
    const close = /** @type {HTMLElement | null} */ (event.target.closest("li")?.querySelector("button[data-set]"));
    if (event.key === "Escape") close?.click();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sendEdit(event.target);
  };
}
