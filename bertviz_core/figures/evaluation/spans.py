"""A tagger's or a QA model's results: the outcomes as bars, and texts with the file's spans above the model's."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from bertviz_core.analysis.evaluation import phrases
from bertviz_core.analysis.evaluation.answers import NO_ANSWER, AnsweredRow, AnswerEvaluation
from bertviz_core.analysis.evaluation.entities import RIGHT, Outcome, TaggedRow, TaggerEvaluation
from bertviz_core.analysis.evaluation.span_results import SpanResults
from bertviz_core.figures.evaluation import lists
from bertviz_core.figures.evaluation.bars import BarScale
from bertviz_core.figures.evaluation.parts import LinkToRows, format_share, headings, note, table, table_row, text
from bertviz_core.figures.tags import tag
from bertviz_core.text.words import Span
from bertviz_core.wording import counted, format_prob, percent

MAX_TYPES, MAX_MISTAKES = 40, 3  # that are listed for a file, and for a row
CONTEXT = 90  # characters on each side of a mistake, in a long text
MAX_EXCERPT = 500
KEY = "The file's {} stand above the text, and the model's below it. A dashed line with ✗ is a mistake."


class Mark(NamedTuple):
    start: int
    end: int
    name: str
    is_wrong: bool = False


def outcome_bars(results: SpanResults, link: LinkToRows) -> str:
    unit, lines = "entities" if isinstance(results, TaggerEvaluation) else "questions", []
    total = max(1, sum(results.outcomes.values()))
    for at, (kind, count) in enumerate(results.outcomes.items()):
        bar = tag("span", BarScale().bar(count / total), {"class": "towards" if at else ""})
        lines.append(table_row(link(kind, kind, f"{kind}: {count:,}") if count else kind, f"{count:,}", bar))
    return table([headings("outcome", unit, ""), *lines], "bars", "Outcomes")


def type_bars(results: TaggerEvaluation, link: LinkToRows) -> str:
    types, lines, is_scored = results.by_label(), [], results.labelled.any()
    for at, (kind, entities, found, *scores) in enumerate(types.head(MAX_TYPES).itertuples(index=False)):
        cells = [f"{entities:,}", f"{found:,}", *map(format_share, scores), BarScale().bar(scores[-1])]
        cells = cells if is_scored else [f"{found:,}", BarScale().bar(found / types.found.max())]
        lines.append(table_row(link(text(kind, 14), f"type-{at}", f"Rows with {kind}"), *cells))
    top = headings("type", *(("file", "model", "precision", "recall", "F1") if is_scored else ("model",)), "")
    more = note(f"These are {MAX_TYPES} of {len(types):,} types.") if len(types) > MAX_TYPES else ""
    return table([top, *lines], "bars types", "Each type") + more if lines else ""


def _score_bars(results: AnswerEvaluation) -> str:
    values = {"exact match": results.exact_match, "F1": results.f1, "baseline's F1": results.baseline}
    lines = (table_row(name, percent(value, 1), BarScale().bar(value)) for name, value in values.items())
    return table([headings("", "score", ""), *lines], "bars", "Scores")


def overview(results: SpanResults, link: LinkToRows) -> str:
    outcomes = outcome_bars(results, link) if results.labelled.any() else ""
    if isinstance(results, TaggerEvaluation):
        return outcomes + type_bars(results, link)
    assert isinstance(results, AnswerEvaluation)
    return outcomes + (_score_bars(results) if outcomes else "")


def key(results: SpanResults) -> str:
    return note(KEY.format("entities" if isinstance(results, TaggerEvaluation) else "answers"))


def _line(marks: Sequence[Mark], start: int, end: int, first: int, side: str) -> str:
    """One line's piece over these characters. A mark is named where it begins, or where the excerpt does."""
    own = [mark for mark in marks if mark.start <= start and end <= mark.end]
    names = [("✗ " if mark.is_wrong else "") + mark.name[:24] for mark in own if start in (mark.start, first)]
    state = ("wrong" if any(mark.is_wrong for mark in own) else "right") if own else ""
    ends = " ends" if any(mark.end == end for mark in own) else ""
    return tag("span", escape(", ".join(names)), {"class": f"{side} {state}{ends}".strip()})


def _excerpts(whole: str, around: Sequence[Span]) -> list[Span]:
    if len(whole) <= lists.MAX_CHARACTERS:
        return [(0, len(whole))]
    merged: list[Span] = []
    for start, end in sorted(around) or [(0, CONTEXT)]:
        start, end = max(0, start - CONTEXT), min(len(whole), end + CONTEXT, start + MAX_EXCERPT)
        start += whole[start : start + 20].find(" ") + 1 if start else 0
        end += max(0, whole[end : end + 20].find(" "))
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def marked_text(
    whole: str, above: Sequence[Mark], below: Sequence[Sequence[Mark]], around: Sequence[Span], word: str
) -> str:
    """`below` has a line for each model. A long text is shown `around` some spans, and around the `word`."""
    marks, found = [mark for line in (above, *below) for mark in line], phrases.find_spans(whole, word)
    edges = {edge for span in (*(mark[:2] for mark in marks), *found) for edge in span}

    def pieces(first: int, last: int) -> Iterator[str]:
        inside = [mark for mark in marks if mark.start < last and first < mark.end]
        for start, end in pairwise(sorted({first, last, *(edge for edge in edges if first < edge < last)})):
            piece = escape(whole[start:end])
            piece = tag("mark", piece) if any(one <= start < other for one, other in found) else piece
            if any(mark.start <= start < mark.end for mark in inside):
                over = _line(above, start, end, first, "over")
                under = [_line(line, start, end, first, "under") for line in below]
                piece = tag("span", [over, tag("span", piece, {"class": "piece"}), *under], {"class": "stack"})
            yield piece

    shown = _excerpts(whole, [*around, *found[:1]])
    body = " … ".join("".join(pieces(*excerpt)) for excerpt in shown)
    ends = "… " if shown[0][0] else "", " …" if shown[-1][1] < len(whole) else ""
    return tag("p", [ends[0], body, ends[1]], {"class": "text marked", "dir": "auto"})


def _mistake(whole: str, outcome: Outcome) -> str:
    start, end, _ = outcome.entity
    return f"{tag('span', outcome.kind, {'class': 'wrong'})} {tag('b', text(whole[start:end], 24))}"


def _tagged(whole: str, rows: Sequence[TaggedRow], names: Sequence[str], word: str) -> tuple[str, list[str]]:
    """The file's entity counts as a mistake if no model gets it right."""
    right = [{outcome.entity[:2] for outcome in row.outcomes if outcome.kind == RIGHT} for row in rows]
    above = [Mark(*one, not any(one[:2] in own for own in right)) for one in rows[0].expected or ()]
    below = [
        [
            Mark(start, end, name + kind, row.expected is not None and (start, end) not in own)
            for start, end, kind in row.found
        ]
        for row, name, own in zip(rows, names, right, strict=True)
    ]
    facts = []
    for row, name in zip(rows, names, strict=True):
        said = [_mistake(whole, outcome) for outcome in row.mistakes[:MAX_MISTAKES]]
        said += [f"{more:,} more"] if (more := len(row.mistakes) - MAX_MISTAKES) > 0 else []
        facts += [] if row.expected is None else [name + (", ".join(said) or "✓ right")]
    around = [outcome.entity[:2] for row in rows for outcome in row.mistakes[:MAX_MISTAKES]]
    return marked_text(whole, above, below, around or [one[:2] for one in rows[0].found[:1]], word), facts


def _answered(rows: Sequence[AnsweredRow], names: Sequence[str], word: str) -> tuple[str, list[str]]:
    given = rows[0].given
    above = [Mark(*given.span, "file")] if given.span else []
    below = [
        [Mark(*row.span, name.strip(": ") or "model", row.expected is not None and not row.is_right)]
        if row.span
        else []
        for row, name in zip(rows, names, strict=True)
    ]
    facts = []
    if given.answers is not None:
        facts.append(
            f"file {' or '.join(tag('b', text(one, 40)) for one in [*dict.fromkeys(given.answers)][:3]) or NO_ANSWER}"
        )
    for row, name in zip(rows, names, strict=True):
        said = [
            name.strip(": ") or "model",
            tag("b", text(row.answer, 40)) if row.span else NO_ANSWER,
            format_prob(row.probability),
        ]
        if row.expected is not None:
            verdict = f"{'✓' if row.is_right else '✗'} {row.kinds[0]}"
            said.append(tag("span", verdict, {"class": "right" if row.is_right else "wrong"}))
            said += [f"(F1 {percent(row.scores[1])})"] if not row.is_right and row.scores[1] else []
        facts.append(" ".join(said))
    question = lists.passage(given.question, phrases.find_spans(given.question, word))
    around = [mark[:2] for line in (above, *below) for mark in line]
    return question + marked_text(given.passage, above, below, around, word), facts


def row_item(sides: Sequence[SpanResults], position: int, word: str = "", actions: str = "") -> str:
    """`sides` are one model's results, or those of A and B."""
    rows, names = [side.marked[position] for side in sides], ["A: ", "B: "] if len(sides) > 1 else [""]
    if isinstance(sides[0], TaggerEvaluation):
        body, facts = _tagged(sides[0].texts[position][0], rows, names, word)
    else:
        body, facts = _answered(rows, names, word)
    row = sides[0].inputs.iloc[position]
    flags = ["question cut"] if row.cut else []
    flags += [counted(int(row.unknown_tokens), "unknown token")] if row.unknown_tokens else []
    shown = [tag("span", fact) for fact in (f"row {row['row']:,}", *facts)]
    shown += [tag("span", flag, {"class": "cut"}) for flag in flags]
    return tag("li", [body, tag("div", [*shown, actions], {"class": "facts"})])
