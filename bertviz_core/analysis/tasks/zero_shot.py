"""Zero-shot classification, as in transformers' pipeline: each label becomes a hypothesis for an NLI model to judge."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import log_odds
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.classification import label_logits, leave_one_word_out, require_classifier
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.user_input import is_visible, validate_text
from bertviz_core.wording import listed

TEMPLATE = "This example is {}."


class ZeroShotRequest(NamedTuple):
    text: str
    labels: tuple[str, ...]
    hypothesis_template: str = TEMPLATE
    multi_label: bool = False

    @property
    def hypotheses(self) -> list[str]:
        return [self.hypothesis_template.replace("{}", label) for label in self.labels]

    @property
    def judges_each_alone(self) -> bool:
        return self.multi_label or len(self.labels) == 1


def parse_labels(labels: str | Sequence[str]) -> tuple[str, ...]:
    """A list, or one text with commas. A label that is given twice counts once."""
    given = labels.split(",") if isinstance(labels, str) else labels
    return tuple(dict.fromkeys(label.strip() for label in map(validate_text, given) if is_visible(label)))


def entailment_id(model: LoadedModel) -> int | None:
    """None unless it is a classifier for natural language inference (NLI), which names one label "entailment"."""
    labels = model.config.labels if model.network.sequence_head and len(model.config.labels) > 1 else ()
    return next((index for index, label in enumerate(labels) if label.lower().startswith("entail")), None)


def encode_pairs(model: LoadedModel, request: ZeroShotRequest) -> list[Encoded]:
    """The text with each hypothesis. A text that is too long is cut, and a hypothesis never is."""
    require_classifier(model)
    if entailment_id(model) is None:
        raise MissingHeadError(
            f"{model.name} is no NLI model: its labels are {listed(model.config.labels)}, and none is “entailment”."
        )
    if not request.labels:
        raise EmptyTextError("There are no labels yet. Give some, with commas between them.")
    if "{}" not in validate_text(request.hypothesis_template):
        raise ExplorerError(f"The hypothesis needs {{}} where the label goes, as in {quoted(TEMPLATE)}")
    tokenizer = model.tokenizer
    tokenizer.encode(request.text, truncate=True)  # refuses an empty text, whose place a hypothesis would take
    for hypothesis in request.hypotheses:
        if len(tokenizer.encode(hypothesis, truncate=True)) >= tokenizer.truncate_at // 2:
            raise TextError(f"The hypothesis {quoted(hypothesis)} leaves too little room for the text. Shorten it.")
    return [tokenizer.encode(request.text, hypothesis, truncate=True) for hypothesis in request.hypotheses]


def label_log_odds(model: LoadedModel, request: ZeroShotRequest, logits: Tensor) -> Tensor:
    """(..., labels, NLI classes) to (..., labels). The labels compete, or else each does with its own contradiction."""
    entailment = entailment_id(model)
    entailed = logits.double()[..., entailment]
    if request.judges_each_alone:
        return entailed - logits[..., -1 if entailment == 0 else 0]
    return torch.stack([log_odds(entailed, label) for label in range(len(request.labels))], dim=-1)


def _truncation_notice(pairs: Sequence[Encoded]) -> str:
    return max(pairs, key=lambda pair: pair.dropped).truncation_notice


def zero_shot(
    model: LoadedModel, request: ZeroShotRequest, progress: Progress = no_progress
) -> tuple[pd.DataFrame, str]:
    """Highest first: label, hypothesis, probability. Also what was cut off the text, if anything."""
    pairs = encode_pairs(model, request)
    odds = label_log_odds(model, request, label_logits(model, pairs, progress))
    table = pd.DataFrame(
        {"label": request.labels, "hypothesis": request.hypotheses, "probability": odds.sigmoid().numpy()}
    )
    return table.iloc[odds.argsort(descending=True, stable=True).numpy()].reset_index(drop=True), _truncation_notice(
        pairs
    )


def zero_shot_words(
    model: LoadedModel, request: ZeroShotRequest, progress: Progress = no_progress
) -> tuple[pd.DataFrame, str]:
    """A row for each word of the text and each label: position, word, label, and the fall in its log-odds."""
    pairs = encode_pairs(model, request)
    shortened = [[one for one in leave_one_word_out(pair) if not pair.segments[one[0]]] for pair in pairs]
    words = list(zip(*shortened, strict=False))  # of a text that was cut, those that every pair has
    inputs = [*pairs, *(shorter for word in words for _, _, shorter in word)]
    odds = label_log_odds(model, request, label_logits(model, inputs, progress).unflatten(0, (-1, len(pairs))))
    rows = [(*word[0][:2], label) for word in words for label in request.labels]
    falls = (odds[0] - odds[1:]).flatten().numpy()
    return pd.DataFrame(rows, columns=["position", "word", "label"]).assign(fall=falls), _truncation_notice(pairs)
