"""The confusion matrix, with each label's recall at its right and its precision below."""

import numpy as np

from bertviz_core.analysis.evaluation import metrics
from bertviz_core.analysis.evaluation.metrics import UNLABELLED, ConfusionMatrix
from bertviz_core.figures.evaluation.parts import LinkToRows, format_share, note, table, text
from bertviz_core.figures.tags import tag
from bertviz_core.wording import counted

MAX_LABELS = 8


def _shown_labels(counts: np.ndarray, focus: int | None) -> list[int]:
    """Of many labels, those that are confused most, or most with the one in focus."""
    size, first = counts.shape[1], [] if focus is None else [focus]
    mixed = counts[:size] * (1 - np.eye(size))
    if not counts[:size].any():
        order = (-counts[size]).argsort(kind="stable")
    elif first:
        order = (-mixed[focus] - mixed[:, focus]).argsort(kind="stable")
    else:
        order = np.column_stack(np.unravel_index((-mixed).argsort(axis=None, kind="stable"), mixed.shape)).ravel()
    return sorted(list(dict.fromkeys([*first, *order.tolist()]))[:MAX_LABELS])


def confusion_matrix(matrix: ConfusionMatrix, link: LinkToRows, focus: int | None = None, scores: bool = False) -> str:
    """Ranges of `scores` have no precision or recall."""
    counts, size = matrix.counts, len(matrix.names)
    names, answers = [*matrix.names, UNLABELLED], _shown_labels(counts, focus)
    truths = (answers if counts[:size].any() else []) + ([size] if counts[size].any() else [])
    margins = bool(counts[:size].any()) and not scores
    recall, precision = (metrics.safe_divide(counts.diagonal(), counts[:size].sum(axis=axis)) for axis in (1, 0))

    def cell(truth: int, answer: int) -> str:
        count, kind = int(counts[truth, answer]), "right" if truth == answer else "wrong" if truth < size else ""
        said = f"{counted(count, 'row')}: {names[truth]} in the file, and the model says {names[answer]}"
        inside = tag("b", f"{count:,}") + (tag("small", kind) if len(answers) < 4 and not scores else "")
        depth = f"--depth:{(count / max(1, counts[truth].sum())) ** 0.5:.2f};--lines:{len(truths)}"
        return tag("td", link(inside, f"{truth}-{answer}", said) if count else "0", {"class": kind, "style": depth})

    tops = [tag("th", text(names[answer], 16), {"scope": "col"}) for answer in answers]
    title = tag("th", "Predicted", {"colspan": len(answers), "scope": "colgroup", "class": "axis"})
    corner = tag("th", "True label", {"rowspan": 2, "scope": "col", "class": "axis"})
    last = tag("th", "recall", {"rowspan": 2, "scope": "col", "class": "axis"}) if margins else ""
    lines = [tag("tr", [corner, title, last]), tag("tr", tops)]
    for truth in truths:
        margin = tag("td", format_share(recall[truth]) if truth < size else "", {"class": "margin"}) if margins else ""
        name = tag("th", text(names[truth], 18), {"scope": "row"})
        lines.append(tag("tr", [name, *(cell(truth, answer) for answer in answers), margin]))
    if margins:
        shares = (tag("td", format_share(precision[answer]), {"class": "margin"}) for answer in answers)
        lines.append(tag("tr", [tag("th", "precision", {"scope": "row", "class": "axis"}), *shares]))
    words = "A cell's colour is stronger the more of its line it holds."
    if len(answers) < size:
        words += f" These are {len(answers)} of the {size:,} labels."
    return table(lines, "matrix many" if len(answers) > 3 else "matrix", "Confusion matrix") + note(words)
