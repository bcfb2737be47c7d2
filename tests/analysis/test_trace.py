"""`trace` and `by_word`, on the inputs that break other tools."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import bertviz_core as bv
from bertviz_core.analysis.examples import featured_head
from tests import oracle

RIVER = "The river rose overnight. "


def test_shapes_and_types(tiny):
    trace = tiny.trace("Owls hunt at night.")
    assert trace.tokens == ["[CLS]", "owls", "hunt", "at", "night", ".", "[SEP]"]
    assert (trace.attention.shape, trace.hidden.shape) == ((2, 2, 7, 7), (3, 7, 128))
    assert trace.attention.dtype == trace.hidden.dtype == torch.float32
    assert not trace.attention.requires_grad


def test_words_merge_by_summing_to_and_averaging_from(tiny):
    text = "unflappable beekeeper"
    tokens, pieces = oracle.attention(oracle.TINY, text)
    starts = [i for i, token in enumerate(tokens) if not token.startswith("##")]
    groups = [range(a, b) for a, b in zip(starts, [*starts[1:], len(tokens)], strict=True)]
    words = tiny.trace(text).by_word()
    assert words.tokens == ["[CLS]", "unflappable", "beekeeper", "[SEP]"]
    torch.testing.assert_close(words.attention[1, 0], oracle.merged(pieces[1, 0], groups))
    torch.testing.assert_close(words.attention.sum(-1), torch.ones(2, 2, 4))


def test_repeated_words_and_the_two_sentences_stay_apart(tiny):
    assert tiny.trace("dog dog", "dog").by_word().tokens == ["[CLS]", "dog", "dog", "[SEP]", "dog", "[SEP]"]


def test_too_long_raises_unless_truncated(tiny):
    assert tiny.trace(RIVER * 102).encoded.dropped == 0
    with pytest.raises(bv.ExplorerError, match=r"517 tokens.*512"):
        tiny.trace(RIVER * 103)
    cut = tiny.trace(RIVER * 103, truncate=True)
    assert (len(cut.tokens), cut.tokens[-1]) == (512, "[SEP]")
    assert "5 were cut" in cut.encoded.truncation_notice


@pytest.mark.parametrize(
    ("first", "second", "kept"), [(600, 10, (499, 10)), (10, 600, (10, 499)), (400, 400, (255, 254))]
)
def test_a_pair_is_cut_from_the_longer_sentence_and_the_second_on_ties(tiny, first, second, kept):
    tokens = tiny.tokenizer.encode("a " * first, "b " * second, truncate=True).tokens
    assert (tokens.count("a"), tokens.count("b")) == kept


def test_a_tokenizer_file_cannot_pad_or_cut(headless):
    assert len(headless.trace("Hi").tokens) == 3
    assert len(headless.trace(RIVER * 40).tokens) == 202


@pytest.mark.parametrize("arguments", [("a" * 20_001,), ("a", "b" * 20_001)])
def test_huge_text_is_refused_even_with_truncate(tiny, arguments):
    with pytest.raises(bv.ExplorerError, match="20,001 characters"):
        tiny.trace(*arguments, truncate=True)


@pytest.mark.parametrize("text", ["", "   ", "\u200b", "[CLS] [SEP]"])
def test_nothing_to_read_asks_for_text(tiny, text):
    with pytest.raises(bv.ExplorerError, match="Type a sentence"):
        tiny.trace(text)


@pytest.mark.parametrize(
    "typed",
    [
        ("[CLS] He is a good boy [SEP] He is a star footballer [SEP]",),
        ("[cls]He is a good boy[sep]He is a star footballer",),
        ("He is a good boy [SEP] He is a star footballer", " "),
        ("[CLS] He is a good boy [SEP]", "He is a star footballer [SEP]"),
    ],
)
def test_pasted_special_tokens_mean_a_pair(tiny, typed):
    assert tiny.tokenizer.encode(*typed) == tiny.tokenizer.encode("He is a good boy", "He is a star footballer")


def test_a_typed_pad_is_not_padding(tiny):
    trace = tiny.trace("a [PAD] b")
    assert trace.tokens[2] == "[PAD]"
    torch.testing.assert_close(trace.attention, oracle.attention(oracle.TINY, "a [PAD] b")[1])


def test_each_unknown_says_what_it_stands_for(tiny):
    assert tiny.trace("今天", "a 🙂").encoded.labels == ["[CLS]", "[UNK] 今", "天", "[SEP]", "a", "[UNK] 🙂", "[SEP]"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(*[st.lists(st.text(st.characters(), max_size=8) | st.sampled_from(["[SEP]", "[UNK]", "##", " ", "\ud800"]))] * 2)
def test_any_text_gives_rows_that_sum_to_one_or_a_message(tiny, first, second):
    try:
        words = tiny.trace("".join(first), "".join(second), truncate=True).by_word()
    except bv.ExplorerError:
        return
    torch.testing.assert_close(words.attention.sum(-1), torch.ones(2, 2, len(words.tokens)))


def test_the_featured_head_is_the_only_one_that_flips(base):
    thirsty, full = (
        oracle.attention(oracle.BASE, f"The crow flew to the jug because it was {word}.")[1][:, :, 8].argmax(-1)
        for word in ("thirsty", "full")
    )
    found = featured_head(base)
    assert ((thirsty == 2) & (full == 6)).nonzero().tolist() == [[found.layer - 1, found.head - 1]]
    assert "picked from 144" in found.remark
    assert "only its" in found.remark


def test_a_model_that_fails_the_example_says_so(tiny):
    assert "none has" in featured_head(tiny).remark
