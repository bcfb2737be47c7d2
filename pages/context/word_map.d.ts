interface MapState {
  /** The layer; 0 is the embeddings. */
  after: number;
  use: number;
}

interface UseGroup {
  name: string;
  colour: string;
  shape: "circle" | "square" | "triangle" | "diamond";
}

/** What picture.py sends. `points`, `explained`, `nearest` and `cosines` have an entry for each layer. */
interface WordMap {
  /** The text before the word, the word, and the text after it. */
  uses: [string, string, string][];
  groups: UseGroup[];
  membership: number[];
  points: [number, number][][];
  explained: number[];
  nearest: number[][][];
  cosines: number[][][];
  curves: [string, number[]][];
  chartTitle: string;
  state: MapState;
  offline: boolean;
  colours: Record<string, string>;
}
