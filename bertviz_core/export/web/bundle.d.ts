/** What Streamlit gives a picture's script. */
interface PictureArguments {
  name: string;
  key: string;
  data: unknown;
  parentElement: ShadowRoot;
  setStateValue(): void;
  setTriggerValue(name: string, value: unknown): void;
  /** Only without a server: whether sending this value leads to a view that was computed ahead. */
  offered?(value: unknown, name?: string): boolean;
}

type DrawPicture = (given: PictureArguments) => unknown;
type OwnGlobals = [window: object, document: object, requestAnimationFrame: (draw: FrameRequestCallback) => number];

interface Window {
  /** What bundle.py packs. */
  bundle: {
    data: [kind: "json" | "bytes", base64: string][];
    sheets: string[];
    scripts: ((...globals: OwnGlobals) => DrawPicture)[];
  };
  Plotly: {
    newPlot(holder: HTMLElement, figure: object): Promise<unknown>;
    purge(holder: HTMLElement): void;
  };
  katex?: { render(latex: string, holder: Element, options: object): void };
}
