import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertviz_core.errors import TextError
from bertviz_core.text.nsp_pairs import SentenceRange, build_nsp_pairs


def documents(*sizes):
    return [[f"{index}.{place}" for place in range(size)] for index, size in enumerate(sizes)]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 6), max_size=4), st.integers(1, 3), st.integers(0, 99), st.booleans())
def test_pairs_are_balanced_and_true_to_their_labels(sizes, longest, seed, restricted):
    texts = documents(*sizes, 2, 1)
    others = (lambda index: [0, index]) if restricted else None  # may name only itself, or an empty document
    pairs = build_nsp_pairs(texts, random.Random(seed), longest, others)
    boundaries = [(index, place) for index, text in enumerate(texts) for place in range(1, len(text))]
    for label in (True, False):
        assert [(pair.first.document, pair.first.stop) for pair in pairs if pair.is_next == label] == boundaries
    for first, second, is_next in pairs:
        assert (first.document == second.document) == is_next
        assert not is_next or first.stop == second.start
        for side in (first, second):
            assert 0 <= side.start < side.stop <= min(side.start + longest, len(texts[side.document]))
    assert pairs == build_nsp_pairs(texts, random.Random(seed), longest, others)


def test_not_next_comes_from_the_named_documents_and_never_opens_one():
    pairs = build_nsp_pairs(documents(60, 4, 4), random.Random(0), negative_documents=lambda index: [2])
    drawn = {pair.second for pair in pairs if pair.first.document == 0 and not pair.is_next}
    assert drawn == {SentenceRange(2, 1, 2), SentenceRange(2, 2, 3), SentenceRange(2, 3, 4)}
    assert SentenceRange(1, 1, 3).text(documents(1, 4)) == "1.1 1.2"


@pytest.mark.parametrize(("sizes", "cause"), [((5,), "two documents"), ((5, 0), "two documents"), ((1, 1), "two sen")])
def test_too_little_text_is_refused(sizes, cause):
    with pytest.raises(TextError, match=cause):
        build_nsp_pairs(documents(*sizes), random.Random(0))
