"""A tagger over a CoNLL file, beside transformers' pipeline."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import transformers

import bertviz_core as bv
from benchmarks.report import BenchmarkRow, time_interleaved
from bertviz_core.analysis.evaluation.entities import TaggerEvaluation
from bertviz_core.checkpoints.catalogue import NER_MODEL, repo_id
from bertviz_core.text.files import read_labelled
from bertviz_core.text.files.decoding import read_files
from bertviz_core.text.reviews import built_in_reviews

ROWS = 500


def rows(repeats: int, reviews: list[Path], count: int = ROWS) -> Iterator[BenchmarkRow]:
    """The tokens are cut as BERT cuts words, so that both sides see the same ones. Ours also scores its entities."""
    texts = read_labelled(read_files(reviews[-1])).texts if reviews else [text for text, _ in built_in_reviews()]
    sentences = [re.findall(r"[^\W_]+|\S", text) for text in texts[:count]]
    joined, ours = [" ".join(words) for words in sentences], bv.load(NER_MODEL, "cpu")
    theirs = transformers.pipeline(
        "token-classification", repo_id(NER_MODEL), device="cpu", batch_size=32, aggregation_strategy="first"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.conll"
        path.write_text("\n".join("".join(f"{word} O\n" for word in words) for words in sentences), "utf-8")
        result = ours.evaluate(path)
        assert isinstance(result, TaggerEvaluation)
        found = [[(one["start"], one["end"], one["entity_group"]) for one in own] for own in theirs(joined)]
        assert [list(row.found) for row in result.marked] == found
        times = time_interleaved([lambda: ours.evaluate(path).rows, lambda: theirs(joined)], repeats, warm=False)
    described = f"Tagging {len(sentences)} sentences with bert-base-NER, the same entities"
    yield BenchmarkRow(f"{described}; the pipeline in batches of 32", times[0], times[1], 2)
