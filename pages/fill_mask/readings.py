"""The sentences and the formula of the Fill the mask page."""

from torch import Tensor

from bertviz_core.analysis.tasks.fill_mask import TokenPrediction, prediction_for, token_ids_of, top_predictions
from bertviz_core.errors import quoted
from bertviz_core.model.config import Config
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.wording import Reading, activation_name, counted, format_prob, reading, require_finite


def formula(config: Config, is_generative: bool) -> str:
    table, meaning = ("E", "the token embeddings") if config.tie_embeddings else ("U", "an output matrix of its own")
    legend = rf"\\[0.6em] {table} \text{{: {meaning}}}"
    if is_generative:
        norm = "RMSNorm" if config.norm == "rms" else "LayerNorm"
        return rf"P(\text{{next token}}) = \mathrm{{softmax}}\big(\mathrm{{{norm}}}(h)\, {table}^\top\big){legend}"
    bias = "" if "head" in config.no_bias else " + b"
    activated = rf"\mathrm{{{activation_name(config.lm_head_activation or config.activation)}}}(h W{bias})"
    return (
        rf"P(\text{{token}}) = \mathrm{{softmax}}\big(\mathrm{{LayerNorm}}({activated})\, {table}^\top + c\big){legend}"
    )


def context(encoded: Encoded, position: int, before: int = 3, after: int = 6) -> str:
    """The tokens around a mask, which is drawn as a blank to tell it from any others."""
    left = encoded.labels[int(encoded.special[0]) : position]
    right = encoded.labels[position + 1 : len(encoded) - encoded.special[-1]]
    near = [*left[-before:], "___", *right[:after]]
    text = ("… " if len(left) > before else "") + " ".join(near) + (" …" if len(right) > after else "")
    return text.replace(" ##", "")


def multi_token_notice(tokenizer: Tokenizer, word: str, spaced: bool) -> str:
    """What to say of a word that cannot be ranked whole."""
    tokens, named = [tokenizer.token(piece) for piece in token_ids_of(tokenizer, word, spaced)], quoted(word, 30)
    if tokens[:1] == [tokenizer.special.unknown]:
        return f"This model's vocabulary cannot spell {named}, so it has no rank."
    if len(tokens) > 1:
        return f"A mask stands for one token and {named} has {len(tokens)}, so this ranks its first, “{tokens[0]}”."
    return ""


def _count_ties(probs: Tensor, token_id: int) -> int:
    """How many other tokens have the same probability."""
    require_finite(probs)
    return int((probs == probs[token_id]).sum()) - 1


def _tie_note(probs: Tensor, guess: TokenPrediction) -> str:
    others = _count_ties(probs, guess.token_id)
    return f" (tied with {counted(others, 'other')})" if others else ""


def top_prediction(tokenizer: Tokenizer, probs: Tensor, tracked: int | None, mask: int | None = None) -> Reading:
    """`mask` is the mask's number, if there are several."""
    top = top_predictions(tokenizer, probs, 1)[0]
    word = top if tracked is None else prediction_for(tokenizer, probs, tracked)
    template = f"For mask {mask}, the" if mask else "The"
    if _count_ties(probs, top.token_id) == len(probs) - 1:
        template += " model has no favourite: each of its {size} tokens has probability {chance}."
    else:
        template += " top prediction is “{top}”" + _tie_note(probs, top) + ", with probability {chance}."
        if tracked is not None:
            template += " “{word}” ranks {rank} of {size}" + _tie_note(probs, word) + ", with {its}."
    return reading(
        template,
        top=top.token,
        chance=format_prob(top.probability),
        word=word.token,
        rank=f"{word.rank:,}",
        its=format_prob(word.probability),
        size=f"{len(probs):,}",
    )


def side_name(revealed: int) -> str:
    return f"Left and {revealed} more" if revealed else "Left only"


def both_sides(tokenizer: Tokenizer, partial: Tensor, whole: Tensor, tracked: int | None, revealed: int) -> Reading:
    left_top, whole_top = (top_predictions(tokenizer, probs, 1)[0] for probs in (partial, whole))
    watched = whole_top.token_id if tracked is None else tracked
    before, after = (prediction_for(tokenizer, probs, watched) for probs in (partial, whole))
    moves = (
        "stays at rank {after}"
        if before.rank == after.rank
        else "goes from rank {before}" + _tie_note(partial, before) + " to {after}"
    )
    return reading(
        f"{side_name(revealed)}, the model says “{{left}}”{_tie_note(partial, left_top)}; with both sides, "
        f"“{{whole}}”{_tie_note(whole, whole_top)}. “{{word}}” {moves}{_tie_note(whole, after)}. Left-only context "
        "is out of distribution for a model trained both ways, so this is no fair test of one-way models.",
        left=left_top.token,
        whole=whole_top.token,
        word=after.token,
        before=f"{before.rank:,}",
        after=f"{after.rank:,}",
    )


def logit_lens(tokenizer: Tokenizer, layer_probs: Tensor, tracked: int | None) -> Reading:
    """`layer_probs` has a row for the embeddings, and one for each layer's output."""
    top = top_predictions(tokenizer, layer_probs[-1], 1)[0]
    ranks = [prediction_for(tokenizer, probs, top.token_id).rank for probs in layer_probs]
    behind = [layer for layer, probs in enumerate(layer_probs) if ranks[layer] > 1 or _count_ties(probs, top.token_id)]
    if len(layer_probs) - 1 in behind:
        template = "No prediction leads in the end: “{word}” is first" + _tie_note(layer_probs[-1], top) + ". "
    elif behind:
        template = "“{word}” starts at rank {rank}" + _tie_note(layer_probs[0], top) + " and leads from {layer}. "
    else:
        template = "“{word}” leads from the input on. "
    first, last = (
        prediction_for(tokenizer, probs, top.token_id if tracked is None else tracked) for probs in layer_probs[[0, -1]]
    )
    if last.rank > 1:
        template += (
            "“{tracked}” starts and ends at rank {last}"
            if first.rank == last.rank
            else "“{tracked}” goes from rank {first} to {last}"
        )
        template += _tie_note(layer_probs[-1], last) + ". "
    return reading(
        template + "The LM head was trained on the last layer alone, so earlier rows are a rough reading.",
        word=top.token,
        rank=f"{ranks[0]:,}",
        layer=f"layer {max(behind, default=0) + 1}",
        tracked=last.token,
        first=f"{first.rank:,}",
        last=f"{last.rank:,}",
    )


def beside_gpt(
    gpt_probs: Tensor,
    top: TokenPrediction,
    gpt_guess: TokenPrediction | None,
    whole: Tensor,
    watched: TokenPrediction,
    pieces: int = 1,
) -> Reading:
    """`top` and `gpt_guess` come from `gpt_probs`, and `watched` from `whole`, the bidirectional model's.

    `pieces` is the number of tokens in which GPT-2 spells the watched word.
    """
    if not gpt_guess:
        standing = ", and cannot spell “{word}”"
    elif pieces > 1:
        standing = ". It spells “{word}” in {pieces} tokens, together of probability {prob}, which would rank {its}"
    else:
        standing = " and ranks “{word}” {its}" + _tie_note(gpt_probs, gpt_guess)
    return reading(
        "From the left alone, GPT-2 says “{written}”"
        + _tie_note(gpt_probs, top)
        + standing
        + ". With both sides, the other model ranks it {rank}"
        + _tie_note(whole, watched)
        + ". The two models may also differ in size, vocabulary and training text.",
        written=top.token,
        word=watched.token,
        pieces=pieces,
        prob=format_prob(gpt_guess.probability) if gpt_guess else "",
        its=f"{gpt_guess.rank:,}" if gpt_guess else "",
        rank=f"{watched.rank:,}",
    )
