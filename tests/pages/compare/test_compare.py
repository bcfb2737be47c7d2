import gc
import io
import random

import pandas as pd
import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.alignment import align
from bertviz_core.analysis.compare import Comparison
from bertviz_core.server import cache
from bertviz_core.ui import export_menu
from bertviz_core.ui.parts import Picture
from pages.compare.word_path import word_path
from tests import oracle, views
from tests.checkpoints.families.test_families import save_random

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
    torch.testing.assert_close(word_path(found, 2).cosines, expected)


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


def test_the_page_shows_the_head_that_is_clicked_and_exports_its_links(tiny):
    view, found = views.run("compare", model="bert-tiny"), tiny.compare(CLOSED, FLOODED)
    top = found.heads().iloc[0]
    assert view.reading.startswith(f"In head {top['layer']:.0f}-{top['head']:.0f}, {top.change:.0%}")
    view.all(Picture)[0].on["click"]([1, 2])
    view = views.again(view)
    assert view.reading.startswith(f"In head 1-2, {found.change[0, 1]:.0%}")
    links = pd.read_csv(io.BytesIO(export_menu.downloads(view)["This head"].write()))
    assert links.difference.tolist() == pytest.approx(found.links(1, 2).difference.tolist(), abs=1e-6)
    assert (links.text[0], links.other[0]) == (CLOSED, FLOODED)


def test_a_pair_that_is_compared_has_a_box():
    view = views.run("compare", model="bert-tiny", text="Owls hunt", pair="Mice hide", against="toy", view="path")
    assert "mice" not in str(view.all(Picture)[0].data)
    view = views.click(view, "Two models")
    assert views.controls(view)["Second sentence"].value == "Mice hide"
    assert "mice" in str(view.all(Picture)[0].data)
    assert "mice" not in str(views.enter(view, "Second sentence", "").all(Picture)[0].data)


def test_before_and_after_names_both_models():
    view = views.run("compare", model="bert-tiny")
    (label,) = [label for label in views.buttons(view) if label.startswith("Before and after")]
    view = views.click(view, label)
    assert f": {view.about['model']} and {view.about['second model']}" in label
    assert "share no weights" not in view.reading


@pytest.mark.parametrize("which", ["attention", "path"])
def test_a_long_comparison_is_kept_by_neither_the_cache_nor_the_view(which):
    def alive():
        gc.collect()
        return sum(type(thing) is Comparison for thing in gc.get_objects())

    before, size = alive(), cache._results.currsize
    view = views.run("compare", model="bert-tiny", text=f"{which} " + "The river rose. " * 127, view=which)
    assert view.reading
    assert alive() <= before
    assert cache._results.currsize - size < 3_000_000  # one head's two maps are 2 MB, and all eight 8 MB
