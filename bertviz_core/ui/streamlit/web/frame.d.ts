/** What the user typed into the two boxes. */
type Sentence = { text?: string; pair?: string };

/** What shell.py says at the start of a run, and again at its end. */
interface FrameReport {
  tab: string;
  run: number;
  lastEvent: number;
  historyIndex: number;
  pageLoads: number;
  url: string;
  previousUrl: string;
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
  bertExplorer?: { onReport(report: FrameReport, send: (events: object) => void): void };
}
