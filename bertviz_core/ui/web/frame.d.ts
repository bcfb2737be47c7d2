/** What the user typed into the two boxes. */
type Sentence = { text?: string; pair?: string };

/** What shell.py says at the start of a run, and again at its end. */
interface FrameReport {
  tab: string;
  run: number;
  done: number;
  step: number;
  arrivals: number;
  url: string;
  urlLeft: string;
  typed: Sentence;
  theme: string;
  presenting: boolean;
  inDeck: boolean;
  stamp?: string;
  ended?: boolean;
  download?: string;
  scrollTo?: string;
  caption?: string;
  learned?: string;
}

interface Window {
  bertExplorer?: { hear(report: FrameReport, send: (orders: object) => void): void };
}

/** For nodes.js. A function is a listener: "onclick". */
type Attributes = Record<string, string | number | ((event: Event) => void)>;
