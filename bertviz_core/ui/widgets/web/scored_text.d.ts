/** What scored_text.py sends. */
interface ScoredTexts {
  title: string;
  texts: { name: string; words: ScoredWord[]; scales: ScoreScale[] }[];
  scales: ScoreScale[];
  caption: string;
  compact: boolean;
  chosen: string;
}

interface ScoredWord {
  text: string;
  before: string;
  hover: string[];
  fill?: string;
  underline?: string;
  number?: string;
  tag?: string;
  added?: boolean;
  chosen?: boolean;
  continues?: boolean;
}

interface ScoreScale {
  title: string;
  low: string;
  high: string;
  colours: string[];
  underline: string;
}
