"""Influence on a further mistake, beside an evaluation of the same file and Captum's TracInCP; and how it grows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import pandas as pd
import torch
import transformers
from captum.influence import TracInCP
from torch import Tensor, nn
from torch.utils.data import DataLoader

import bertviz_core as bv
from benchmarks.evaluation import write_rows
from benchmarks.report import BenchmarkRow, seconds, time_interleaved
from bertviz_core.checkpoints.catalogue import repo_id
from bertviz_core.text.files import read_labelled
from bertviz_core.text.files.decoding import read_files
from bertviz_core.text.reviews import built_in_reviews

ROWS = 2000
MISTAKES = ("The service was great.", "Not a bad phone at all.", "I expected worse from this film.")
# In a process of its own: the seconds for a further mistake, and how far the peak of memory rose meanwhile.
MEASURE = """
import re, sys, time
from pathlib import Path
import bertviz_core as bv

def megabytes(name):
    return int(re.search(name + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1000

model = bv.load(sys.argv[1], "cpu")
model.influence("The first mistake pays for the file.", 1, sys.argv[2])
Path("/proc/self/clear_refs").write_text("5")
started = time.perf_counter()
model.influence("The service was great.", 1, sys.argv[2])
print(time.perf_counter() - started, megabytes("VmHWM"))
"""


class Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor) -> Tensor:
        return self.model(ids).logits


def _captum_seconds(folder: Path, path: Path) -> float:
    """Over all weights, at one checkpoint, and a row at a time: it takes a backward pass for each row of a batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = Logits(transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval())
    table = pd.read_csv(path)
    rows = [
        (torch.tensor(tokenizer(text).input_ids), label) for text, label in zip(table.text, table.label, strict=True)
    ]
    loader: DataLoader = DataLoader(rows, batch_size=1)  # type: ignore[arg-type]
    loss = nn.CrossEntropyLoss(reduction="none")
    tracin = TracInCP(model, loader, ["loaded"], checkpoints_load_func=lambda *_: 1.0, loss_fn=loss)
    mistake = tokenizer(MISTAKES[0], return_tensors="pt").input_ids, torch.tensor([1])
    return seconds(lambda: tracin.influence(mistake))


def _alone(folder: Path, path: Path) -> list[float]:
    done = subprocess.run([sys.executable, "-c", MEASURE, folder, path], capture_output=True, check=True)
    return [float(figure) for figure in done.stdout.split()]


def rows(repeats: int, reviews: list[Path], count: int = ROWS) -> Iterator[BenchmarkRow]:
    """BERT-tiny with a new head: the time does not depend on what the weights have learned."""
    texts = read_labelled(read_files(*reviews)).texts if reviews else [text for text, _ in built_in_reviews()]
    with tempfile.TemporaryDirectory() as scratch:
        folder, path = Path(scratch) / "model", write_rows(Path(scratch) / "rows.csv", texts, count)
        torch.manual_seed(0)
        transformers.BertForSequenceClassification.from_pretrained(repo_id("bert-tiny")).save_pretrained(folder)
        transformers.BertTokenizer.from_pretrained(repo_id("bert-tiny")).save_pretrained(folder)
        model, mistakes = bv.load(folder, "cpu"), cycle(MISTAKES)
        works = [lambda: model.influence(next(mistakes), 1, path), lambda: model.evaluate(path).rows]
        ours, evaluation = time_interleaved(works, repeats)
        title = f"Influence of {count:,} rows on a further mistake, BERT-tiny"
        yield BenchmarkRow(f"{title}; evaluating them", ours, evaluation, 1.5, True)
        yield BenchmarkRow(f"{title}; Captum's TracInCP", ours, [_captum_seconds(folder, path)], 5)
        few, many = (_alone(folder, write_rows(path, texts, size)) for size in (count, 10 * count))
    yield BenchmarkRow(f"Influence of {10 * count:,} rows; ten times {count:,}", many[:1], [10 * few[0]], 1.15, True)
    yield BenchmarkRow(
        f"The process's peak memory at {10 * count:,} rows; {count:,}", many[1:], few[1:], 1.15, True, "MB"
    )
