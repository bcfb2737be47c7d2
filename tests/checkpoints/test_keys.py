"""The lists of keys hold all that transformers reads, and the settings that were once misread give its values."""

import dataclasses
import inspect
import json
import re

import pytest
import safetensors.torch
import torch
import transformers

import bertviz_core as bv
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.checkpoints.keys import CONFIG_KEYS, TOKENIZER_KEYS
from bertviz_core.checkpoints.saving import write_checkpoint
from tests import oracle
from tests.random_folders import KINDS, WORD_PIECES, edit, save_drawn

NAMES = {"bert": "Bert", "distilbert": "DistilBert", "roberta": "Roberta", "gpt2": "GPT2"}
NAMES |= {"xlm-roberta": "XLMRoberta", "camembert": "Camembert", "electra": "Electra", "modernbert": "ModernBert"}
NAMES |= {"llama": "Llama", "mistral": "Mistral", "qwen2": "Qwen2", "qwen3": "Qwen3", "t5": "T5"}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_key_of_a_config_is_listed(family):
    config, model = (getattr(transformers, NAMES[family] + part) for part in ("Config", "Model"))
    source = inspect.getsource(inspect.getmodule(model))
    read = {*re.findall(r'\bconfig(?:\.|, ")(\w+)', source), *(field.name for field in dataclasses.fields(config))}
    assert {"vocab_size", "pad_token_id"} <= read
    assert (read | set(config.attribute_map)) - CONFIG_KEYS[family].names == set()
    assert set(FAMILIES[family].config_fields) <= set(CONFIG_KEYS[family].supported.split())


@pytest.mark.parametrize("name", sorted({*NAMES.values()} - {"ModernBert", "Mistral", "Qwen3"}))
def test_every_option_of_a_tokenizer_is_listed(name):
    classes = [kind for kind in getattr(transformers, f"{name}Tokenizer").__mro__ if "__init__" in vars(kind)][:-1]
    read = {key for kind in classes for key in inspect.signature(kind.__init__).parameters}
    for kind in classes:
        read |= set(re.findall(r'kwargs\.(?:pop|get)\(\s*"(\w+)"', inspect.getsource(kind.__init__)))
    never_in_a_file = {"self", "args", "kwargs", "tokenizer_object", "post_processor", "tokenizer_padding", "tokenizer"}
    never_in_a_file |= {"tokenizer_truncation", "unk_id", *(key for key in read if key.startswith("_"))}
    assert "split_special_tokens" in read
    assert read - never_in_a_file - TOKENIZER_KEYS.names == set()


def with_words(folder, **options):
    oracle.save_random_bert(folder)
    kept = [word for word in WORD_PIECES if word not in ("z", "y", "x", "q", "j", "k", "##z", "##q", "##j", "##k", "v")]
    (folder / "vocab.txt").write_text("\n".join(kept[: len(oracle.VOCABULARY) - 1]), encoding="utf-8")
    edit(folder / "tokenizer_config.json", **{"do_lower_case": True} | options)


def test_a_tokenizer_class_of_another_kind_is_read_by_transformers(tmp_path):
    with_words(tmp_path, tokenizer_class="BertJapaneseTokenizer", word_tokenizer_type="basic")
    model, text = bv.load(tmp_path), ("Owls 東京 hunted", "It was.")
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)(*text, return_token_type_ids=True)
    encoded = model.tokenizer.encode(*text)
    assert (model.is_native, encoded.ids, encoded.segments) == (True, expected.input_ids, expected.token_type_ids)
    assert [text[0][start:end] for start, end in encoded.spans[1:3]] == ["Owls", "東京"]


def test_the_options_win_over_tokenizer_json_and_the_user_is_told(tmp_path):
    with_words(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)
    assert bv.load(tmp_path).notes == ()
    edit(tmp_path / "tokenizer_config.json", do_lower_case=False)
    with pytest.warns(UserWarning, match="normalizer in its tokenizer.json"):
        assert bv.load(tmp_path).trace("Owls").tokens[1] == "Owls"


def test_a_token_that_only_the_options_add(tmp_path):
    with_words(tmp_path, added_tokens_decoder={len(oracle.VOCABULARY) - 1: {"content": "covid"}})
    assert bv.load(tmp_path).trace("covid").tokens == ["[CLS]", "covid", "[SEP]"]


def test_a_stored_output_matrix_is_used_unless_it_is_a_copy(folder):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    table = tensors["bert.embeddings.word_embeddings.weight"]
    for stored, tied in ((table.clone(), True), (table.flip(0), False)):
        safetensors.torch.save_file(tensors | {"cls.predictions.decoder.weight": stored}, folder / "model.safetensors")
        network = bv.load(folder).network
        assert (network.config.tie_embeddings, torch.equal(network.output_embeddings, stored)) == (tied, True)


def test_an_untied_model_without_its_output_matrix_is_refused(folder):
    edit(folder / "config.json", tie_word_embeddings=False)
    with pytest.raises(bv.ExplorerError, match=r"lack “cls\.predictions\.decoder\.weight”"):
        bv.load(folder)


def test_a_quantized_model_is_refused_with_its_setting(folder):
    edit(folder / "config.json", quantization_config={"load_in_8bit": True})
    with pytest.raises(bv.ExplorerError, match=re.escape('quantization_config to “{"load_in_8bit": true}”')):
        bv.load(folder)


def test_a_frame_that_the_model_cannot_use_is_refused(tmp_path):
    with_words(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)
    edit(tmp_path / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    stored = json.loads((tmp_path / "tokenizer.json").read_bytes())["post_processor"]
    stored["pair"][3]["Sequence"]["type_id"] = 2
    for frame in (stored, None):
        edit(tmp_path / "tokenizer.json", post_processor=frame)
        with pytest.raises(bv.ExplorerError, match="sets post_processor"):
            bv.load(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(KINDS.index("BertForPreTraining"), 8 * len(KINDS), len(KINDS)))
def test_what_we_save_keeps_the_settings_that_we_read(tmp_path, seed):
    (theirs := tmp_path / "theirs").mkdir()
    (ours := tmp_path / "ours").mkdir()
    save_drawn(theirs, seed, ordinary=True)
    before, text = bv.load(theirs, "cpu"), ("Owls 東京 Café covid [MASK] <m>", "It was.")
    write_checkpoint(ours, before.network, before.tokenizer)
    after = bv.load(ours, "cpu")
    assert after.fill_mask(*text).equals(before.fill_mask(*text))
    assert transformers.AutoTokenizer.from_pretrained(ours)(*text)["input_ids"] == before.tokenizer.encode(*text).ids


@pytest.mark.slow
def test_robertas_prefix_space(tmp_path):
    folder = bv.checkpoints.loading.locate("roberta-base")
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (tmp_path / name).symlink_to(folder / name)
    edit(tmp_path / "tokenizer_config.json", add_prefix_space=True)
    with pytest.warns(UserWarning, match="pre_tokenizer"):
        assert bv.load(tmp_path).tokenizer.encode("The").ids == [0, 20, 2]
