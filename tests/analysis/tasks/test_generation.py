"""Sampling against transformers' own processors, and what `generate` promises. Greedy text is in tests/checkpoints."""

import collections

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.tasks.generation import GenerationRequest, encode_prompt, generate
from bertviz_core.model.sampling import SamplingParams, sample_token
from tests.random_folders import edit
from tests.tiny_families import save_tiny

TEXT = "The crow flew"
TEMPLATE = """{{ bos_token }}{% for message in messages %}
    [{{ message.role }}] {% generation %}{{ message.content | trim }}{% endgeneration %}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}[model]{% endif %}"""


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    save_tiny(folder := tmp_path_factory.mktemp("llama"), "LlamaForCausalLM")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return bv.load(folder, "cpu")


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(1, None, None), (0.5, 7, None), (2, None, 0.6), (1.3, 9, 0.8)]
)
def test_the_chances_are_those_of_transformers(temperature, top_k, top_p):
    logits, sampling = (
        2 * torch.randn(50, generator=torch.Generator().manual_seed(0)),
        SamplingParams(temperature, top_k, top_p),
    )
    steps = [transformers.TemperatureLogitsWarper(float(temperature))]
    steps += [transformers.TopKLogitsWarper(top_k or 50), transformers.TopPLogitsWarper(top_p or 1)]
    expected = transformers.LogitsProcessorList(steps)(None, logits[None])[0].softmax(dim=0)
    torch.testing.assert_close(sampling.apply_top_k_top_p(sampling.apply_temperature(logits)).float(), expected)


def test_draws_follow_the_chances_and_never_take_a_token_without_one():
    chances = torch.tensor([0, 0.7, 0, 0.3, 0])
    counts = collections.Counter(
        sample_token(chances, lot) for lot in [0.0, 1 - 1e-16, *SamplingParams(seed=3).uniform_draws(2000)]
    )
    assert set(counts) == {1, 3}
    assert counts[1] / 2000 == pytest.approx(0.7, abs=0.03)


def test_a_seed_repeats_and_a_longer_text_starts_the_same(llama):
    first, again, longer, other = (
        llama.generate(TEXT, count, 1.0, seed=seed).ids for count, seed in [(8, 1), (8, 1), (12, 1), (8, 2)]
    )
    assert first == again == longer[:8] != other


def test_the_text_goes_on_from_a_pick(llama):
    intact = llama.generate(TEXT, 6)
    pick = intact.steps[2].candidates[3].token_id
    picked = generate(llama, GenerationRequest(TEXT, 6, picks=((2, pick),)))
    assert picked.ids[:3] == [*intact.ids[:2], pick]
    ids = torch.tensor([picked.prompt.ids + picked.ids[:3]])
    assert picked.ids[3] == llama.network.lm_logits(llama.network(ids, ids * 0))[0, -1].argmax()


def test_it_stops_at_its_end_token_and_keeps_it(tmp_path):
    save_tiny(tmp_path, "LlamaForCausalLM")
    ids = bv.load(tmp_path).generate(TEXT, 6).ids
    edit(tmp_path / "generation_config.json", eos_token_id=[399, ids[3]])
    written = bv.load(tmp_path).generate(TEXT, 6)
    assert (written.ids, written.ended) == (ids[: ids.index(ids[3]) + 1], True)
    assert written.trace.encoded.ids == written.prompt.ids + written.ids


def test_a_chat_is_wrapped_as_transformers_wraps_it(llama):
    tokenizer, prompt = (
        transformers.AutoTokenizer.from_pretrained(llama.name),
        encode_prompt(llama, "owls {{ 1 }}", True),
    )
    chat = [{"role": "user", "content": "owls {{ 1 }}"}]
    assert prompt.ids == tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    own = [token for token, added in zip(prompt.ids, prompt.special, strict=True) if not added]
    assert tokenizer.decode(own).strip() == "owls {{ 1 }}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_new_tokens": 0}, "from 1 to 256"),
        ({"max_new_tokens": 129}, "has room for 130"),
        ({"temperature": float("nan")}, "0 or more"),
        ({"top_k": 0}, "top_k must"),
        ({"top_p": 1.5}, "top_p must"),
        ({"seed": -1}, "seed must"),
    ],
)
def test_nonsense_is_refused(llama, options, cause):
    with pytest.raises(bv.ExplorerError, match=cause):
        llama.generate(TEXT, **options)


def test_a_rule_that_is_not_followed_stops_only_the_writing(tmp_path, tiny):
    save_tiny(tmp_path, "LlamaForCausalLM")
    edit(tmp_path / "generation_config.json", sequence_bias=[[[5], 3.0]])
    model = bv.load(tmp_path)
    assert model.trace(TEXT).tokens
    with pytest.raises(bv.ExplorerError, match="sets sequence_bias"):
        model.generate(TEXT)
    with pytest.raises(bv.ExplorerError, match="cannot write"):
        tiny.generate(TEXT)
