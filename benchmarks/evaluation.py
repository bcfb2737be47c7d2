"""A classifier over a file, beside transformers' pipeline; and how time and memory grow with the rows."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import transformers

import bertviz_core as bv
from benchmarks.report import BenchmarkRow, time_interleaved
from bertviz_core.checkpoints.catalogue import SENTIMENT_MODEL, repo_id
from bertviz_core.text.files import read_labelled
from bertviz_core.text.files.decoding import read_files
from bertviz_core.text.reviews import built_in_reviews

ROWS, FEW, MANY = 500, 5000, 50_000
# In a process of its own: the seconds, and how far the peak of memory rose while the model ran.
MEASURE = """
import re, sys, time
from pathlib import Path
import bertviz_core as bv
from bertviz_core.analysis.evaluation import evaluate

def megabytes(name):
    return int(re.search(name + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1000

def watched(*arguments, score=evaluate.score_texts):
    Path("/proc/self/clear_refs").write_text("5")
    before, scored = megabytes("VmRSS"), score(*arguments)
    print(megabytes("VmHWM") - before)
    return scored

model, evaluate.score_texts = bv.load(sys.argv[1], "cpu"), watched
model.classify("The weights are read before the clock starts.")
started = time.perf_counter()
model.evaluate(sys.argv[2]).rows
print(time.perf_counter() - started)
"""


def write_rows(path: Path, texts: list[str], count: int) -> Path:
    """A CSV of `count` rows. The texts repeat, with a number appended so that no two rows are equal."""
    with path.open("w", encoding="utf-8", newline="") as file:
        suffixes = (f" {at // len(texts)}" if count > ROWS else "" for at in range(count))
        rows = ((texts[at % len(texts)] + suffix, at % 2) for at, suffix in enumerate(suffixes))
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def _alone(path: Path) -> list[float]:
    done = subprocess.run([sys.executable, "-c", MEASURE, SENTIMENT_MODEL, path], capture_output=True, check=True)
    return [float(line) for line in done.stdout.split()]


def rows(repeats: int, reviews: list[Path]) -> Iterator[BenchmarkRow]:
    texts = read_labelled(read_files(reviews[-1])).texts if reviews else [text for text, _ in built_in_reviews()]
    ours = bv.load(SENTIMENT_MODEL, "cpu")
    theirs = transformers.pipeline("text-classification", repo_id(SENTIMENT_MODEL), device="cpu", batch_size=32)
    with tempfile.TemporaryDirectory() as folder:
        path = write_rows(Path(folder) / "rows.csv", texts, ROWS)
        assert ours.evaluate(path).rows.predicted.tolist() == [answer["label"] for answer in theirs(texts[:ROWS])]
        times = time_interleaved([lambda: ours.evaluate(path).rows, lambda: theirs(texts[:ROWS])], repeats, warm=False)
        yield BenchmarkRow(
            f"{ROWS} rows with DistilBERT, the same answers; the pipeline in batches of 32", times[0], times[1], 2
        )
        few, many = (_alone(write_rows(path, texts, count)) for count in (FEW, MANY))
    yield BenchmarkRow(f"{MANY:,} rows; ten times {FEW:,}", [many[1]], [few[1] * MANY / FEW], 1.15, True)
    yield BenchmarkRow(
        f"Memory on top while the model reads {MANY:,} rows; {FEW:,}", [many[0]], [few[0]], 1.5, True, "MB"
    )
