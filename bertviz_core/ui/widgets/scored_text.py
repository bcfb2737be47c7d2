"""Scores shown on the text itself: it runs and wraps as it was typed, and each word is tinted by its score."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import format_prob, number

SCRIPT = Path(__file__).with_name("web") / "scored_text.js"
MAX_TINT = 0.46  # beyond this, the text on it has less contrast than WCAG asks for
MAX_PRINTED_SCORES = 3  # a text's largest scores are printed under their words
MIN_LETTERS_APART = 9  # printed scores that are nearer than this could overlap


@dataclass(frozen=True)
class ColourScale:
    """From 0 to `limit`, or with a `negative` colour from −`limit`."""

    title: str  # what a score is
    limit: float
    positive: str
    negative: str = ""

    @classmethod
    def signed(cls, title: str, scores: Iterable[float], palette: Palette) -> Self:
        return cls(title, max_magnitude(scores), palette.signed[-1], palette.signed[0])

    def tint(self, score: float, strongest: float = MAX_TINT) -> str:
        opacity = strongest * min(1, abs(score) / self.limit) if self.limit else 0
        return f"{self.negative if score < 0 and self.negative else self.positive}{round(255 * opacity):02x}"

    def format(self, score: float) -> str:
        if not self.negative:
            return format_prob(score) if self.limit == 1 else number(score, 3)
        return ("+" if score > 0 else "") + number(score, 3)


@dataclass(frozen=True)
class ScoredWord:
    text: str  # as it was typed, or the name of a token that has no letters of its own, such as [CLS]
    before: str  # what stands between it and the word before
    label: str  # as the model reads it
    segment: int
    is_typed: bool
    score: float = math.nan  # NaN if it has none
    scale: ColourScale | None = None
    details: Sequence[str] = ()  # further lines for its hover
    tag: str = ""  # a small label after it
    chosen: bool = False
    continues: bool = False  # it forms one span with the word before, as in a name of two words

    @property
    def is_scored(self) -> bool:
        return self.scale is not None and not math.isnan(self.score)


def max_magnitude(scores: Iterable[float]) -> float:
    return max((abs(score) for score in scores if not math.isnan(score)), default=0)


def words_of(
    encoded: Encoded, scores: Iterable[float] | None = None, scale: ColourScale | None = None
) -> list[ScoredWord]:
    """One for each of `encoded.word_positions`, as are `scores`."""
    words: list[ScoredWord] = []
    read: dict[int, int] = {}  # how far each text has been taken
    labels = encoded.join_words(encoded.labels)
    scores = [math.nan] * len(labels) if scores is None else scores
    for (first, *_), (start, end), label, score in zip(
        encoded.word_positions, encoded.word_spans, labels, scores, strict=True
    ):
        segment = encoded.segments[first]
        if start == end:
            words.append(ScoredWord(label, "", label, segment, False, score, scale))
            continue
        text = encoded.texts[segment]
        before = text[read.get(segment, start) : start] if segment in read or not read else "\n"
        words.append(ScoredWord(text[start:end], before, label, segment, True, score, scale))
        read[segment] = end
    return words


def scored_text(
    view: View,
    texts: Mapping[str, Sequence[ScoredWord]] | Sequence[tuple[str, Sequence[ScoredWord]]],
    key: str,
    title: str,
    numbered: int = MAX_PRINTED_SCORES,
    caption: str = "",
    compact: bool = False,
) -> None:
    """One picture of texts by their names, or in pairs if names may repeat. A lone text's name may be empty.

    Texts that share their scales have one legend; otherwise each has its own, under its name.
    A `compact` picture is a list in small type, for many texts with short names.
    """
    named = texts.items() if isinstance(texts, Mapping) else texts
    shown = [(name, [word for word in words if word.is_typed or word.is_scored]) for name, words in named]
    scales = [list(dict.fromkeys(word.scale for word in words if word.scale)) for _, words in shown]
    shared = all(own == scales[0] for own in scales)
    data = {
        "title": title,
        "texts": [
            {"name": name, "words": _words_json(words, numbered), "scales": [] if shared else list(map(_legend, own))}
            for (name, words), own in zip(shown, scales, strict=True)
        ],
        "scales": list(map(_legend, scales[0])) if shared else [],
        "caption": caption,
        "compact": compact,
        "chosen": view.palette.chosen,
    }
    view.picture(SCRIPT, data, title, f"text_{key}")


def _legend(scale: ColourScale) -> dict[str, Any]:
    low = -scale.limit if scale.negative else 0
    high = number(scale.limit, 0 if scale.limit in (0, 1) else 2 if scale.limit >= 0.1 else 3)
    return {
        "title": scale.title,
        "low": f"−{high}" if low else "0",
        "high": f"+{high}" if low else high,
        "colours": [scale.tint(low + (scale.limit - low) * step / 8) for step in range(9)],
        "underline": scale.negative if low else "",
    }


def _printed_indices(words: Sequence[ScoredWord], most: int) -> list[int]:
    """The words whose scores are printed: the strongest, as far as they have room and are not faint."""
    sizes = {
        at: abs(word.score) for at, word in enumerate(words) if word.scale and abs(word.score) > word.scale.limit / 5
    }
    middles, length = [], 0
    for word in words:
        length += len(word.before) + len(word.text)
        middles.append(length - len(word.text) / 2)
    chosen: list[int] = []
    for at in sorted(sizes, key=lambda at: -sizes[at])[:most]:
        if all(abs(middles[at] - middles[other]) >= MIN_LETTERS_APART for other in chosen):
            chosen.append(at)
    return chosen


def _words_json(words: Sequence[ScoredWord], numbered: int) -> list[dict[str, Any]]:
    printed, drawn = _printed_indices(words, numbered), []
    for at, word in enumerate(words):
        look: dict[str, Any] = {"hover": [word.label, *word.details]}
        if word.scale and word.is_scored:
            scale, written = word.scale, word.scale.format(word.score)
            look["hover"].insert(1, f"{scale.title}: {written}")
            look["fill"] = scale.tint(word.score)
            look["underline"] = scale.tint(word.score, 1) if word.score < 0 else ""
            look["number"] = written if at in printed else ""
        look |= {"added": not word.is_typed, "tag": word.tag, "chosen": word.chosen, "continues": word.continues}
        before = word.before if at else ""
        drawn.append({"text": word.text, "before": before} | {name: one for name, one in look.items() if one})
    return drawn
