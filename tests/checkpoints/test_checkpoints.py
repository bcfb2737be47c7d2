"""Folders as people have them, whole and broken."""

import json
from pathlib import Path

import pytest
import safetensors.torch
import torch

import bertviz_core as bv
from bertviz_core.checkpoints.tokenizers.loading import read_tokenizer
from bertviz_core.model.config import Config
from tests import oracle

TEXT = "The crow [MASK] was."


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, change):
    path = folder / "model.safetensors"
    safetensors.torch.save_file(change(safetensors.torch.load(path.read_bytes())), path)


def to_bin(folder, change=lambda tensors: tensors):
    path = folder / "model.safetensors"
    torch.save(change(safetensors.torch.load(path.read_bytes())), folder / "pytorch_model.bin")
    path.unlink()


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def windows_text(folder):
    for name in ("vocab.txt", "config.json"):
        (folder / name).write_text((folder / name).read_text(), encoding="utf-8-sig", newline="\r\n")


def only_tokenizer_json(folder):
    oracle.reference(str(folder))[1].save_pretrained(folder)
    (folder / "vocab.txt").unlink()


@pytest.mark.parametrize("resave", [to_bin, windows_text, only_tokenizer_json])
def test_other_forms_read_the_same(folder, resave):
    before = bv.load(folder).trace(TEXT)
    resave(folder)
    after = bv.load(folder).trace(TEXT)
    assert after.tokens == before.tokens == ["[CLS]", "the", "crow", "[MASK]", "was", ".", "[SEP]"]
    assert torch.equal(after.attention, before.attention)


@pytest.mark.parametrize(
    "kind", ["BertModel", "BertForMaskedLM", "BertForSequenceClassification", "BertForQuestionAnswering"]
)
def test_any_bert_class_in_shards(tmp_path, kind):
    oracle.save_random_bert(tmp_path, kind, save={"max_shard_size": "20KB"})
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    expected = torch.cat(oracle.outputs(tmp_path, TEXT, kind=kind)[1].attentions)
    torch.testing.assert_close(bv.load(tmp_path, "cpu").trace(TEXT).attention, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(folder, dtype):
    edit_weights(folder, lambda tensors: {name: tensor.to(dtype) for name, tensor in tensors.items()})
    torch.testing.assert_close(bv.load(folder, "cpu").trace(TEXT).attention, oracle.attention(folder, TEXT)[1])


def test_a_stray_capital_does_not_make_a_vocabulary_cased(folder):
    (folder / "vocab.txt").write_text((folder / "vocab.txt").read_text().replace("owls", "Good"))
    model, text = bv.load(folder), "The Good Crow"
    assert (model.trace(text).tokens, model.notes) == (oracle.attention(folder, text)[0], ())
    assert "[UNK]" not in model.trace(text).tokens


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert-base-uncased", "bert-base-cased", "bert-base-multilingual-cased"])
def test_the_casing_of_a_public_vocabulary_is_told_from_it_alone(tmp_path, name):
    tokenizer = bv.load(name, "cpu").tokenizer
    vocabulary = tokenizer.pipeline.get_vocab()
    words = sorted(vocabulary, key=vocabulary.get)
    words[1] = "Good"
    (tmp_path / "vocab.txt").write_text("\n".join(words), "utf-8")
    found = read_tokenizer(tmp_path / "vocab.txt", Config(vocab_size=len(words)), tokenizer.special)
    assert found.encode("The Old Film").ids == tokenizer.encode("The Old Film").ids


def test_a_bare_vocabulary_with_many_capitals_is_cased(folder):
    cased = [{"owls": "The", "hunt": "Hunt"}.get(word, word) for word in oracle.VOCABULARY]
    (folder / "vocab.txt").write_text("\n".join(word.upper() if word in "uvwxyz" else word for word in cased))
    with pytest.warns(UserWarning, match="transformers would lower-case"):
        assert bv.load(folder).trace("The the").tokens[1:3] == ["The", "the"]
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert bv.load(folder).trace("The the").tokens[1:3] == ["the", "the"]


def test_an_open_model_outlives_its_file_being_saved_over(folder):
    model = bv.load(folder)
    before = model.trace(TEXT).attention
    (folder / "model.safetensors").write_bytes(bytes((folder / "model.safetensors").stat().st_size))
    assert torch.equal(model.trace(TEXT).attention, before)


BROKEN = {
    "no tokenizer": lambda f: (f / "vocab.txt").unlink(),
    "no weights": lambda f: (f / "model.safetensors").unlink(),
    "no config.json": lambda f: (f / "config.json").unlink(),
    "model.safetensors is cut off": lambda f: cut(f / "model.safetensors"),
    "pytorch_model.bin is cut off": lambda f: (to_bin(f), cut(f / "pytorch_model.bin")),
    "config.json is cut off": lambda f: cut(f / "config.json"),
    "tokenizer.json is cut off": lambda f: (f / "tokenizer.json").write_text("{"),
    "vocab.txt is cut off": lambda f: (f / "vocab.txt").write_text(""),
    "Git LFS pointer": lambda f: (f / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1"),
    "architecture, “t9”, is not supported": lambda f: edit_config(f, model_type="t9"),
    "position_embedding_type": lambda f: edit_config(f, position_embedding_type="relative_key"),
    "squish": lambda f: edit_config(f, hidden_act="squish"),
    "among 5 heads": lambda f: edit_config(f, num_attention_heads=5),
    "width must be a whole number": lambda f: edit_config(f, hidden_size="wide"),
    "has shape": lambda f: edit_config(f, intermediate_size=41),
    "lack “bert.encoder.layer.2": lambda f: edit_config(f, num_hidden_layers=3),
    "1,000,000 layers": lambda f: edit_config(f, num_hidden_layers=10**6),
    "hold “bert.encoder.layer.1": lambda f: edit_config(f, num_hidden_layers=1),
    "hold “adapter.weight”": lambda f: edit_weights(f, lambda t: t | {"adapter.weight": torch.ones(2)}),
    "not a plain table": lambda f: to_bin(f, lambda tensors: {"model": tensors, "epoch": 3}),
    "the model has vectors for 10": lambda f: edit_config(f, vocab_size=10),
    "not finite": lambda f: edit_weights(f, lambda t: {name: x * torch.nan for name, x in t.items()}),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_folder_names_its_cause(folder, cause):
    BROKEN[cause](folder)
    with pytest.raises(bv.ExplorerError) as raised:
        bv.load(folder).trace(TEXT)
    assert cause in str(raised.value)


def test_a_pickle_never_runs(folder, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    to_bin(folder, lambda tensors: tensors | {"extra": Toucher()})
    with pytest.raises(bv.ExplorerError, match="Python objects"):
        bv.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["", "no such/model/anywhere", "./missing", "a\0b", "x" * 5000])
def test_a_name_that_is_neither_a_folder_nor_an_id(name):
    with pytest.raises(bv.ExplorerError, match="no such folder, and it is not a model id"):
        bv.load(name)


def test_a_file_in_place_of_its_folder(folder):
    with pytest.raises(bv.ExplorerError, match="Give the folder"):
        bv.load(folder / "model.safetensors")
