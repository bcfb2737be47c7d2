"""The picture's answer, as a question for the class."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from bertviz_core.analysis.fill_mask import is_spaced
from bertviz_core.analysis.overview import Outcome, Overview
from bertviz_core.analysis.question import WORD_TASKS, read
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.ui import predicting
from bertviz_core.ui.prediction import Prediction
from bertviz_core.wording import counted

NO_MASK = {"next-word": "to come next", "first-word": "to start its answer"}


def prediction(
    model: Model, found: Overview, now: Outcome, cuts: int, answers: Callable[[], Tensor]
) -> Prediction | None:
    """`answers` gives every answer's probability. It is called only for one that a class has guessed."""

    def other_label(name: str) -> float | None:
        labels = [label.lower() for label in model.config.labels] * (found.task != "next-sentence")
        return float(answers()[labels.index(name.lower())]) if name.lower() in labels else None

    if found.is_score or found.task == "answer":
        return None
    top, start = [(one.name, one.value) for one in now.top], f"With {counted(cuts, 'link')} cut: " * bool(cuts)
    if found.task not in WORD_TASKS:
        tag = f"Which label will the model give {quoted(found.tokens[found.position], 60)}?"
        asked = {"next-sentence": predicting.VERDICT, "tag": tag}.get(found.task, predicting.LABEL)
        among = predicting.label(start + asked, top)
        return among and replace(among, other=other_label)
    if found.task in NO_MASK:
        asked = f"Which word does the model find likeliest {NO_MASK[found.task]}?"
        spaced = found.task == "next-word"
    else:
        masks = [at for at, token_id in enumerate(found.ids) if token_id == model.tokenizer.mask_id]
        mask = f"mask {masks.index(found.position) + 1}" if len(masks) > 1 else "the mask"
        asked = f"Which word will the model put behind {mask}?"
        spaced = is_spaced(read(model, found.task, found.texts[0], "".join(found.texts[1:])), found.position)
    return predicting.word(start + asked, top, model.tokenizer, lambda at: float(answers()[at]), spaced, found.texts)
