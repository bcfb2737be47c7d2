"""One exercise's verdict, picture and hint. A notebook's check draws the same."""

from dataclasses import replace

from bertviz_core.analysis.examples import THIRSTY
from bertviz_core.exercises.catalogue import EXERCISES, Exercise
from bertviz_core.exercises.checker import Verdict
from bertviz_core.exercises.finales import LISBON
from bertviz_core.exercises.workbench import CheckedWork
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.example import Example
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.selection import selected_head
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, single_sentence
from bertviz_core.wording import reading
from pages.build import figures
from pages.build.comparisons import Comparison, MaskedSentence, Work, compare, compare_answers, compare_training
from pages.build.readings import read_comparison

WITHOUT_TEXT = ("sinusoidal_positions", "train_step", "greedy_decode", "EncoderDecoder")
IN_A_LAYER = ("attention", "MultiHeadAttention", "FeedForward", "Block", "DecoderBlock")
WITH_A_MASK = ("PretrainingHeads", "Bert")


def _show_verdict(view: View, verdict: Verdict) -> None:
    """The message may quote the student's code, so it is a value and no template."""
    with view.group(f"verdict_{verdict.status.replace(' ', '_')}"):
        view.read(reading("{message}", message=verdict.message))


def _runnable(exercise: Exercise, work: CheckedWork | None) -> Work:
    """The student's work, if there is any use in running it for a picture."""
    if not work or (verdict := work.report.verdicts[exercise.name]).was_stopped or verdict.status == "not started":
        return None
    if exercise.finale and not all(work.report.verdicts[name].passed for name in exercise.uses):
        return None
    return KeyedArgument(work, work.key)


def _comparison(view: View, exercise: Exercise, work: Work) -> Comparison:
    name = exercise.name
    if name == "EncoderDecoder":
        return view.compute_long("Training on the copy task", compare_training, work)
    text = THIRSTY.text
    if name not in WITHOUT_TEXT:
        text = single_sentence(view, Example("", LISBON) if name in WITH_A_MASK else THIRSTY)
        refuse_if_too_long(text)
    model = current_model(view)
    if name == "Bert":
        return view.compute_long("Running BERT", compare_answers, model, text, work)
    layer, head = selected_head(view, model) if name in IN_A_LAYER else (1, 1)
    if name in IN_A_LAYER:
        with view.further_settings():
            view.slider("Layer", "layer", layer, 1, model.config.layers)
            if name == "attention":
                view.slider("Head", "head", head, 1, model.config.heads)
    return view.compute(compare, model, name, text, layer, head, work)


def _masked_chips(view: View, sentence: MaskedSentence, title: str, key: str) -> None:
    palette = view.palette
    colours = {"[MASK]": palette.masked, "random": palette.random, "kept": palette.kept, "no label": palette.chosen}
    view.caption(f"{title}, with each token's label under it:")
    row = [Chip(token, kind or " ", label or "-100", colours.get(kind, "")) for token, label, kind in sentence]
    chips(view, row, key, title)


def _charts(view: View, exercise: Exercise, comparison: Comparison) -> None:
    drawn = figures.figures(comparison, view.palette)
    for column, (title, figure) in zip(view.columns(*[1] * max(2, len(drawn))), drawn.items(), strict=False):
        with column:
            key = {figures.YOURS: "yours", figures.RIGHT: "right", figures.DIFFERENCE: "difference"}[title]
            view.chart(figure, key, f"{exercise.title}: {title.lower()}")


def _draw(view: View, exercise: Exercise, comparison: Comparison, with_charts: bool) -> None:
    if with_charts:
        _charts(view, exercise, shown := figures.excerpt(comparison))
    view.read(read_comparison(exercise.name, comparison))
    view.caption(shown.about if with_charts else f"{comparison.about} To draw it, add charts=True to the check.")
    view.data(exercise.title, figures.table(comparison))
    if comparison.problem:
        view.notice(f"Your result cannot be drawn. {comparison.problem}", "warning")
    titles = {"right": "One of our draws", "yours": "One of your draws"}
    for sentence, (key, title) in reversed(list(zip(comparison.sentences, titles.items(), strict=False))):
        _masked_chips(view, sentence, title, key)


def _hints(view: View, exercise: Exercise, offer: bool) -> None:
    shown = view.settings.number("hint", 0, 0, len(exercise.hints))
    for number in range(1, shown + 1):
        view.plain(exercise.hint(number))
    if offer and shown < len(exercise.hints):
        view.button("Another hint" if shown else "A hint", {"hint": shown + 1})


def show_exercise(
    view: View, exercise: Exercise, work: CheckedWork | None, with_picture: bool = True, with_charts: bool = True
) -> None:
    """The verdict is drawn first, since the picture may have to wait for a model."""
    verdict = work.report.verdicts[exercise.name] if work else None
    at_the_top, pictures = view.group("verdict"), view.group("pictures")
    with at_the_top:
        if verdict and verdict.status != "ready":
            _show_verdict(view, verdict)
        for flag in work.report.flags if work else []:
            view.notice(f"Flagged. {flag}", "warning")
    with view.group("listing_detail"):
        if verdict and verdict.detail:
            view.plain(verdict.detail)
    with view.group("hints"):
        _hints(view, exercise, offer=not verdict or verdict.status in ("failed", "not started"))
    if not with_picture:
        return
    comparison = _comparison(view, exercise, _runnable(exercise, work))
    if work and verdict and verdict.status == "ready" and comparison.verdict:
        passed = work.workbench.passed_finales
        (passed.add if comparison.verdict.passed else passed.discard)(exercise.name)
        with at_the_top:
            _show_verdict(view, comparison.verdict)
    if verdict and verdict.status == "failed":  # which already says what goes wrong
        comparison = replace(comparison, problem="")
    with pictures:
        _draw(view, exercise, comparison, with_charts)


def show_check(view: View, work: CheckedWork) -> None:
    """For `bv.check`. A blank notebook needs no model. Charts add 2 MB to a cell, so one that passes has none."""
    exercise = EXERCISES[view.settings.choice("exercise", list(EXERCISES))]
    view.settings.read |= {"text", "layer", "head", "model"}  # they are welcome, also where there is no picture
    status = work.report.verdicts[exercise.name].status
    show_exercise(view, exercise, work, status != "not started", view.settings.flag("charts", status != "passed"))
