"""The scores on repeated tokens, against a count over transformers' attention."""

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.induction import SCORES, RepeatScores, repeat_scores, repeated_tokens
from tests.made import GPT, made
from tests.tiny_families import save_tiny


def counted(attention, ids, ordinary):
    """The three scores, found from the ids alone."""
    again = [at for at in ordinary if ids.index(ids[at]) < at]
    links = {
        "induction": [(at, ids.index(ids[at]) + 1) for at in again],
        "previous_token": [(at, at - 1) for at in ordinary[1:]],
        "duplicate_token": [(at, ids.index(ids[at])) for at in again],
    }
    return {score: sum(attention[..., a, b] for a, b in pairs) / len(pairs) for score, pairs in links.items()}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("kind", "frame"),
    [
        ("GPT2LMHeadModel", (0, 0)),
        ("BertModel", (1, 1)),
        ("AlbertModel", (1, 1)),
        pytest.param("LlamaModel", (1, 0), marks=pytest.mark.slow),
        pytest.param("T5EncoderModel", (0, 1), marks=pytest.mark.slow),
        pytest.param("XLMRobertaModel", (1, 1), marks=pytest.mark.slow),
        pytest.param("MarianMTModel", (0, 1), marks=pytest.mark.slow),
    ],
)
def test_the_scores_match_a_count(tmp_path, kind, frame):
    theirs = save_tiny(tmp_path, kind)
    theirs, model = theirs.get_encoder() if "Marian" in kind else theirs, bv.load(tmp_path, "cpu")
    found = repeat_scores(model, seed=3)
    ids = found.repeat.encoded.ids
    ordinary = list(range(frame[0], len(ids) - frame[1]))
    assert (len(ordinary), len({ids[at] for at in ordinary})) == (100, 50)
    assert not any(found.repeat.encoded.special[at] for at in ordinary)
    attention = torch.cat(theirs(torch.tensor([ids]), output_attentions=True).attentions).detach()
    for score, expected in counted(attention, ids, ordinary).items():
        torch.testing.assert_close(found.of(score), expected, atol=1e-5, rtol=0)
    assert model.induction_scores(3).equal(found.of("induction"))
    assert not model.induction_scores(4).equal(found.of("induction"))


@pytest.mark.parametrize("settings", [{}, GPT])
def test_even_attention_scores_the_baseline_and_a_short_model_gets_fewer_tokens(settings):
    found = repeat_scores(made(zero="query", **settings))
    assert (found.repeat.length, len(found.repeat.encoded)) == (15, 32)
    for score in SCORES:
        assert found.of(score).flatten().tolist() == pytest.approx([found.uniform_baseline(score)] * 4)


@pytest.mark.parametrize("seed", [-1, 0.5, "one"])
def test_a_wrong_seed_is_refused(seed):
    with pytest.raises(bv.ExplorerError, match="seed must be a whole number"):
        made().induction_scores(seed)


def test_scoring_stays_on_its_device():
    found = RepeatScores(repeated_tokens(made()), torch.empty(2, 2, 32, 32, device="meta"), False)
    assert {found.of(score).device.type for score in SCORES} == {"meta"}


@pytest.mark.gpu
def test_a_gpu_gives_the_same_scores():
    here, there = bv.load("toy", "cpu"), bv.load("toy")
    torch.testing.assert_close(there.induction_scores(), here.induction_scores(), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_gpt2_has_the_known_heads():
    table = repeat_scores(bv.load("gpt2", "cpu")).table().set_index(["layer", "head"])
    induction = table.induction.nlargest(6)
    assert set(induction.index[:5]) == {(6, 6), (7, 10), (8, 11), (6, 2), (8, 3)}
    assert induction.iloc[[0, 4, 5]].tolist() == pytest.approx([0.93, 0.86, 0.52], abs=0.04)
    assert (table.previous_token.idxmax(), table.previous_token.max()) == ((5, 12), pytest.approx(0.99, abs=0.02))
    assert set(table.duplicate_token.nlargest(2).index) == {(1, 6), (4, 1)}
