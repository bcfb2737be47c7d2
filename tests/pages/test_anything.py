"""Arbitrary text and links on every page, and arbitrary bytes in every reader: a result or a message."""

import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bertviz_core as bv
from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK
from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.text.files import read_corpus, read_labelled
from bertviz_core.text.files.passages import read_passages
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.training import archive, run_files
from bertviz_core.ui.registry import ROUTES
from tests import views

PIECES = [
    *["the", "Owls", "unflappable", ".", "?", "[MASK]", "___", "[SEP]", "[CLS]", "[PAD]", "[UNK]", "<|endoftext|>"],
    *["##", "{x}", "%s", "<b>", "$x$", "`", "\\", "\n", "\t", "\x00", "\u200b", "\u202e", "\u0301"],
    *["🙂", "今天", "한국", "ß", "İ"],
]
VALUES = [
    *["", "0", "1", "2", "3", "-1", "7", "0.5", "1e9", "nan", "9" * 5000, "²"],
    *["1-1", "1,2", "true", "false", "none", "mean"],
]


def some_text(draw):
    def piece():
        return draw.choice(PIECES) if draw.random() < 0.8 else chr(draw.choice([draw.randrange(0xD800), 0x1F600]))

    return draw.choice(["", " "]).join(piece() for _ in range(draw.choice([0, 1, 1, 2, 3, 6, 12])))


def throw_at(path, models, rounds):
    draw = random.Random(f"{path} {rounds}")
    names = sorted((ROUTES[path].page.setting_names | {"layer", "head", "token"}) - {"view"})
    for sample in views.samples(path) * rounds:
        query = {name: some_text(draw) for name in ("text", "pair", "other", "word") if draw.random() < 0.6}
        query |= {name: draw.choice([*VALUES, some_text(draw)]) for name in names if draw.random() < 0.3}
        view = views.run(path, **query | {"model": draw.choice(models), **sample})
        assert view.figures or view.tables or view.notices or (path == "deck" and views.buttons(view))


@pytest.mark.parametrize("path", ROUTES)
def test_any_link(path, tiny):
    throw_at(path, ["bert-tiny", "toy"], rounds=3)


@pytest.mark.slow
@pytest.mark.parametrize("path", ROUTES)
def test_many_more_links(path):
    bv.load("distilgpt2")
    throw_at(path, ["bert-tiny", "bert-tiny", "toy", "distilgpt2"], rounds=12)


SEEDS = [
    b"",
    SAMPLE_TREEBANK.read_bytes()[:700],
    b"text,label\ngood,1\nbad,0\n",
    b'{"text": "A b. C d."}\n',
    b"PK\x03\x04",
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.sampled_from(SEEDS),
    st.binary(max_size=60),
    st.integers(0, 700),
    st.sampled_from(["txt", "csv", "jsonl", "conllu", "xlsx"]),
)
def test_any_bytes_in_a_text_reader(seed, noise, at, suffix):
    for read, found in (
        (read_corpus, "documents"),
        (read_labelled, "texts"),
        (read_passages, "pairs"),
        (read_treebank, "sentences"),
    ):
        with suppress(bv.ExplorerError):
            assert getattr(read([(f"a.{suffix}", seed[:at] + noise + seed[at:])]), found)


@pytest.mark.parametrize("path", sorted((RECORDED / "toy").iterdir()), ids=lambda path: path.name)
def test_any_bytes_in_a_model_or_a_run(path, tmp_path):
    draw, refusals = random.Random(path.name), 0
    for other in path.parent.iterdir():
        (tmp_path / other.name).write_bytes(other.read_bytes())
    for _ in range(25):
        whole, at = path.read_bytes(), draw.randrange(min(2000, path.stat().st_size))
        noise = draw.choice([draw.randbytes(draw.randrange(4)), b"9", b"null", b"-", b'"'])
        (tmp_path / path.name).write_bytes(whole[:at] + noise + whole[at + draw.randrange(3) :] * (draw.random() < 0.9))
        for read in (lambda: bv.load(tmp_path, "cpu").trace("i like chess"), lambda: run_files.read_run(tmp_path)):
            try:
                read()
            except bv.ExplorerError:
                refusals += 1
    assert refusals or path.name == "examples.json"
    with pytest.raises(bv.ExplorerError):
        archive.unpack(draw.randbytes(200), tmp_path / "run")
