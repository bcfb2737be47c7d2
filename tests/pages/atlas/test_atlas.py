"""Head profiles and syntax scores, against plain counting over transformers' attention."""

import math
import weakref
from functools import partial
from itertools import cycle, islice

import numpy as np
import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.atlas_samples import SAMPLE_TEXT, SAMPLE_TREEBANK, sample_treebank
from bertviz_core.analysis.batching import streamed_batches
from bertviz_core.analysis.heads.mds import mds
from bertviz_core.analysis.heads.shipped_syntax import shipped_scores
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.text.files.passages import read_passages
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.ui.session import Session, parse_url
from tests import oracle, views

# Relation: layer, head, accuracy and baseline, as measured independently with transformers on the same file.
CLARK = {
    "det": (8, 11, 93.9, 59.6),
    "obj": (8, 10, 82.8, 35.8),
    "nmod:poss": (7, 6, 80.1, 58.1),
    "amod": (4, 10, 84.5, 74.7),
    "nsubj": (8, 2, 55.6, 36.5),
    "ccomp": (8, 1, 55.5, 25.0),
    "compound:prt": (6, 7, 97.3, 74.3),
}
OWLS = "1\tOwls\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\thunt\t_\t_\t_\t_\t0\troot\t_\t_\n"


def test_the_ten_measures_are_means_over_all_tokens(tiny):
    inputs = [("The dog saw the dog.", "It ran, fast."), ("Owls hunt!", "The owls sleep.")]
    sums, count = {}, 0
    for text, pair in inputs:
        tokens, attention = oracle.attention(oracle.TINY, text, pair)
        first_end, count = tokens.index("[SEP]"), count + len(tokens)
        for (i, j), weight in np.ndenumerate(attention[1, 0].numpy()):
            framing = tokens[j] in ("[CLS]", "[SEP]")
            for name, value in {
                "previous": j == i - 1,
                "next": j == i + 1,
                "self": j == i,
                "cls": j == 0,
                "sep": tokens[j] == "[SEP]",
                "punctuation": tokens[j] in ".,!",
                "same_word": i != j and tokens[i] == tokens[j] and tokens[j].isalpha(),
                "other_segment": (i > first_end) != (j > first_end) and not framing,
                "distance": abs(i - j),
                "entropy": -math.log2(weight),
            }.items():
                sums[name] = sums.get(name, 0) + weight * value
    row = tiny.profile(inputs).table().query("layer == 2 and head == 1").iloc[0]
    assert row[list(sums)].to_dict() == pytest.approx({name: total / count for name, total in sums.items()}, abs=1e-4)


def test_base_has_the_heads_that_clark_found(base):
    found = base.profile(SAMPLE_TEXT)
    table = found.table().set_index(["layer", "head"])
    assert set(table.nlargest(5, "next").index) == {(1, 11), (2, 2), (3, 1), (3, 10), (6, 10)}
    assert table.pattern[3, 1] == "next"
    assert set(table.nlargest(6, "previous").index) >= {(2, 5), (4, 6), (7, 12), (8, 5)}
    assert found.distances[24].argsort()[1] == 33  # 3-1 is most like 3-10


def test_ten_times_the_text_holds_no_more_inputs_at_once(tiny, monkeypatch):
    monkeypatch.setattr(
        "bertviz_core.analysis.heads.profile.streamed_batches", partial(streamed_batches, buffer_size=8)
    )
    alive, most, encode = weakref.WeakValueDictionary(), [], tiny.tokenizer.encode

    def counted(*args, **options):
        alive[len(most)] = encoded = encode(*args, **options)
        most.append(len(alive))
        return encoded

    monkeypatch.setattr(tiny.tokenizer, "encode", counted)
    small = tiny.profile(islice(cycle(SAMPLE_TEXT), 40))
    peak = max(most)
    large = tiny.profile(islice(cycle(SAMPLE_TEXT), 400))
    assert max(most) == peak < 40
    assert large.tokens == 10 * small.tokens
    torch.testing.assert_close(large.heads, small.heads, atol=1e-4, rtol=0)


def test_a_flat_map_keeps_distances_that_fit_a_plane():
    points = np.random.default_rng(0).normal(size=(12, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    places = mds(distances).points
    np.testing.assert_allclose(np.linalg.norm(places[:, None] - places, axis=-1), distances, atol=1e-6)


def test_syntax_scores_are_counts_of_arcs(tiny):
    model, tokenizer = oracle.reference(oracle.TINY, "BertForPreTraining")
    hits, steps = [], []
    for parse in sample_treebank():
        given = tokenizer(list(parse.words), is_split_into_words=True, return_tensors="pt")
        groups = [[at for at, word in enumerate(given.word_ids()) if word == n] for n in range(len(parse.words))]
        with torch.no_grad():
            weights = oracle.merged(model(**given, output_attentions=True).attentions[1][0, 1], groups)
        for word, parent, relation in parse.arcs:
            if relation == "det":
                hits.append(weights.fill_diagonal_(0)[word].argmax() == parent)
                steps.append(parent - word)
    table = tiny.syntax_heads(SAMPLE_TREEBANK)
    assert list(table) == ["relation", "layer", "head", "accuracy", "baseline"]
    row = table.query("relation == 'det' and layer == 2 and head == 2").iloc[0]
    assert 0 < row.accuracy == pytest.approx(np.mean(hits))
    assert row.baseline == pytest.approx(max(map(steps.count, steps)) / len(steps))


def assert_like_clark(table):
    table = table.set_index(["relation", "layer", "head"])
    for relation, (layer, head, *expected) in CLARK.items():
        assert (100 * table.loc[relation, layer, head]).tolist() == pytest.approx(expected, abs=1)


def test_the_shipped_scores_reproduce_clark():
    assert_like_clark(shipped_scores().table())


@pytest.mark.slow
def test_the_whole_treebank_gives_the_shipped_scores(base, shared_data):
    table = base.syntax_heads(shared_data / "en_ewt-ud-dev.conllu")
    assert_like_clark(table)
    assert (table.accuracy - shipped_scores().table().accuracy).abs().mean() < 1e-4


@pytest.mark.parametrize(
    "saved",
    [
        OWLS.replace("\n", "\r\n").encode("utf-8-sig"),
        OWLS.encode("utf-16"),
        OWLS.replace("\t", " ").encode(),
        f"# text = x\n1-2\tOwlshunt\t_\t_\t_\t_\t_\t_\t_\t_\n{OWLS}2.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n\n\n".encode(),
    ],
)
def test_a_treebank_reads_the_same_however_it_was_saved(saved):
    (parse,) = read_treebank([("a.conllu", saved)]).sentences
    assert (parse.words, parse.arcs) == (("Owls", "hunt"), ((0, 1, "nsubj"),))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no parsed sentence"), ("Owls hunt.", "line 1.*2 columns"), (OWLS.replace("\t2\t", "\t9\t"), "HEAD is 9")],
)
def test_a_broken_treebank_is_refused_by_line(tiny, tmp_path, text, cause):
    (tmp_path / "a.conllu").write_text(text)
    with pytest.raises(bv.ExplorerError, match=cause):
        tiny.syntax_heads(tmp_path / "a.conllu")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Owls hunt.\nMice hide.\n\nNight falls."),
        ("a.jsonl", '{"text": "Owls hunt. Mice hide."}\n{"text": "Night falls."}'),
        ("a.csv", "id,text\n1,Owls hunt. Mice hide.\n2,Night falls."),
    ],
)
def test_any_file_of_text_becomes_pairs(name, text):
    assert read_passages([(name, text.encode())]).pairs == [("Owls hunt.", "Mice hide."), ("Night falls.", "")]


@pytest.mark.parametrize(
    ("query", "label", "given"),
    [
        ({"source": "text"}, "Sentences", "Owls hunt at night. Mice hide, then run."),
        ({"source": "file"}, "Text, JSON Lines, a table or a treebank", [("a.txt", b"Owls hunt. Mice hide.")]),
        ({"view": "syntax", "treebank": "file"}, "A treebank in CoNLL-U", [("a.conllu", OWLS.encode())]),
    ],
)
def test_own_data_outlasts_other_pages_and_a_reload(query, label, given):
    first = views.run("atlas", model="bert-tiny", **query)
    before, view = first.reading, views.enter(first, label, given)
    assert view.reading not in ("", before)
    assert views.run("atlas", **view.settings.values).reading == view.reading

    session = Session(Caller(OWNER))
    session.load_page("atlas", view.settings.values)
    session.navigate(session.href("compare"))
    assert "text" not in session.settings
    _, back = parse_url(session.href("atlas"))
    assert views.run("atlas", **back, view=query.get("view", "habits")).reading == view.reading


def test_a_link_may_hold_the_text(tiny):
    text = "Owls hunt at night. Mice hide, then run."
    view = views.run("atlas", model="bert-tiny", source="text", text=text)
    assert views.controls(view)["Sentences"].value == text
    assert view.tables["Head profile"].next.tolist() == pytest.approx(tiny.profile(text).table().next.tolist())


def test_each_treebank_has_its_own_scores():
    view = views.run("atlas", model="bert-base-uncased", view="syntax")
    assert "82.8% of 1,211 direct object" in view.reading
    objects = sum(arc.relation == "obj" for parse in sample_treebank() for arc in parse.arcs)
    assert f"of {objects} direct object" in views.click(view, "Built-in sample").reading
