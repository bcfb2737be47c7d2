// The page's state as a link. It is read after "?" or "#", and written only after "#", which no browser sends to a host.

/** @import { ViewerState } from "bertviz_core/viewer/web/viewer.js" */
/** @import { Manifest, Result, State } from "./live.js" */

/** @param {Manifest} manifest @returns {{ state: State, ignored: string[] }} */
export function readLink(manifest) {
  const link = new Map([...new URLSearchParams(location.search), ...new URLSearchParams(location.hash.slice(1))]);
  const named = manifest.models.find(({ name }) => name === link.get("model"));
  const hasText = link.has("text") || link.has("pair");
  const model = named ?? manifest.models[0];
  const ignored = link.has("model") && !named ? ["model"] : [];

  /** @param {number} low @param {number} high */
  const between = (low, high) => (/** @type {string} */ value) =>
    /^\d+$/.test(value) && +value >= low && +value <= high ? +value : undefined;
  /** @param {string[]} choices */
  const oneOf = (choices) => (/** @type {string} */ value) => choices.find((choice) => choice === value);
  /** @type {Record<string, (value: string) => unknown>} */
  const parsers = {
    layer: between(1, model.layers),
    head: (value) => (value === "mean" ? value : between(1, model.heads)(value)),
    token: (value) => (value === "none" ? null : between(0, model.maxTokens)(value)),
    target: between(0, model.maxTokens),
    unit: oneOf(["pieces", "words"]),
    part: oneOf(["all", "aa", "ab", "ba", "bb"]),
    hide_special: (value) => ["1", "true"].includes(value),
  };
  /** @type {Record<string, unknown>} */
  const view = {};
  for (const [name, parse] of Object.entries(parsers)) {
    const value = link.get(name);
    if (value && parse(value) === undefined) ignored.push(name);
    else if (value) view[name] = parse(value);
  }
  const first = hasText ? undefined : model.examples[0];
  // A box of one line would drop a line break, and join the words around it.
  const typed = (/** @type {"text" | "pair"} */ name) =>
    (first?.[name] ?? link.get(name) ?? "").replace(/[\r\n]+/g, " ");
  return { state: { model, text: typed("text"), pair: typed("pair"), view }, ignored };
}

/** @param {Manifest} manifest @param {State} state */
export function linkTo(manifest, { model, text, pair, view }) {
  const settings = {
    pair,
    model: model !== manifest.models[0] && model.name,
    layer: view.layer,
    head: view.head,
    token: view.token === null ? "none" : view.token,
    target: view.target,
    unit: view.unit === "words" && view.unit,
    part: view.part !== "all" && view.part,
    hide_special: view.hide_special && 1,
  };
  const link = new URLSearchParams({ text });
  for (const [name, value] of Object.entries(settings)) if (value || value === 0) link.set(name, String(value));
  return new URL(`${location.pathname}#${link}`, location.href).href;
}

/** The whole view: what the link says and the text allows. @param {State} state @param {Result} result @returns {ViewerState} */
export function viewOf({ model, view }, result) {
  const { token = result.token, target = null } = view;
  const fits = (/** @type {number | null} */ position) => position === null || position < result.ids.length;
  return {
    ...{ ...model.featured, unit: "pieces", hide_special: false, part: "all", zoom: null, ...view },
    token: fits(token) ? token : result.token,
    target: fits(target) ? target : null,
  };
}
