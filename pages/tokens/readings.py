"""The sentences and the formula of the Tokens lesson."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import Reading, argmax_ties, counted, format_pair, number, operands, reading
from pages.tokens.embeddings import Neighbours, summand_lengths
from pages.tokens.tokenization import WordPieceSearch, count_words, tokens_per_word

SCALE_FORMULAS = {"none": "", "sqrt": r"\sqrt{d} \, ", "inverse-sqrt": r"\tfrac{1}{\sqrt{d}} \, "}
EMBEDDING_TERMS = {"tokens": r"T_{\text{id}}", "positions": r"P_{\text{position}}", "segments": r"S_{\text{segment}}"}
NORM_FORMULAS = {
    "LayerNorm": r"\gamma \odot \frac{s - \mathrm{mean}(s)}{\sqrt{\mathrm{var}(s) + \epsilon}}",
    "RMSNorm": r"\gamma \odot \frac{s}{\sqrt{\mathrm{mean}(s^2) + \epsilon}}",
}
SYMBOL_NOTES = {"␣": "␣ is a space", "⟨": "⟨ ⟩ holds bytes of a character"}
ALGORITHM_NOTES = {
    "bytes": "This tokenizer has no longest-match search: its BPE merges bytes, pair by pair.",
    "pairs": "This tokenizer has no longest-match search: its BPE merges characters, pair by pair.",
    "unigram": "This Unigram tokenizer has a probability for each piece, and takes the likeliest way to cut.",
    "other": "This tokenizer does not show how it finds its pieces.",
}


def tokenization(
    encoded: Encoded, token: int, word: str, searches: Sequence[WordPieceSearch], algorithm: str
) -> Reading:
    """`word` is the chosen token's normalised word, and `searches` is how WordPiece found its pieces.

    `algorithm` is the tokenizer's, or "special" for a special token that was typed.
    """
    subwords = [encoded.tokens[position] for position in encoded.word_positions[encoded.words[token]]]
    if not word and encoded.special[token]:
        template = "“{word}” is no word: the tokenizer adds it, to mark where a text starts or ends."
    elif algorithm == "special":
        template = "“{word}” is a special token, so it is looked up whole."
    elif algorithm in ALGORITHM_NOTES:
        notes = [note for sign, note in SYMBOL_NOTES.items() if any(sign in piece for piece in subwords)]
        legend = f" ({', '.join(notes)})" if notes else ""
        template = "“{word}” becomes {pieces}" + f"{legend}. {ALGORITHM_NOTES[algorithm]}"
    elif not searches:
        template = "“{word}” becomes {pieces} with no search: it is an added token, or too long."
    elif searches[-1].token_id is None:
        template = "For part of “{word}” no piece fits, so the whole word becomes {pieces}."
    elif len(searches) == 1:
        template = "“{word}” is in the vocabulary, so it stays whole."
    else:
        template = (
            "“{word}” is not in the vocabulary, so it is cut at each longest match: {pieces} (## continues a word)."
        )
    if len(encoded.word_positions) > 1:
        template += " Click another piece."
    return reading(template, word=word[:40] or encoded.labels[token], pieces=" + ".join(subwords))


def granularities(tokenized: Mapping[str, Sequence[str | None]]) -> Reading:
    lost = {name: tokens.count(None) for name, tokens in tokenized.items()}
    return reading(
        ("Whole words lose {lost} of {words}" if lost["words"] else "Whole words lose nothing of this text")
        + (", and subwords lose {missing}. " if lost["pieces"] else ", and subwords lose nothing. ")
        + "If every token looks at every token, a head has {by_letter} to work out with letters, and {by_piece} with "
        "subwords.",
        lost=f"{lost['words']:,}",
        missing=f"{lost['pieces']:,}",
        words=f"{len(tokenized['words']):,}",
        by_letter=counted(len(tokenized["letters"]) ** 2, "score"),
        by_piece=f"{len(tokenized['pieces']) ** 2:,}",
    )


def _normalised(vectors: Mapping[str, Tensor]) -> Tensor | None:
    """The vectors after the norm, if the model has one there."""
    return vectors.get("narrow" if _has_projection(vectors) else "output")


def _has_projection(vectors: Mapping[str, Tensor]) -> bool:
    return "output" in vectors and vectors["output"].shape != vectors["tokens"].shape


def vector_sum(
    vectors: Mapping[str, Tensor],
    label: str,
    token: int,
    dimension: int,
    scale: str,
    one_segment: bool,
    norm: str = "LayerNorm",
) -> Reading:
    """`vectors` holds only the steps that the model has. With `one_segment`, both sentences get segment 0."""

    def cell(values: Tensor | None) -> str:
        return "" if values is None else number(values[token, dimension].item(), 3)

    lengths, normalised = summand_lengths(dict(vectors), token), _normalised(vectors)
    summands = [vectors[name][token, dimension].item() for name in lengths]
    total = number(sum(summands), 3)
    parts = operands(total, lambda *parts: sum(parts), *summands, decimals=3)
    template = "In dimension {dimension} of “{token}”: {parts}" + (" ≈ {total}" if "sum" in vectors else "")
    template += (
        f". This model has no {norm} here. " if normalised is None else f", which {norm} turns into {{output}}. "
    )
    template += "Its token embedding has length {own}"
    if "positions" in vectors:
        template += ", and its position embedding {place}."
    else:
        template += ". No position embedding is added: attention itself is told the order."
    if "segments" not in vectors:
        template += " It has no segment embeddings."
    elif one_segment:
        template += " It uses one segment embedding for both sentences."
    if _has_projection(vectors):
        template += " Last, a learned matrix projects its {narrow} numbers to the {wide} that the layers take."
    return reading(
        template + ("" if scale == "none" else " This model was not trained with that scale."),
        own=number(lengths["tokens"], 3),
        place=number(lengths.get("positions", 0), 3),
        dimension=dimension,
        token=label,
        parts=" + ".join(parts).replace("+ −", "− "),
        total=total,
        output=cell(normalised),
        narrow=vectors["tokens"].shape[1],
        wide=vectors.get("output", vectors["tokens"]).shape[1],
    )


def vector_formula(vectors: Mapping[str, Tensor], scale: str, norm: str = "LayerNorm", biased: bool = True) -> str:
    total = SCALE_FORMULAS[scale] + " + ".join(term for name, term in EMBEDDING_TERMS.items() if name in vectors)
    steps = [] if _normalised(vectors) is None else [("s", total)]
    beta = r" + \beta" if biased and norm == "LayerNorm" else ""
    last = NORM_FORMULAS[norm] + beta if steps else total
    steps += [("n", last), ("x", "W n + b")] if _has_projection(vectors) else [("x", last)]
    return r" \qquad ".join(f"{name} = {value}" for name, value in steps)


def neighbours(token: str, found: Neighbours) -> Reading:
    tied = argmax_ties(found.similarities)
    if not any(found.similarities):
        template = "No row is nearest to “{token}”: the best cosine is 0, which is also what a row of zeros gets. "
    elif len(tied) > 1:
        template = "Several rows tie for nearest to “{token}”, “{nearest}” among them, at {best}; "
    else:
        template = "The row nearest to “{token}” is {nearest}, at {best}; "
    best, median = format_pair(found.similarities[0], found.median, 3)
    return reading(
        template
        + ("the median token is at {median}. " if any(found.similarities) else "")
        + "A token has this one row in every sentence: context comes later, in the layers.",
        token=token,
        nearest=found.tokens[0],
        best=best,
        median=median,
    )


def vocabulary_size(encoded: Encoded, vocabulary: Sequence[str], is_smallest: bool) -> Reading:
    tokens = count_words(encoded)[1]
    return reading(
        "With a vocabulary of {size}, your sentence "
        + ("takes {tokens}, or {each} for each word. " if tokens else "has only special tokens, and no word. ")
        + ("It has only single characters." if is_smallest else "Its newest piece is “{newest}”."),
        size=len(vocabulary),
        tokens=counted(tokens, "token"),
        each=number(tokens_per_word(encoded)),
        newest=vocabulary[-1],
    )
