"""The picture's answer, as a question for the class."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from bertviz_core.analysis.question import WORD_TASKS, encode_for_task
from bertviz_core.analysis.tasks.fill_mask import has_leading_space
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.ui import predicting
from bertviz_core.ui.prediction import Prediction
from bertviz_core.wording import counted
from pages.model.overview_types import Outcome, Overview

NEXT_TOKEN_PHRASES = {"next-word": "to come next", "first-word": "to write next"}


def class_prediction(
    model: Model, overview: Overview, outcome: Outcome, cuts: int, get_probs: Callable[[], Tensor]
) -> Prediction | None:
    """`get_probs` gives every answer's probability. It runs only if a class guesses an answer that is not shown."""

    def other_label(name: str) -> float | None:
        labels = [] if overview.task == "next-sentence" else [label.lower() for label in model.config.labels]
        return float(get_probs()[labels.index(name.lower())]) if name.lower() in labels else None

    if overview.is_score or overview.task == "answer":
        return None
    top, prefix = [(one.name, one.value) for one in outcome.top], f"With {counted(cuts, 'link')} cut: " if cuts else ""
    if overview.task not in WORD_TASKS:
        tag = f"Which label will the model give {quoted(overview.tokens[overview.position], 60)}?"
        prompt = {"next-sentence": predicting.NSP_QUESTION, "tag": tag}.get(overview.task, predicting.LABEL_QUESTION)
        choice = predicting.of_label(prefix + prompt, top)
        return choice and replace(choice, value_of_other=other_label)
    if overview.task in NEXT_TOKEN_PHRASES:
        prompt = f"Which word does the model find likeliest {NEXT_TOKEN_PHRASES[overview.task]}?"
        spaced = overview.task == "next-word"
    else:
        masks = [at for at, token_id in enumerate(overview.ids) if token_id == model.tokenizer.mask_id]
        mask = f"mask {masks.index(overview.position) + 1}" if len(masks) > 1 else "the mask"
        prompt = f"Which word will the model put behind {mask}?"
        spaced = has_leading_space(
            encode_for_task(model, overview.task, overview.texts[0], "".join(overview.texts[1:])), overview.position
        )
    return predicting.of_word(
        prefix + prompt, top, model.tokenizer, lambda at: float(get_probs()[at]), spaced, overview.texts
    )
