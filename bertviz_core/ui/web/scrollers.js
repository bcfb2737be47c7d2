const SCROLLERS = '.scrolling, [class*="st-key-wide_"], .given, .value, .markdown, .formula.alone, .katex-display';

/** What scrolls must be within reach of the keyboard. */
export function makeScrollersFocusable() {
  for (const one of document.querySelectorAll(SCROLLERS))
    if (one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight) one.setAttribute("tabindex", "0");
}
