// Draws nothing. A clicker sends Page Down and Page Up, or the arrow keys; they reveal a guess or turn the page.

const STEPS = { PageDown: 1, PageUp: -1, ArrowRight: 1, ArrowLeft: -1 };
let mounted;

window.addEventListener("keydown", (event) => {
  const step = STEPS[event.key];
  if (!step || !document.querySelector(".st-key-presenter") || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const target = event.composedPath()[0];
  const free = target === document.body || target.matches("section, a, .st-key-guess_first button, .st-key-presenter_bar *");
  if (event.key.startsWith("Arrow") && !free) return; // they belong to whatever has the focus
  event.preventDefault();
  const hidden = document.querySelector(".st-key-guess_first button");
  if (!hidden || step < 0) return mounted.setTriggerValue("step", step);
  if (hidden.getBoundingClientRect().top > innerHeight - 100) hidden.scrollIntoView({ block: "center", behavior: "smooth" });
  else hidden.click();
}, true);

export default function (component) {
  mounted = component;
}
