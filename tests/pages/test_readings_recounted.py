"""Each sentence that names a winner, a rank or a count, against a recount in plain Python.

Results are drawn from a few round values, so that clear, tied and zero ones all come up. The same sentences refuse
a NaN, and those that pick the best of many find nothing in noise.
"""

import itertools
import math
import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from bertviz_core.analysis.compare import compare
from bertviz_core.analysis.heads.patterns import SHARES, measure_trace
from bertviz_core.analysis.heads.syntax import SyntaxScores
from bertviz_core.analysis.induction import repeat_scores
from bertviz_core.analysis.interventions.activation_patching import PatchingResult
from bertviz_core.analysis.interventions.patching_pair import make_patching_pair
from bertviz_core.analysis.tasks.fill_mask import prediction_for
from bertviz_core.analysis.tasks.generation import GenerationStep, TokenCandidate
from bertviz_core.errors import NotFiniteError
from bertviz_core.model.sampling import SamplingParams
from pages.atlas import readings
from pages.compare import readings as comparing
from pages.compare.word_path import WordPath
from pages.fill_mask import readings as fill_mask
from pages.layer import readings as layer
from pages.masking import readings as masking
from pages.model import overview, story
from pages.model import readings as whole_model
from pages.model.overview_types import Outcome, ScoredAnswer
from pages.model.recording import EXAMPLES, load_recording
from pages.next_sentence import readings as next_sentence_readings
from pages.positions import absolute, shuffle
from pages.positions.relative import BucketBiases, DistanceBucket, read_biases
from pages.positions.rotary import ShiftedScores, read_scores
from pages.positions.shuffle import ShuffleResult
from pages.tokens import readings as tokens
from pages.tokens.embeddings import Neighbours
from pages.what_matters import patching_readings
from pages.write import readings as writing
from pages.write.step_attention import StepAttention
from tests.made import TEXT, TOKENIZER, made
from tests.pages.atlas.test_readings import profile_of
from tests.pages.layer.test_readings import scene_of
from tests.paper import numbers, shows

MODEL, ENCODED = made(), TOKENIZER.encode(TEXT)
LABELS = ENCODED.labels
LISBON = load_recording()[EXAMPLES[0].text]
BUCKETS = [DistanceBucket(at, at, at) for at in range(4)]


def results(size, values=(0, 1, 2, 3)):
    """All equal, for each value, and then 40 draws."""
    draw = random.Random(size)
    return [[value] * size for value in values] + [draw.choices(values, k=size) for _ in range(40)]


def shares(size):
    return [[count / sum(row) for count in row] for row in results(size) if any(row)]


def highest(values):
    return [at for at, value in enumerate(values) if value == max(values)]


def others(said, noun=""):
    """How many more it says there are, beside the one that it names."""
    found = re.search(rf"(\d+) other {noun}".strip(), str(said))
    return int(found[1]) if found else 0


def tensor(values):
    return torch.tensor(values, dtype=torch.float32)


def outcome(values):
    answers = [ScoredAnswer(at, "abcd"[at], value) for at, value in enumerate(values)]
    return Outcome(answers[0], sorted(answers, key=lambda one: -one.value), values, [])


def with_activations(scene, **changes):
    return replace(scene, activations=replace(scene.activations, **changes))


def test_the_whole_models_answer_and_what_a_cut_does():
    for before, after in itertools.pairwise(shares(4)):
        said, best = whole_model.answer(LISBON, outcome(before), "b"), highest(before)
        assert (said.values["name"], shows(said.values["value"], max(before))) == ("abcd"[best[0]], True)
        assert ("cannot choose" in str(said), "and more" in str(said)) == (len(best) > 1, len(best) > 2)
        assert ("a person would say" in str(said)) == (1 not in best)
        moved = str(whole_model.cut_effect(LISBON, outcome(before), outcome(after)))
        assert ("falls" if after[0] < before[0] else "rises" if after[0] > before[0] else "stays") in moved
        new = highest(after)
        assert re.findall("“(.)” wins", moved) == (["abcd"[new[0]]] if len(new) == 1 and new[0] not in best else [])


def test_the_whole_models_links():
    for effects in results(len(LISBON.by_layer), (0, -1, 1, -2)):
        found = replace(LISBON, by_layer=[(at + 1, 1, 2, effect) for at, effect in enumerate(effects)])
        said, best = whole_model.strongest_link(found), highest([abs(effect) for effect in effects])
        assert str(said).startswith("No" if not any(effects) else "One of" if len(best) > 1 else "The strongest")
        assert said.values.get("layer") == (best[0] + 1 if any(effects) else None)
        stages = story.stages(found, found.outcome)
        turns = [stage.layers for stage in stages if stage.caption.startswith(f"In layer {stage.layers}, ")]
        assert turns == ([best[0] + 1] if any(effects) else [])
        assert 4 <= len(stages) <= 6
        assert [stage.layers for stage in stages] == sorted(stage.layers for stage in stages)
        assert stages[-2].layers == len(effects)


@pytest.mark.parametrize("zero", ["none", "query"])
def test_where_an_opened_layer_looks(zero):
    model, text = made(zero), "owls [MASK] the crow"
    inside = overview.layer_detail(model, overview.query_flow(model, text, "", "word", None, None), 2, 1)
    trace = model.trace(text)
    said, mean = whole_model.top_attended(trace.tokens, inside.looks_at), trace.attention[1, :, 1].mean(dim=0).tolist()
    if zero == "query":
        assert said.endswith("and 5 other tokens (0.17 each).")
    else:
        top = sorted(zip(mean, trace.tokens, strict=True), reverse=True)[:3]
        assert said.endswith(", then ".join(f"“{token}” ({weight:.2f})" for weight, token in top) + ".")


def test_attention_inside_a_layer():
    scene, config = scene_of(MODEL)
    lengths = [math.hypot(*value) for value in scene.activations.vectors["value"].tolist()]
    for weights in shares(6):
        row, best = tensor(weights), highest(weights)
        given = with_activations(scene, attention=row.expand(6, 6), all_weights=row.expand(2, 6), dots=row.log() * 2)
        hover, said, mix = layer.head_hover(given, 1), layer.softmax(given, config), layer.weighted_sum(given)
        assert (f"at “{LABELS[best[0]]}”" in hover, others(hover)) == (True, len(best) - 1)
        assert ("evenly" in str(said)) == (len(best) == 6)
        assert (said.values["top"], others(said)) == (LABELS[best[0]], len(best) - 1 if len(best) < 6 else 0)
        assert shows(said.values["scaled"], max(weights))
        assert shows(said.values["unscaled"], max(weights) ** 2 / sum(weight**2 for weight in weights))
        adds_most = highest([weight * length for weight, length in zip(weights, lengths, strict=True)])
        assert mix.values["longest"] == LABELS[adds_most[0]]
        assert (f"{len(best)} tokens tie for the largest" in str(mix)) == (len(best) > 1)
        assert ("also adds the most" in str(mix)) == (best == adds_most)


def test_the_rest_of_a_layer():
    scene, config = scene_of(MODEL)
    for widened in results(6, (-1, 0, 1)):
        said = layer.feed_forward(with_activations(scene, pre_activation=tensor(widened)), config)
        assert (int(said.values["firing"]), "silences none" in str(said)) == (widened.count(1), set(widened) == {1})
    for lengths in results(3):
        given = with_activations(scene, contributions=tensor(lengths)[:, None])
        said, best = layer.output_projection(given, replace(config, heads=3, width=9)), highest(lengths)
        own = "every other head" if len(best) == 3 else "ties for" if len(best) > 1 else "the longest of all"
        assert (own if 0 in best else f"head {best[0] + 1}’s has {max(lengths):.2f}") in str(said)
    kept, added, result = (
        getattr(scene.activations.after_attention, name).tolist() for name in ("kept", "added", "result")
    )
    said = layer.add_and_norm("it", scene.activations.after_attention, "attention").values
    cosine = sum(a * b for a, b in zip(kept, result, strict=True)) / math.hypot(*kept) / math.hypot(*result)
    assert all(map(shows, map(said.get, ("kept", "added", "cosine")), (math.hypot(*kept), math.hypot(*added), cosine)))


def test_ranks_under_a_mask():
    def place(row, at):
        return 1 + sum(value > row[at] for value in row), row.count(row[at]) - 1

    for first, last in itertools.pairwise(shares(5)):
        rows, (rank, level) = tensor([first, last]), place(last, 2)
        said, best = fill_mask.top_prediction(TOKENIZER, rows[1], 2), highest(last)
        assert ("no favourite" in str(said)) == (len(best) == 5)
        if len(best) < 5:
            top, followed = str(said).split(" ranks ")
            assert said.values["top"] in [TOKENIZER.token(at) for at in best]
            assert (others(top), int(said.values["rank"]), others(followed)) == (len(best) - 1, rank, level)
        sides = fill_mask.both_sides(TOKENIZER, rows[0], rows[1], 2, 0)
        assert (int(sides.values["before"]), int(sides.values["after"])) == (place(first, 2)[0], rank)
        assert ("stays at" in str(sides)) == (place(first, 2)[0] == rank)
        leads = (
            "No prediction leads"
            if len(best) > 1
            else "from the input on"
            if highest(first) == best
            else "from layer 1"
        )
        assert leads in str(fill_mask.logit_lens(TOKENIZER, rows, 2))
        guesses = [prediction_for(TOKENIZER, row, 2) for row in rows]
        beside = str(fill_mask.beside_gpt(rows[0], guesses[0], guesses[0], rows[1], guesses[1])).partition("ranks it")[
            2
        ]
        assert (numbers(beside)[0], others(beside)) == (rank, level)


def test_next_sentence_flips():
    for before, *after in results(3, (0.0, 0.2, 0.5, 0.9)):
        said = next_sentence_readings.variations(before, dict(zip("xy", after, strict=True))).values
        side = [(value > 0.5) - (value < 0.5) for value in (before, *after)]
        flipped = [name for name, own in zip("xy", side[1:], strict=True) if own not in (0, side[0])]
        assert said["others"] == "; ".join(flipped)


def test_positions():
    order = [0, 2, 1, 3, 4, 5]
    for changes in results(6):
        said = shuffle.read_shuffle(
            ShuffleResult(order, torch.ones(6, 1), 1 + tensor(changes)[:, None]), ENCODED, True, False
        )
        assert ("order matters" in str(said)) == any(changes)
        if any(changes):
            assert (said.values["token"], others(said)) == (LABELS[highest(changes)[0]], len(highest(changes)) - 1)
            assert shows(said.values["mean"], 100 * sum(changes) / 6)
    for added in results(4, (-1, 0, 2)):
        said = read_biases(BucketBiases(BUCKETS, tensor([added])), 1)
        assert ("prefers none" in str(said)) == (len(set(added)) == 1)
        if len(set(added)) > 1:
            ends = [added.index(max(added)), added.index(min(added))]
            assert [said.values["top"], said.values["bottom"]] == [BUCKETS[at].name for at in ends]
            assert [others(part) + 1 for part in str(said).split("least")] == [added.count(added[at]) for at in ends]
        moved = ShiftedScores(added[0], 0, tensor(added[:1]), torch.arange(4), tensor(added), torch.ones(4).bool())
        ending = "no difference" if len(set(added)) == 1 else f"from {min(added):.2f} to {max(added):.2f}"
        assert ending in str(read_scores(moved, "a", "b")).replace("−", "-")


def test_the_nearest_token():
    for cosines in (sorted(row, reverse=True) for row in results(3, (0, 0.25, 0.5))):
        said = str(tokens.neighbours("it", Neighbours(list("abc"), cosines, 0, torch.ones(1), torch.ones(2))))
        assert said.startswith("No row" if not cosines[0] else "Several" if cosines[1] == cosines[0] else "The row")


def test_a_step_of_writing():
    for weights in shares(4):
        said, best = writing.attention_summary(StepAttention(weights, None), "abcd"), highest(weights)
        assert (said.values["seen"], others(said)) == ("abcd"[best[0]], len(best) - 1)
        assert shows(re.search(r"\d+%", str(said))[0], 100 * max(weights))
        own = [prediction_for(TOKENIZER, tensor(weights), at) for at in range(4)]
        candidates = [
            TokenCandidate(one.token_id, one.token, one.rank, *[one.probability] * 3, False, "") for one in own
        ]
        rank = 1 + sum(weight > weights[0] for weight in weights)
        place = f"rank {rank}" if rank > 1 else "its likeliest" if len(best) == 1 else "tied for likeliest"
        assert f", {place})" in str(
            writing.token_choice(GenerationStep(candidates[0], candidates, 4, False), SamplingParams())
        )


def test_compare():
    for cosines in results(3, (-0.5, 0, 0.5, 1)):
        said = comparing.cosine_by_layer(WordPath(tensor(cosines), {}, None, torch.ones(1), (1, 0)), "it")
        assert ("furthest apart" in str(said), "never diverge" in str(said)) == (
            len(set(cosines)) > 1,
            min(cosines) == 1,
        )
        if len(set(cosines)) > 1:
            assert said.values["layer"] == cosines.index(min(cosines))
            assert ("as far apart later on" in str(said)) == (cosines.count(min(cosines)) > 1)
    a, b = (MODEL.trace(text).attention[1, 0] for text in (TEXT, "owls hunt the jug"))
    said = comparing.attention_change(compare(MODEL, ENCODED, MODEL, TOKENIZER.encode("owls hunt the jug")), 2, 1, 9)
    source = LABELS.index(said.values["word"])
    target = highest((b - a)[source].abs().tolist())[0]
    assert shows(said.values["change"], 100 * float(np.abs(b.numpy() - a.numpy()).sum()) / 2 / 6)
    assert said.values["target"].startswith(LABELS[target])
    assert all(map(shows, (said.values["before"], said.values["after"]), (a[source, target], b[source, target])))


def test_patching_and_repeats():
    heads, repeats = ["1-1", "1-2", "2-1", "2-2"], repeat_scores(MODEL)
    for restored in results(4, (-0.5, 0, 0.25, 1)):
        said = str(patching_readings.head_patching_reading(tensor(restored).view(2, 2), 1, 1))
        assert ("the largest share" in said, "most against it" in said) == (max(restored) > 0, min(restored) < 0)
        for sign, pattern in ((1, r"heads? (.*) the largest share"), (-1, r"Heads? (.*) most against")):
            if named := re.search(pattern, said):
                best = [heads[at] for at in highest([sign * share for share in restored])]
                assert re.findall(r"\d-\d", named[1]) == best[:3]
        by_token = str(
            patching_readings.residual_patching_reading(
                PatchingResult(1, 0, tensor([restored]), "residual", list("abcd"))
            )
        )
        assert list(map(int, re.findall(r"position (\d)", by_token))) == highest(restored)[:2] * (max(restored) > 0)
    for scores in results(4, (0, 0.25, 0.5)):
        found = replace(repeats, attention=tensor(scores).view(2, 2, 1, 1).expand_as(repeats.attention))
        best = highest(scores)
        rank = "the same." if len(best) == 4 else "No head scores higher" if 0 in best else f"in {heads[best[0]]}"
        assert rank in str(readings.repeat_score_reading(found, "induction", 1, 1)).partition("even attention.")[2]


def test_in_noise_no_head_has_a_habit():
    trace, generator = MODEL.trace(" ".join([TEXT] * 5)), torch.Generator().manual_seed(0)
    noise = torch.randn(12, 12, *trace.attention.shape[2:], generator=generator).softmax(dim=-1)
    patterns = measure_trace(MODEL, replace(trace, attention=noise)).patterns()
    assert not {pattern for row in patterns for pattern in row} & set(SHARES)


def test_in_noise_the_best_of_144_heads_is_reported_at_chance():
    draw, held_out, picked = np.random.default_rng(0), [], []
    for _ in range(30):
        hits = draw.binomial(50, 0.1, size=(2, 1, 12, 12))
        scores = SyntaxScores(["det"], hits, np.array([100]), np.array([1]), np.array([10]), 100, 0, 0)
        best = scores.best().iloc[0]
        said = readings.relation_accuracy(scores, "det", "det", best.layer, best["head"]).values
        held_out += numbers(said["held_out"])
        picked += numbers(said["accuracy"])
    assert float(sum(held_out)) / 30 == pytest.approx(10, abs=2)
    assert float(sum(picked)) / 30 > 16


def sentences_about(bad):
    """Each sentence, with `bad` in the middle of results that are otherwise ordinary."""
    row, (scene, config) = tensor([0.5, bad, 0.2, 0.1, 0.1, 0.1]), scene_of(MODEL)
    broken = with_activations(
        scene, attention=row.expand(6, 6), all_weights=row.expand(2, 6), pre_activation=row, scores=row
    )
    links = replace(LISBON, by_layer=[(*link[:3], bad if link[0] == 2 else link[3]) for link in LISBON.by_layer])
    patched = PatchingResult(1, 0, row[None], "residual", LABELS)
    repeats, guess = repeat_scores(MODEL), prediction_for(TOKENIZER, row, 0)
    compared = compare(MODEL, ENCODED, MODEL, ENCODED)
    return [
        lambda: whole_model.answer(LISBON, outcome([0.5, bad])),
        lambda: whole_model.cut_effect(LISBON, outcome([0.5, 0.5]), outcome([bad, 0.5])),
        lambda: whole_model.strongest_link(links),
        lambda: story.stages(links, LISBON.outcome),
        lambda: whole_model.link_card(LISBON, bad, LISBON.outcome, None, False),
        lambda: whole_model.top_attended(LABELS, [(0, 0.5), (1, bad)]),
        lambda: layer.head_hover(broken, 1),
        lambda: layer.scores(broken, config),
        lambda: layer.softmax(broken, config),
        lambda: layer.weighted_sum(broken),
        lambda: layer.feed_forward(broken, config),
        lambda: layer.output_projection(with_activations(scene, contributions=row[:2, None]), config),
        lambda: layer.add_and_norm("it", replace(scene.activations.after_attention, added=row), "attention"),
        lambda: fill_mask.top_prediction(TOKENIZER, row, 2),
        lambda: fill_mask.both_sides(TOKENIZER, row, row, 2, 0),
        lambda: fill_mask.logit_lens(TOKENIZER, row[None], 2),
        lambda: fill_mask.beside_gpt(row, guess, guess, row, guess),
        lambda: masking.strategy_title("Kept", pd.DataFrame({"loss": [bad]})),
        lambda: next_sentence_readings.answer(bad, "[CLS]"),
        lambda: next_sentence_readings.variations(0.9, {"B before A": bad}),
        lambda: next_sentence_readings.cross_sentence_attention(row.view(2, 3), 1, 1),
        lambda: next_sentence_readings.summed_loss(1, bad),
        lambda: shuffle.format_change(bad),
        lambda: shuffle.read_shuffle(ShuffleResult([1, 0], torch.ones(6, 1), row[:, None]), ENCODED, False, False),
        lambda: absolute.read_similarity(row.view(3, 2), 1, False),
        lambda: read_biases(BucketBiases(BUCKETS, row[None, :4]), 1),
        lambda: read_scores(ShiftedScores(1, 0, row[:1], torch.arange(6), row, torch.ones(6).bool()), "a", "b"),
        lambda: tokens.neighbours("it", Neighbours(LABELS, row.tolist(), 0, torch.ones(1), torch.ones(2))),
        lambda: tokens.vector_sum({"tokens": row[None]}, "it", 0, 0, "none", False),
        lambda: writing.attention_summary(StepAttention(row.tolist(), None), LABELS),
        lambda: comparing.cosine_by_layer(WordPath(row, {}, None, torch.ones(1), (1, 0)), "it"),
        lambda: comparing.attention_change(replace(compared, change=row[:4].view(2, 2)), 1, 1, 9),
        lambda: readings.head_pattern(profile_of(bad), "entropy", "entropy", 1, 1),
        lambda: readings.similar_heads(row[:4].view(2, 2).numpy(), 0.1, "self", 1, 1),
        lambda: patching_readings.logit_difference_reading(
            make_patching_pair(MODEL, "owls [MASK]", "jug [MASK]", "it", "was"), patched._replace(clean=bad)
        ),
        lambda: patching_readings.head_patching_reading(row.view(2, 3), 1, 1),
        lambda: patching_readings.residual_patching_reading(patched),
        lambda: readings.repeat_score_reading(replace(repeats, attention=repeats.attention * bad), "induction", 1, 1),
    ]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_no_sentence_reads_what_is_not_finite(bad):
    for sentence in sentences_about(bad):
        with pytest.raises(NotFiniteError):
            pytest.fail(f"it says: {sentence()}")
