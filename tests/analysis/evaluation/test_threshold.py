"""The precision-recall curve and the threshold, against a plain count."""

from dataclasses import replace

import numpy as np
import pytest

import bertviz_core as bv
from bertviz_core.analysis.evaluation import threshold
from tests.classifiers import rows_for, save_classifier, write_csv


def evaluated(kind, folder, count=120):
    save_classifier(folder / "model", kind)
    return bv.load(folder / "model", "cpu").evaluate(write_csv(folder / "rows.csv", rows_for(kind, count)))


def counted(scores, truth, at):
    hits = sum(score >= at and has for score, has in zip(scores, truth, strict=True))
    answered = sum(score >= at for score in scores)
    return hits / answered if answered else np.nan, hits / sum(truth), 2 * hits / (answered + sum(truth))


@pytest.mark.parametrize(("kind", "label", "column"), [("two", None, 1), ("several", "spam", 1), ("one", None, 0)])
def test_the_curve_and_the_choice(kind, label, column, tmp_path):
    result = evaluated(kind, tmp_path)
    scores, truth = result.values[:, column], result.targets[:, column] == 1
    curve = result.precision_recall(label)
    assert curve.threshold.tolist() == sorted(set(scores))
    np.testing.assert_allclose(curve[["precision", "recall"]], [counted(scores, truth, t)[:2] for t in curve.threshold])

    halves, table = threshold.split_rows(result, column).parts, result.threshold(label)
    assert sorted(np.concatenate([own for own, _ in halves.values()])) == sorted(scores)
    for row in table.itertuples():
        np.testing.assert_allclose((row.precision, row.recall, row.f1), counted(*halves[row.part], row.threshold))
    assert table.f1[0] == max(counted(*halves[threshold.CHOOSING], at / 1000)[2] for at in range(1, 1000))
    assert result.threshold(label, 0.3).threshold.tolist() == [0.3, 0.5] * 2


def test_the_held_out_labels_have_no_say_and_repeats_stay_together(tmp_path):
    result = evaluated("two", tmp_path)
    halves = threshold.split_rows(result, 1).parts
    choosing, held_out = (set(own.round(4)) for own, _ in halves.values())
    assert result.rows.text.duplicated().any()
    assert not choosing & held_out
    is_held_out = np.isin(result.values[:, 1], halves[threshold.HELD_OUT][0])[:, None]
    other = replace(result, targets=np.where(is_held_out, 1 - result.targets, result.targets)).threshold()
    assert other[:2].equals(result.threshold()[:2])
    assert not other[2:].equals(result.threshold()[2:])


@pytest.mark.parametrize(
    ("kind", "count", "message"), [("score", 20, "no probability"), ("two", 3, "Use (more )?rows")]
)
def test_refusals(kind, count, message, tmp_path):
    with pytest.raises(bv.ExplorerError, match=message):
        evaluated(kind, tmp_path, count).threshold()
