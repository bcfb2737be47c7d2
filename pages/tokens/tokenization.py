"""The steps from typed characters to ids, and how they change with the size of the vocabulary."""

from dataclasses import dataclass
from itertools import pairwise

from tokenizers.models import BPE, Unigram, WordPiece

from bertviz_core.analysis.pretokenization import with_pretokenized_words
from bertviz_core.errors import TextError
from bertviz_core.text.byte_level import is_whitespace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.user_input import MAX_CHARACTERS, validate_text
from bertviz_core.text.wordpiece import SPECIAL_TOKENS, train_wordpiece, wordpiece_tokenizer


@dataclass(frozen=True)
class TextChunk:
    """Characters with no space between them, or a token that the tokenizer added."""

    typed: list[str]  # for each token, the characters that it came from
    normalised: str
    words: list[tuple[str, int]]  # each word, and how many tokens it has


@dataclass(frozen=True)
class WordPieceSearch:
    """One round of WordPiece: ever shorter prefixes of what is left of the word, until one is in the vocabulary."""

    tried: list[str]
    token_id: int | None  # of the last one tried; None if not even one character is known


def algorithm(tokenizer: Tokenizer) -> str:
    """How it cuts a word: "wordpiece", "bytes" or "pairs" (BPE on bytes or characters), "unigram", or "other"."""
    names = {WordPiece: "wordpiece", Unigram: "unigram", BPE: "bytes" if tokenizer.byte_level else "pairs"}
    return names.get(type(tokenizer.pipeline.model), "other")


def text_chunks(tokenizer: Tokenizer, encoded: Encoded) -> list[TextChunk]:
    """The whole input, in order: every token is in exactly one chunk."""
    typed, starts_chunk = _typed_characters(encoded)
    special = set(tokenizer.special_ids.tolist())

    def normalise(positions: list[int]) -> str:
        text, first = "".join(typed[position] for position in positions), positions[0]
        is_verbatim = encoded.ids[first] in special and text == encoded.tokens[first]  # a typed [MASK] stays as it is
        normaliser = tokenizer.pipeline.normalizer
        text = text if is_verbatim or normaliser is None else normaliser.normalize_str(text)
        text = text.replace("▁", " ") if tokenizer.sentence_piece else text  # SentencePiece's sign for a space
        return text.strip() or "".join(encoded.tokens[at] for at in positions if is_whitespace(encoded.tokens[at]))

    found: list[TextChunk] = []
    for positions in with_pretokenized_words(tokenizer, encoded).word_positions:
        before = TextChunk([], "", []) if starts_chunk[positions[0]] else found.pop()
        word = normalise(positions)
        characters = [typed[position] for position in positions]
        found.append(
            TextChunk(before.typed + characters, before.normalised + word, [*before.words, (word, len(positions))])
        )
    return found


def _typed_characters(encoded: Encoded) -> tuple[list[str], list[bool]]:
    """Each token's characters, and whether it starts a chunk. Removed characters go with the token before."""
    typed: list[str] = []
    starts_chunk = []
    sentence, read, after_blank = 0, 0, False
    for at, (segment, (start, end)) in enumerate(zip(encoded.segments, encoded.spans, strict=True)):
        if segment != sentence:
            sentence, read = segment, 0
        text, blank = encoded.texts[sentence], is_whitespace(encoded.tokens[at])
        # An added token, or a space that SentencePiece puts before a word, and gives that word's first letter.
        if not end or (blank and text[start:end].strip(" ␣↵⇥").strip()):
            typed.append("")
            starts_chunk.append(True)
            after_blank = True
            continue
        skipped = text[read:start]
        spaced = len(text[start:end].strip()) and text[start].isspace()  # GPT-2's token holds the space before it
        start += bool(spaced)
        beside_blank, after_blank = after_blank or text[start:end].isspace(), text[start:end].isspace()
        starts_chunk.append(bool(not read or spaced or beside_blank or any(map(str.isspace, skipped))))
        if read and skipped and not skipped[0].isspace():
            typed[-1] += skipped.split()[0]
        typed.append(text[max(start, read) : end])  # the pieces of one Korean syllable share a character
        read = end
    return typed, starts_chunk


def longest_match(tokenizer: Tokenizer, word: str) -> list[WordPieceSearch]:
    """WordPiece on one normalised word. Empty if the tokenizer is of another kind, or does not try so long a word."""
    model = tokenizer.pipeline.model
    if not isinstance(model, WordPiece) or len(word) > model.max_input_chars_per_word:
        return []
    searches: list[WordPieceSearch] = []
    while word:
        prefix = model.continuing_subword_prefix if searches else ""  # "##": this piece continues a word
        tried = []
        for end in range(len(word), 0, -1):
            tried.append(prefix + word[:end])
            if (token_id := tokenizer.pipeline.token_to_id(tried[-1])) is not None:
                break
        searches.append(WordPieceSearch(tried, token_id))
        if token_id is None:  # then the whole word becomes [UNK]
            break
        word = word[end:]
    return searches


@dataclass(frozen=True)
class VocabularyGrowth:
    """A vocabulary grown on one text until every word is whole. Any prefix of it is a smaller vocabulary."""

    vocabulary: list[str]
    sizes: list[int]  # from single characters only, to all of it
    tokens_per_word: list[float]  # on that text, at each of the sizes


def grow_vocabulary(corpus: str, points: int = 16) -> VocabularyGrowth:
    vocabulary = train_wordpiece([validate_text(corpus)], size=3 * MAX_CHARACTERS)
    smallest = len(SPECIAL_TOKENS) + sum(len(token.removeprefix("##")) == 1 for token in vocabulary)
    if smallest == len(vocabulary):
        raise TextError("Each word of the training text is one character, so nothing can be merged. Add longer words.")
    ratio = len(vocabulary) / smallest
    sizes = sorted({round(smallest * ratio ** (step / (points - 1))) for step in range(points)})
    return VocabularyGrowth(
        vocabulary, sizes, [tokens_per_word(encode_with(vocabulary[:size], corpus)) for size in sizes]
    )


def encode_with(vocabulary: list[str], text: str, pair: str = "") -> Encoded:
    return wordpiece_tokenizer(vocabulary, 4 * MAX_CHARACTERS).encode(text, pair, truncate=True)


def count_words(encoded: Encoded) -> tuple[int, int]:
    """How many words and punctuation marks there are, and how many tokens they take. Special tokens do not count."""
    words = [word for word, special in zip(encoded.words, encoded.special, strict=True) if not special]
    return len(set(words)), len(words)


def tokens_per_word(encoded: Encoded) -> float:
    words, tokens = count_words(encoded)
    return tokens / max(words, 1)


def alternating_shades(encoded: Encoded) -> list[bool]:
    """True for every second piece of a word, so that neighbouring pieces can be shaded apart."""
    shades = [False]
    for before, word in pairwise(encoded.words):
        shades.append(word == before and not shades[-1])
    return shades


def three_tokenizations(tokenizer: Tokenizer, encoded: Encoded) -> dict[str, list[str | None]]:
    """The text in letters, in the model's pieces, and in those words that its vocabulary has whole. None is unknown."""
    typed, unknown = _typed_characters(encoded)[0], tokenizer.special.unknown
    words = [positions for positions in encoded.word_positions if not encoded.special[positions[0]]]
    pieces = {at: None if encoded.tokens[at] == unknown else encoded.labels[at] for word in words for at in word}
    if tokenizer.sentence_piece:
        words = [  # its lone space is no word
            word
            for word in encoded.word_text_positions
            if not (encoded.special[word[0]] or is_whitespace(encoded.tokens[word[0]]))
        ]
    return {
        "words": [None if rest else pieces[first] for first, *rest in words],
        "letters": [letter for at in pieces for letter in typed[at] if not letter.isspace()],
        "pieces": list(pieces.values()),
    }
