"""Taggers against seqeval, and QA models against SQuAD's rules, spelled out."""

import json
import math
import random
import re
import statistics
import string

import numpy as np
import pandas as pd
import pytest
import seqeval.metrics
import tokenizers
import transformers
from seqeval.metrics.sequence_labeling import get_entities

import bertviz_core as bv
from bertviz_core.analysis.evaluation import readings
from bertviz_core.analysis.evaluation.answers import squad_scores
from bertviz_core.analysis.evaluation.entities import sort_outcomes
from bertviz_core.analysis.tasks.token_heads import answer_scores, no_answer_probability
from bertviz_core.cli import main
from bertviz_core.text.tags import Entity, standard_tags, tag_runs
from tests import span_models
from tests.span_models import TAGS, TYPES, conll, json_lines, noisy, sentences, squad, their_tags

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
ROWS = sentences(40)


def scheme(prefixes, types=TYPES):
    return ["O", *(f"{prefix}-{kind}" for kind in types for prefix in prefixes)]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return bv.load(span_models.save_tagger(tmp_path_factory.mktemp("tagger"), seed=1), "cpu")


@pytest.fixture(scope="module")
def said(tagger):
    tags = [their_tags(tagger.name, words) for words in ROWS]
    assert len({tag for own in tags for tag in own}) > 2
    return tags


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    return bv.load(span_models.save_finder(tmp_path_factory.mktemp("finder"), max_position_embeddings=40), "cpu")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows.conll"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return save


def assert_equals_seqeval(result, gold, said):
    theirs = seqeval.metrics.classification_report(gold, said, output_dict=True)
    ours = {"micro avg": [result.precision, result.recall, result.f1, result.by_label().entities.sum()]}
    ours |= {kind: [*scores, count] for kind, count, _, *scores in result.by_label().itertuples(index=False)}
    assert ours.keys() == theirs.keys() - {"macro avg", "weighted avg"}
    for kind, scores in ours.items():
        assert scores == pytest.approx(list(theirs[kind].values()))


@pytest.mark.parametrize("prefixes", ["BI", "I", "IE", "BIES"])
def test_any_run_of_tags_has_seqevals_entities(prefixes):
    draw = random.Random(prefixes)
    for _ in range(1000):
        tags = draw.choices(scheme(prefixes, ("PER", "WORK-OF-ART")), k=draw.randint(1, 8))
        assert [(kind, first, last) for first, last, kind in tag_runs(tags)] == get_entities(tags)


@pytest.mark.parametrize(
    ("tags", "runs"),
    [
        ("U-X U-X B-X L-X", [(0, 0), (1, 1), (2, 3)]),
        ("b_X m-X e-X", [(0, 2)]),
        ("X X O X", [(0, 1), (3, 3)]),
        ("B I B O", [(0, 1), (2, 2)]),
        ("NOUN NOUN", [(0, 0), (1, 1)]),
    ],
)
def test_other_spellings(tags, runs):
    assert [run[:2] for run in tag_runs(map(standard_tags(tags.split()).get, tags.split()))] == runs


@pytest.mark.parametrize("prefixes", ["BI", "I", "BIES"])
def test_the_scores_equal_seqevals(tagger, said, saved, prefixes):
    for seed in range(3):
        draw = random.Random(seed)
        gold = [noisy(tags, scheme(prefixes), draw) for tags in said]
        result = tagger.evaluate(saved(conll(ROWS, gold)))
        assert 0 < result.f1 < 1
        assert_equals_seqeval(result, gold, said)
        assert sum(result.outcomes.values()) - result.outcomes["spurious"] == len(get_entities(gold))


def test_a_byte_level_tokenizer_keeps_the_files_tokens(tmp_path, saved):
    pairs = tokenizers.ByteLevelBPETokenizer()
    pairs.train_from_iterator(["the Owls hunt"], 268, 1, False, ["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    pairs.save_model(str(tmp_path))
    transformers.RobertaTokenizer.from_pretrained(tmp_path, add_prefix_space=True).save_pretrained(tmp_path)
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.RobertaConfig(vocab_size=268, id2label=dict(enumerate(TAGS)), initializer_range=1.0, **shape)
    transformers.set_seed(0)
    transformers.RobertaForTokenClassification(config).save_pretrained(tmp_path)
    rows = sentences(20, words=["the", "Owls", "hunt", "上海", "é", "u.s.", "!"])
    said = [their_tags(str(tmp_path), words, "RobertaForTokenClassification") for words in rows]
    assert bv.load(tmp_path, "cpu").evaluate(saved(conll(rows, said))).f1 == 1


def test_a_bridged_tagger(tmp_path, saved):
    span_models.save_tagger(tmp_path)
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.MegatronBertConfig(
        vocab_size=65, id2label=dict(enumerate(TAGS)), initializer_range=1.0, **shape
    )
    transformers.set_seed(0)
    transformers.MegatronBertForTokenClassification(config).save_pretrained(tmp_path)
    model, said = (
        bv.load(tmp_path, "cpu"),
        [their_tags(str(tmp_path), one, "MegatronBertForTokenClassification") for one in ROWS],
    )
    assert not model.is_native
    assert model.evaluate(saved(conll(ROWS, said))).f1 == 1


def test_a_long_text_is_tagged_whole_as_entities_does(tmp_path, saved):
    model = bv.load(span_models.save_tagger(tmp_path, seed=1, max_position_embeddings=32), "cpu")
    words = random.Random(0).choices(["the", "crow", "owls", "oslo"], k=150)
    expected = model.entities(text := " ".join(words))
    for path in (saved(conll([words], [["O"] * 150])), saved(json_lines([{"text": text, "label": []}]), "a.jsonl")):
        found = model.evaluate(path).entities
        assert found.text.tolist() == expected.text.tolist()
    assert model.evaluate([text * 30]).rows.tokens[0] > 4500  # past the limit for typed text


def test_mistakes_are_sorted():
    expected = [Entity(0, 2, "A"), Entity(3, 5, "A"), Entity(6, 9, "A"), Entity(10, 11, "A")]
    found = [Entity(0, 2, "A"), Entity(3, 5, "B"), Entity(6, 7, "A"), Entity(8, 10, "B"), Entity(11, 12, "A")]
    kinds = [outcome.kind for outcome in sort_outcomes(expected, found)]
    assert kinds == ["right", "wrong type", "wrong boundary", "missed", "spurious"]


def renamed(tags, old, new):
    return [[(tag.replace(old, new) if new else "O") if old in tag else tag for tag in own] for own in tags]


def test_a_type_that_the_model_lacks_is_missed_or_mapped_or_left_out(tagger, said, saved):
    path = saved(conll(ROWS, gold := renamed(said, "PER", "Person")))
    with pytest.warns(UserWarning, match="has no type “Person”"):
        assert_equals_seqeval(result := tagger.evaluate(path), gold, said)
    assert result.unused_types == ("PER",)
    assert tagger.evaluate(path, labels={"person": "PER"}).f1 == 1
    without = tagger.evaluate(path, labels={"Person": None, "PER": None})
    assert (without.f1, without.by_label().label.tolist()) == (1, ["LOC"])
    assert tagger.evaluate(saved(conll(ROWS, renamed(said, "PER", "per")))).f1 == 1
    with pytest.raises(bv.ExplorerError, match=r"has none of them.*labels=\{'Person': 'PER'\}"):
        tagger.evaluate(saved("Ada B-Person\nleft O\n"))


def test_numbers_are_read_in_the_models_order_and_another_order_is_noticed(tagger, said):
    def table(order):
        return pd.DataFrame({"tokens": ROWS, "ner_tags": [[order.index(tag) for tag in own] for own in said]})

    assert tagger.evaluate(table(TAGS)).f1 == 1
    other = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    with pytest.warns(UserWarning, match="read in the model's order"):
        tagger.evaluate(table(other))
    assert tagger.evaluate(table(other), labels=dict(enumerate(other))).f1 == 1
    with pytest.raises(bv.ExplorerError, match="not clear what “9” would mean"):
        tagger.evaluate(pd.DataFrame({"tokens": [["a"], ["b"]], "tags": [[9], [0]]}))


def test_slices_and_the_baseline_equal_seqevals(tagger, said):
    draw = random.Random(0)
    gold, halves = [noisy(tags, TAGS, draw) for tags in said], ["a", "b"] * 20
    result = tagger.evaluate(pd.DataFrame({"tokens": ROWS, "tags": gold, "half": halves}))
    table, usual = result.slices("half"), result.by_label().label[0]
    assert table.F1.tolist() == pytest.approx([seqeval.metrics.f1_score(gold[at::2], said[at::2]) for at in (0, 1)])
    assert ((table.low < table.F1) & (table.high > table.F1)).all()
    guess = [[f"I-{usual}" if at and word[0].isupper() else "O" for at, word in enumerate(words)] for words in ROWS]
    assert result.baseline == pytest.approx(seqeval.metrics.f1_score(gold, guess))
    assert f"F1 {result.f1:.1%}" in str(readings.overall(result))


def test_without_tags_nothing_is_scored(tagger, saved):
    result = tagger.evaluate(["the crow was it", "Owls hunt"])
    assert math.isnan(result.f1)
    assert result.entities.query("row == 1").text.tolist() == tagger.entities("the crow was it").text.tolist()
    assert "No tags were read" in str(readings.overall(result))
    assert "The file marks no entity" in str(readings.overall(tagger.evaluate(saved("the O\ncrow O\n"))))


def normalised(answer):
    bare = "".join(letter for letter in answer.lower() if letter not in string.punctuation)
    return "".join(" " if part in ("a", "an", "the") else part for part in re.split(r"(\W)", bare)).split()


def exact(gold, answer):
    return normalised(gold) == normalised(answer)


def overlap(gold, answer):
    gold, answer = normalised(gold), normalised(answer)
    shared = sum(min(gold.count(word), answer.count(word)) for word in set(gold))
    return statistics.harmonic_mean([shared / len(gold), shared / len(answer)]) if shared else float(gold == answer)


def test_any_answer_has_squads_scores():
    assert squad_scores("in the Shed.", ["the old shed", "the hut"]) == (False, 0.5)
    draw, words = random.Random(0), ["the", "A", "an", "Owl", "owl,", "o-wl", "crow", ".", "“crow”", "the-end"]
    for _ in range(2000):
        answer, *given = (" ".join(draw.choices(words, k=draw.randint(0, 3))) for _ in range(draw.randint(1, 4)))
        gold = [one for one in given if normalised(one)] or [""]
        theirs = [max(score(one, answer) for one in gold) for score in (exact, overlap)]
        assert squad_scores(answer, given) == pytest.approx(tuple(theirs))


def questions(count=12):
    draw, words = random.Random(0), ["crow", "jug", "it", "was", "owls", "hunt"]
    passages = [draw.choices(words, k=draw.randint(3, 70)) for _ in range(count)]
    return [(draw.choice(words), " ".join(one), [" ".join(one[:2]), one[-1]]) for one in passages]


def test_answers_are_the_models_own_also_in_windows(finder, saved):
    asked = [*questions(), ("it " * 60, "  the crow was it", ["crow"])]
    answers = [finder.answer(question, passage, truncate=True).text[0] for question, passage, _ in asked]
    asked[0][2].append(answers[0])
    result = finder.evaluate(saved(squad(asked), "a.json"))
    assert result.rows.predicted.tolist() == answers
    assert result.rows.cut.tolist() == [False] * 12 + [True]
    for ours, score in ((result.exact_match, exact), (result.f1, overlap)):
        each = [max(score(one, answer) for one in own) for (_, _, own), answer in zip(asked, answers, strict=True)]
        assert 0 < ours == pytest.approx(np.mean(each))


def test_it_abstains_only_on_a_file_with_unanswerable_questions(tmp_path, saved):
    asked = [(question, passage[:9], own) for question, passage, own in questions(20)]
    for seed in range(20):  # until a model abstains now and then
        model = bv.load(span_models.save_finder(tmp_path / str(seed), seed), "cpu")
        abstains = [
            no_answer_probability(answer_scores(model, model.tokenizer.encode(*one[:2])))
            > model.answer(*one[:2]).probability[0]
            for one in asked
        ]
        if 0 < sum(abstains) < len(asked):
            break
    assert all(model.evaluate(saved(squad(asked), "v1.json")).rows.predicted)
    result = model.evaluate(saved(squad([(*one[:2], []) for one in asked]), "v2.json"))
    assert (result.rows.predicted == "").tolist() == abstains
    assert 0 < result.outcomes["spurious"] == abstains.count(False) < len(asked)
    assert result.baseline == 1


def test_the_command(tagger, finder, said, saved, tmp_path, capsys):
    rows = [["<b>x</b>", *words] for words in ROWS[:1]] + ROWS[1:]
    path = saved(conll(rows, [["B-PER", *said[0]], *said[1:]]))
    other, expected = span_models.save_tagger(tmp_path / "other", seed=2), tagger.evaluate(path)
    command = ["evaluate", str(path), "--model", tagger.name, "--against", other]
    assert main([*command, "--json", "--out", str(tmp_path / "report.html")]) == 0
    found, page = json.loads(capsys.readouterr().out), (tmp_path / "report.html").read_text("utf-8")
    wrong = (bv.load(other, "cpu").evaluate(path).errors == 1) & (expected.errors == 0)
    assert (found["f1"], found["outcomes"], found["against"]["broke"]) == (expected.f1, expected.outcomes, wrong.sum())
    assert "Two models" in page
    assert "<b>x</b>" not in page
    assert main([*command, "--out", str(tmp_path / "rows.csv")]) == 0
    assert f"F1 {expected.f1:.1%}" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "rows.csv")) == len(ROWS)

    path = saved(squad(questions()), "a.json")
    command = ["evaluate", str(path), "--model", finder.name]
    assert main([*command, "--json", "--out", str(tmp_path / "report.html")]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == finder.evaluate(path).f1
    assert main([*command, "--against", tagger.name]) != 0
    assert "do different jobs" in capsys.readouterr().err
