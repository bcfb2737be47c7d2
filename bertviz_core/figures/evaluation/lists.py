"""Rows as lists: with the model's answers, and with a word taken out or put in."""

import math
from collections.abc import Sequence
from html import escape

from bertviz_core.analysis.evaluation import phrases
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.readings import answer_text
from bertviz_core.analysis.evaluation.shortcuts import SHORTCUT, Counterfactual, WordTest
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.figures.evaluation.parts import LinkToRows, headings, note, table, table_row, text
from bertviz_core.figures.tags import tag
from bertviz_core.wording import counted, format_prob, number

MAX_CHARACTERS = 240  # that are shown of one text


def passage(whole: str, marks: Sequence[tuple[int, int]] = (), mark: str = "mark") -> str:
    """A long text is shown around its first mark."""
    first = max(0, marks[0][0] - MAX_CHARACTERS // 2) if marks and marks[0][1] > MAX_CHARACTERS else 0
    last, at, pieces = first + MAX_CHARACTERS, first, ["…" if first else ""]
    for start, end in marks:
        if at <= start and end <= last:
            pieces += [escape(whole[at:start]), tag(mark, escape(whole[start:end]))]
            at = end
    return tag(
        "p", [*pieces, escape(whole[at:last]), "…" if last < len(whole) else ""], {"class": "text", "dir": "auto"}
    )


def _confidence(predictions: Predictions, position: int, focus: int | None) -> str:
    if predictions.output is OutputKind.SOFTMAX or len(predictions.labels) == 1:
        return format_prob(predictions.rows.probability[position])
    at = predictions.label_to_explain(position, focus)
    return f"({text(predictions.labels[at])} {format_prob(predictions.values[position, at])})"


def prediction_html(predictions: Predictions, position: int, who: str = "model", focus: int | None = None) -> str:
    """With its probability, and whether it is right."""
    row, error = predictions.rows.iloc[position], predictions.errors[position]
    pieces = [who, tag("b", text(answer_text(row.predicted), 60))]
    if not predictions.is_regression:
        pieces.append(_confidence(predictions, position, focus))
        if not math.isnan(error):
            pieces.append(tag("span", "✗ wrong" if error else "✓ right", {"class": "wrong" if error else "right"}))
    return tag("span", " ".join(pieces))


def row_facts(
    predictions: Predictions, position: int, second: Predictions | None = None, focus: int | None = None
) -> str:
    row = predictions.rows.iloc[position]
    facts = [tag("span", f"row {row['row']:,}")]
    if predictions.labelled[position]:
        facts.append(tag("span", f"file {tag('b', text(answer_text(row.label), 60))}"))
    facts += (
        [prediction_html(predictions, position, "A"), prediction_html(second, position, "B")]
        if second
        else [prediction_html(predictions, position, focus=focus)]
    )
    if row.cut:
        facts.append(tag("span", f"cut to {counted(int(row.tokens), 'token')}", {"class": "cut"}))
    if row.unknown_tokens:
        facts.append(tag("span", counted(int(row.unknown_tokens), "unknown token"), {"class": "cut"}))
    return "".join(facts)


def row_item(
    predictions: Predictions,
    position: int,
    word: str = "",
    second: Predictions | None = None,
    actions: str = "",
    focus: int | None = None,
    tick: str = "",
) -> str:
    return text_item(
        predictions.texts[position], word, [row_facts(predictions, position, second, focus), actions], tick
    )


def text_item(texts: Sequence[str], word: str, facts: Sequence[str], tick: str = "") -> str:
    """`facts` are HTML, and so is `tick`, a checkbox."""
    passages = (passage(one, phrases.find_spans(one, word)) for one in texts if one)
    return tag("li", [tick, *passages, tag("div", facts, {"class": "facts"})])


def row_list(items: Sequence[str]) -> str:
    return tag("ol", items, {"class": "rows"})


def _signed(predictions: Predictions, value: float) -> str:
    if math.isnan(value):
        return "–"
    size = number(value) if predictions.is_regression else f"{100 * value:z.0f}".replace("-", "−")
    return f"+{size}" if value > 0 and size.strip("0.") else size


def word_table(predictions: Predictions, tests: Sequence[WordTest], link: LinkToRows) -> str:
    lines = []
    for at, one in enumerate(tests):
        word = link(text(one.association.word, 18), str(at), f"Examples for {one.association.word}")
        verdict = tag("b", one.verdict, {"class": "wrong"}) if one.verdict == SHORTCUT else one.verdict
        numbers = (
            _signed(predictions, value)
            for value in (one.effect, one.association.in_predictions, one.association.in_labels)
        )
        lines.append(table_row(word, f"{one.association.rows:,}", text(one.label, 14), *numbers, verdict))
    top = headings("word", "rows", "label", "effect", "model<br>leans", "file<br>leans", "verdict")
    unit = "the score" if predictions.is_regression else "points of the label's probability"
    words = (
        f"All are in {unit}. The effect is what the word does when it is put in or taken out. "
        "A lean is how much more of the label there is in the word's rows than in the others."
    )
    return table([top, *lines], "bars words", "Suspect words") + note(words)


def _counterfactual_item(predictions: Predictions, test: WordTest, counterfactual: Counterfactual) -> str:
    word, before = (
        test.association.word,
        predictions.texts[int(predictions.inputs.row.searchsorted(counterfactual.row))],
    )
    shown, mark = (counterfactual.changed, "ins") if counterfactual.inserted else (before, "del")
    formatted = number if predictions.output is OutputKind.REGRESSION else format_prob
    facts = [
        f"row {counterfactual.row:,}, {'put in' if counterfactual.inserted else 'taken out'}",
        f"{text(test.label)} {formatted(counterfactual.before)} → {tag('b', formatted(counterfactual.after))}",
        *(["the prediction flips"] if counterfactual.flipped and not predictions.is_regression else []),
    ]
    texts = (passage(one, phrases.find_spans(one, word), mark) for one in shown if one)
    return tag("li", [*texts, tag("div", (tag("span", fact) for fact in facts), {"class": "facts"})])


def counterfactual_list(predictions: Predictions, test: WordTest) -> str:
    means = [("Taken out of rows", -test.taken_out), ("Put into others", test.put_in)]
    told = " ".join(f"{how}: {_signed(predictions, mean)} on average." for how, mean in means if not math.isnan(mean))
    items = [_counterfactual_item(predictions, test, counterfactual) for counterfactual in test.examples]
    return note(f"{told} These moved most.") + row_list(items)
