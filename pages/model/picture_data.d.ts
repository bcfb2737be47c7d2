/** Layer from 1, source, target. */
type Link = [number, number, number];
type Send = (changes: object) => void;
/** `works` tells whether a click would be answered: the static site has computed only some. */
type Click = Send & { works: (changes: object) => boolean };

/** What picture_data.py and picture.py send. */
interface WholeModel {
  tokens: string[];
  ids: number[];
  position: number;
  rows: number[];
  strips: number[][];
  width: number;
  links: [Link, number][];
  cuts: Link[];
  chosen: Link;
  /** A caption, and how many layers are shown with it. */
  stages: [string, number][];
  /** For each layer, at each of `rows`. */
  mlpEffects: number[][];
  guesses: [string, string][];
  showsValues: boolean;
  answers: { number: number; name: string; value: number; intact: number; texts: [string, string] }[];
  followed: number;
  card: string;
  heads: Attributes | null;
  lessons: Attributes[];
  opened: {
    layer: number;
    token: number;
    looks: string;
    steps: { name: string; strip: number[]; length: number }[];
    links: Record<string, Attributes>;
  } | null;
  askable: number[];
  live: boolean;
  offline: boolean;
  /** It is not live, but hands its clicks to the picture that will be. */
  keepsClicks?: boolean;
  colours: Record<string, string>;
  signed: string[];
}
