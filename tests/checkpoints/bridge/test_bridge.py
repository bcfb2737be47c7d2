"""Other architectures, with tiny random configs: each agrees with eager attention, or is refused clearly."""

import subprocess
import sys

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.errors import NoInternalsError
from bertviz_core.model.tap import replace
from tests.checkpoints import agreement
from tests.random_folders import edit
from tests.tiny_families import save_tiny

QUICK = """AlbertForMaskedLM AlbertForSequenceClassification MPNetModel DebertaV2ForTokenClassification MarianMTModel
    DebertaForQuestionAnswering BartForSequenceClassification GPTNeoXForCausalLM Gemma2ForCausalLM"""
MORE = """BartForConditionalGeneration MT5ForConditionalGeneration UMT5ForConditionalGeneration
    PegasusForConditionalGeneration M2M100ForConditionalGeneration BlenderbotSmallForConditionalGeneration
    T5ForSequenceClassification OPTForCausalLM BloomForCausalLM FalconForCausalLM GPTJForCausalLM
    GPTBigCodeForCausalLM PhiForCausalLM Phi3ForCausalLM GemmaForCausalLM Gemma3ForCausalLM OlmoForCausalLM
    Olmo2ForCausalLM MixtralForCausalLM StableLmForCausalLM Starcoder2ForCausalLM CohereForCausalLM GraniteForCausalLM
    Qwen3MoeForCausalLM SmolLM3ForCausalLM XGLMForCausalLM BioGptForCausalLM GPTNeoXForSequenceClassification
    DebertaV2ForMaskedLM RoFormerForMaskedLM ErnieForMaskedLM MegatronBertForMaskedLM RemBertForMaskedLM
    Data2VecTextForMaskedLM RobertaPreLayerNormForMaskedLM MPNetForMaskedLM XLMRobertaXLForMaskedLM
    ConvBertForMaskedLM BigBirdForMaskedLM LayoutLMForMaskedLM"""
REFUSED = {
    "LongformerForMaskedLM": "one attention map of all tokens",
    "FNetForMaskedLM": "one attention map of all tokens",
    "MambaForCausalLM": "one attention map of all tokens",
}
SETTINGS = {
    "LongformerForMaskedLM": {"attention_window": 4},
    "BigBirdForMaskedLM": {"attention_type": "original_full"},
    "PhiForCausalLM": {"hidden_size": 32},
    "RoFormerForMaskedLM": {"embedding_size": 24},
}


@pytest.mark.parametrize(
    "kind", [*QUICK.split(), *(pytest.param(kind, marks=pytest.mark.slow) for kind in MORE.split())]
)
def test_an_architecture_agrees(tmp_path, monkeypatch, kind):
    theirs, model = save_tiny(tmp_path, kind, **SETTINGS.get(kind, {})), bv.load(tmp_path, "cpu")
    if theirs.config.is_encoder_decoder and "Classification" in kind:  # they refuse a typed end token
        monkeypatch.setattr(agreement, "TEXTS", agreement.TEXTS[:2])
    assert not model.is_native
    agreement.check(model, theirs, tmp_path)


@pytest.mark.parametrize(("kind", "cause"), REFUSED.items())
def test_an_architecture_is_refused_clearly(tmp_path, kind, cause):
    save_tiny(tmp_path, kind, **SETTINGS.get(kind, {}))
    with pytest.raises(bv.ExplorerError, match=cause):
        bv.load(tmp_path, "cpu")


@pytest.mark.parametrize("kind", ["vit", "whisper", "clip", "wav2vec2"])
def test_a_model_of_pictures_or_sound_is_refused(folder, kind):
    (folder / "config.json").write_text(transformers.AutoConfig.for_model(kind).to_json_string())
    with pytest.raises(bv.ExplorerError, match="no model of text alone"):
        bv.load(folder)


def test_a_setting_that_our_model_does_not_follow_goes_over_the_bridge(tmp_path):
    factors = {"short_factor": [1.0, 2.0, 3.0, 4.0], "long_factor": [5.0] * 4, "original_max_position_embeddings": 20}
    theirs = save_tiny(tmp_path, "LlamaForCausalLM", rope_parameters={"rope_type": "longrope", **factors})
    with pytest.warns(UserWarning, match="does not follow its rope_parameters"):
        model = bv.load(tmp_path, "cpu")
    agreement.check_reading(model, theirs, transformers.AutoTokenizer.from_pretrained(tmp_path))


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json"])
def test_remote_code_is_never_run(tmp_path, file):
    save_tiny(tmp_path, "AlbertForMaskedLM")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: pass\n")
    classes = {"AutoConfig": "own.Own", "AutoModel": "own.Own", "AutoTokenizer": ["own.Own", None]}
    edit(tmp_path / file, auto_map=classes, **{"model_type" if file == "config.json" else "tokenizer_class": "Own"})
    with pytest.raises(bv.ExplorerError, match="names code of its own, which is never run"):
        bv.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_what_needs_the_inside_says_so_and_the_rest_works(tmp_path):
    theirs, model = save_tiny(tmp_path, "AlbertForMaskedLM"), bv.load(tmp_path, "cpu")
    text, tokenizer = "the owls [MASK] at night.", transformers.AutoTokenizer.from_pretrained(tmp_path)
    for call in (model.flow, model.head_importance, lambda text: model.cut(text, [(1, 0, 1)])):
        with pytest.raises(NoInternalsError, match="“albert”, runs through transformers"):
            call(text)
    with pytest.raises(NoInternalsError):  # it would otherwise be left out without a word
        model.trace(text, tap=replace("layers.0.head_outputs", torch.zeros_like))
    expected = [row["score"] for row in transformers.pipeline("fill-mask", theirs, tokenizer=tokenizer)(text)]
    assert model.fill_mask(text).probability.tolist() == pytest.approx(expected, abs=1e-5)
    assert model.compare(text, "the crow hunt.").related
    assert len(model.profile([text, "owls."]).table()) == 8


def test_a_head_that_was_not_saved_is_not_made_up(tmp_path):
    save_tiny(tmp_path, "MPNetModel")
    edit(tmp_path / "config.json", architectures=["MPNetForMaskedLM"])
    with pytest.raises(bv.ExplorerError, match="no MLM head"):
        bv.load(tmp_path).fill_mask("owls <mask>.")


def test_our_own_families_never_import_transformers(tmp_path):
    kinds = ["LlamaForCausalLM", "T5ForConditionalGeneration", "XLMRobertaModel", "Qwen2Model", "ModernBertModel"]
    for kind in kinds:
        save_tiny(tmp_path / kind, kind)
    script = "import sys, bertviz_core as bv; [bv.load(path).trace('a') for path in sys.argv[1:]]; print(*sys.modules)"
    paths = [tmp_path / kind for kind in kinds]
    modules = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True).stdout
    assert ("torch" in modules.split(), "transformers" in modules.split()) == (True, False)


def test_a_tokenizer_in_python_knows_where_each_piece_stands(tmp_path):
    save_tiny(tmp_path, "MarianMTModel")
    encoded = bv.load(tmp_path).tokenizer.encode("a€b cd", "She was")
    typed = [encoded.texts[side][slice(*span)] for side, span in zip(encoded.segments, encoded.spans, strict=True)]
    assert ("".join(typed), encoded.unknown) == ("a€bcdShewas", ["€"])
