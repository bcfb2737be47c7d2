"""Each test meets a refusal, does what its message says, and gets the model."""

import copy
import shutil

import peft
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub import constants

import bertviz_core as bv
from bertviz_core import cli
from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK
from bertviz_core.checkpoints.loading import locate, read_checkpoint
from bertviz_core.cli import download
from bertviz_core.server.model_store import MODEL_STORE
from tests import oracle, views
from tests.checkpoints import agreement
from tests.checkpoints.test_lora import save_adapter
from tests.fake_hub import TOKEN
from tests.random_folders import edit
from tests.sentence_folders import save_embedder
from tests.tiny_families import save_tiny

TEXT, CPU = "the owls hunt.", torch.device("cpu")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def refused(advice, name, load=bv.load, **options):
    with pytest.raises(bv.ExplorerError) as raised:
        load(name, **options)
    assert advice in str(raised.value)


def for_training(folder):
    return read_checkpoint(folder, CPU)


@torch.no_grad()
def agrees(model, theirs):
    theirs.set_attn_implementation("eager")
    ids = torch.tensor([model.tokenizer.encode(TEXT).ids])
    expected = theirs.eval()(input_ids=ids, output_attentions=True).attentions
    agreement.close(model.trace(TEXT).attention.cpu(), torch.cat(expected))


@pytest.fixture
def theirs(folder):
    return transformers.BertForPreTraining.from_pretrained(folder)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("config.json", "{", "Copy or download that file again"),
        ("model.safetensors", "junk", "Copy or download that file again"),
        ("model.safetensors", "version https://git-lfs", "git lfs pull"),
        ("config.json", '{"hidden_size": 24, "num_attention_heads": 3}', "come from the same model"),
        ("vocab.txt", "\n".join(map(str, range(99))), "Save the tokenizer that belongs to this model"),
    ],
    ids=["config", "weights", "pointer", "another config", "another vocabulary"],
)
def test_putting_the_right_file_back(folder, theirs, name, content, advice):
    theirs, right = transformers.BertModel(theirs.config), folder / "right"
    theirs.save_pretrained(folder)
    (folder / name).rename(right)
    (folder / name).write_text(content)
    refused(advice, folder)
    right.replace(folder / name)
    agrees(bv.load(folder), theirs)


def test_a_missing_shard_and_a_file_for_its_folder(tmp_path):
    theirs = oracle.save_random_bert(tmp_path, save={"max_shard_size": "20KB"})
    (shard := next(tmp_path.glob("*.safetensors"))).rename(tmp_path / "away")
    refused("Copy or download it again", tmp_path)
    (tmp_path / "away").rename(shard)
    refused("Give the folder that holds it", shard)
    agrees(bv.load(shard.parent), theirs)


@pytest.mark.parametrize("wrong", [lambda model: torch.nn.Linear(2, 2), lambda model: {"model": model.state_dict()}])
def test_saving_the_state_dict_alone(folder, wrong):
    theirs = oracle.save_random_bert(folder)
    (folder / "model.safetensors").unlink()
    torch.save(wrong(theirs), folder / "pytorch_model.bin")
    refused("Save the model's state_dict() alone", folder)
    torch.save(theirs.state_dict(), folder / "pytorch_model.bin")
    agrees(bv.load(folder), theirs)


def test_saving_a_model_without_an_added_head(folder):
    theirs = oracle.save_random_bert(folder)
    theirs.extra = torch.nn.Linear(2, 2)
    theirs.save_pretrained(folder)
    refused("model.base_model.save_pretrained()", folder)
    theirs.base_model.save_pretrained(folder)
    agrees(bv.load(folder), theirs)


@pytest.mark.slow
def test_every_way_to_give_a_tokenizer(folder, theirs, tmp_path, capsys):
    shutil.copytree(folder, bare := tmp_path / "bare", ignore=shutil.ignore_patterns("vocab.txt"))
    for command in (["download"], ["attention", TEXT, "--out", str(tmp_path / "out.csv"), "--model"]):
        assert cli.main([*command, str(bare)]) == 1
        assert '"NAME|TOKENIZER"' in capsys.readouterr().err
        assert cli.main([*command, f"{bare}|{folder}"]) == 0
    refused("It has none either. Name another model", bare, tokenizer=bare)
    refused("bv.load(model, tokenizer=tokenizer)", theirs)
    agrees(bv.load(theirs, tokenizer=(tokenizer := transformers.AutoTokenizer.from_pretrained(folder))), theirs)
    refused("Save its tokenizer into the folder", bare, for_training)
    tokenizer.save_pretrained(bare)
    agrees(bv.load(bare), theirs)
    assert for_training(bare)[1].encode(TEXT).ids == tokenizer(TEXT).input_ids


def test_taking_tokenizer_json_as_it_is(folder):
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    assert "set tokenizer_class to PreTrainedTokenizerFast" in bv.load(folder).notes[0]
    edit(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    assert (bv.load(folder).trace("The").tokens[1], bv.load(folder).notes) == ("the", ())


def test_setting_a_tokenizers_dropout_to_null(tmp_path):
    theirs = save_tiny(tmp_path, "ModernBertModel")
    text = (path := tmp_path / "tokenizer.json").read_text("utf-8")
    path.write_text(text.replace('"dropout": null', '"dropout": 0.5'), "utf-8")
    refused("Set it to null", tmp_path)
    path.write_text(text, "utf-8")
    agrees(bv.load(tmp_path), theirs)


def test_choosing_a_checkpoint_to_train_from(tmp_path):
    oracle.save_random_bert(tmp_path / "checkpoint-30")
    refused("such as “checkpoint-30”", tmp_path, for_training)
    assert for_training(tmp_path / "checkpoint-30")[0].config.layers == 2


def test_naming_an_adapters_base(tmp_path):
    theirs = save_adapter(tmp_path, "BertModel")
    oracle.save_random_bert(tmp_path / "narrow", hidden_size=12)
    oracle.save_random_bert(
        tmp_path / "shallow", num_hidden_layers=1, hidden_size=theirs.config.hidden_size, num_attention_heads=2
    )
    wrong = {
        "": "Set base_model",
        "narrow": "Check base_model",
        "shallow": "Check base_model",
        "adapter": "Merge the two",
    }
    for base, advice in wrong.items():
        edit(tmp_path / "adapter" / "adapter_config.json", base_model_name_or_path=base)
        refused(advice, tmp_path / "adapter")
    edit(tmp_path / "adapter" / "adapter_config.json", base_model_name_or_path="base")
    agrees(bv.load(tmp_path / "adapter"), theirs)


def test_merging_an_adapter_that_is_not_followed(tmp_path):
    theirs = save_adapter(tmp_path, "BertModel", trainable_token_indices=[7])
    for load in (bv.load, for_training):
        refused("merge_and_unload(), and save the result and its tokenizer into a new", tmp_path / "adapter", load)
    for part in (merged := theirs.merge_and_unload(), transformers.AutoTokenizer.from_pretrained(tmp_path / "base")):
        part.save_pretrained(tmp_path / "merged")
    agrees(bv.load(tmp_path / "merged"), merged)
    assert for_training(tmp_path / "merged")[0].config.layers == merged.config.num_hidden_layers


@torch.no_grad()
def test_opening_an_adapter_of_a_tied_table_with_peft(tmp_path):
    trained = save_adapter(tmp_path, "GPT2LMHeadModel", target_modules=["wte"])
    refused("Open it with PEFT, and give that to bv.load", tmp_path / "adapter")
    base = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    model = bv.load(peft.PeftModel.from_pretrained(base, tmp_path / "adapter"), "cpu", tokenizer=tmp_path / "base")
    encoded = model.tokenizer.encode(TEXT)
    expected = trained(input_ids=torch.tensor([encoded.ids])).logits[0]
    agreement.close(agreement.head_scores(model, "", encoded), expected, 1e-3)


def test_saving_the_pooler_with_an_adapter(tmp_path):
    kinds = ("BertForMaskedLM", "BertForSequenceClassification")
    save_adapter(tmp_path, *kinds, task_type="SEQ_CLS")
    refused("modules_to_save", tmp_path / "adapter")
    theirs = save_adapter(tmp_path, *kinds, task_type="SEQ_CLS", modules_to_save=["pooler"])
    model = bv.load(tmp_path / "adapter", problem_type="regression")
    expected = theirs(input_ids=torch.tensor([model.tokenizer.encode(TEXT).ids])).logits[0]
    assert model.classify(TEXT).sort_values("label").logit.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_models_in_memory_that_are_refused(folder, theirs, tmp_path):
    wrapper = torch.nn.ModuleDict({"bert": theirs.bert})
    refused("Pass the standard model inside it, such as model.bert", wrapper, tokenizer=folder)
    agrees(bv.load(wrapper.bert, tokenizer=folder), theirs)

    with torch.device("meta"):
        refused("Open its folder instead", transformers.BertModel(theirs.config), tokenizer=folder)
    agrees(bv.load(folder), theirs)

    theirs.add_adapter(peft.LoraConfig(init_lora_weights=False))
    refused("Save a LoRA adapter and open its folder", theirs, tokenizer=folder)
    theirs.save_pretrained(tmp_path / "adapter")
    agrees(bv.load(tmp_path / "adapter"), theirs)


@pytest.mark.slow
def test_merging_weights_that_still_hold_an_adapter(tmp_path):
    theirs = save_adapter(tmp_path, "AlbertModel", target_modules=["query"])
    stored = {name.replace(".base_layer", ""): x.clone() for name, x in theirs.base_model.model.state_dict().items()}
    safetensors.torch.save_file(stored, tmp_path / "base" / "model.safetensors")
    refused("Merge it first", tmp_path / "base")
    (merged := theirs.merge_and_unload()).save_pretrained(tmp_path / "base")
    agrees(bv.load(tmp_path / "base"), merged)


@pytest.mark.parametrize("lost", ["1_Pooling/config.json", "2_Dense/model.safetensors"])
def test_copying_an_embedders_whole_folder(tmp_path, lost):
    save_embedder(whole := tmp_path / "whole", dense=[{}])
    (shutil.copytree(whole, part := tmp_path / "part") / lost).unlink()
    refused("Copy the model's whole folder", part, lambda name: bv.load(name).similarity("a", "the crow"))
    shutil.copytree(whole, part, dirs_exist_ok=True)
    assert bv.load(part).similarity("a", "the crow").score == bv.load(whole).similarity("a", "the crow").score


@pytest.mark.parametrize("name", ["test/gated", "test/private"])
def test_setting_a_token(own_hub, folder, theirs, monkeypatch, name):
    own_hub.folders[name] = folder
    refused("set HF_TOKEN", name)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    agrees(bv.load(name), theirs)


def test_getting_a_model_from_the_hub(own_hub, theirs, tmp_path, monkeypatch):
    own_hub.go_offline()
    refused("HF_HUB_OFFLINE forbids the network. Unset that", "test/small")
    own_hub.go_offline(False)
    refused("Give a branch, a tag or a commit", "test/small@v9")
    refused("Give that, or its owner/name", f"{constants.ENDPOINT}/test/small/tree/main/part")
    (tmp_path / "cache").write_text("a file")
    refused("set HF_HUB_CACHE to another folder", "test/small@main")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "another"))
    refused("“bert-explorer download test/small” fetches it", "test/small", locate, download=False)
    assert cli.main(["download", "test/small"]) == 0
    agrees(bv.load(locate("test/small", download=False)), theirs)


@pytest.mark.slow
def test_download_all_makes_everything_ready(own_hub, folder, capsys):
    own_hub.folders |= {entry.repo: folder for entry in download.CATALOGUE.values()}
    assert cli.main(["download"]) == 0
    assert "“download --all” fetches" in capsys.readouterr().out
    assert cli.main(["download", "--all"]) == 0
    assert capsys.readouterr().out.count(": ready.") == len(download.MODELS_BY_USE)


def test_giving_a_deck_by_its_name(capsys):
    assert cli.main(["download", "--deck", "nowhere.json"]) == 1
    assert "Give a deck's file, or one of demo, lab, attention" in capsys.readouterr().err
    assert all(download._read_deck(name).steps for name in ("demo", "lab", "chat"))


def test_choosing_another_model_for_a_run_that_is_gone(restart_app):
    view = views.run("tokens", model="run:" + "0" * 32)
    assert "choose another model" in views.errors(view)[0]
    assert views.click(view, "Use the built-in toy").figures
    assert MODEL_STORE.peek("toy")


def test_trying_the_hub_later(own_hub, theirs):
    own_hub.error_status = 500
    refused("error 500. Try later", "test/small")
    own_hub.error_status = 0
    agrees(bv.load("test/small"), theirs)


def test_setting_the_padding_tokens_id(tmp_path):
    theirs = save_tiny(tmp_path, "RobertaModel")
    edit(tmp_path / "config.json", pad_token_id=-1)
    refused("Set it to the id of the padding token", tmp_path, for_training)
    edit(tmp_path / "config.json", pad_token_id=transformers.AutoTokenizer.from_pretrained(tmp_path).pad_token_id)
    assert for_training(tmp_path)[0].config.layers == 2
    agrees(bv.load(tmp_path), theirs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_passing_a_model_as_it_was_before_quantization(folder, theirs):
    quantized = copy.deepcopy(theirs)
    quantized.register_buffer("scales", torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8))
    refused("Pass it as it was before", quantized, tokenizer=folder)
    agrees(bv.load(theirs, tokenizer=folder), theirs)


def test_choosing_another_model_for_a_treebank(tmp_path, tiny):
    save_tiny(tmp_path, "MarianMTModel")
    refused("Choose another model", SAMPLE_TREEBANK, bv.load(tmp_path).syntax_heads)
    assert len(tiny.syntax_heads(SAMPLE_TREEBANK))
