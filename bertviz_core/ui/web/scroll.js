// Draws nothing. Each time its number grows, it brings the top of the page into view.

const seen = new WeakMap();

export default function ({ data, parentElement }) {
  if (seen.has(parentElement) && data > seen.get(parentElement)) {
    document.querySelector('[data-testid="stMain"]').scrollTo({ top: 0, behavior: "smooth" });
  }
  seen.set(parentElement, data);
}
