"""A column of 0 and 1 that matches no label of a multi-label model, and what the result says of it."""

import pytest

from bertviz_core import cli
from tests import classifiers, oracle


@pytest.mark.parametrize(
    ("advice", "against"),
    [
        ("--map=see=", "“farm” and “town”."),
        ("--map=see=sea", "“farm”, “see” and “town”."),
        ("--first-label=0", "“farm”, “see” and “town”."),
    ],
)
def test_only_the_columns_that_count_are_named(tmp_path, capsys, advice, against):
    labels = dict(enumerate(["farm", "sea", "town"]))
    kind = {"id2label": labels, "problem_type": "multi_label_classification"}
    oracle.save_random_bert(model := tmp_path / "model", "BertForSequenceClassification", **kind)
    rows = [[text, at % 2, int(at % 3 == 0), at // 6] for at, text in enumerate(classifiers.texts(12))]
    classifiers.write_csv(path := tmp_path / "rows.csv", [["text", "farm", "see", "town"], *rows])
    assert cli.main(["evaluate", str(path), "--model", str(model), "--no-shortcuts", advice]) == 0
    assert f"is scored against {against}" in capsys.readouterr().err
