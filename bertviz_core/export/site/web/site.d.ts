/** Where a control leads. It `resets` if an earlier choice is lost, and `scrolls` if the picture must come into sight. */
interface Way {
  href: string;
  resets?: boolean;
  scrolls?: boolean;
}

/** What lessons.py puts into each page. */
interface PageData {
  lesson: string;
  data: Window["bundle"]["data"];
  sheets: string[];
  scripts: string[];
  plotly: string;
  katex: string;
  clicks: Record<string, (Way & { name: string; value: unknown })[]>;
}

interface Window {
  /** By the address of its file. */
  sitePictures: Map<string, (...globals: OwnGlobals) => DrawPicture>;
}
