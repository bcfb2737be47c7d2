// The viewer, as the scripts that tsc checks use it. The fields are those of packing.py and maps.py.

import type { Stack } from "./unpack.js";

export interface Overview {
  layers: number;
  heads: number;
  labels: string[];
  words: number[];
  wordLabels: string[];
  segments: number[];
  special: boolean[];
  source: string;
  palettes: object;
  maps: Stack;
}

export interface ViewerState {
  layer: number;
  head: number | "mean";
  token: number | null;
  target: number | null;
  unit: "pieces" | "words";
  hide_special: boolean;
  part: string;
  zoom: [number, number, number] | null;
}

export class Viewer {
  constructor(
    parent: ParentNode,
    options?: { onChange?: (view: ViewerState) => void; pictureButton?: boolean; fillsScreen?: boolean },
  );
  /** Undefined until something is shown. */
  scene?: object;
  show(overview: Overview, detail: { view: ViewerState }): void;
  drawSoon(): void;
}
