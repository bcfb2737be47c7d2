// The glossary's entries, as a definition list.

/** @typedef {{rows: {term: string, meaning: string, page: string}[], links: Record<string, string>[]}} Entries */

const withText = (/** @type {string} */ name, textContent = "") =>
  Object.assign(document.createElement(name), { textContent });

/** @param {{data: Entries, parentElement: ShadowRoot}} component */
export default function ({ data, parentElement }) {
  const list = parentElement.querySelector("dl") ?? parentElement.appendChild(document.createElement("dl"));
  const entries = data.rows.map(({ term, meaning, page }, index) => {
    const label = data.links[index].href ? `See it: ${page}` : `In the app: ${page}`; // the static site lacks some pages
    const [entry, about, link] = [withText("div"), withText("dd", `${meaning} `), withText("a", label)];
    for (const [name, value] of Object.entries(data.links[index])) link.setAttribute(name, value);
    about.append(link);
    entry.append(withText("dt", term), about);
    return entry;
  });
  list.replaceChildren(...entries);
}
