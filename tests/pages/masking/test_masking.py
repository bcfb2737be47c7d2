import random
from collections import Counter

import pandas as pd
import pytest
import torch
from torch.nn import functional

import bertviz_core as bv
from bertviz_core.analysis.tasks import masking as analysis
from bertviz_core.text.masking import KEPT, MASKED, RANDOM, UNTOUCHED, MaskingConfig, MaskVocabulary, mask_batch
from pages.masking import readings
from pages.masking.draws import PIECES, STORY, coverage, cumulative_counts, mlm_losses, over_epochs, strategies
from tests import oracle
from tests.views import click, enter, run

SPECIAL = {"[CLS]", "[SEP]", "[PAD]", "[MASK]", "[UNK]"}
WORDS = ["the", "crow", "unflappable", "beekeeper", "thunderclaps", ".", "dog", "🙂", "[MASK]", "[PAD]", "42"]


def random_inputs(model, seed, count=40):
    draw = random.Random(seed)

    def sentence(shortest):
        return " ".join(draw.choices(WORDS, k=draw.randint(shortest, 30)))

    return [model.tokenizer.encode(sentence(1), sentence(0)) for _ in range(count)]


def masked_batch(model, inputs, masking, seed, device="cpu"):
    """The padded ids, what is shown, and the fates."""
    longest = max(map(len, inputs))
    ids = model.collate(inputs).ids.to(device)
    words = torch.tensor([encoded.words + [0] * (longest - len(encoded)) for encoded in inputs], device=device)
    lengths = torch.tensor([len(encoded) for encoded in inputs], device=device)
    generator = torch.Generator(device).manual_seed(seed)
    return ids, *mask_batch(
        ids, lengths, MaskVocabulary.from_tokenizer(model.tokenizer, device), masking, generator, words
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("auto", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("whole_word", [False, True])
@pytest.mark.parametrize("rate", [0, 0.01, 0.15, 0.5, 1])
def test_every_draw_keeps_the_rules(tiny, rate, whole_word, device):
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps"
    inputs = random_inputs(tiny, seed=int(100 * rate))
    batch = masked_batch(tiny, inputs, MaskingConfig(rate, (0.4, 0.3, 0.3), whole_word), 1, device)
    for encoded, ids, shown, fates in zip(inputs, *(rows.tolist() for rows in batch), strict=True):
        ordinary = {position for position, token in enumerate(encoded.tokens) if token not in SPECIAL}
        chosen = {position for position, fate in enumerate(fates) if fate != UNTOUCHED}
        budget = max(1, round(rate * len(encoded))) if rate else 0
        assert chosen <= ordinary
        if whole_word:
            words = [set(pieces) for pieces in encoded.word_positions if pieces[0] in ordinary]
            assert len(chosen) <= budget
            assert all(word <= chosen or not word & chosen for word in words)
            assert all(len(word) > budget - len(chosen) for word in words if not word & chosen), "one more would fit"
        else:
            assert len(chosen) == min(budget, len(ordinary))
        for original, seen, fate in zip(ids, shown, fates, strict=True):
            token = tiny.tokenizer.token(seen)
            if fate == MASKED:
                assert token == "[MASK]"
            elif fate == RANDOM:
                assert token not in SPECIAL
                assert not token.startswith("[unused")
            else:
                assert seen == original


@pytest.mark.parametrize("whole_word", [False, True])
def test_a_seed_decides_the_draw_and_nothing_else_does(tiny, whole_word):
    before = torch.get_rng_state()
    first, again, other = (tiny.mask(STORY.text, whole_word=whole_word, seed=seed) for seed in (3, 3, 4))
    assert first.equals(again)
    assert not first.equals(other)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("whole_word", [False, True])
@pytest.mark.parametrize("split", [(0.8, 0.1, 0.1), (0.5, 0.2, 0.3), (0, 1, 0), (0.7, 0.3, 0)])
def test_frequencies_over_100_000_tokens(tiny, split, whole_word):
    encoded = tiny.tokenizer.encode("the beekeeper " * 32 + "flew away")
    assert len(encoded) == 100
    _, shown, fates = masked_batch(tiny, [encoded] * 1000, MaskingConfig(0.15, split, whole_word), 0)
    chosen = fates != UNTOUCHED
    assert chosen.sum() == pytest.approx(15_000, abs=10 if whole_word else 0)
    for fate, share in zip((MASKED, RANDOM, KEPT), split, strict=True):
        deviation = (15_000 * share * (1 - share)) ** 0.5
        assert abs((fates == fate).sum() - share * chosen.sum()) <= 4 * deviation
    by_position = chosen.sum(dim=0)[1:-1]  # each is binomial, with a mean of 153 and a deviation of 11
    assert 100 < by_position.min() <= by_position.max() < 210
    replacements = shown[fates == RANDOM].float()
    assert replacements.mean() == pytest.approx((999 + 30_521) / 2, abs=4 * 8_522 / len(replacements) ** 0.5)


def test_each_piece_rolls_its_own_fate_unless_the_split_is_by_sentence(tiny):
    inputs = [tiny.tokenizer.encode("unflappable")] * 2000
    by_token = masked_batch(tiny, inputs, MaskingConfig(1, whole_word=True), 0)[2][:, 1:-1]
    by_sentence = masked_batch(tiny, inputs, MaskingConfig(1, per_sentence=True), 0)[2][:, 1:-1]
    assert (by_token == MASKED).all(dim=1).float().mean() == pytest.approx(0.8**4, abs=0.04)
    assert (by_sentence == by_sentence[:, :1]).all()
    assert (by_sentence == MASKED).all(dim=1).float().mean() == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(
    "options",
    [
        *({"split": split} for split in [(0.8, 0.1, 0.2), (80, 10, 10), (1.2, -0.1, -0.1), (0.5, 0.5), 0.8, "abc"]),
        *({"rate": rate} for rate in [15, -0.1, float("nan"), "0.15"]),
        *({"seed": seed} for seed in [-1, 2**70, 0.5]),
    ],
    ids=str,
)
def test_nonsense_is_refused_by_name(tiny, options):
    with pytest.raises(bv.ExplorerError, match=f"The {next(iter(options))} must"):
        tiny.mask("Owls hunt at night.", **options)


def test_the_table_has_a_row_for_each_token_and_needs_no_head(headless):
    table = headless.mask("the dog saw the other dog", rate=1, split=[1, 0, 0])
    assert table.to_dict("list") == {
        "token": ["[CLS]", "the", "dog", "saw", "the", "other", "dog", "[SEP]"],
        "shown": ["[CLS]", *["[MASK]"] * 6, "[SEP]"],
        "fate": ["untouched", *["masked"] * 6, "untouched"],
    }


def test_the_opening_example_shows_every_fate(tiny):
    assert set(tiny.mask(STORY.text).fate) == {"untouched", "masked", "random", "kept"}


def test_many_draws_begin_with_the_single_one_and_are_counted_right(tiny):
    encoded = tiny.tokenizer.encode(PIECES.text)
    one, many = (analysis.sample_masks(tiny, encoded, MaskingConfig(), 5, count) for count in (1, 12))
    assert torch.equal(many.input_ids[:1], one.input_ids)
    rows = many.actions.tolist()
    for draws in (1, 5, 12):
        counted = Counter(fate for row in rows[:draws] for fate in row)
        assert cumulative_counts(many.actions)[draws - 1].tolist() == [counted[fate] for fate in range(4)]
        asked = {position for row in rows[:draws] for position, fate in enumerate(row) if fate}
        assert coverage(many.actions)[draws - 1] == len(asked)
    assert coverage(over_epochs(many.actions, dynamic=False)) == [round(0.15 * len(encoded))] * 12


def test_strategies_share_their_positions_and_score_as_transformers_does(tiny):
    reference, tokenizer = oracle.reference(oracle.TINY)
    inputs = tokenizer(STORY.text, PIECES.text, return_tensors="pt")
    encoded = tiny.tokenizer.encode(STORY.text, PIECES.text)
    tables = [mlm_losses(tiny, encoded, masking, 2) for _, masking in strategies(MaskingConfig(0.3))]
    assert [len(set(table.fate)) for table in tables] == [3, 1, 1, 1]
    assert [table.fate[0] for table in tables[1:3]] == ["masked", "random"]
    for table in tables:
        assert table.position.equals(tables[0].position)
        positions, ids = table.position.tolist(), inputs["input_ids"].clone()
        originals = ids[0, positions]
        ids[0, positions] = torch.tensor(tokenizer.convert_tokens_to_ids(table.shown.tolist()))
        with torch.no_grad():
            logits = reference(ids, token_type_ids=inputs["token_type_ids"]).prediction_logits[0, positions]
        losses = functional.cross_entropy(logits, originals, reduction="none")
        assert table.loss.tolist() == pytest.approx(losses.tolist(), abs=1e-3)
        assert table.guess.tolist() == tokenizer.convert_ids_to_tokens(logits.argmax(dim=-1))
        assert table.right.equals(table.guess == table.token)


def test_masking_gives_the_right_reason():
    assert "(the rate asks for 6, but special tokens" in str(readings.one_draw([2, 4, 0, 0], asked=6, ordinary=4))
    assert "whole words had to fit" in str(readings.one_draw([5, 1, 0, 0], asked=2, ordinary=4))
    assert "(special tokens never are)" in str(readings.many_draws([20, 40, 0, 0], 10, 1, asked=6, ordinary=4))
    rare = str(readings.many_draws([45_000, 1, 0, 4_999], 1000, 0.1, asked=5, ordinary=48))
    assert "0.02% were masked, 0.0% random and 99.98% kept, so 0.002% of all" in rare
    assert str(readings.epochs(1, True, 1, 1, 1)).endswith("1 ordinary token; static masks would reach just as many.")
    assert "has no others" in readings.why_none_chosen(MaskingConfig(), ordinary=0)
    table = pd.DataFrame({"loss": [4e-5], "right": [False], "fate": ["kept"]})
    assert readings.strategy_title("Kept", table) == "Kept · loss 0.00004"
    assert "restores 0 of 1" in str(readings.strategies(table, table, table))


def test_the_page_draws_what_the_api_draws(tiny):
    view = enter(run("masking", model="bert-tiny", rate=40), "Of those: 80% masked, 10% random, 10% kept", (75, 50))
    view = click(view, "Draw again")
    assert view.settings.values == {
        "model": "bert-tiny",
        "view": "draw",
        "rate": "40",
        "split": "50-25-25",
        "seed": "1",
    }
    table = tiny.mask(STORY.text, rate=0.4, split=(0.5, 0.25, 0.25), seed=1)
    assert view.tables["Each token's masking"].equals(table)
    counted = Counter(table.fate)
    assert "{masked} masked, {random} random and {kept} kept".format(**counted) in view.reading
    assert click(view, "Epochs").tables["Each token's masking in each epoch"]["epoch 1"].tolist() == table.fate.tolist()
    assert click(view, "A thousand draws").tables["The running counts"].loc[0].to_dict() == {
        "draw": 1,
        **counted,
    }


@pytest.mark.parametrize("split", ["80-20-20", "80-20", "110--5--5", "a-b-c"])
def test_a_split_that_cannot_be_is_named_and_ignored(tiny, split):
    view = run("masking", model="bert-tiny", split=split)
    assert "three percentages that sum to 100" in view.notices
    assert view.reading == run("masking", model="bert-tiny", view="draw").reading
