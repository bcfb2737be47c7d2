"""The sentences that read an evaluation, for the page, the report and the command alike."""

import math

import numpy as np

from bertviz_core.analysis.evaluation import metrics, shortcuts
from bertviz_core.analysis.evaluation.answers import AnswerEvaluation
from bertviz_core.analysis.evaluation.entities import RIGHT, SPURIOUS, TaggerEvaluation
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.evaluation.shortcuts import WordTest
from bertviz_core.analysis.evaluation.slices import ModelComparison, SliceAnalysis
from bertviz_core.analysis.evaluation.span_results import SpanResults
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.errors import quoted
from bertviz_core.text.files.column_roles import label_key
from bertviz_core.wording import (
    Reading,
    and_others,
    argmax_ties,
    counted,
    format_pair,
    joined,
    listed,
    number,
    percent,
    reading,
)

MIN_UNKNOWN_SHARE = 0.05  # from this share of the tokens on, every result needs that caveat beside it
VERDICT_SENTENCES = {
    shortcuts.SHORTCUT: "The labels of its {rows} do not bear that out.",
    shortcuts.SUPPORTED: "The labels of its {rows} lean the same way, so it is no shortcut.",
    shortcuts.NO_EFFECT: "That is too little, or too uneven, for a shortcut.",
    shortcuts.UNSURE: "With {rows}, the labels could disagree by chance.",
    shortcuts.NO_LABELLED_ROW: "No labelled row has it, so the labels cannot say whether that is right.",
}


def answer_text(answer: object) -> str:
    """A label, or a regression's scores."""
    if isinstance(answer, list):
        return ", ".join(map(answer_text, answer))
    return number(answer) if isinstance(answer, float) else str(answer)


def format_metric(predictions: RowResults, value: float) -> str:
    """A value of the metric that `metric_name` names."""
    return "–" if math.isnan(value) else number(value) if predictions.is_regression else percent(value, 1)


def unknown_token_warning(predictions: RowResults) -> str:
    return predictions.unknown_note if predictions.unknown_share >= MIN_UNKNOWN_SHARE else ""


def caveats(results: RowResults) -> list[str]:
    """What must stand beside every result."""
    own = results.caveats if isinstance(results, SpanResults) else ()
    return list(filter(None, [unknown_token_warning(results), *own]))


def provenance(predictions: RowResults) -> str:
    """Which weights ran, as far as the model's name does not tell."""
    facts = [] if predictions.step is None else [f"These are the weights of training step {predictions.step:,}."]
    facts += [f"Its commit on the hub is {predictions.commit}."] if predictions.commit else []
    return " ".join([*facts, *predictions.model_notes])


def _label_scope(predictions: Predictions) -> str:
    known, count = int((~np.isnan(predictions.targets)).any(axis=0).sum()), len(predictions.labels)
    if predictions.output is not OutputKind.SIGMOID or count == 1:
        return ""
    return " in every label" if known == count else f" in the {known} of the model's {count} labels that the file has"


def _ties(predictions: Predictions) -> Reading:
    tied = int(((predictions.logits == predictions.logits.max(axis=1, keepdims=True)).sum(axis=1) > 1).sum())
    if not tied or predictions.output is not OutputKind.SOFTMAX:
        return reading("")
    return reading("In {tied} it cannot choose, and the first label of the tie counts.", tied=counted(tied, "row"))


def _entities(result: TaggerEvaluation) -> Reading:
    counts, found = result.outcomes, sum(len(row.found) for row in result.marked)
    rows, expected = counted(int(result.labelled.sum()) or len(result), "row"), sum(counts.values()) - counts[SPURIOUS]
    if not (result.labelled.any() and expected):
        opening = "The file marks no entity" if result.labelled.any() else "No tags were read"
        return reading(
            f"{opening}, so nothing is scored. The model finds {{found}} in {{rows}}.",
            found=_entity_count(found),
            rows=counted(len(result), "row"),
        )
    scores = {name: percent(getattr(result, name), 1) for name in ("precision", "recall", "f1", "baseline")}
    rule, _, kind = result.baseline_rule.partition(" as ")
    return reading(
        "The model gets {right} of {expected} right, in {rows}: precision {precision}, recall {recall}, F1 {f1}. "
        f"{rule} as {{kind}} gets an F1 of {{baseline}}.",
        right=f"{counts[RIGHT]:,}",
        expected=_entity_count(expected),
        rows=rows,
        kind=kind,
        **scores,
    )


def _entity_count(count: int) -> str:
    return f"{count:,} {'entity' if count == 1 else 'entities'}"


def _answers(result: AnswerEvaluation) -> Reading:
    labelled, cut = int(result.labelled.sum()), int(result.inputs.cut.sum())
    clipped = reading("{cut} had to be truncated to fit." if cut else "", cut=counted(cut, "question"))
    if not labelled:
        template = "No answers were read, so nothing is scored. The model has answered {rows}."
        return joined(reading(template, rows=counted(len(result), "question")), clipped)
    scores = {name: percent(getattr(result, name), 1) for name in ("exact_match", "f1", "baseline")}
    template = "The model answers {right} of {rows} exactly: exact match {exact_match}, F1 {f1}. "
    template += f"{result.baseline_rule} gets an F1 of {{baseline}}."
    right = f"{int((result.errors == 0).sum()):,}"
    return joined(reading(template, right=right, rows=counted(labelled, "question"), **scores), clipped)


def overall(predictions: RowResults) -> Reading:
    if isinstance(predictions, TaggerEvaluation):
        return _entities(predictions)
    if isinstance(predictions, AnswerEvaluation):
        return _answers(predictions)
    assert isinstance(predictions, Predictions)
    labelled, cut = int(predictions.labelled.sum()), int(predictions.inputs.cut.sum())
    clipped = reading("{cut} had to be truncated to the model's length." if cut else "", cut=counted(cut, "row"))
    clipped = joined(clipped, _ties(predictions))
    if not labelled:
        return joined(reading("No labels were read, so nothing is scored."), _without_labels(predictions), clipped)
    usual = answer_text(predictions.decode(predictions.majority_target[None])[0])
    known = {"rows": counted(labelled, "labelled row" if labelled < len(predictions) else "row"), "usual": usual}
    known["baseline"] = format_metric(predictions, predictions.baseline)
    if predictions.is_regression:
        template = "On {rows} the score is off by {error} on average. Always predicting {usual} is off by {baseline}."
        return joined(reading(template, error=number(predictions.mean_error), **known), clipped)
    whole = _label_scope(predictions)
    template = "{right} of {rows} came out right" + whole + ": {accuracy}. Always predicting {usual} gets {baseline}."
    right = f"{int((predictions.errors == 0).sum()):,}"
    return joined(reading(template, right=right, accuracy=percent(predictions.accuracy, 1), **known), clipped)


def _without_labels(predictions: Predictions) -> Reading:
    rows = counted(len(predictions), "row")
    if predictions.is_regression:
        low, high = number(predictions.values.min()), number(predictions.values.max())
        return reading("On {rows} the scores run from {low} to {high}.", rows=rows, low=low, high=high)
    counts = predictions.rows.predicted.value_counts()
    return reading(
        "The model predicts {usual} for {count} of {rows}.",
        usual=counts.index[0],
        count=f"{counts.iloc[0]:,}",
        rows=rows,
    )


def calibration(predictions: Predictions, result: metrics.Calibration, focus: int = 0) -> Reading:
    table = result.table()
    claimed = format_metric(predictions, np.average(table.claimed, weights=table.rows))
    values = {"claimed": claimed, "label": predictions.labels[focus]}
    if table.found.isna().all():
        what = "score" if predictions.is_regression else "answer's probability"
        what = "probability of {label}" if predictions.output is OutputKind.SIGMOID else what
        return reading(f"The {what} is {{claimed}} on average. Without labels, that cannot be checked.", **values)
    template = {
        OutputKind.SOFTMAX: "The model's mean confidence is {claimed}, and its accuracy is {found}.",
        OutputKind.SIGMOID: "The probability of {label} is {claimed} on average, and {found} of the rows have it.",
        OutputKind.REGRESSION: "The scores average {claimed}, and the labels {found}.",
    }[predictions.output]
    values |= {
        "found": format_metric(predictions, np.average(table.found, weights=table.rows)),
        "gap": _format_change(predictions, result.error),
    }
    return reading(template + " Bin by bin, the two are {gap} apart: the calibration error.", **values)


def _format_change(predictions: Predictions, change: float) -> str:
    return number(abs(change)) if predictions.is_regression else f"{number(100 * abs(change), 1)} points"


def _format_p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {format_pair(value, metrics.ALPHA, 3)[0]}"


def slices(predictions: RowResults, result: SliceAnalysis) -> Reading:
    measure, has_labels = predictions.metric_name, predictions.labelled.any()
    counts = predictions.labelled if has_labels else np.ones(len(predictions), dtype=bool)
    sizes = [int(counts[rows].sum()) for rows in result.slices.values()]
    if all(size in (0, counts.sum()) for size in sizes):
        return reading("All the rows that count fall in one slice, so there is nothing to compare.")
    known, first = result.table[measure].dropna(), result.table.iloc[result.worst]
    if known.empty:
        return reading("Neither the file nor the model marks an entity, so there is nothing to compare.")
    whole = predictions.score
    values = {
        "name": quoted(first["slice"], 40) if result.by_word else first["slice"],
        "column": quoted(result.column, 40),
        "value": format_metric(predictions, first[measure]),
        "rows": counted(sizes[result.worst], "row" if counts.all() else "labelled row"),
    }
    name = "the rows whose {column} is {name}" if result.column else "the slice {name}"
    name = "the rows that contain {name}" if result.by_word else name
    if len(argmax_ties([*known, whole] if has_labels else known)) == len(known) + has_labels:
        return reading(f"The {measure} is {{value}} in every slice.", **values)
    if not has_labels:
        tied = and_others(argmax_ties(-known), "slice")
        return reading(f"Of these, the {measure} is lowest for {name}{tied}: {{value}}.", **values)
    values |= {
        "whole": format_metric(predictions, whole),
        "tried": counted(result.tried, "word" if result.by_word else "slice"),
    }
    figures = f"the {measure} is {{value}} on {{rows}}, and {{whole}} on all"
    if first.p_value < metrics.SLICE_ALPHA and (first[measure] > whole) == predictions.is_regression:
        verdict = f"That is unlikely to be chance, even with {{tried}} tried ({_format_p_value(first.p_value)})."
        return reading(f"The model does worse on {name}: {figures}. {verdict}", **values)
    return reading(f"With {{tried}} tried, none stands out clearly from chance. For {name}, {figures}.", **values)


def word(predictions: Predictions, test: WordTest) -> Reading:
    what = "the score" if predictions.is_regression else "the probability of {label}"
    what += " for {label}" if predictions.is_regression and len(predictions.labels) > 1 else ""
    moves = f"“{{word}}” {'lowers' if test.effect < 0 else 'raises'} {what} by {{effect}}"
    moves = moves if test.effect else f"“{{word}}” does not move {what}"
    flips = "" if predictions.is_regression else ", and flips {flipped} of the predictions"
    values = {"word": test.association.word, "label": test.label, "effect": _format_change(predictions, test.effect)}
    values["flipped"] = "" if predictions.is_regression else percent(test.flip_rate)
    return reading(
        f"{moves}{flips}. {VERDICT_SENTENCES[test.verdict]}", rows=counted(test.association.rows, "row"), **values
    )


def all_shortcuts(tests: list[WordTest]) -> Reading:
    if found := [f"“{one.association.word}”" for one in tests if one.verdict == shortcuts.SHORTCUT]:
        return reading("Found {count}: {words}.", count=counted(len(found), "shortcut"), words=listed(found))
    if tests:
        return reading("No shortcut was confirmed, of {count} tried.", count=counted(len(tests), "suspect"))
    return reading("No shortcut was found: in no word's rows does the model lean clearly further than the labels.")


def comparison(result: ModelComparison) -> Reading:
    first, second, counts = result.first, result.second, [f"{count:,}" for count in result.counts.values()]
    values = {"one": counts[0], "other": counts[1], "rows": counted(len(first), "row")}
    if not result.has_labels:
        change = (
            "scores {one} of {rows} higher and {other} lower" if first.is_regression else "differs on {one} of {rows}"
        )
        return reading(f"Model B {change}. Without labels for both, neither can be called better.", **values)
    if (both := int(first.labelled.sum())) < len(first):
        values["rows"] = f"the {counted(both, 'row')} on which both are scored"
    if first.is_regression:
        template = "Model B is closer on {one} and further off on {other} of {rows}. The error goes from {a} to {b}."
        values["a"], values["b"] = format_pair(first.score, second.score)
    else:
        template = "Model B fixes {one} and breaks {other} of {rows}. "
        template += f"The {first.metric_name} goes from {{a}} to {{b}}."
        values |= {"a": format_metric(first, first.score), "b": format_metric(second, second.score)}
    chance = "is unlikely to be chance" if result.p_value < metrics.ALPHA else "could be chance"
    return reading(
        f"{template} That split {chance} ({_format_p_value(result.p_value)})."
        if counts[:2] != ["0", "0"]
        else template,
        **values,
    )


def second_model_notes(result: ModelComparison) -> list[str]:
    return [f"Model B: {fact}" for fact in (provenance(result.second), *caveats(result.second)) if fact]


def column_and_label_note(predictions: RowResults) -> str:
    """Says which columns were read, and what the file's labels mean where they are not the model's own names."""
    pairs = [
        f"{quoted(own, 24)} as {quoted(meant, 24) if meant else 'no label'}"
        for own, meant in predictions.label_map.items()
        if label_key(own) != label_key(meant)
    ]
    return (predictions.columns + (f" It takes {listed(pairs, 4)}." if pairs else "")).strip()
