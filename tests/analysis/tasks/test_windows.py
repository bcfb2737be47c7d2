"""Entities and answers in texts of any length, against the overlapping windows that transformers' tokenizer makes."""

import random

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis import question as questions
from bertviz_core.analysis.tasks import token_heads, windows
from bertviz_core.checkpoints.catalogue import NER_MODEL, QA_MODEL
from bertviz_core.ui.widgets.question_controls import as_python
from tests import oracle
from tests.analysis.tasks.test_problem_types import run_with
from tests.checkpoints.families.test_families import save_random
from tests.pages.what_matters.test_what_matters import their_logits

TAGGER, FINDER, LIMIT = "BertForTokenClassification", "BertForQuestionAnswering", 24


def words(count, seed=0):
    return " ".join(random.Random(seed).choices(["the", "crow", "jug", "it", "was", "owls", "hunt", "ox"], k=count))


def saved(folder, kind, **settings):
    oracle.save_random_bert(folder, kind, max_position_embeddings=LIMIT, **settings)
    return bv.load(folder, "cpu")


def their_windows(folder, kind, *texts):
    """Each window's input and output; and by token of the last text, its (window, position) furthest from a cut."""
    model, tokenizer = oracle.reference(str(folder), kind)
    room = LIMIT - len(tokenizer(*texts).input_ids) + len(tokenizer.tokenize(texts[-1]))
    whole = tokenizer(*texts)
    sliding = [at for at, text in enumerate(whole.sequence_ids()) if text == len(texts) - 1]
    encoding = tokenizer(texts[-1], add_special_tokens=False).encodings[0]
    encoding.truncate(room, stride=room // 2)
    found, best = [], {}
    for index, part in enumerate([encoding, *encoding.overflowing]):
        ids = whole.input_ids[: sliding[0]] + part.ids + whole.input_ids[-1:]
        types = torch.tensor([whole.token_type_ids[: sliding[0]] + [len(texts) - 1] * (len(part) + 1)])
        with torch.no_grad():
            found.append((ids, types, model(torch.tensor([ids]), token_type_ids=types)))
        for at, span in enumerate(part.offsets):
            best[span] = max(best.get(span, ()), (min(at, room - 1 - at), index, sliding[0] + at))
    return found, dict(zip(sliding, (best[span][1:] for span in sorted(best)), strict=True))


def test_every_token_is_tagged_where_it_has_most_context(tmp_path):
    model, text = saved(tmp_path, TAGGER, num_labels=3), words(70)
    found, owners = their_windows(tmp_path, TAGGER, text)
    expected = torch.stack([found[index][2].logits[0, at].softmax(-1) for index, at in owners.values()])
    scores = token_heads.token_scores(model, windows.encode_whole(model.tokenizer, text))
    assert len(found) > 4
    torch.testing.assert_close(scores.probabilities[1:-1], expected, atol=1e-5, rtol=0)

    last = model.entities(text).iloc[-1]
    question = model.question(text, token=last.first_token)
    row = model.switch_off(question, []).iloc[0]
    assert (row.answer, row.intact) == (last.label, pytest.approx(last.probability, abs=1e-5))
    seen = question.encode(model)
    again = windows.position_when_retyped(model.tokenizer, seen, question.position)
    assert model.tokenizer.encode(*seen.texts).tokens[again:] == seen.tokens[question.position :]
    assert last.first_token in model.word_importance(question).position.tolist()
    assert eval(as_python(model, question).removeprefix("question = ")) == question


@pytest.mark.parametrize(("seed", "length"), [(0, 5), (1, 5), (2, 60), (3, 60), (4, 60)])
def test_the_answer_is_the_best_of_all_windows_and_is_the_one_explained(tmp_path, seed, length):
    model, texts = saved(tmp_path, FINDER, seed=seed), ("owls hunt it", words(length, seed))
    found, owners = their_windows(tmp_path, FINDER, *texts)

    def chances(logits):
        return logits[0].double().index_fill(0, torch.tensor([1, 2, 3, 4, logits.shape[1] - 1]), -torch.inf).softmax(0)

    stretches = [
        (float(chances(result.start_logits)[at] * chances(result.end_logits)[end]), first, first + end - at)
        for first, (index, at) in owners.items()
        for ids, _, result in [found[index]]
        for end in range(at, len(ids) - 1)
    ]
    expected, ours = sorted(stretches, reverse=True)[:5], model.answer(*texts)
    assert list(zip(ours.first_token, ours.last_token, strict=True)) == [stretch[1:] for stretch in expected]
    assert ours.probability.tolist() == pytest.approx([stretch[0] for stretch in expected], abs=1e-5)

    question, (index, at) = model.question(*texts), owners[expected[0][1]]
    ids, types, result = found[index]
    assert (question.encode(model).ids, question.target) == (ids, at)
    assert questions.answer_span_text(model, question) == ours.text[0]
    assert eval(as_python(model, question).removeprefix("question = ")) == question
    intact = chances(result.start_logits)[at]
    without = chances(their_logits(tmp_path, FINDER, ids, [(0, 2)], token_type_ids=types).start_logits)[at]
    assert float(model.head_importance(question)[0, 2]) == pytest.approx(float(intact - without), abs=1e-5)
    assert model.word_importance(question).query("compared").integrated_gradients.notna().all()
    for path in ("tasks", "what-matters"):
        said = run_with(tmp_path, path, text=texts[0], pair=texts[1]).reading
        assert f"“{ours.text[0]}”" in said
        assert f"{intact:.3f}" in said


def test_text_is_read_up_to_the_character_limit(tmp_path):
    model, text = saved(tmp_path, TAGGER), "owls " * 4000
    assert model.entities(text).last_token.tolist() == list(range(1, 4001))
    with pytest.raises(bv.ExplorerError, match="limit is 20,000"):
        model.entities(text + "a")


def test_a_start_that_peaks_outside_the_passage_is_not_what_is_explained(tmp_path):
    peaks = set()
    for seed in range(12):
        model = saved(tmp_path / str(seed), FINDER, seed=seed)
        peaks.add(int(oracle.outputs(tmp_path / str(seed), "owls", "jug", FINDER)[1].start_logits.argmax()))
        assert questions.answer_name(model, model.question("owls", "jug")) == "jug"
    assert {0, 1} <= peaks  # [CLS], and the question's word


def test_a_question_that_fills_the_window_is_refused_or_cut(tmp_path):
    model, question, passage = saved(tmp_path, FINDER), "owls " * 30, words(40)
    with pytest.raises(bv.ExplorerError, match=r"question has 30 tokens, and beside this passage .* room for 16"):
        model.answer(question, passage)
    assert model.answer(question, passage, truncate=True).equals(model.answer("owls " * 16, passage))
    assert "lost its last 14 tokens" in run_with(tmp_path, "tasks", text=question, pair=passage).notices


@pytest.mark.parametrize("family", ["Bert", "Roberta", "GPT2"])
def test_windows_cover_any_text_once_and_keep_its_spelling(tmp_path, family):
    save_random(tmp_path, family, f"{family}ForTokenClassification", half=False, bare=False)
    tokenizer, draw = bv.load(tmp_path, "cpu").tokenizer, random.Random(0)
    for _ in range(60):
        text, pair = (" ".join(draw.choices(["the", "crow", "Zoë", "🙂", "."], k=draw.randint(n, 25))) for n in (1, 0))
        whole, limit = windows.encode_whole(tokenizer, text, pair), draw.randint(6, 40)
        found = windows.sliding_windows(whole, limit)
        assert [at for window in found for at in window.positions if at in window.owned] == list(range(len(whole)))
        for window in found:
            seen = window.extract(whole)
            assert len(seen) <= limit
            for at, position in enumerate(window.positions):
                if not seen.special[at]:
                    typed = whole.texts[whole.segments[position]][slice(*whole.spans[position])]
                    assert seen.texts[seen.segments[at]][slice(*seen.spans[at])] == typed


@pytest.mark.parametrize(
    ("labels", "expected"), [(["ADJ", "NOUN"], ["crow", "jug"]), (["I-PER", "B-PER"], ["crow jug"]), (["O", "X"], [])]
)
def test_words_are_joined_only_if_the_labels_have_marks(tmp_path, labels, expected):
    theirs = oracle.save_random_bert(tmp_path, TAGGER, id2label=dict(enumerate(labels)))
    theirs.classifier.weight.data.zero_()
    theirs.classifier.bias.data = torch.tensor([5.0, 0.0])
    theirs.save_pretrained(tmp_path)
    assert bv.load(tmp_path, "cpu").entities("crow jug").text.tolist() == expected


def test_public_models_find_what_stands_past_their_limit():
    rain = "It rained. " * 170
    assert bv.load(QA_MODEL, "cpu").answer("Who has the key?", rain + "Mira has the key.").text[0] == "Mira"
    found = bv.load(NER_MODEL, "cpu").entities(rain + "Mira left Oslo.")
    assert list(zip(found.text, found.label, strict=True)) == [("Mira", "PER"), ("Oslo", "LOC")]
