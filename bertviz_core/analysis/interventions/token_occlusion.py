"""Occlusion by changing the ids alone, so that it works for a bridged model too."""

import math
from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.interventions.word_attribution import occludable_tokens, occlusion_drops, word_table
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.question import Question, output_kind, target_score
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.encoded import Encoded


def token_baseline(model: LoadedModel) -> str:
    """Each token of an occluded word becomes the mask token. Without one, the word is deleted."""
    return "delete" if model.tokenizer.mask_id is None else "mask"


def _score_without(model: LoadedModel, question: Question, encoded: Encoded, positions: list[int]) -> Tensor:
    if (mask_id := model.tokenizer.mask_id) is not None:
        encoded = replace(encoded, ids=[mask_id if at in positions else one for at, one in enumerate(encoded.ids)])
    else:
        kept = [at for at in range(len(encoded)) if at not in positions]
        encoded = replace(encoded, ids=[encoded.ids[at] for at in kept], segments=[encoded.segments[at] for at in kept])
        question = question._replace(position=max(0, sum(at <= question.position for at in kept) - 1))
    return target_score(model, question, model.run([encoded])[:, question.rows])[0].cpu().double()


@torch.no_grad()
def token_occlusion(
    model: LoadedModel,
    question: Question,
    measure: str | None = None,
    blank: str | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """A row per word: position, word, compared, occlusion."""
    if blank not in (None, baseline := token_baseline(model)):
        raise ExplorerError(f"For a bridged model like this one, the blank must be {baseline}, not {quoted(blank)}.")
    if baseline == "delete" and question.task in ("tag", "answer"):  # the token that is asked about could vanish
        model.require_native()
    measure, encoded = output_kind(model, question).resolve_measure(measure), question.encode(model)
    occludable, table = occludable_tokens(question, encoded), word_table(model, question)
    words = [[at for at in word if occludable[at]] for word in encoded.word_positions]
    if baseline == "delete":  # something must be left to read
        table["compared"] &= pd.Series(map(len, words)) < len(encoded) - len(question.rest)
    variants = [[], *(word for word, compared in zip(words, table.compared, strict=True) if compared)]
    odds = []
    for done, positions in enumerate(variants):
        progress(done, len(variants))
        odds.append(_score_without(model, question, encoded, positions))
    table["occlusion"] = math.nan
    table.loc[table.compared, "occlusion"] = occlusion_drops(model.check_finite(torch.stack(odds)), measure).numpy()
    return table
