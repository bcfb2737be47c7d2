"""`bert-explorer attention`, and the bytes that a page sends."""

import csv
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from bertviz_core.cli import main
from bertviz_core.viewer import assets, packing, palette
from bertviz_core.viewer.maps import AttentionMaps, ViewerState
from tests import oracle

MARKUP = "1 2 3 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1"


@pytest.fixture
def export(tmp_path):
    def run(kind, text, *options):
        out = tmp_path / f"out.{kind}"
        assert main(["attention", text, "--model", "bert-tiny", "--device", "cpu", "--out", str(out), *options]) == 0
        return out

    return run


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return header[1:], [row[0] for row in rows], torch.tensor([[float(cell) for cell in row[1:]] for row in rows])


def svg_texts(path, tag="text"):
    return [node.text for node in ElementTree.parse(path).iterfind(f".//{{*}}{tag}")]


def test_csv_is_exact_and_keeps_repeated_words(export, tiny):
    text = "the dog saw the other dog"
    columns, rows, weights = read_csv(export("csv", text, "--layer", "2", "--head", "1"))
    tokens, expected = oracle.attention(oracle.TINY, text)
    assert columns == rows == tokens
    assert torch.equal(weights, tiny.trace(text).attention[1, 0])
    torch.testing.assert_close(weights, expected[1, 0])


def test_csv_follows_the_view(export):
    options = ["--pair", "beekeeper ran", "--part", "ab", "--words", "--hide-special", "--layer", "1", "--head", "mean"]
    columns, rows, weights = read_csv(export("csv", "owls hunt", *options))
    assert (rows, columns) == (["owls", "hunt"], ["beekeeper", "ran"])
    mean = oracle.attention(oracle.TINY, "owls hunt", "beekeeper ran")[1][0].mean(0)
    torch.testing.assert_close(weights, oracle.merged(mean, [[1], [2], [4, 5], [6]])[:2, 2:])


def test_csv_holds_no_formula(export):
    columns, rows, _ = read_csv(export("csv", MARKUP + " - @"))
    assert not [label for label in columns + rows if label[0] in "=+-@"]
    assert "'=" in columns


def test_npz_has_all_heads_without_pickle(export):
    tokens, expected = oracle.attention(oracle.TINY, "Owls hunt", "at night")
    with np.load(export("npz", "Owls hunt", "--pair", "at night", "--layer", "1", "--head", "2")) as arrays:
        assert arrays["tokens"].tolist() == tokens
        np.testing.assert_allclose(arrays["attention"], expected, atol=1e-6)
        np.testing.assert_array_equal(arrays["chosen"], arrays["attention"][0, 1])


def test_svg_keeps_the_selection_the_labels_and_the_numbers(export):
    path = export("svg", "Owls hunt at night.", "--layer", "2", "--head", "2", "--token", "1")
    tokens, expected = oracle.attention(oracle.TINY, "Owls hunt at night.")
    assert all(svg_texts(path).count(token) == 4 for token in tokens)
    marked = ElementTree.parse(path).iterfind(f".//{{*}}text[@fill='{palette.LIGHT.chosen_ink}']")
    assert [node.text for node in marked] == ["owls", "owls"]
    numbers = [float(title.rpartition(" ")[2]) for title in svg_texts(path, "title")]
    np.testing.assert_allclose(numbers, expected[1, 1].flatten(), atol=1e-6)


def test_svg_shows_markup_as_text(export):
    assert {"<", ">", "$", "&", "[UNK] 🙂"} <= set(svg_texts(export("svg", MARKUP + " & 🙂")))


def test_a_long_text_is_cut_with_a_notice(export, capsys):
    assert svg_texts(export("svg", "The river rose overnight. " * 103)).count("river") == 4 * 102
    assert "5 were cut" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Hi", "--out", "x.png"], "must end in"),
        (["Hi", "--out", "x.csv", "--layer", "3"], "from 1 to 2"),
        (["Hi", "--out", "x.csv", "--head", "0"], "from 1 to 2"),
        (["Hi", "--out", "missing/x.csv"], "cannot be written"),
        ([" ", "--out", "x.csv"], "nothing to read"),
        (["a" * 20_001, "--out", "x.csv"], "limit is 20,000"),
    ],
)
def test_a_refusal_is_one_line(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["attention", "--model", "bert-tiny", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_commands_work_without_streamlit_plotly_or_transformers(folder, tmp_path):
    program = (
        "import sys; sys.modules.update(streamlit=None, plotly=None, transformers=None);"
        "from bertviz_core.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    arguments = ["attention", "the crow", "--model", str(folder), "--out", str(tmp_path / "a.html")]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    assert "attention-viewer" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("layers", "heads", "tokens", "whole"),
    [
        (12, 12, 98, True),
        (12, 12, 128, True),
        (12, 12, 138, True),
        (12, 12, 139, False),
        (2, 2, 512, True),
        (24, 16, 512, False),
    ],
)
def test_no_view_is_more_than_3_mb(layers, heads, tokens, whole):
    labels = ["representation"] * tokens
    attention = torch.full((1, 1, tokens, tokens), 1 / tokens).expand(layers, heads, -1, -1)
    maps = AttentionMaps(attention, labels, list(range(tokens)), labels, [0] * tokens, [False] * tokens, "test")
    view, precision = ViewerState(token=1, target=2), packing.page_precision(maps)
    sent = packing.overview(maps, view, precision) + packing.detail(maps, view, precision)
    assert len(sent) + len(assets.bundle(assets.WEB / "viewer.js") + assets.style()) < 2_950_000
    assert (precision is not None) == whole


def test_the_theme_has_the_palettes_colours():
    theme = tomllib.loads((Path(__file__).parents[2] / ".streamlit/config.toml").read_text())["theme"]
    for name, colours in (("light", palette.LIGHT), ("dark", palette.DARK)):
        assert list(theme[name].values()) == [
            colours.attention,
            colours.paper,
            colours.panel,
            colours.ink,
            colours.rule,
        ]
