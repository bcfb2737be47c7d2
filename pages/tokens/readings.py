"""The sentences and the formula of the Tokens lesson."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from bertviz_core.analysis.input_vectors import Neighbours, summand_lengths
from bertviz_core.analysis.pieces import Search, count_words, tokens_per_word
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import Reading, counted, leaders, number, reading, told_apart

FACTORS = {"none": "", "sqrt": r"\sqrt{d} \, ", "inverse-sqrt": r"\tfrac{1}{\sqrt{d}} \, "}


def pieces(encoded: Encoded, token: int, word: str, searches: Sequence[Search], byte_level: bool) -> Reading:
    """`word` is the chosen token's, normalised, and `searches` is how WordPiece found its pieces."""
    found = [encoded.tokens[position] for position in encoded.word_positions[encoded.words[token]]]
    if not word:
        template = "{word} is no word: the tokenizer adds it, to open the input or to end a segment."
    elif byte_level:
        template = "{word} becomes {pieces}. This tokenizer has no longest-match search: it merges bytes, pair by pair."
    elif not searches:
        template = (
            "{word} becomes {pieces} with no search: it is an added token or too long, or this tokenizer is no "
            "WordPiece."
        )
    elif searches[-1].token_id is None:
        template = "For part of {word} no piece fits, so the whole word becomes {pieces}."
    elif len(searches) == 1:
        template = "{word} is in the vocabulary, so it stays whole."
    else:
        template = (
            "{word} is not in the vocabulary, so it is cut at each longest match: {pieces} (## continues a word)."
        )
    template += " Click another piece." * (len(encoded.word_positions) > 1)
    return reading(template, word=word[:40] or encoded.labels[token], pieces=" + ".join(found))


def cuts(found: Mapping[str, Sequence[str | None]]) -> Reading:
    lost = {name: tokens.count(None) for name, tokens in found.items()}
    return reading(
        ("Whole words lose {lost} of {words}" if lost["words"] else "Whole words lose nothing of this text")
        + (", and pieces lose {missing}. " if lost["pieces"] else ", and pieces lose nothing. ")
        + "If every token looks at every token, a head has {by_letter} to work out with letters, and {by_piece} with "
        "pieces.",
        lost=f"{lost['words']:,}",
        missing=f"{lost['pieces']:,}",
        words=f"{len(found['words']):,}",
        by_letter=counted(len(found["letters"]) ** 2, "link"),
        by_piece=f"{len(found['pieces']) ** 2:,}",
    )


def vector_sum(
    vectors: Mapping[str, Tensor], label: str, token: int, dimension: int, scale: str, one_segment: bool
) -> Reading:
    """`vectors` holds only the steps that the model has. With `one_segment`, both sentences get segment 0."""
    cell = {name: number(values[token, dimension].item(), 3) for name, values in vectors.items()}
    lengths = summand_lengths(dict(vectors), token)
    template = "In dimension {dimension} of {token}: {parts} ≈ {total}"
    template += (
        ", which LayerNorm turns into {output}. " if "output" in cell else ". This model has no LayerNorm here. "
    )
    template += "Its token vector has length {own}, and its position vector {place}."
    if "segments" not in vectors:
        template += " It has no segment vectors."
    elif one_segment:
        template += " It uses one segment vector for both sentences."
    return reading(
        template + ("" if scale == "none" else " This model was not trained with that scale."),
        own=number(lengths["tokens"], 3),
        place=number(lengths["positions"], 3),
        dimension=dimension,
        token=label,
        parts=" + ".join(cell[name] for name in lengths).replace("+ −", "− "),
        total=cell["sum"],
        output=cell.get("output"),
    )


def vector_formula(vectors: Mapping[str, Tensor], scale: str) -> str:
    total = FACTORS[scale] + r"T_{\text{id}} + P_{\text{position}}" + r" + S_{\text{segment}}" * ("segments" in vectors)
    if "output" not in vectors:
        return f"x = {total}"
    norm = r"\gamma \odot \frac{s - \mathrm{mean}(s)}{\sqrt{\mathrm{var}(s) + \epsilon}} + \beta"
    return rf"s = {total} \qquad x = {norm}"


def nearest(token: str, found: Neighbours) -> Reading:
    tied = leaders(found.similarities)
    if not any(found.similarities):
        template = "No row is nearest to {token}: the best cosine is 0, which is also what a row of zeros gets. "
    elif len(tied) > 1:
        template = "Several rows tie for nearest to {token}, {nearest} among them, at {best}; "
    else:
        template = "The row nearest to {token} is {nearest}, at {best}; "
    best, median = told_apart(found.similarities[0], found.median, 3)
    return reading(
        template
        + "the median token is at {median}. " * any(found.similarities)
        + "A token has this one row in every sentence: context comes later, in the layers.",
        token=token,
        nearest=found.tokens[0],
        best=best,
        median=median,
    )


def vocabulary_size(own: Encoded, vocabulary: Sequence[str], is_smallest: bool) -> Reading:
    tokens = count_words(own)[1]
    return reading(
        "With a vocabulary of {size}, your sentence "
        + ("takes {tokens}, or {each} for each word. " if tokens else "has only special tokens, and no word. ")
        + ("It has only single characters." if is_smallest else "Its newest piece is {newest}."),
        size=len(vocabulary),
        tokens=counted(tokens, "token"),
        each=number(tokens_per_word(own)),
        newest=vocabulary[-1],
    )
