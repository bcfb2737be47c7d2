"""Rows as lists: with the model's answers, and with a word taken out or put in."""

import math
from collections.abc import Sequence
from html import escape

from bertviz_core.analysis.evaluation import words
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.readings import answer_text
from bertviz_core.analysis.evaluation.shortcuts import SHORTCUT, Tested, Trial
from bertviz_core.analysis.outputs import Output
from bertviz_core.figures.evaluation.parts import Press, headings, line, note, table, text
from bertviz_core.figures.tags import tag
from bertviz_core.wording import chance, counted, number

MAX_CHARACTERS = 240  # that are shown of one text


def passage(whole: str, marks: Sequence[tuple[int, int]] = (), mark: str = "mark") -> str:
    """A long text is shown around its first mark."""
    first = max(0, marks[0][0] - MAX_CHARACTERS // 2) if marks and marks[0][1] > MAX_CHARACTERS else 0
    last, at, pieces = first + MAX_CHARACTERS, first, ["…" * bool(first)]
    for start, end in marks:
        if at <= start and end <= last:
            pieces += [escape(whole[at:start]), tag(mark, escape(whole[start:end]))]
            at = end
    return tag("p", [*pieces, escape(whole[at:last]), "…" * (last < len(whole))], {"class": "text", "dir": "auto"})


def _sureness(marked: Marked, position: int, focus: int | None) -> str:
    if marked.output is Output.SOFTMAX or len(marked.labels) == 1:
        return chance(marked.rows.probability[position])
    at = marked.label_to_explain(position, focus)
    return f"({text(marked.labels[at])} {chance(marked.values[position, at])})"


def answer_of(marked: Marked, position: int, who: str = "model", focus: int | None = None) -> str:
    """With its probability, and whether it is right."""
    row, error = marked.rows.iloc[position], marked.errors[position]
    pieces = [who, tag("b", text(answer_text(row.predicted), 60))]
    if not marked.is_regression:
        pieces.append(_sureness(marked, position, focus))
        if not math.isnan(error):
            pieces.append(tag("span", "✗ wrong" if error else "✓ right", {"class": "wrong" if error else "right"}))
    return tag("span", " ".join(pieces))


def row_facts(marked: Marked, position: int, second: Marked | None = None, focus: int | None = None) -> str:
    row = marked.rows.iloc[position]
    facts = [tag("span", f"row {row['row']:,}")]
    if marked.labelled[position]:
        facts.append(tag("span", f"file {tag('b', text(answer_text(row.label), 60))}"))
    facts += (
        [answer_of(marked, position, "A"), answer_of(second, position, "B")]
        if second
        else [answer_of(marked, position, focus=focus)]
    )
    if row.cut:
        facts.append(tag("span", f"cut to {counted(int(row.tokens), 'token')}", {"class": "cut"}))
    if row.unknown_tokens:
        facts.append(tag("span", counted(int(row.unknown_tokens), "unknown token"), {"class": "cut"}))
    return "".join(facts)


def row_item(
    marked: Marked,
    position: int,
    word: str = "",
    second: Marked | None = None,
    actions: str = "",
    focus: int | None = None,
) -> str:
    texts = (passage(one, words.places(one, word)) for one in marked.texts[position] if one)
    return tag("li", [*texts, tag("div", [row_facts(marked, position, second, focus), actions], {"class": "facts"})])


def row_list(items: Sequence[str]) -> str:
    return tag("ol", items, {"class": "rows"})


def _signed(marked: Marked, value: float) -> str:
    if math.isnan(value):
        return "–"
    size = number(value) if marked.is_regression else f"{100 * value:z.0f}".replace("-", "−")
    return "+" * (size.strip("0.") != "" and bool(value > 0)) + size


def word_table(marked: Marked, tested: Sequence[Tested], press: Press) -> str:
    lines = []
    for at, one in enumerate(tested):
        word = press(text(one.lean.word, 18), str(at), f"Examples for {one.lean.word}")
        verdict = tag("b", one.verdict, {"class": "wrong"}) if one.verdict == SHORTCUT else one.verdict
        numbers = (_signed(marked, value) for value in (one.effect, one.lean.model, one.lean.truth))
        lines.append(line(word, f"{one.lean.rows:,}", text(one.label, 14), *numbers, verdict))
    top = headings("word", "rows", "label", "effect", "model<br>leans", "file<br>leans", "verdict")
    unit = "the score" if marked.is_regression else "points of the label's probability"
    words = (
        f"All are in {unit}. The effect is what the word does when it is put in or taken out. "
        "A lean is how much more of the label there is in the word's rows than in the others."
    )
    return table([top, *lines], "bars words", "Suspect words") + note(words)


def _trial_item(marked: Marked, tested: Tested, trial: Trial) -> str:
    word, before = tested.lean.word, marked.texts[int(marked.inputs.row.searchsorted(trial.row))]
    shown, mark = (trial.changed, "ins") if trial.put_in else (before, "del")
    spell = number if marked.output is Output.REGRESSION else chance
    facts = [
        f"row {trial.row:,}, {'put in' if trial.put_in else 'taken out'}",
        f"{text(tested.label)} {spell(trial.before)} → {tag('b', spell(trial.after))}",
        *["the answer turns"] * bool(trial.flipped and not marked.is_regression),
    ]
    texts = (passage(one, words.places(one, word), mark) for one in shown if one)
    return tag("li", [*texts, tag("div", (tag("span", fact) for fact in facts), {"class": "facts"})])


def trial_list(marked: Marked, tested: Tested) -> str:
    means = [("Taken out of rows", -tested.taken_out), ("Put into others", tested.put_in)]
    told = " ".join(f"{how}: {_signed(marked, mean)} on average." for how, mean in means if not math.isnan(mean))
    items = [_trial_item(marked, tested, trial) for trial in tested.examples]
    return note(f"{told} These moved most.") + row_list(items)
