/** What panels.py sends. A bar is its start and its length, as shares of the axis. */
interface NeuronList {
  groups: { title: string; rows: NeuronRow[] }[];
  unit: string;
  colours: Record<string, string>;
}

interface NeuronRow {
  key: string;
  name: string;
  effect: string;
  hover: string;
  bar: number[];
  colour: string;
  on: boolean;
  chosen: boolean;
}

interface NeuronAnswers {
  title: string;
  series: { name: string; colour: string }[];
  answers: { name: string; values: string[]; bars: number[][] }[];
}

interface NeuronPanel {
  data: NeuronList | NeuronAnswers;
  parentElement: ShadowRoot;
  setTriggerValue: (name: string, value: string) => void;
  /** Only without a server: whether the view that a click leads to was computed ahead. */
  offered?: (value: string, name: string) => boolean;
}
