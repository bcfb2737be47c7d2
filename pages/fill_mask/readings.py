"""The sentences and the formula of the Fill the mask page. A row holds a probability for each token."""

from torch import Tensor

from bertviz_core.analysis.fill_mask import Guess, best, pieces_of, standing
from bertviz_core.errors import quoted
from bertviz_core.model.config import Config
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.wording import Reading, activation_name, chance, counted, reading, require_finite


def formula(config: Config, writes: bool) -> str:
    table, meaning = ("E", "the token embeddings") if config.tie_embeddings else ("U", "an output matrix of its own")
    legend = rf"\\[0.6em] {table} \text{{: {meaning}}}"
    if writes:
        norm = "RMSNorm" if config.norm == "rms" else "LayerNorm"
        return rf"P(\text{{next token}}) = \mathrm{{softmax}}\big(\mathrm{{{norm}}}(h)\, {table}^\top\big){legend}"
    bias = "" if "head" in config.no_bias else " + b"
    bent = rf"\mathrm{{{activation_name(config.lm_head_activation or config.activation)}}}(h W{bias})"
    return rf"P(\text{{token}}) = \mathrm{{softmax}}\big(\mathrm{{LayerNorm}}({bent})\, {table}^\top + c\big){legend}"


def context(encoded: Encoded, position: int, before: int = 3, after: int = 6) -> str:
    """The tokens around a mask, which is drawn as a blank to tell it from any others."""
    left = encoded.labels[int(encoded.special[0]) : position]
    right = encoded.labels[position + 1 : len(encoded) - encoded.special[-1]]
    near = [*left[-before:], "___", *right[:after]]
    return " ".join(["…"] * (len(left) > before) + near + ["…"] * (len(right) > after)).replace(" ##", "")


def not_one_token(tokenizer: Tokenizer, word: str, spaced: bool) -> str:
    """What to say of a word that cannot be ranked whole."""
    tokens, named = [tokenizer.token(piece) for piece in pieces_of(tokenizer, word, spaced)], quoted(word, 30)
    if tokens[:1] == [tokenizer.special.unknown]:
        return f"This model's vocabulary cannot spell {named}, so it has no rank."
    if len(tokens) > 1:
        return f"A mask stands for one token and {named} has {len(tokens)}, so this ranks its first, “{tokens[0]}”."
    return ""


def _level_with(row: Tensor, token_id: int) -> int:
    """How many other tokens have the same probability."""
    require_finite(row)
    return int((row == row[token_id]).sum()) - 1


def _tie(row: Tensor, guess: Guess) -> str:
    others = _level_with(row, guess.token_id)
    return f" (tied with {counted(others, 'other')})" if others else ""


def top_guess(tokenizer: Tokenizer, row: Tensor, followed: int | None, mask: int | None = None) -> Reading:
    """`mask` is the mask's number, if there are several."""
    top = best(tokenizer, row, 1)[0]
    word = top if followed is None else standing(tokenizer, row, followed)
    template = f"For mask {mask}, the" if mask else "The"
    if _level_with(row, top.token_id) == len(row) - 1:
        template += " model has no favourite: each of its {size} tokens has probability {chance}."
    else:
        template += " top guess is “{top}”" + _tie(row, top) + ", with probability {chance}."
        if followed is not None:
            template += " “{word}” ranks {rank} of {size}" + _tie(row, word) + ", with {its}."
    return reading(
        template,
        top=top.token,
        chance=chance(top.probability),
        word=word.token,
        rank=f"{word.rank:,}",
        its=chance(word.probability),
        size=f"{len(row):,}",
    )


def side_name(revealed: int) -> str:
    return f"Left and {revealed} more" if revealed else "Left only"


def both_sides(tokenizer: Tokenizer, partial: Tensor, whole: Tensor, followed: int | None, revealed: int) -> Reading:
    blind, sighted = (best(tokenizer, row, 1)[0] for row in (partial, whole))
    watched = sighted.token_id if followed is None else followed
    before, after = (standing(tokenizer, row, watched) for row in (partial, whole))
    moves = (
        "stays at rank {after}"
        if before.rank == after.rank
        else "goes from rank {before}" + _tie(partial, before) + " to {after}"
    )
    return reading(
        f"{side_name(revealed)}, the model says “{{blind}}”{_tie(partial, blind)}; with both sides, "
        f"“{{sighted}}”{_tie(whole, sighted)}. “{{word}}” {moves}{_tie(whole, after)}. Left-only context "
        "is out of distribution for a model trained both ways, so this is no fair test of one-way models.",
        blind=blind.token,
        sighted=sighted.token,
        word=after.token,
        before=f"{before.rank:,}",
        after=f"{after.rank:,}",
    )


def by_layer(tokenizer: Tokenizer, rows: Tensor, followed: int | None) -> Reading:
    """`rows` are for the embeddings, and for each layer's output."""
    top = best(tokenizer, rows[-1], 1)[0]
    ranks = [standing(tokenizer, row, top.token_id).rank for row in rows]
    behind = [layer for layer, row in enumerate(rows) if ranks[layer] > 1 or _level_with(row, top.token_id)]
    if len(rows) - 1 in behind:
        template = "No guess leads in the end: “{word}” is first" + _tie(rows[-1], top) + ". "
    elif behind:
        template = "“{word}” starts at rank {rank}" + _tie(rows[0], top) + " and leads from {layer}. "
    else:
        template = "“{word}” leads from the input on. "
    first, last = (standing(tokenizer, row, top.token_id if followed is None else followed) for row in rows[[0, -1]])
    if last.rank > 1:
        template += (
            "“{followed}” starts and ends at rank {last}"
            if first.rank == last.rank
            else "“{followed}” goes from rank {first} to {last}"
        )
        template += _tie(rows[-1], last) + ". "
    return reading(
        template + "The part that guesses was trained on the last layer alone, so earlier rows are a rough reading.",
        word=top.token,
        rank=f"{ranks[0]:,}",
        layer=f"layer {max(behind, default=0) + 1}",
        followed=last.token,
        first=f"{first.rank:,}",
        last=f"{last.rank:,}",
    )


def beside_gpt(written: Tensor, top: Guess, its: Guess | None, whole: Tensor, watched: Guess) -> Reading:
    """`top` and `its` stand in GPT-2's row, `written`; `watched` stands in the row of the model that saw it all."""
    return reading(
        "From the left alone, GPT-2 says “{written}”"
        + _tie(written, top)
        + (" and ranks “{word}” {its}" + _tie(written, its) if its else ", and has no single token for “{word}”")
        + ". With both sides, the other model ranks it {rank}"
        + _tie(whole, watched)
        + ". The two models may also differ in size, vocabulary and training text.",
        written=top.token,
        word=watched.token,
        its=f"{its.rank:,}" if its else "",
        rank=f"{watched.rank:,}",
    )
