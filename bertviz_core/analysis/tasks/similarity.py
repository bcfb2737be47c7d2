"""How alike two texts are: the cosine of their pooled vectors, and the pairs of tokens that add up to it."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.checkpoints.loading import errors_named
from bertviz_core.checkpoints.pooling import MODES, Pooling
from bertviz_core.checkpoints.sbert import SbertConfig
from bertviz_core.errors import EmptyTextError, TextError, quoted
from bertviz_core.text.encoded import Encoded, unknown_notice
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.user_input import is_visible, validate_text
from bertviz_core.wording import listed

UNRELATED_SENTENCES = (  # on six subjects, so that few of them can be near any one text
    "The invoice is due on Friday.",
    "Basalt forms when lava cools.",
    "She tuned the cello twice.",
    "Add salt to the boiling water.",
    "The goalkeeper hurt his wrist.",
    "Our train leaves from platform two.",
)


@dataclass(frozen=True, eq=False)
class Similarity:
    texts: tuple[Encoded, Encoded]
    vectors: Tensor  # (2, width)
    pairs: Tensor  # (tokens of a, tokens of b); they sum to the score
    score: float  # the cosine
    measure: str  # what the folder asks for: "cosine", "dot", "euclidean" or "manhattan"
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Similarity: a cosine of {self.score:.4f}, from {' × '.join(map(str, self.pairs.shape))} pairs>"

    @property
    def own_score(self) -> float:
        """By the folder's `measure`. A distance counts as negative, so that higher is more alike."""
        a, b = self.vectors
        scores = {"dot": a @ b, "euclidean": -(a - b).norm(), "manhattan": -(a - b).abs().sum()}
        return float(scores.get(self.measure, self.score))

    @property
    def words(self) -> pd.DataFrame:
        """A row for each word: position, text ("a" or "b"), word, total. Each text's totals sum to the score."""
        sides = zip("ab", self.texts, (self.pairs.sum(dim=1), self.pairs.sum(dim=0)), strict=True)
        rows = [
            (pieces[0], side, word, total)
            for side, text, parts in sides
            for pieces, word, total in zip(
                text.word_positions, text.join_words(text.labels), text.word_totals(parts), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["position", "text", "word", "total"])

    def table(self) -> pd.DataFrame:
        """A row for each pair: position_a, token_a, position_b, token_b, part."""
        a, b = (
            pd.DataFrame({f"position_{side}": range(len(text)), f"token_{side}": text.labels})
            for side, text in zip("ab", self.texts, strict=True)
        )
        return a.merge(b, "cross").assign(part=self.pairs.flatten().numpy())


def sentence_config(model: LoadedModel, fetch: bool = True) -> SbertConfig:
    """What the model's folder says about comparing texts. A cached copy that lacks those files fetches them, once."""
    with errors_named(model.name, "cannot compare texts"):
        return model.sentence_files.read(fetch)


def is_embedding_model(model: LoadedModel) -> bool:
    """Whether it is made to embed texts: it has a pooling module, or no head. This downloads nothing."""
    network = model.network
    heads = (network.lm_head, network.nsp_head, network.sequence_head, network.token_head, network.qa_head)
    return model.sentence_files.lists_pooling or not any([*heads, network.decoder])


def pooling_for(model: LoadedModel) -> Pooling:
    """The model's own pooling. Otherwise the mean, or in a causal model the last token, which saw the whole text."""
    return sentence_config(model).pooling or Pooling(("lasttoken" if model.config.causal else "mean",))


def tokenizer_for(model: LoadedModel) -> Tokenizer:
    """A tokenizer that truncates at the folder's limit, and takes a typed [SEP] for an ordinary token."""
    tokenizer = copy.copy(model.tokenizer)
    tokenizer.truncate_at = min(sentence_config(model).max_seq_length or tokenizer.truncate_at, tokenizer.max_tokens)
    tokenizer.strips_special_tokens = False
    return tokenizer


def with_prompt(model: LoadedModel, text: str) -> str:
    """With the folder's prompt, and in lower case if it asks for that."""
    config = sentence_config(model)
    return (config.prompt + text).lower() if config.lower_case else config.prompt + text


def require_two_texts(*texts: str) -> None:
    if not all(is_visible(validate_text(text)) for text in texts):
        raise EmptyTextError("This compares two texts. Fill in both.")


def _prompt_tokens(model: LoadedModel) -> int:
    """The prompt's length in tokens, counting a leading special token and not a trailing one."""
    tokenizer, prompt = model.tokenizer, with_prompt(model, "")
    ids = tokenizer.pipeline.encode(prompt).ids if prompt else []
    return len(ids) - bool(ids and (ids[-1] in tokenizer.control_ids or ids[-1] in tokenizer.special_ids))


def token_contributions(model: LoadedModel, text: str) -> tuple[Encoded, Tensor]:
    """The text's tokens, and each one's part of its vector: (tokens, width), on the model's device."""
    encoded, pooling = tokenizer_for(model).encode(with_prompt(model, text), truncate=True), pooling_for(model)
    if (skipped := 0 if pooling.include_prompt else _prompt_tokens(model)) >= len(encoded):
        advice = "Shorten the prompt, or raise max_seq_length." if encoded.dropped else "Type a longer one."
        raise TextError(f"The model's prompt leaves no token of this text to pool. {advice}")
    hidden = model.observe([encoded], lambda name, tensor: tensor)[0]
    with errors_named(model.name, "cannot compare texts"):
        return encoded, pooling.parts(hidden, skipped)


def pair_contributions(a: Tensor, b: Tensor) -> Tensor:
    """cos(Σ aᵢ, Σ bⱼ) = Σᵢ Σⱼ aᵢ · bⱼ / (|Σ a| |Σ b|). A vector of zeros has a cosine of 0 with any other."""
    a, b = (parts / parts.sum(dim=0).norm().clamp(min=1e-12) for parts in (a, b))
    return a @ b.T


def _notes(model: LoadedModel, texts: tuple[Encoded, Encoded]) -> Iterator[str]:
    config = sentence_config(model)
    if config.pooling is None:
        pooled = MODES[pooling_for(model).modes[0]]
        yield (
            f"It states no pooling, so this takes {pooled}. Unless it was trained to compare texts, its cosines say "
            "little: unrelated texts can score high too."
            if model.sentence_files.folders
            else f"A model in memory brings no pooling, so this takes {pooled}. Load its folder to use its own."
        )
    if config.other_prompts and not config.prompt:
        prompts = listed([quoted(prompt, 60) for prompt in config.other_prompts])
        yield f"It offers prompts, and none by default. To use one, type it before a text: {prompts}."
    for name, text in zip(("First", "Second"), texts, strict=True):
        if text.dropped:
            yield f"{name} text: {text.truncation_notice[0].lower()}{text.truncation_notice[1:]}"
    if unread := unknown_notice(texts):
        yield unread


def similarity(model: LoadedModel, a: str, b: str) -> Similarity:
    require_two_texts(a, b)
    texts, parts = zip(*(token_contributions(model, text) for text in (a, b)), strict=True)
    pairs = model.check_finite(pair_contributions(*parts).cpu())
    vectors = torch.stack([part.sum(dim=0) for part in parts]).cpu()
    score = float(pairs.double().sum().clamp(-1, 1))
    return Similarity(texts, vectors, pairs, score, sentence_config(model).similarity_fn, tuple(_notes(model, texts)))


def unrelated_cosines(model: LoadedModel, text: str, other: str = "") -> pd.DataFrame:
    """The baseline: `text` against sentences on other subjects, but not itself or `other`. Columns: text, cosine."""
    others, own = [one for one in UNRELATED_SENTENCES if one not in (text, other)], token_contributions(model, text)[1]
    cosines = torch.stack([pair_contributions(own, token_contributions(model, one)[1]).sum() for one in others])
    return pd.DataFrame({"text": others, "cosine": model.check_finite(cosines.cpu()).clamp(-1, 1).numpy()})
