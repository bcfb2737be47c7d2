"""Deleting spans, written tokens and targets of several tokens, against one plain pass of transformers each."""

import json
import random

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.interventions import input_attribution
from bertviz_core.analysis.interventions.input_attribution import AttributionRequest, attribute
from bertviz_core.analysis.tasks import output_scoring
from bertviz_core.checkpoints.families import config as family_config
from bertviz_core.model import attention
from bertviz_core.text.spans import sentence_spans, word_spans
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SENTENCES = ["Owls hunt at night. ", "Is it so?\n", "The jug was full. ", "Owls hunt by day."]
TEXT, OUTPUT = "".join(SENTENCES), "The crow flew"
TEMPLATE = "It is so: {{ messages[0].content }}{% if add_generation_prompt %} The jug{% endif %}"
KINDS = {
    "llama": ("LlamaForCausalLM", {}),
    "window": ("MistralForCausalLM", {"sliding_window": 4}),
    "gpt2": ("GPT2LMHeadModel", {}),
    "t5": ("T5ForConditionalGeneration", {}),
    "neox": ("GPTNeoXForCausalLM", {}),
    "marian": ("MarianMTModel", {}),
    "bart": ("BartForConditionalGeneration", {}),
}


class Pair:
    def __init__(self, folder, kind):
        self.theirs = save_tiny(folder, KINDS[kind][0], **KINDS[kind][1])
        for file, more in (("tokenizer_config.json", {"chat_template": TEMPLATE}), ("generation_config.json", {})):
            more |= {"forced_bos_token_id": 0} if (kind, file) == ("bart", "generation_config.json") else {}
            (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | more))
        self.tokenizer, self.ours = transformers.AutoTokenizer.from_pretrained(folder), bv.load(folder, "cpu")
        self.lead = [0] if kind == "bart" else []

    def prompt(self, text, chat=False):
        if not chat:
            return self.tokenizer(text).input_ids or [self.tokenizer.eos_token_id]
        return self.tokenizer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)[
            "input_ids"
        ]

    @torch.no_grad()
    def log_probs(self, prompt, output):
        if self.theirs.config.is_encoder_decoder:
            logits = self.theirs(torch.tensor([prompt]), labels=torch.tensor([self.lead + output])).logits
        else:
            logits = self.theirs(torch.tensor([prompt + output[:-1]])).logits
        return logits[0, -len(output) :].log_softmax(dim=1)[range(len(output)), output]

    def check(self, found, chat=False):
        texts = [found.text, *(found.text[:start] + found.text[end:] for start, end in found.spans)]
        whole, *without = (self.log_probs(self.prompt(text, chat), found.ids) for text in texts)
        torch.testing.assert_close(found.log_probs, whole, atol=2e-4, rtol=0)
        torch.testing.assert_close(found.effects, whole - torch.stack(without), atol=2e-4, rtol=0)
        assert found.effects.abs().max() > 2e-3
        assert found.table().effect.tolist() == pytest.approx(found.effects.sum(dim=1).tolist(), abs=1e-5)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return {kind: Pair(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_effects_are_those_of_a_pass_for_each_span(pairs, kind):
    pair = pairs[kind]
    found = pair.ours.attribute(TEXT, OUTPUT)
    assert found.table().span.tolist() == SENTENCES
    assert list(found.table()) == ["span", "start", "end", "effect"]
    assert found.ids == pair.tokenizer(text_target=OUTPUT, add_special_tokens=False).input_ids
    pair.check(found)
    pair.check(pair.ours.attribute(TEXT, OUTPUT, by="word"))  # more spans than one pack holds
    pair.check(pair.ours.attribute("Owls hunt.", [20]))  # nothing is left of the text


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_output_it_writes_greedily(pairs, kind):
    model = pairs[kind].ours
    found, written = model.attribute(TEXT, max_new_tokens=6), model.generate(TEXT, 6)
    assert found.ids == written.ids[len(pairs[kind].lead) : -1 if written.ended else None]
    pairs[kind].check(found)


@pytest.mark.parametrize("kind", ["llama", "neox"])
def test_the_chat_template_stays_whole(pairs, kind):
    pairs[kind].check(found := pairs[kind].ours.attribute(TEXT, OUTPUT, chat=True), chat=True)
    inner = pairs[kind].ours.attribute(TEXT, found.ids, "word", True, within=found.spans[2])
    assert inner.table().span.tolist() == ["The ", "jug ", "was ", "full. "]
    pairs[kind].check(inner, chat=True)


@pytest.mark.parametrize("kind", ["LlamaForCausalLM", "GPTNeoXForCausalLM"])
def test_an_input_may_be_longer_than_a_trace_and_no_attention_is_built(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(family_config, "MAX_ATTENTION_WEIGHTS", 1)
    monkeypatch.setitem(KINDS, "long", (kind, {"max_position_embeddings": 400}))
    pair, text = Pair(tmp_path, "long"), TEXT * 8
    with pytest.raises(bv.ExplorerError, match="128 at most"):
        pair.ours.trace(text)
    monkeypatch.setattr(attention, "attend", None)
    pair.check(pair.ours.attribute(text, max_new_tokens=2))
    with pytest.raises(bv.ExplorerError, match="has room for 400"):
        pair.ours.attribute(text * 4, OUTPUT)
    monkeypatch.setattr(input_attribution, "MAX_INPUT_TOKENS", 100)
    with pytest.raises(bv.ExplorerError, match="the limit is 100"):
        pair.ours.attribute(text, OUTPUT)


def test_a_shared_start_is_computed_once_and_work_can_be_cancelled(pairs, monkeypatch):
    model, computed, reports = pairs["gpt2"].ours, [], []
    with model.network.embeddings.register_forward_hook(lambda _, given, __: computed.append(given[0].shape[1])):
        attribute(model, AttributionRequest(TEXT, (20,)), lambda *report: reports.append(report))
        assert computed[-1] <= 3 < computed[2] < computed[0]  # without the last sentence, nearly all is shared
        assert reports == sorted(reports)
        assert reports[-1] == (5, 5)
        computed.clear()
        monkeypatch.setattr(output_scoring, "PACKED_TOKENS", 1)
        with pytest.raises(ZeroDivisionError):
            attribute(model, AttributionRequest(TEXT, (20,)), lambda done, _: 1 / (done - 2))
    assert len(computed) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": " \n"}, "nothing to read"),
        ({"output": ""}, "output is empty"),
        ({"output": [10**6]}, "no token's id"),
        ({"output": [20] * 300}, "limit is 256"),
        ({"by": "token"}, "“sentence” or “word”"),
        ({"within": (5, 999)}, "within"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
    ],
)
def test_bad_input_is_named(pairs, options, message):
    with pytest.raises(bv.ExplorerError, match=message):
        pairs["gpt2"].ours.attribute(**{"text": TEXT} | options)


def test_an_encoder_cannot_write(tiny):
    with pytest.raises(bv.ExplorerError, match="cannot write"):
        tiny.attribute(TEXT, OUTPUT)


def test_spans_cover_any_text():
    draw, pieces = (
        random.Random(0),
        ["Owls", "well-", "Dr.", ".", "?", " ", "\n", "\n\n", "\x1c", "今天。", "“", "🙂", "é", "\u200b"],
    )
    for _ in range(400):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 14)))
        for spans in (sentence_spans(text), word_spans(text)):
            assert "".join(text[start:end] for start, end in spans) == text
            assert all(start < end for start, end in spans)
    text = " (Zoë's) well-known jug, 今天。"
    assert [text[slice(*span)] for span in word_spans(text)] == [" (Zoë's) ", "well-", "known ", "jug, ", "今", "天。"]


@pytest.mark.parametrize(("kind", "chat"), [("llama", True), ("gpt2", False), ("t5", False)])
@pytest.mark.parametrize("target", [[30], [30, 31, 32]])
def test_a_written_token_and_a_whole_target_have_the_probability_of_transformers(pairs, kind, chat, target):
    pair, written = pairs[kind], [20, 21]
    question = pair.ours.question("Owls hunt ___ ", written=written, chat=chat, target=target)
    expected = pair.log_probs(pair.prompt("Owls hunt ___ ", chat), written + target)[2:].sum().exp()
    answers = pair.ours.switch_off(question, [(0, 1)])
    assert answers.intact[0] == pytest.approx(float(expected), rel=1e-3)
    falls = pair.ours.head_importance(question, measure="log-odds")
    odds = torch.tensor([answers.intact[0], answers.ablated[0]]).logit()
    assert float(falls[0, 1]) == pytest.approx(float(odds[0] - odds[1]), abs=1e-3)
    assert pair.ours.flow(question).effect.abs().max() > 0
    assert pair.ours.word_importance(question).occlusion.abs().max() > 0


def test_a_word_of_several_tokens_is_named_whole(pairs):
    pair = pairs["gpt2"]
    ids = pair.tokenizer(" zookeeper").input_ids
    answers = pair.ours.switch_off(pair.ours.question("Owls hunt the", target="zookeeper"), [])
    assert (answers.answer[0], len(ids) > 1) == ("zookeeper", True)
    assert answers.intact[0] == pytest.approx(
        float(pair.log_probs(pair.prompt("Owls hunt the"), ids).sum().exp()), rel=1e-3
    )


@pytest.mark.parametrize(
    "kind", ["AlbertForSequenceClassification", "GPTNeoXForSequenceClassification", "GPTNeoXForCausalLM"]
)
def test_a_bridged_model_has_occlusion(tmp_path, kind):
    theirs, model = save_tiny(tmp_path, kind, **{"pad_token_id": 1} if "NeoX" in kind else {}), bv.load(tmp_path, "cpu")
    question, tokenizer = model.question("owls hunt at night"), transformers.AutoTokenizer.from_pretrained(tmp_path)
    table, encoding = model.word_importance(question), tokenizer("owls hunt at night")

    @torch.no_grad()
    def without(word):
        ids = [
            tokenizer.mask_token_id if own == word else one
            for one, own in zip(encoding.input_ids, encoding.word_ids(), strict=True)
        ]
        logits = theirs(torch.tensor([[one for one in ids if one is not None]])).logits
        return float(logits.reshape(-1, logits.shape[-1])[-1].softmax(dim=0)[question.target])

    assert not model.is_native
    expected = [without(-1) - without(word) for word in range(4)]
    assert table.occlusion[table.compared].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_smollm2_takes_the_builder_from_the_passage():
    text = (
        "The town of Velm lies on a river. Its market opens on Fridays. The old bridge was built by Ines Marrow. "
        "Most visitors come in May. Who built the old bridge?"
    )
    found = bv.load("SmolLM2-135M-Instruct", "cpu").attribute(
        text, "The old bridge was built by Ines Marrow.", chat=True
    )
    assert found.log_probability() == pytest.approx(-6.03, abs=0.01)
    assert found.table().effect.tolist() == pytest.approx([-0.05, -0.51, 32.40, -0.41, 4.40], abs=0.01)
