// Downloads and runs one model, away from the page's thread. It answers requests one at a time.

import { DownloadError, downloadsOf, PartStore } from "./download.js";
import { Encoder, TextError } from "./encode.js";
import * as ort from "./lib/onnxruntime.js";

/** @import { Manifest, ModelEntry, Reply, Request, Texts } from "./live.js" */

const OUT_OF_MEMORY = /memory|alloc|\bOOM\b/i;

/** @type {{ session: ort.InferenceSession, encoder: Encoder }} */
let opened;

/** @param {Reply} message @param {Transferable[]} transfer */
const reply = (message, transfer = []) => postMessage(message, { transfer });

/** @param {number[]} values */
const int64 = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt));

/** @param {Manifest} manifest @param {ModelEntry} model */
async function openModel(manifest, model) {
  const store = new PartStore(new URL(".", location.href));
  await store.dropOutdated(manifest);
  const files = [];
  for (const download of downloadsOf(manifest, model)) {
    files.push(await store.assemble(download, (bytes, isKept) => reply({ kind: "progress", bytes, isKept })));
  }
  const [runtime, vocabulary, graph, weights] = files;
  ort.env.wasm.wasmBinary = runtime;
  ort.env.wasm.numThreads = 1; // more need headers that most static hosts do not send
  const session = await ort.InferenceSession.create(graph, { externalData: [{ path: "weights", data: weights }] });
  // The session has its own copy. This frees ours now, and not whenever the collector runs.
  /** @type {{ transfer?: (bytes: number) => unknown }} */ (weights.buffer).transfer?.(0);
  opened = { session, encoder: new Encoder(manifest, model, JSON.parse(new TextDecoder().decode(vocabulary))) };
  reply({ kind: "opened" });
}

/** @param {Texts} texts */
async function runModel(texts) {
  const { session, encoder } = opened;
  const encoded = encoder.encode(texts);
  const { attention, guess_ids, ...others } = await session.run({
    ids: int64(encoded.ids),
    segment_ids: int64(encoded.segments.map((segment) => (encoder.model.usesSegments ? segment : 0))),
    mask_positions: int64(encoded.masks.length ? encoded.masks : [0]), // an empty tensor trips some operators
  });
  const numbers = (/** @type {ort.Tensor | undefined} */ tensor) => [...(tensor?.data ?? [])].map(Number);
  const outputs = Object.fromEntries(Object.entries(others).map(([name, tensor]) => [name, numbers(tensor)]));
  const weights = /** @type {Float32Array} */ (attention.data);
  if (![weights, ...Object.values(outputs)].every((values) => values.every(Number.isFinite))) {
    throw new TextError("The model computes numbers that are not finite for this text, so nothing can be shown.");
  }
  const guesses = numbers(guess_ids).map((id) => encoder.spellings[id]);
  reply({ kind: "result", answers: { ...encoded, guesses, outputs }, attention: weights }, [weights.buffer]);
}

/** @param {unknown} error */
function causeOf(error) {
  if (error instanceof TextError) return "text";
  if (error instanceof DownloadError) return "download";
  return error instanceof RangeError || OUT_OF_MEMORY.test(String(error)) ? "memory" : "other";
}

addEventListener("message", (/** @type {MessageEvent<Request>} */ { data }) => {
  ("open" in data ? openModel(data.open.manifest, data.open.model) : runModel(data.run)).catch((error) =>
    reply({ kind: "failed", cause: causeOf(error), message: error?.message ?? String(error) }),
  );
});
