"""The student's result beside the right one. These functions run in the queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.tasks.fill_mask import mask_probs
from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.exercises.calls import Call, perform
from bertviz_core.exercises.checker import Verdict, lent_to
from bertviz_core.exercises.finales import copy_finale, fill_mask_finale, masked_sentence
from bertviz_core.exercises.results import differs, wrong_form
from bertviz_core.exercises.sandbox import CodeError
from bertviz_core.exercises.weights import bert_sizes
from bertviz_core.exercises.workbench import CheckedWork
from bertviz_core.server.cache import KeyedArgument
from pages.build.samples import COPY_SEED, OUTCOMES, Axes, Sample, Samples, masking_outcomes, trained_copier

TOP_WORDS = 5

Work = KeyedArgument[CheckedWork] | None
MaskedSentence = Sequence[tuple[str, str, str]]  # for each token: as the model gets it, its label, and its outcome


@dataclass(frozen=True)
class Comparison:
    about: str
    axes: Axes
    right: Tensor
    yours: Tensor | None = None
    problem: str = ""  # why the student's code gave nothing to draw
    verdict: Verdict | None = None  # of a finale that was run
    sentences: Sequence[MaskedSentence] = ()  # of mask_tokens: one of the right draws, and one of the student's


def _masked_sentence(model: Model, call: Call, inputs: Tensor, labels: Tensor) -> MaskedSentence:
    """The first of the draws that show the most kinds of outcome. One that touches a special token comes before all."""

    def token(token_id: int) -> str:
        return model.tokenizer.token(token_id) if 0 <= token_id < call.args["vocab_size"] else f"id {token_id}"

    outcomes = masking_outcomes(call.args["ids"], call.args["mask_id"], inputs, labels)
    touches_special = (outcomes.any(dim=0) & call.args["special"]).any(dim=1)
    draw = int((outcomes.any(dim=2).sum(dim=0) + len(OUTCOMES) * touches_special).argmax())
    kinds = [OUTCOMES[flags.index(True)] if any(flags) else "" for flags in outcomes[:, draw].T.tolist()]
    pairs = zip(inputs[draw].tolist(), labels[draw].tolist(), kinds, strict=True)
    return [(token(given), "" if label == -100 else token(label), kind) for given, label, kind in pairs]


def _student_results(work: CheckedWork, name: str, calls: Sequence[Call], right: Sequence[Any]) -> list[Any]:
    lent = lent_to(name, work.report.verdicts)
    results = [work.workbench.sandbox.run(work.submission, call, lent) for call in calls]
    for got, expected in zip(results, right, strict=True):
        if problem := wrong_form(name, got, expected):
            raise CodeError(problem)
    return results


def _shows_a_bug(name: str, comparison: Comparison) -> bool:
    yours = comparison.yours
    return bool(comparison.problem or (yours is not None and differs(name, yours, comparison.right).any()))


def _compare_on(sample: Sample, model: Model, name: str, work: Work) -> Comparison:
    right, yours, problem = [perform(vars(bert), call) for call in sample.calls], None, ""
    try:
        yours = _student_results(work.value, name, sample.calls, right) if work else None
    except CodeError as error:
        problem = str(error)
    pictures = [
        Comparison(
            sample.about,
            axes,
            model.check_finite(read(*right).float()),
            read(*yours).float() if yours else None,
            problem,
        )
        for axes, read in sample.pictures
    ]
    if name != "mask_tokens":
        return next((one for one in pictures if _shows_a_bug(name, one)), pictures[0])
    sentences = [_masked_sentence(model, sample.calls[0], *results[0]) for results in (right, yours) if results]
    return replace(pictures[0], sentences=sentences)


def compare(model: Model, name: str, text: str, layer: int, head: int, work: Work) -> Comparison:
    """Code that fails is drawn on the first input that shows its bug."""
    plain, *variants = getattr(Samples(model, text, layer, head), name)().with_variants()
    first = _compare_on(plain, model, name, work)
    if not work or work.value.report.verdicts[name].passed or _shows_a_bug(name, first):
        return first
    others = (_compare_on(sample, model, name, work) for sample in variants)
    return next((one for one in others if _shows_a_bug(name, one)), first)


def compare_answers(model: Model, text: str, work: Work, progress: Progress) -> Comparison:
    bert_sizes(model)
    (encoded, position), verdict, yours = masked_sentence(model, text), None, None
    right = mask_probs(model, encoded, [position])[0]
    words = right.topk(TOP_WORDS).indices.tolist()
    if work:
        sandbox, submission = work.value.workbench.finale_sandbox, work.value.submission
        verdict, yours = fill_mask_finale(sandbox, submission, model, text, partial(progress, 0, 0))
        words += [] if yours is None or int(yours.argmax()) in words else [int(yours.argmax())]
    axes = Axes("bars", "probability", "word", columns=[model.tokenizer.token(word) for word in words])
    about = "All of the model's weights, and its likeliest words for the first mask."
    return Comparison(about, axes, right[words], None if yours is None else yours[words], verdict=verdict)


def compare_training(work: Work, progress: Progress) -> Comparison:
    verdict, yours = None, None
    if work:
        sandbox, submission = work.value.workbench.finale_sandbox, work.value.submission
        verdict, yours = copy_finale(sandbox, submission, COPY_SEED, partial(progress, 0, 0))
    about = "Both start from the same weights, and get the same batches. Rounding alone can part two right curves."
    return Comparison(about, Axes("curve", "loss", "step"), torch.clone(trained_copier()[0]), yours, verdict=verdict)
