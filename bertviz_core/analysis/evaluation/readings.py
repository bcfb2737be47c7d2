"""The sentences that read an evaluation, for the page, the report and the command alike."""

import math

import numpy as np

from bertviz_core.analysis.evaluation import metrics, shortcuts
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.shortcuts import Tested
from bertviz_core.analysis.evaluation.slices import Sliced, Versus, measure_of
from bertviz_core.analysis.outputs import Output
from bertviz_core.errors import quoted
from bertviz_core.text.files.roles import label_key
from bertviz_core.wording import (
    Reading,
    and_others,
    counted,
    joined,
    leaders,
    listed,
    number,
    percent,
    reading,
    told_apart,
)

MUCH_UNKNOWN = 0.05  # from this share of the tokens on, every result needs that caveat beside it
VERDICTS = {
    shortcuts.SHORTCUT: "The labels of its {rows} do not bear that out.",
    shortcuts.BORNE_OUT: "The labels of its {rows} lean the same way, so it is no shortcut.",
    shortcuts.NO_EFFECT: "That is too little, or too uneven, for a shortcut.",
    shortcuts.UNSURE: "With {rows}, the labels could disagree by chance.",
    shortcuts.UNMARKED: "No labelled row has it, so the labels cannot say whether that is right.",
}


def answer_text(answer: object) -> str:
    """A label, or a regression's scores."""
    if isinstance(answer, list):
        return ", ".join(map(answer_text, answer))
    return number(answer) if isinstance(answer, float) else str(answer)


def amount(marked: Marked, value: float) -> str:
    """In the measure of `measure_of`."""
    return "–" if math.isnan(value) else number(value) if marked.is_regression else percent(value, 1)


def caveat(marked: Marked) -> str:
    return marked.unknown_note if marked.unknown_share >= MUCH_UNKNOWN else ""


def provenance(marked: Marked) -> str:
    """Which weights ran, as far as the model's name does not tell."""
    facts = [] if marked.step is None else [f"These are the weights of training step {marked.step:,}."]
    facts += [f"Its commit on the hub is {marked.commit}."] if marked.commit else []
    return " ".join([*facts, *marked.model_notes])


def _in_labels(marked: Marked) -> str:
    known, count = int((~np.isnan(marked.truth)).any(axis=0).sum()), len(marked.labels)
    if marked.output is not Output.SIGMOID or count == 1:
        return ""
    return " in every label" if known == count else f" in the {known} of the model's {count} labels that the file has"


def _ties(marked: Marked) -> Reading:
    tied = int(((marked.logits == marked.logits.max(axis=1, keepdims=True)).sum(axis=1) > 1).sum())
    if not tied or marked.output is not Output.SOFTMAX:
        return reading("")
    return reading("In {tied} it cannot choose, and the first label of the tie counts.", tied=counted(tied, "row"))


def overall(marked: Marked) -> Reading:
    labelled, cut = int(marked.labelled.sum()), int(marked.inputs.cut.sum())
    clipped = reading("{cut} had to be cut to the model's length." * bool(cut), cut=counted(cut, "row"))
    clipped = joined(clipped, _ties(marked))
    if not labelled:
        return joined(reading("There are no labels, so nothing is marked."), _unmarked(marked), clipped)
    usual = answer_text(marked.spelled(marked.usual_truth[None])[0])
    known = {"rows": counted(labelled, "labelled row" if labelled < len(marked) else "row"), "usual": usual}
    known["baseline"] = amount(marked, marked.baseline)
    if marked.is_regression:
        template = "On {rows} the score is off by {error} on average. Always saying {usual} is off by {baseline}."
        return joined(reading(template, error=number(marked.mean_error), **known), clipped)
    whole = _in_labels(marked)
    template = f"{{right}} of {{rows}} came out right{whole}: {{accuracy}}. Always saying {{usual}} gets {{baseline}}."
    right = f"{int((marked.errors == 0).sum()):,}"
    return joined(reading(template, right=right, accuracy=percent(marked.accuracy, 1), **known), clipped)


def _unmarked(marked: Marked) -> Reading:
    rows = counted(len(marked), "row")
    if marked.is_regression:
        low, high = number(marked.values.min()), number(marked.values.max())
        return reading("On {rows} the scores run from {low} to {high}.", rows=rows, low=low, high=high)
    counts = marked.rows.predicted.value_counts()
    return reading(
        "The model says {usual} for {count} of {rows}.", usual=counts.index[0], count=f"{counts.iloc[0]:,}", rows=rows
    )


def calibration(marked: Marked, found: metrics.Calibration, focus: int = 0) -> Reading:
    table = found.table()
    claimed = amount(marked, np.average(table.claimed, weights=table.rows))
    values = {"claimed": claimed, "label": marked.labels[focus]}
    if table.found.isna().all():
        what = "score" if marked.is_regression else "answer's probability"
        what = "probability of {label}" if marked.output is Output.SIGMOID else what
        return reading(f"The {what} is {{claimed}} on average. Without labels, that cannot be checked.", **values)
    template = {
        Output.SOFTMAX: "On average the model is {claimed} sure, and it is right in {found} of the rows.",
        Output.SIGMOID: "The probability of {label} is {claimed} on average, and {found} of the rows have it.",
        Output.REGRESSION: "The scores average {claimed}, and the labels {found}.",
    }[marked.output]
    values |= {"found": amount(marked, np.average(table.found, weights=table.rows)), "gap": _size(marked, found.error)}
    return reading(template + " Bin by bin, the two are {gap} apart.", **values)


def _size(marked: Marked, change: float) -> str:
    return number(abs(change)) if marked.is_regression else f"{number(100 * abs(change), 1)} points"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {told_apart(value, metrics.ALPHA, 3)[0]}"


def slices(marked: Marked, found: Sliced) -> Reading:
    measure, has_labels = measure_of(marked), marked.labelled.any()
    counts = marked.labelled if has_labels else np.ones(len(marked), dtype=bool)
    sizes = [int(counts[rows].sum()) for rows in found.parts.values()]
    if all(size in (0, counts.sum()) for size in sizes):
        return reading("All the rows that count fall in one slice, so there is nothing to compare.")
    known, first = found.table[measure].dropna(), found.table.iloc[found.worst]
    whole = marked.mean_error if marked.is_regression else marked.accuracy
    values = {
        "name": quoted(first["slice"], 40) if found.of_words else first["slice"],
        "column": quoted(found.column, 40),
        "value": amount(marked, first[measure]),
        "rows": counted(sizes[found.worst], "row" if counts.all() else "labelled row"),
    }
    name = "the rows whose {column} is {name}" if found.column else "the slice {name}"
    name = "the rows that contain {name}" if found.of_words else name
    if len(leaders([*known, whole] if has_labels else known)) == len(known) + has_labels:
        return reading(f"The {measure} is {{value}} in every slice.", **values)
    if not has_labels:
        tied = and_others(leaders(-known), "slice")
        return reading(f"Of these, the {measure} is lowest for {name}{tied}: {{value}}.", **values)
    values |= {"whole": amount(marked, whole), "tried": counted(found.tried, "word" if found.of_words else "slice")}
    figures = f"the {measure} is {{value}} on {{rows}}, and {{whole}} on all"
    if first.p_value < metrics.SLICE_ALPHA and (first[measure] > whole) == marked.is_regression:
        verdict = f"That is unlikely to be chance, even with {{tried}} tried ({_p(first.p_value)})."
        return reading(f"The model does worse on {name}: {figures}. {verdict}", **values)
    return reading(f"With {{tried}} tried, none stands out clearly from chance. For {name}, {figures}.", **values)


def word(marked: Marked, tested: Tested) -> Reading:
    what = "the score" if marked.is_regression else "the probability of {label}"
    what += " for {label}" if marked.is_regression and len(marked.labels) > 1 else ""
    moves = f"“{{word}}” {'lowers' if tested.effect < 0 else 'raises'} {what} by {{effect}}"
    moves = moves if tested.effect else f"“{{word}}” does not move {what}"
    flips = "" if marked.is_regression else ", and turns {flipped} of the answers"
    values = {"word": tested.lean.word, "label": tested.label, "effect": _size(marked, tested.effect)}
    values["flipped"] = "" if marked.is_regression else percent(tested.flipped)
    return reading(f"{moves}{flips}. {VERDICTS[tested.verdict]}", rows=counted(tested.lean.rows, "row"), **values)


def all_shortcuts(tested: list[Tested]) -> Reading:
    if found := [f"“{one.lean.word}”" for one in tested if one.verdict == shortcuts.SHORTCUT]:
        return reading("Found {count}: {words}.", count=counted(len(found), "shortcut"), words=listed(found))
    if tested:
        return reading("No shortcut was confirmed, of {count} tried.", count=counted(len(tested), "suspect"))
    return reading("No shortcut was found: in no word's rows does the model lean clearly further than the labels.")


def versus(found: Versus) -> Reading:
    first, second, counts = found.first, found.second, [f"{count:,}" for count in found.counts.values()]
    values = {"one": counts[0], "other": counts[1], "rows": counted(len(first), "row")}
    if not found.has_labels:
        change = (
            "scores {one} of {rows} higher and {other} lower" if first.is_regression else "differs on {one} of {rows}"
        )
        return reading(f"Model B {change}. Without labels for both, neither can be called better.", **values)
    if (both := int(first.labelled.sum())) < len(first):
        values["rows"] = f"the {counted(both, 'row')} on which both are marked"
    if first.is_regression:
        template = "Model B is closer on {one} and further off on {other} of {rows}. The error goes from {a} to {b}."
        values["a"], values["b"] = told_apart(first.mean_error, second.mean_error)
    else:
        template = "Model B mends {one} and breaks {other} of {rows}. The accuracy goes from {a} to {b}."
        values |= {"a": percent(first.accuracy, 1), "b": percent(second.accuracy, 1)}
    chance = "is unlikely to be chance" if found.p_value < metrics.ALPHA else "could be chance"
    return reading(
        f"{template} That split {chance} ({_p(found.p_value)})." if counts[:2] != ["0", "0"] else template, **values
    )


def about_second(found: Versus) -> list[str]:
    return [f"Model B: {fact}" for fact in (provenance(found.second), caveat(found.second)) if fact]


def matching(marked: Marked) -> str:
    """Says which columns were read, and what the file's labels mean where they are not the model's own names."""
    pairs = [
        f"{quoted(own, 24)} as {quoted(meant, 24) if meant else 'no label'}"
        for own, meant in marked.matched.items()
        if own != label_key(meant)
    ]
    return (marked.columns + f" It takes {listed(pairs, 4)}." * bool(pairs)).strip()
