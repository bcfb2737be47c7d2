// Scores and losses as wording.py writes them, so that the player and the sentence beside it agree.

/** Python rounds an exact half to the even digit, and toFixed rounds it up. */
function withDecimals(/** @type {number} */ value, /** @type {number} */ decimals) {
  const isHalf = (value * 2 ** (decimals + 1)) % 2 === 1;
  return (isHalf ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

/** What would print as zero, and is not, gets two significant digits. */
export function amount(/** @type {number} */ value, /** @type {number} */ decimals) {
  if (!Number.isFinite(value)) return "not a number";
  const text = withDecimals(value, decimals);
  return value && !Number(text) ? String(Number(value.toPrecision(2))) : text;
}

/** 0% only for nothing, and 100% only for all. */
export function percentage(/** @type {number} */ share, /** @type {number} */ decimals) {
  if (!Number.isFinite(share)) return "not a number";
  let needed = decimals;
  while (share < 1 && Number(withDecimals(100 * share, needed)) === 100 && needed < 8) needed += 1;
  return `${amount(100 * share, needed)}%`;
}
