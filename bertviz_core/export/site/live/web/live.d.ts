// What the Python beside this folder writes, and what the page and its worker tell each other.

import type { Overview, ViewerState } from "bertviz_core/viewer/web/viewer.js";

export interface Part {
  path: string;
  start: number;
  bytes: number;
  integrity: string;
}

export interface Download {
  bytes: number;
  deflated: boolean;
  parts: Part[];
}

export interface Texts {
  text: string;
  pair: string;
}

export interface ModelEntry {
  name: string;
  layers: number;
  heads: number;
  featured: { layer: number; head: number };
  maxTokens: number;
  special: Record<"start" | "separator" | "pad" | "mask" | "unknown", string>;
  usesSegments: boolean;
  fillsMasks: boolean;
  judgesPairs: boolean;
  labels: string[];
  examples: (Texts & { label: string; path: string; token: number })[];
  graph: Download;
  weights: Download;
  vocabulary: Download;
}

export interface Manifest {
  version: string;
  runtime: Download;
  /** The site's model and, if that is large, a small one. */
  models: ModelEntry[];
  palettes: object;
  maskSpellings: string;
  maxCharacters: number;
  topK: number;
}

/** `spellings` and `spaced` have an entry for each id: how it reads, and 1 if a space stands before it. */
export interface VocabularyFile {
  pipeline: object;
  spellings: string[];
  spaced: number[];
}

export interface Encoded extends Pick<Overview, "labels" | "words" | "wordLabels" | "segments" | "special"> {
  ids: number[];
  masks: number[];
  /** How many tokens stand for text that the vocabulary cannot spell. */
  unknown: number;
  /** The token to pin, unless the link names one. */
  token: number;
}

/** `guesses` and `guess_probs` have `topK` entries for each mask. */
export interface Answers extends Encoded {
  guesses: string[];
  outputs: { guess_probs?: number[]; is_next?: number[]; label_probs?: number[] };
}

export interface Result extends Answers, Overview {}

/** All that a link holds. */
export interface State extends Texts {
  model: ModelEntry;
  view: Partial<ViewerState>;
}

export type Request = { open: { manifest: Manifest; model: ModelEntry } } | { run: Texts };

export type Reply =
  | { kind: "progress"; bytes: number; isKept: boolean }
  | { kind: "opened" }
  | { kind: "result"; answers: Answers; attention: Float32Array }
  | { kind: "failed"; cause: "text" | "download" | "memory" | "other"; message: string };
