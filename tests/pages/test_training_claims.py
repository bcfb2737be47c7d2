"""The training pages' sentences, against the same facts found by another route."""

import json
import math
import random
import re
from dataclasses import replace

import pytest

from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.text import stories
from bertviz_core.training import run_files
from bertviz_core.training.job import TrainingJob
from bertviz_core.ui.training.readings import read_start
from bertviz_core.ui.training.run_list import _row
from pages.copy_task import readings as copying
from pages.pretrain import readings as pretraining
from pages.pretrain.history import within_chance
from tests.views import enter, run


def history(name):
    return json.loads((RECORDED / name / "history.json").read_text())


def with_curve(recorded, key, curve, **legend):
    last = recorded.frames[-1]
    frames = [last | {"step": 10 * n, "metrics": last["metrics"] | {key: score}} for n, score in enumerate(curve)]
    return replace(recorded, frames=frames, legend=recorded.legend | legend)


@pytest.mark.parametrize("pairs", [4, 8, 10, 30, 600])
def test_a_coin_is_seldom_said_to_have_learned_or_to_be_below_chance(pairs):
    draw, toy, findings = random.Random(pairs), run_files.read_run(RECORDED / "toy"), 0
    for _ in range(300):
        curve = [draw.getrandbits(pairs).bit_count() / pairs for _ in range(12)]
        noise = with_curve(toy, "nsp_accuracy", curve, held_out=f"{pairs} pairs from held-out documents")
        findings += bool(
            re.search("climbed|until step|as late as|above|below", str(pretraining.read_runs([noise], False)))
        )
    assert findings <= 300 / 20


def test_what_a_coin_could_do_is_counted_over_all_its_throws():
    for pairs in range(1, 13):
        throws = [abs(throw.bit_count() - pairs / 2) for throw in range(2**pairs)]
        for right in range(pairs + 1):
            as_far = sum(distance >= abs(right - pairs / 2) for distance in throws)
            assert within_chance(right / pairs, pairs) == (as_far > len(throws) / 20)


@pytest.mark.parametrize("name", ["copy", "toy", "reviews"])
def test_the_start_of_a_recording(name):
    stored = history(name)
    said = re.findall(r"“(.+?)” is ([\d.]+)% \(.+?: ([\d.]+)%\)", str(read_start(run_files.read_run(RECORDED / name))))
    for (label, score, baseline), about in zip(said, stored["legend"]["scores"][:2], strict=True):
        expected = stored["frames"][0]["metrics"][about["key"]], about["baseline"]
        assert label == about["label"]
        assert (float(score) / 100, float(baseline) / 100) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("score", "shown"), [(0, "0.0%"), (0.0002, "0.02%"), (0.9998, "99.98%"), (1, "100.0%"), (math.nan, "not a number")]
)
def test_runs_side_by_side_and_in_the_table(score, shown):
    one = with_curve(run_files.read_run(RECORDED / "copy"), "exact_match", [0, score])
    other = replace(one, recipe=replace(one.recipe, seed=1))
    expected = f"Whole sequences right: Copy, {shown} at step 10; Copy, seed 1, {shown} at step 10."
    assert str(copying.read_runs([one, other], training=False)) == expected
    assert any(
        str(cell).startswith(f"{shown} (") for cell in _row(TrainingJob(RECORDED / "copy", one, recorded=True)).values()
    )


@pytest.mark.parametrize(("without", "moral"), [(1, "needs no order"), (0, "settles nothing")])
def test_sorting_without_positions(without, moral):
    one = with_curve(run_files.read_run(RECORDED / "copy"), "exact_match", [0, 1])
    other = with_curve(one, "exact_match", [0, without])
    runs = [
        replace(x, recipe=replace(x.recipe, task="sort", positions=p)) for x, p in ((other, "none"), (one, "learned"))
    ]
    said = str(copying.read_runs(runs, training=False))
    assert f"100.0% of fresh sequences are wholly right with positions, and {without:.1%} without" in said
    assert moral in said


def test_an_example_counts_the_words_that_it_asks_for():
    rows = [row for frame in history("toy")["frames"] for row in frame["batch"]]
    counts = {sum(bool(fate) for _, _, fate in row["tokens"]): number for number, row in enumerate(rows, 1)}
    for count, number in counts.items():
        said = run("pretrain", part="example", example=number).reading
        assert re.search(f"MLM asks for {count} tokens?: “.*the answer is {rows[number - 1]['title']}", said)


def test_the_stories_and_own_documents_are_counted():
    training, held_out = (stories.as_text(stories.make_stories(held)).strip() for held in (False, True))
    counts = [len(text.split("\n\n")) for text in (training, held_out)]
    said = run("pretrain", view="stories").reading
    assert re.search(f"reads {counts[0]:,} stories, .* scored on {counts[1]} others", said)

    text = "\n\n".join(f"Owls hunt mice near barn {n} at night. They sleep in oak {n} by day." for n in range(30))
    said = enter(run("pretrain", view="documents"), "Or paste text", text).reading
    assert f"Documents: 30. Sentences: {text.count('.')}. Words: {len(text.split())}. 3 whole documents" in said
