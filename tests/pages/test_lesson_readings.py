"""The lessons' sentences, on results that are negative, tied, zero or saturated."""

import html
import re
from dataclasses import replace

import pandas as pd
import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.compare import compare
from bertviz_core.analysis.examples import featured_head
from bertviz_core.analysis.fill_mask import best, standing
from bertviz_core.analysis.input_vectors import Neighbours, input_vectors, neighbours, position_rows, segment_rows
from bertviz_core.analysis.layer import Switches, follow, run_layer
from bertviz_core.analysis.pieces import read_with
from bertviz_core.analysis.positions import Waves, best_rotation, shuffle_words
from bertviz_core.analysis.sizes import PUBLISHED, Design, count_parameters
from bertviz_core.analysis.word_path import WordPath, word_path
from bertviz_core.api import Model
from bertviz_core.figures.base import bars
from bertviz_core.figures.layer import Scene
from bertviz_core.figures.positions import waves as wave_panels
from bertviz_core.model.bert import Bert
from bertviz_core.model.config import Config
from bertviz_core.text.masking import Masking
from bertviz_core.text.wordpiece import wordpiece_tokenizer
from bertviz_core.ui.compare import readings as comparing
from bertviz_core.ui.fill_mask import readings as filling
from bertviz_core.ui.layer import readings as layer
from bertviz_core.ui.masking import readings as masking
from bertviz_core.ui.positions import readings as positions
from bertviz_core.ui.tokens import readings as tokens
from bertviz_core.viewer.maps import View
from bertviz_core.viewer.palette import LIGHT
from bertviz_core.viewer.svg import to_svg
from tests import oracle, pages
from tests.checkpoints.test_families import save_random

TEXT = "owls hunt the crow"
TOKENIZER = wordpiece_tokenizer(oracle.VOCABULARY, 32)
GPT = {"causal": True, "pre_norm": True}


def made(zero="none", **settings):
    """A random model, with zeros in every parameter whose name matches `zero`."""
    shape = {
        "vocab_size": len(oracle.VOCABULARY),
        "width": 8,
        "layers": 2,
        "heads": 2,
        "ffn_width": 6,
        "max_tokens": 32,
    }
    network, generator = Bert(Config(**shape | settings)), torch.Generator().manual_seed(0)
    for name, parameter in network.requires_grad_(False).named_parameters():
        parameter.normal_(std=0 if re.search(zero, name) else 0.5, generator=generator)
    return Model("made", network.eval(), TOKENIZER)


def scene_of(model, token=2, target=1, **switches):
    trace = model.trace(TEXT)
    journey = follow(model, run_layer(model, trace.hidden, 1, Switches(**switches)), 1, token)
    return Scene(journey, trace.encoded.labels, [1, 2], target, LIGHT), model.config


def test_even_attention_has_no_favourite():
    scene, config = scene_of(made("query"))
    assert "hunt spreads its attention evenly: 0.17 to each of 6 tokens" in str(layer.softmax(scene, config))
    assert "6 tokens tie for the largest weight, 0.17; " in str(layer.mix(scene))
    assert "and 5 other tokens (0.17 each)" in layer.head_hover(scene, 2)
    assert "query matrix is all zeros" in str(layer.projection(scene, config, "query"))
    assert "q · k = 0.0. Divided by √4 that is 0.00" in str(layer.scores(scene, config))


def test_a_layer_of_zeros():
    scene, config = scene_of(made(""))
    assert "Every weighted value is zero" in str(layer.mix(scene))
    assert "length 0.00 to hunt, as does every other head" in str(layer.output_projection(scene, config))
    assert "no cosine" in str(layer.add_and_norm("hunt", scene.journey.after_attention, "attention"))
    assert "0 are above zero, and GELU all but silences them all" in str(layer.feed_forward(scene, config))


def test_saturated_attention_keeps_its_small_weights():
    scene, config = scene_of(made())
    weights = torch.tensor([0, 3e-5, 0.9996, 0.00037, 0, 0]).expand(6, 6)
    scene = replace(scene, journey=replace(scene.journey, attention=weights))
    assert str(layer.scores(scene, config)).endswith("a weight of 0.00003.")
    assert "get 99.96% of the weight" in layer.rows_shown(scene)


def test_a_causal_pre_norm_layer():
    scene, config = scene_of(made(**GPT), token=0)
    assert "can see only itself" in str(layer.softmax(scene, config))
    assert "the sum is its own value" in str(layer.mix(scene))
    assert "makes that −∞, so the weight is 0.00" in str(layer.scores(scene, config))
    assert "numbers of the normalised [CLS]" in str(layer.projection(scene, config, "key"))
    numbers = scene.journey.after_feed_forward
    assert "final norm follows" in str(layer.add_alone("it", numbers, "feed-forward", ends_model=True))
    assert f"of length {numbers.total.norm():.1f}, goes round" in str(layer.norm_alone("it", numbers, "attention"))


def test_one_head_and_other_activations():
    scene, config = scene_of(made(heads=1, activation="tanh"))
    assert "1 head × 8 each" in str(layer.inputs(scene, config))
    assert "outside slice" not in str(layer.projection(scene, config, "key"))
    assert "ignores" not in str(layer.projection(*scene_of(made(heads=1), slices=True), "key"))
    assert "nothing to join" in str(layer.join(scene, config))
    assert str(layer.output_projection(scene, config)).endswith("to hunt.")
    assert "tanh squeezes each" in str(layer.feed_forward(scene, config))
    firing = replace(scene, journey=replace(scene.journey, widened=torch.ones(6)))
    assert "ReLU silences none" in str(layer.feed_forward(firing, replace(config, activation="relu")))


def test_a_very_small_model_is_not_zero_times_bert():
    own, base = count_parameters(Design("Yours", made().config)), count_parameters(PUBLISHED[1])
    ratio = float(layer.model_size(own, base).values["ratio"])
    assert ratio == pytest.approx(own.total / base.total, rel=0.05)


def written(page):
    return html.unescape(" ".join(re.sub("<[^>]+>", "", part.proto.body) for part in page.get("html")))


def test_the_lesson_says_when_it_cannot_show_what_the_viewer_did(tiny):
    link = {"model": "bert-tiny", "text": "zookeeper sang", "layer": 1, "token": 1, "target": 2}
    page = pages.run("layer", **link, head="mean", unit="words")
    assert "this is head 1, not the mean" in pages.messages(page)
    assert "It follows “zoo”, one of the 2 pieces of “zookeeper”" in pages.messages(page)
    shown = float(re.search(r"a weight of ([\d.]+)\.", written(page))[1])
    assert shown == pytest.approx(oracle.attention(oracle.TINY, link["text"])[1][0, 0, 1, 2].item(), abs=0.005)
    assert not pages.messages(pages.run("layer", **link | {"text": "birds sang"}, head=1, unit="words"))


def test_the_drawing_and_the_remark_name_ties():
    maps = made("query").trace(TEXT).maps()
    assert "and 5 other tokens (0.17 each)." in to_svg(maps, View(token=1)).decode()
    assert "(0.17 each) among the tokens shown. 33%" in to_svg(maps, View(token=1, hide_special=True)).decode()
    pair = made(causal=True).trace("owls", "hunt").maps()
    assert "looks at none of the tokens shown. 100%" in to_svg(pair, View(token=1, part="ab")).decode()
    assert "none has a top link" in featured_head(made("query")).remark
    assert "cannot see the last word" in featured_head(made(**GPT)).remark


def test_the_input_sum_of_a_model_without_segments_or_norm():
    model = made("segments|positions", **GPT)
    vectors = input_vectors(model, model.tokenizer.encode(TEXT), "inverse-sqrt")
    sentence = str(tokens.vector_sum(vectors, "owls", 1, 0, "inverse-sqrt", one_segment=True))
    assert all(part in sentence for part in ("no LayerNorm here", "position vector 0.000", "no segment vectors"))
    assert tokens.vector_formula(vectors, "sqrt") == r"x = \sqrt{d} \, T_{\text{id}} + P_{\text{position}}"
    assert segment_rows(model, model.tokenizer.encode(TEXT)) is None


def test_the_rows_on_tokens_are_those_that_roberta_adds(tmp_path):
    save_random(tmp_path, "Roberta", "RobertaModel", half=False, bare=False)
    model = bv.load(str(tmp_path), "cpu")
    encoded = model.tokenizer.encode("a<pad>b", "c")
    theirs = oracle.reference(str(tmp_path), "RobertaModel")[0].embeddings
    rows = position_rows(model, encoded)
    assert rows[:4] == [0, 1, None, 2]
    table = theirs.position_embeddings.weight[[1 if row is None else row + 2 for row in rows]]
    added = theirs.word_embeddings.weight[encoded.ids] + table
    added += theirs.token_type_embeddings.weight[segment_rows(model, encoded)]
    torch.testing.assert_close(theirs.LayerNorm(added), theirs(torch.tensor([encoded.ids]))[0])


def test_neighbours_and_vocabularies():
    def near(*cosines, median):
        return str(tokens.nearest("it", Neighbours(["a", "b"], list(cosines), median, torch.ones(1), torch.ones(2))))

    assert "No row is nearest" in str(tokens.nearest("it", neighbours(made("tokens"), 9)))
    assert "Several rows tie" in near(1, 1, median=0.2)
    assert "is a, at −0.100; the median token is at −0.300" in near(-0.1, -0.2, median=-0.3)
    assert "at 0.9999; the median token is at 0.9997" in near(0.9999, 0.9998, median=0.9997)
    sizes = [tokens.vocabulary_size(read_with(oracle.VOCABULARY, text), ["a"], True) for text in ("it", "[PAD]")]
    assert "takes 1 token, or 1.00" in str(sizes[0])
    assert "no word" in str(sizes[1])
    assert "with no search" in str(tokens.pieces(TOKENIZER.encode("owls"), 1, "owls", [], byte_level=False))


@pytest.mark.parametrize(
    ("settings", "text", "with_positions", "expected"),
    [
        ({}, "owls", True, "nothing to shuffle"),
        (GPT, "the the", False, "Only identical words"),
        ({}, TEXT, False, "cannot see word order without positions"),
        ({}, TEXT, True, "order matters"),
        (GPT, TEXT, False, "looks only left"),
        ({"zero": "", **GPT}, TEXT, False, "No output changed. The model ignores this shuffle."),
    ],
)
def test_shuffles(settings, text, with_positions, expected):
    model = made(**settings)
    result = shuffle_words(model, text, "", 0, with_positions)
    assert expected in str(positions.shuffled(result, TOKENIZER.encode(text), with_positions, model.config.causal))


def test_position_tables():
    zeros, waves = torch.zeros(8, 4), Waves(8, 64, 1_000_000)
    assert "all zeros" in str(positions.cosines_apart(zeros, 1, odd_waves=False))
    assert "Only two positions" in str(positions.cosines_apart(waves.table(), 7, odd_waves=False))
    assert "no turn to measure" in str(positions.rotation(best_rotation(zeros, 0, 1), 1, paired_waves=False))
    assert "exactly 0.000088°" in str(positions.rotation(best_rotation(waves.table(), 31, 1), 1, paired_waves=True))
    slow = best_rotation(replace(waves, unpaired=True).table(), 31, 1)
    assert "exactly" not in str(positions.rotation(slow, 1, paired_waves=False))
    backwards = best_rotation(waves.table().flip(0), 31, 1)
    assert "−0.000088°" in str(positions.rotation(backwards, 1, paired_waves=False))
    assert positions.cell_formula(waves, 1, 62).endswith(r"\sin(0.0000015) = 0.0000015")
    assert "(2i+1)/d" in positions.formula(replace(waves, unpaired=True))
    assert "Fast waves" not in str(positions.wavelengths(Waves(8, 2, 100), 0))
    assert "has −0.00002;" in str(positions.learned_cell(zeros - 2e-5, 0, 0, 4))


@pytest.mark.parametrize(("largest", "tick"), [(0.149, 0.1), (0.9999, 1), (0.053, 0.05), (0, 1)])
def test_a_wave_panel_has_its_ticks_where_their_labels_say(largest, tick):
    axis = wave_panels(torch.full((4, 2), float(largest)), [0], 0, 0, LIGHT).layout["yaxis"]
    assert axis["tickvals"] == pytest.approx([-tick, tick])


def test_masking_gives_the_right_reason():
    assert "(the rate asks for 6, but special tokens" in str(masking.one_draw([2, 4, 0, 0], asked=6, ordinary=4))
    assert "whole words had to fit" in str(masking.one_draw([5, 1, 0, 0], asked=2, ordinary=4))
    assert "(special tokens never are)" in str(masking.many_draws([20, 40, 0, 0], 10, 1, asked=6, ordinary=4))
    rare = str(masking.many_draws([45_000, 1, 0, 4_999], 1000, 0.1, asked=5, ordinary=48))
    assert "0.02% were masked, 0.0% random and 99.98% kept, so 0.002% of all" in rare
    assert str(masking.epochs(1, True, 1, 1, 1)).endswith("1 ordinary token; fixed masks would reach just as many.")
    assert "has no others" in masking.why_none(Masking(), ordinary=0)
    table = pd.DataFrame({"loss": [4e-5], "right": [False], "fate": ["kept"]})
    assert str(masking.strategy_title("Kept", table)) == "Kept · loss 0.00004"
    assert "restores 0 of 1" in str(masking.strategies(table, table, table, table))


def row(**logits):
    return torch.tensor([float(logits.get(token, 0)) for token in oracle.VOCABULARY]).softmax(dim=0)


def test_guesses_that_tie_or_saturate():
    owls, even, both = oracle.VOCABULARY.index("owls"), row(), row(owls=3, crow=3)
    assert "no favourite: each of its 65 tokens has probability 0.015" in str(filling.top_guess(TOKENIZER, even, owls))
    assert "“owls” ranks 1 of 65 (tied with 1 other)" in str(filling.top_guess(TOKENIZER, both, owls))
    sure = str(filling.top_guess(TOKENIZER, row(crow=14, owls=-1), owls))
    assert sure == "The top guess is “crow”, with probability 0.9999. “owls” ranks 65 of 65, with 0.00000031."
    assert "stays at rank 1 (tied with 1 other)" in str(filling.both_sides(TOKENIZER, even, both, owls, 0))
    top, its = best(TOKENIZER, even, 1)[0], standing(TOKENIZER, even, owls)
    assert "ranks “owls” 1 (tied with 64 others)" in str(filling.beside_gpt(even, top, its, even, its))

    def layers(*rows):
        return str(filling.by_layer(TOKENIZER, torch.stack(rows), owls))

    assert "No guess leads in the end" in layers(even, both)
    assert "“owls” starts at rank 1 (tied with 64 others) and leads from layer 2" in layers(even, both, row(owls=1))
    assert "“crow” leads from the input on. “owls” starts and ends at rank 2." in layers(*[row(crow=2, owls=1)] * 2)


def test_the_guess_formula_names_the_models_own_parts():
    own = filling.formula(Config(activation="relu", tied_output=False), writes=False)
    assert [part in own for part in ("ReLU", "U^", "GELU", "embeddings")] == [True, True, False, False]


def compared(model, text, other):
    return compare(model, TOKENIZER.encode(text), model, TOKENIZER.encode(other))


@pytest.mark.parametrize("zero", ["none", "query"])
def test_identical_texts_do_not_differ(zero):
    found = compared(made(zero), TEXT, TEXT)
    sentence, path = str(comparing.attention_change(found, 1, 1, 128)), word_path(found, 1)
    assert sentence.startswith("No head’s attention moves")
    assert not any(part in sentence for part in ("link", "share no weights"))
    assert "never part" in str(comparing.parting(path, "owls"))


def test_the_link_that_is_named_is_one_that_moves():
    found = compared(made(**GPT), "the crow owls", "the crow hunt")  # the shared words cannot see the difference
    values = comparing.attention_change(found, 1, 1, 128).values
    assert values["word"] == "owls / hunt"
    assert values["before"] != values["after"]


def test_small_changes_keep_their_digits():
    def parting(*cosines):
        return str(comparing.parting(WordPath(torch.tensor(cosines), {}, None, torch.ones(1), (1, 0)), "it"))

    assert parting(1, 0.9996, 0.9998).endswith("with 0.9998. They are furthest apart after layer 1, at 0.9996.")
    assert "furthest apart in the embeddings, at −0.40" in parting(-0.4, 0.1)
    assert "keep a cosine of 0.50" in parting(0.5, 0.5)
    assert "right angles, or zero" in parting(0.0, 0.0)
    assert [format(x, comparing.change_format(x)) for x in (0.31, 0.00042, 0)] == ["31%", "0.042%", "0%"]
    assert bars(["a", "b"], [-2e-5, 0], "red", "").data[0]["text"] == ["−0.00002", "0.000"]
    assert bars(["a"], [0], "red", "").layout["xaxis"]["range"] == [0, 1]
