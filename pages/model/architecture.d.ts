interface ArchitecturePart {
  title: string;
  kind: string;
  /** What it computes, and that result's shape. */
  steps: [string, string][];
  parameters: string;
  /** How many parts the residual connection into this one goes around. */
  residual: number;
  link: Attributes;
}

/** What architecture_view.py sends. */
interface Architecture {
  inputs: ArchitecturePart[];
  block: ArchitecturePart[];
  outputs: ArchitecturePart[];
  heads: ArchitecturePart[];
  model: string;
  tokens: string;
  layers: number;
  hidden: string;
  history: string;
  colours: Record<string, string>;
  paperColours: Record<string, string>;
  offline: boolean;
}
