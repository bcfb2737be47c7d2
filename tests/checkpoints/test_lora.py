"""An adapter that PEFT saved gives PEFT's own numbers, or is refused by name."""

import peft
import pytest
import torch
import transformers

import bertviz_core as bv
from tests import oracle
from tests.checkpoints import agreement
from tests.random_folders import edit
from tests.tiny_families import save_tiny

TEXT = "The owls hunt at night."
PATTERNS = {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {"layers.1.self_attn.q_proj": 3}}
CASES = [  # the base as it was saved, the class that was trained, and the adapter's settings
    ("LlamaForCausalLM", "", {"target_modules": "all-linear", "use_rslora": True, **PATTERNS}),
    ("LlamaForCausalLM", "", {"target_modules": ["q_proj", "down_proj"], "use_dora": True}),
    ("LlamaForCausalLM", "", {"target_modules": ["embed_tokens", "lm_head", "k_proj"]}),
    ("LlamaForCausalLM", "", {"modules_to_save": ["lm_head", "norm"], "layers_to_transform": [1]}),
    ("LlamaForCausalLM", "LlamaForSequenceClassification", {"task_type": "SEQ_CLS"}),
    ("GPT2LMHeadModel", "", {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True}),
    ("GPT2LMHeadModel", "", {"target_modules": ["c_proj"]}),
    ("GemmaForCausalLM", "", {"task_type": "CAUSAL_LM", "modules_to_save": ["lm_head"]}),  # it was tied
    ("BertModel", "BertForTokenClassification", {"modules_to_save": ["classifier"]}),
    ("BertForPreTraining", "BertForSequenceClassification", {"task_type": "SEQ_CLS", "bias": "all"}),
    ("BertModel", "BertForTokenClassification", {"task_type": "TOKEN_CLS", "lora_bias": True}),
    ("RobertaForMaskedLM", "RobertaForSequenceClassification", {"task_type": "SEQ_CLS"}),
    (
        "DistilBertForMaskedLM",
        "DistilBertForSequenceClassification",
        {"task_type": "SEQ_CLS", "target_modules": ["q_lin"]},
    ),
    ("T5ForConditionalGeneration", "", {"task_type": "SEQ_2_SEQ_LM"}),
    ("AlbertModel", "AlbertForSequenceClassification", {"task_type": "SEQ_CLS", "target_modules": ["query"]}),
]


def save_adapter(folder, saved, trained="", **settings):
    save_tiny(folder / "base", saved)
    labels = {"num_labels": 3} if trained else {}
    base = getattr(transformers, trained or saved).from_pretrained(
        folder / "base", attn_implementation="eager", **labels
    )
    theirs = peft.get_peft_model(base, peft.LoraConfig(r=4, lora_alpha=6, **settings))
    generator = torch.Generator().manual_seed(1)
    for parameter in (parameter for parameter in theirs.parameters() if parameter.requires_grad):
        parameter.data.normal_(std=0.3, generator=generator)
    theirs.save_pretrained(folder / "adapter")
    return theirs.eval()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("saved", "trained", "settings"), CASES)
@torch.no_grad()
def test_an_adapter_is_merged_into_its_base(tmp_path, saved, trained, settings):
    theirs = save_adapter(tmp_path, saved, trained, **settings)
    model = bv.load(tmp_path / "adapter", "cpu", problem_type="single_label_classification")
    assert model.notes[0] == "It is a LoRA adapter, merged into base."
    encoded = model.tokenizer.encode(TEXT)
    ids = torch.tensor([encoded.ids])
    if saved.startswith("T5"):
        ours = model.network.decoder_logits(model.run([encoded]))[0]
        agreement.close(ours, theirs(input_ids=ids, decoder_input_ids=ids[:, :1] * 0).logits[0], 1e-3)
    else:
        agreement.close(agreement.head_scores(model, trained, encoded), theirs(input_ids=ids).logits[0], 1e-3)
    in_memory = bv.load(theirs, "cpu", tokenizer=tmp_path / "base")
    agreement.close(in_memory.trace(TEXT).attention, model.trace(TEXT).attention)
    assert any("lora_" in name for name in theirs.state_dict())  # it was not merged in place


@pytest.mark.parametrize(
    ("key", "value"),
    [("peft_type", "IA3"), ("init_lora_weights", "pissa"), ("layer_replication", [[0, 2]]), ("a_later_kind", True)],
)
def test_a_setting_is_refused_by_name(tmp_path, key, value):
    save_adapter(tmp_path, "LlamaForCausalLM")
    edit(tmp_path / "adapter" / "adapter_config.json", **{key: value})
    with pytest.raises(bv.ExplorerError, match=f"adapter_config.json sets {key} to"):
        bv.load(tmp_path / "adapter")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_change_to_a_tied_table_is_refused(tmp_path):
    save_adapter(tmp_path, "GPT2LMHeadModel", target_modules=["wte"])
    with pytest.raises(bv.ExplorerError, match=r"sets target_modules .* also uses to score words"):
        bv.load(tmp_path / "adapter")


def test_a_base_that_is_gone_or_another_is_named(tmp_path):
    save_adapter(tmp_path, "BertModel")
    oracle.save_random_bert(tmp_path / "base", hidden_size=12, num_attention_heads=2)
    with pytest.raises(bv.ExplorerError, match="do not fit its base"):
        bv.load(tmp_path / "adapter")
    (tmp_path / "base").rename(tmp_path / "moved")
    with pytest.raises(bv.ExplorerError, match=r"LoRA adapter for .* no such folder"):
        bv.load(tmp_path / "adapter")


@pytest.mark.parametrize(("saved", "trained"), [("BertForMaskedLM", "Bert"), ("DebertaV2Model", "DebertaV2")])
def test_a_pooler_that_was_never_saved_is_missed(tmp_path, saved, trained):
    save_adapter(tmp_path, saved, f"{trained}ForSequenceClassification", task_type="SEQ_CLS")
    with pytest.raises(bv.ExplorerError, match=r"lack .*pooler.* modules_to_save"):
        bv.load(tmp_path / "adapter")


@pytest.mark.filterwarnings("ignore::UserWarning")
@torch.no_grad()
def test_a_classifier_with_an_added_pad_token_and_in_bfloat16(tmp_path):
    save_tiny(tmp_path, "LlamaForCausalLM")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path, pad_token="[PAD]")
    base = transformers.LlamaForSequenceClassification.from_pretrained(tmp_path, pad_token_id=tokenizer.pad_token_id)
    base.resize_token_embeddings(len(tokenizer) + 8)
    theirs = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)).eval()
    for part in (theirs, tokenizer):
        part.save_pretrained(tmp_path / "adapter")
    ids = tokenizer("owls hunt[PAD]", return_tensors="pt").input_ids

    def logits(model):
        return torch.tensor(model.classify("owls hunt[PAD]").sort_values("label").logit.tolist())

    agreement.close(logits(bv.load(tmp_path / "adapter", problem_type="regression")), theirs(input_ids=ids).logits[0])
    halved = bv.load(theirs.bfloat16(), tokenizer=tokenizer)
    agreement.close(logits(halved), theirs.float()(input_ids=ids).logits[0])
