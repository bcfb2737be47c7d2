"""Rotary and relative positions against transformers."""

import copy
import math
import re
from functools import cache

import pytest
import torch

import bertviz_core as bv
from bertviz_core.server.model_store import MODEL_STORE
from pages.positions.absolute import TOLERANCE
from pages.positions.relative import BucketBiases, DistanceBucket, distance_biases, read_biases
from pages.positions.rotary import ShiftedScores, read_scores, shifted_scores
from pages.positions.shuffle import shuffle_words
from tests import oracle
from tests.tiny_families import save_tiny
from tests.views import answer, buttons, click, enter, errors, run

TEXT = "The owls hunt the fox at night"
YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 32}
MODELS = {
    "yarn": ("Qwen3ForCausalLM", {"rope_parameters": YARN, "max_position_embeddings": 128}),
    "local": ("ModernBertForMaskedLM", {"local_attention": 4}),
    "t5": ("T5ForConditionalGeneration", {"relative_attention_max_distance": 40}),
    "bridged": ("AlbertForMaskedLM", {}),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A name of MODELS to its folder, our model and that of transformers."""

    @cache
    def save(name):
        folder = tmp_path_factory.mktemp(name)
        theirs = save_tiny(folder, MODELS[name][0], **MODELS[name][1]).requires_grad_(False)
        (opening := MODEL_STORE.open(str(folder))).done.wait()
        return folder, opening.model, theirs

    return save


def their_run(theirs, ids, **options):
    core, ids = theirs.encoder if theirs.config.is_encoder_decoder else theirs.base_model, torch.tensor([ids])
    return core(ids, attention_mask=torch.ones_like(ids), output_attentions=True, **options)


@pytest.mark.parametrize("name", ["yarn", "local", "t5"])
@pytest.mark.parametrize("positions", [False, True])
def test_off_is_every_token_at_position_zero_or_no_bias(saved, name, positions):
    _, model, theirs = saved(name)
    result, ids, options = shuffle_words(model, TEXT, "", 1, positions), model.tokenizer.encode(TEXT).ids, {}
    if not positions and name == "t5":
        theirs = copy.deepcopy(theirs)
        theirs.encoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight.zero_()
    elif not positions:
        options = {"position_ids": torch.zeros(1, len(ids), dtype=torch.long)}
    typed, moved = (their_run(theirs, one, **options)[0][0] for one in (ids, [ids[at] for at in result.order]))
    torch.testing.assert_close(result.original, typed, atol=1e-4, rtol=0)
    torch.testing.assert_close(result.shuffled[result.order], moved, atol=1e-4, rtol=0)
    assert (result.changes.max() < TOLERANCE) == (name == "t5" and not positions)


@pytest.mark.parametrize(
    ("name", "cause", "same"),
    [("yarn", "only (to the )?left", False), ("local", "only near tokens", False), ("t5", "cannot see|no order", True)],
)
def test_the_shuffle_and_its_question_name_what_still_tells_the_order(saved, name, cause, same):
    view = run("positions", model=saved(name)[0], text=TEXT)
    assert re.search(cause, view.reading)
    feedback = answer(view, 1, "Yes, the same")[1]
    assert feedback.right == same
    assert re.search(cause, str(feedback.reading))


def test_a_bridged_model_shuffles_its_last_vectors_and_cannot_switch_off(saved):
    folder, model, theirs = saved("bridged")
    expected = their_run(theirs, model.tokenizer.encode(TEXT).ids)[0][0]
    torch.testing.assert_close(shuffle_words(model, TEXT, "", 0, True).original, expected)
    view = run("positions", model=folder, text=TEXT)
    assert "order matters" in view.reading
    for refused in (enter(view, "Use positions", False), run("positions", model=folder, view="table")):
        assert "runs through transformers" in refused.notices
        assert not refused.figures


def test_the_speeds_are_those_of_transformers_beside_the_plain_ones(saved):
    folder, _, theirs = saved("yarn")
    view = run("positions", model=folder, view="waves", position=7)
    speeds, plain = view.tables["Radians for each position"], [100 ** (-pair / 4) for pair in range(4)]
    scaled = theirs.model.rotary_emb.inv_freq.tolist()
    assert speeds["frequency"].tolist() == pytest.approx(scaled)
    assert speeds["unscaled"].tolist() == pytest.approx(plain)
    assert (
        f"to {math.tau / scaled[-1]:,.0f} positions. Scaling changes 3 of them, to as much as 4 times" in view.reading
    )
    assert view.figures[0].figure.layout["annotations"][1]["text"].endswith(f">{math.degrees(7 * scaled[1]):.0f}°")
    near = sum(map(math.cos, scaled)) / 4
    assert f"similarity {near:.2f} with those at 6" in str(answer(view, 3, "Position 6")[1].reading)

    speeds = run("positions", model=saved("local")[0], view="table").tables["Radians for each position"]
    for kind, base in (("global", 160_000), ("local", 10_000)):
        found = speeds[speeds["layers"] == kind]["frequency"].tolist()
        assert found == pytest.approx([base ** (-pair / 3) for pair in range(3)])


@pytest.mark.parametrize("name", ["yarn", "local"])
def test_a_moved_key_scores_as_it_does_in_transformers(saved, name):
    """In the first layer, a query and a key do not depend on places. Scores are logs of weights, up to a constant."""
    _, model, theirs = saved(name)
    encoded, head, token, target = model.tokenizer.encode(TEXT), 2, 4, 2
    found, own = (shifted_scores(model, encoded, 0, head, token, at) for at in (target, token))
    for distance in (-2, -17, -40):
        places = torch.arange(len(encoded))[None] + 50
        places[0, target] = places[0, token] + distance
        logs = their_run(theirs, encoded.ids, position_ids=places).attentions[0][0, head, token].log()
        score = found.by_distance[found.distances == distance].item()
        assert score - own.score == pytest.approx((logs[target] - logs[token]).item(), abs=1e-3)
    assert found.by_shift.tolist() == pytest.approx([found.score] * 101, abs=1e-3)
    assert found.by_distance.std() > 0.01


def test_the_scores_say_what_a_layer_hides(saved):
    view = run("positions", model=saved("local")[0], text=TEXT, view="rotation", layer=2, token=1, target=5)
    assert view.tables["Moved apart"].query("visible")["distance"].tolist() == [-2, -1, 0, 1, 2]
    assert "is not used" in view.reading
    assert "is not used" not in enter(view, "…looks at", 3).reading
    assert "is not used" in run("positions", model=saved("yarn")[0], view="similarity", token=1, target=2).reading
    assert not errors(run("positions", model=saved("yarn")[0], view="similarity", text="a"))


def check_biases(model, theirs):
    for name, found in distance_biases(model).items():
        expected = getattr(theirs, name).block[0].layer[0].SelfAttention.compute_bias(401, 401)[0, :, 200]
        covered = []
        for bucket, added in zip(found.buckets, found.values.T, strict=True):
            end = int(math.copysign(200, bucket.nearest)) if bucket.furthest is None else bucket.furthest
            covered += (shared := range(min(bucket.nearest, end), max(bucket.nearest, end) + 1))
            assert all(torch.equal(expected[:, 200 + distance], added) for distance in shared)
        assert covered == list(range(-200, 201 if name == "encoder" else 1))


def test_each_distance_is_in_one_bucket_with_the_bias_of_transformers(saved):
    folder, model, theirs = saved("t5")
    check_biases(model, theirs)
    view = run("positions", model=folder, view="table")
    for stack, last in ((theirs.encoder, 200), (theirs.decoder, 0)):
        added = stack.block[0].layer[0].SelfAttention.compute_bias(401, 401)[0, 0, 200, : 201 + last]
        sizes = added.unique(return_counts=True)[1]
        assert f"{len(sizes)} buckets, {int((sizes == 1).sum())} of them" in view.reading
    assert answer(view, 3, "Position 6")[1].right
    view = enter(click(view, "Position bias"), "Head", 3)
    most = theirs.decoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight[:, 2].max()
    assert f"Head 3 adds most, {most:.2f}" in view.reading


def test_readings_of_flat_and_tied_results():
    buckets = [DistanceBucket(2, -2, None), DistanceBucket(1, -1, -1), DistanceBucket(0, 0, 0)]
    assert "prefers none" in str(read_biases(BucketBiases(buckets, torch.zeros(1, 3)), 1))
    tied = str(read_biases(BucketBiases(buckets, torch.tensor([[-1.0, -1, -2]])), 1))
    assert "most, −1.00, for 2 or more to the left and 1 other bucket, and least, −2.00, for the token itself" in tied
    flat = ShiftedScores(0, 0, torch.zeros(2), torch.arange(2), torch.zeros(2), torch.ones(2, dtype=torch.bool))
    assert "makes no difference" in str(read_scores(flat, "a", "b"))


def test_a_user_of_bert_is_offered_the_other_two():
    offered = " ".join(buttons(run("positions", model="toy", view="table")))
    assert "RoPE in ModernBERT" in offered
    assert "relative positions in T5" in offered


@pytest.mark.slow
def test_the_real_t5s_biases():
    check_biases(bv.load("t5-small", "cpu"), oracle.reference("google-t5/t5-small", "T5ForConditionalGeneration")[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ModernBERT-base", "t5-small", "xlm-roberta-base"])
def test_real_encoders_are_blind_without_positions(name):
    MODEL_STORE.open(name).done.wait()
    view = run("positions", model=name)
    assert "cannot see word order" in view.reading
    assert ("local layers reach 64 tokens" in view.reading) == (name == "ModernBERT-base")
    assert answer(view, 1, "Yes, the same")[1].right
