/** What steps.py sends. */
interface Writing {
  prompt: string[];
  template: boolean[];
  crosses: boolean;
  averaged: string;
  tempered: string;
  steps: WritingStep[];
  step: number | null;
  presenting: boolean;
  offline: boolean;
  colours: Record<string, string>;
  id: string;
  visit: string;
  serial: number;
}

interface WritingStep {
  token: string;
  picked: boolean;
  rows: CandidateRow[];
  text: string;
  reading: string[];
  weights: number[];
  top: number;
  topLabel: string;
  sink: number | null;
  sinkLabel: string;
}

/** `values` and `numbers` are the probability as the model gives it, after the temperature, and in sampling. */
interface CandidateRow {
  id: number | null;
  label: string;
  values: number[];
  numbers: string[];
  cut: string;
  written: boolean;
}
