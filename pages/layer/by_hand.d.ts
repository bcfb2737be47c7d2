type Point = [number, number];

/** What by_hand.py sends. Every list has an entry for each word. */
interface ByHand {
  words: string[];
  queryIndex: number;
  limit: number;
  offline: boolean;
  inputs: Point[];
  keys: Point[];
  values: Point[];
  weights: number[];
  query: Point;
  mix: Point;
  projected: string[][];
  scored: string[][];
  mixed: string[][];
  matrices: Record<string, Point[]>;
  precisions: Point[];
  templates: Record<string, string>;
  colours: Record<string, string>;
}
