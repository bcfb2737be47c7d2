// by_hand.py's arithmetic again, for a page that has no server. A browser test holds the two equal.

const dot = (/** @type {number[]} */ one, /** @type {number[]} */ other) =>
  one.reduce((sum, value, at) => sum + value * other[at], 0);
const sum = (/** @type {number[]} */ values) => values.reduce((total, value) => total + value, 0);

/** A half is rounded away from zero, as on paper, also where a float falls just short of it. */
const rounded = (/** @type {number} */ value, /** @type {number} */ decimals) =>
  (Math.sign(value) * Math.round(Math.abs(value) * 10 ** decimals + 1e-7)) / 10 ** decimals;
const short = (/** @type {number} */ value, decimals = 12) => String(rounded(value, decimals)).replace("-", "−");
const pair = (/** @type {number[]} */ vector, decimals = 1) =>
  `(${vector.map((one) => short(one, decimals)).join(", ")})`;
const factor = (/** @type {number} */ value) => (value < 0 ? `(${short(value, 2)})` : short(value, 2));

/** Each line starts from the rounded numbers before it. @param {number[]} dots @param {Point[]} values @param {Point} precision */
function workOut(dots, values, [weightDecimals, decimals]) {
  const keepingDigits = (/** @type {number} */ value) =>
    rounded(value, Math.max(decimals, decimals - Math.floor(Math.log10(value) + 1e-12) - 1));
  const scores = dots.map((one) => rounded(rounded(one, 2) / Math.SQRT2, decimals));
  const powers = scores.map((score) => keepingDigits(Math.exp(score)));
  const total = keepingDigits(sum(powers));
  const weights = powers.map((power) => rounded(power / total, weightDecimals));
  const parts = values.map((value, at) => value.map((one) => rounded(weights[at] * rounded(one, 1), weightDecimals)));
  const output = [0, 1].map((axis) => rounded(sum(parts.map((part) => part[axis])), 1));
  return { scores, powers, total, weights, parts, output, weightDecimals };
}

const agree = (/** @type {number[]} */ printed, /** @type {number[]} */ exact, /** @type {number} */ decimals) =>
  printed.every((one, at) => Math.abs(one - exact[at]) <= 10 ** -decimals / 2 + 1e-12);

/** The template of the sentence that reads the result, and its values. */
function readOutput(/** @type {ByHand} */ data, /** @type {number[]} */ output) {
  const { words, queryIndex, weights, templates } = data;
  const top = words.filter((_, at) => weights[at] >= Math.max(...weights) * (1 - 1e-6));
  const single = top[0] === words[queryIndex] ? "own" : "other";
  const values = {
    word: words[queryIndex],
    top: top.join("” and “"),
    weight: Math.max(...weights).toFixed(2),
    own: pair(data.values[queryIndex]),
    mix: pair(output),
  };
  return { template: templates[top.length === words.length ? "all" : top.length > 1 ? "two" : single], values };
}

/** What the server would send for these vectors, and its reading. */
export function recomputed(/** @type {ByHand} */ before, /** @type {Point[]} */ inputs) {
  const [queries, keys, values] = ["query", "key", "value"].map((role) =>
    inputs.map((input) => /** @type {Point} */ (before.matrices[role].map((row) => dot(row, input)))),
  );
  const query = queries[before.queryIndex];
  const dots = keys.map((key) => dot(query, key));
  const powers = dots.map((one) => Math.exp(one / Math.SQRT2));
  const weights = powers.map((power) => power / sum(powers));
  const mix = /** @type {Point} */ ([0, 1].map((axis) => sum(values.map((value, at) => weights[at] * value[axis]))));

  const sheets = before.precisions.map((precision) => workOut(dots, values, precision));
  const sheet =
    sheets.find((one) => agree(one.weights, weights, one.weightDecimals) && agree(one.output, mix, 1)) ??
    sheets[sheets.length - 1];
  const [total, allWeights] = [short(sheet.total), sum(sheet.weights).toFixed(sheet.weightDecimals)];
  const projected = inputs.map((_, at) => [queries, keys, values].map((rows) => pair(rows[at])));
  const scored = keys.map((key, at) => [
    `${key.map((one, axis) => `${factor(query[axis])}×${factor(one)}`).join(" + ")} = ${short(dots[at], 2)}`,
    short(sheet.scores[at]),
  ]);
  const mixed = sheet.powers.map((power, at) => [
    short(power),
    `${short(power)} ÷ ${total} ≈ ${sheet.weights[at].toFixed(sheet.weightDecimals)}`,
    `× ${pair(values[at])} ≈ ${pair(sheet.parts[at], sheet.weightDecimals)}`,
  ]);
  mixed.push([total, Number(allWeights) === 1 ? "1" : `${allWeights} ≈ 1`, `output ≈ ${pair(sheet.output)}`]);
  const data = { ...before, inputs, keys, values, weights, query, mix, projected, scored, mixed };
  return { data, reading: readOutput(data, sheet.output) };
}
