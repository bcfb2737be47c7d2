import random

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.alignment import align
from bertviz_core.analysis.word_path import word_path
from tests import oracle
from tests.checkpoints.test_families import save_random

CLOSED, FLOODED = "The bank closed.", "The bank flooded."


def test_heads_are_ranked_by_the_attention_that_moved(tiny):
    a, b = (oracle.attention(oracle.TINY, text)[1] for text in (CLOSED, FLOODED))
    found = tiny.compare(CLOSED, FLOODED)
    assert found.labels == ["[CLS]", "the", "bank", "closed / flooded", ".", "[SEP]"]
    torch.testing.assert_close(found.change, (a - b).abs().sum(-1).mean(-1) / 2)
    assert found.heads().change.is_monotonic_decreasing
    assert found.links(2, 1).difference.tolist() == pytest.approx((b - a)[1, 0].flatten().tolist(), abs=1e-5)


def test_a_words_path_is_the_cosine_of_its_hidden_states(tiny):
    a, b = (torch.cat(oracle.outputs(oracle.TINY, text)[1].hidden_states)[:, 2] for text in (CLOSED, FLOODED))
    found, expected = tiny.compare(CLOSED, FLOODED), torch.cosine_similarity(a, b)
    assert found.path(2).a_to_b.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    torch.testing.assert_close(word_path(found, 2).alike, expected)


def test_an_added_word_gets_an_empty_row_and_shifts_nothing(tiny):
    found = tiny.compare(CLOSED, "The old bank closed.")
    assert found.labels == ["[CLS]", "the", "– / old", "bank", "closed", ".", "[SEP]"]
    assert found.maps(1, 1).isnan().all(-1).nonzero().tolist() == [[0, 2]]


def test_only_related_models_pair_each_head_with_itself(tiny, headless):
    same = tiny.compare(CLOSED, bv.load("bert-tiny", "cpu"))
    assert (same.related, same.partner(2, 1), float(same.change.max())) == (True, (2, 1), 0)
    other = tiny.compare(CLOSED, headless)
    assert not other.related
    assert "a_to_b" not in other.path(2)


def test_every_token_lands_in_one_slot_and_in_order(tiny, tmp_path):
    draw, tokenizers = random.Random(0), [tiny.tokenizer]
    for family in ("GPT2", "Roberta"):
        save_random(tmp_path / family, family, f"{family}Model", half=False, bare=True)
        tokenizers.append(bv.load(tmp_path / family).tokenizer)
    words = ["the", "The", "unflappable", "Zoë", "今天", "🙂", "isn't", ".", "[SEP]", "[MASK]", " ", "\n", "한국"]
    for _ in range(300):
        texts = [f"{draw.choice(words)}x " + " ".join(draw.choices(words, k=draw.randrange(6))) for _ in range(3)]
        pair = draw.choice([None, texts[2]])
        sides = [draw.choice(tokenizers).encode(text, pair) for text in (texts[0], draw.choice(texts[:2]))]
        slots = align(*sides)
        for side, encoded in enumerate(sides):
            assert [at for slot in slots for at in slot.positions[side]] == list(range(len(encoded))), texts


def test_roberta_and_bert_line_up_word_by_word(tiny, tmp_path):
    save_random(tmp_path, "Roberta", "RobertaModel", half=False, bare=False)
    slots = align(*(model.tokenizer.encode("The crow flew.") for model in (bv.load(tmp_path), tiny)))
    assert [slot.labels[1] for slot in slots] == ["[CLS]", "the", "crow", "flew", ".", "[SEP]"]
