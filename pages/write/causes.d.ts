/** What causes_picture.py sends. */
interface Causes {
  id: string;
  unit: string;
  heading: string;
  spans: CauseSpan[];
  opened: number | null;
  inner: CauseSpan[];
  words: { text: string; before: string; logProb: number }[];
  selected: number[];
  canOpen: boolean;
  offline: boolean;
  colours: Record<string, string>;
}

/** `effects` has one number for each word of the output. */
interface CauseSpan {
  text: string;
  effects: number[];
}
