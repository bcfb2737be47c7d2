// From typed text to the model's ids and the viewer's labels. The library tokenizes; this reads the input as the app does.

import * as tokenizers from "./lib/tokenizers.js";

/** @import { Encoded, Manifest, ModelEntry, Texts, VocabularyFile } from "./live.js" */

export class TextError extends Error {}

const VISIBLE = /[^\s\p{Cc}\p{Cf}]/u;
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** @param {string | undefined} character */
const isOfAWord = (character = "") => /[\p{L}\p{N}\p{M}]/u.test(character) && !UNSPACED.test(character);

/** @param {string} text */
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export class Encoder {
  /** @param {Manifest} manifest @param {ModelEntry} model @param {VocabularyFile} vocabulary */
  constructor(manifest, model, { pipeline, spellings, spaced }) {
    this.manifest = manifest;
    this.model = model;
    this.tokenizer = new tokenizers.Tokenizer(pipeline, {});
    this.spellings = spellings;
    this.spaced = spaced;
    this.frame = this.tokenizer.encode("").ids.length;
  }

  /** @param {string} text */
  idsOf(text) {
    return this.tokenizer.encode(text, { add_special_tokens: false }).ids;
  }

  /** The one or two texts that hold a token, without a pasted frame such as "[CLS] A [SEP] B [SEP]". @param {Texts} typed */
  clean({ text, pair }) {
    const { special, fillsMasks } = this.model;
    const isOwnFrame = special.start && text.startsWith(special.start);
    const [start, separator] = (isOwnFrame ? [special.start, special.separator] : ["[CLS]", "[SEP]"]).map(literally);
    const frame = new RegExp(`^\\s*(?:${start}|${separator})\\s*|\\s*${separator}\\s*$`, "gi");
    const masks = new RegExp(this.manifest.maskSpellings, "gi");
    let texts = [text, pair].map((one) => (fillsMasks ? one.replace(masks, special.mask) : one).replace(frame, ""));
    const halves = texts[0].match(new RegExp(`^(.*?)(?:${separator})+(.*)$`, "is"));
    if (halves && !texts[1].trim()) texts = [halves[1].trim(), halves[2].trim()];
    return texts.filter((one) => VISIBLE.test(one) && this.idsOf(one).length);
  }

  /** The words that became unknown tokens, in order. The library gives no offsets. @param {string} text */
  unknownWords(text) {
    const { tokenizer } = this;
    const unknownId = tokenizer.token_to_id(this.model.special.unknown);
    const words = tokenizer.pre_tokenizer?.(tokenizer.normalizer?.(text) ?? text) ?? [];
    return words.filter((word) => String(this.idsOf(word)) === String(unknownId));
  }

  /** @param {Texts} typed @returns {Encoded} */
  encode(typed) {
    const { special: names, maxTokens, fillsMasks } = this.model;
    const texts = this.clean(typed);
    if (!texts.length) throw new TextError("There is nothing to read yet. Type a sentence.");
    const { ids } = this.tokenizer.encode(texts[0], { text_pair: texts[1] });
    if (ids.length > maxTokens) {
      const count = ids.length.toLocaleString("en");
      throw new TextError(`The text has ${count} tokens, and this page reads ${maxTokens} at most. Shorten it.`);
    }
    const second = this.frame + this.idsOf(texts[0]).length;
    const tokens = ids.map((id) => this.spellings[id].normalize("NFC"));
    const special = tokens.map((token) => [names.start, names.separator, names.pad].includes(token));
    const unknown = tokens.filter((token) => token === names.unknown).length;
    const unknownWords = unknown ? texts.flatMap((text) => this.unknownWords(text)) : [];
    const isSpelled = unknownWords.length === unknown;

    /** @type {Pick<Encoded, "labels" | "words" | "wordLabels">} */
    const { labels, words, wordLabels } = { labels: [], words: [], wordLabels: [] };
    tokens.forEach((token, at) => {
      const piece = token.replace(/^##(?=.)/, "");
      const isJoined = !this.spaced[ids[at]] && isOfAWord([...(tokens[at - 1] ?? "")].at(-1));
      const continues = isJoined && isOfAWord([...piece][0]);
      const label = token === names.unknown && isSpelled ? `${token} ${unknownWords.shift()}` : token;
      labels.push(continues ? `##${piece}` : label);
      wordLabels.push(continues ? wordLabels.pop() + piece : label);
      words.push(wordLabels.length - 1);
    });

    const positions = [...ids.keys()];
    const masks = fillsMasks ? positions.filter((at) => tokens[at] === names.mask) : [];
    const starts = positions.filter(
      (at) => !special[at] && words[at] !== words[at - 1] && /[\p{L}\p{N}]/u.test(tokens[at]),
    );
    const token = masks[0] ?? starts[Math.floor(starts.length / 2)] ?? Math.max(special.indexOf(false), 0);
    const segments = positions.map((at) => Number(at >= second));
    return { ids, labels, words, wordLabels, segments, special, masks, unknown, token };
  }
}
