"""Cosines and cross-encoders' scores, against transformers and the formulas."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.tasks import relevance, similarity
from bertviz_core.analysis.tasks.classification import label_logits
from bertviz_core.checkpoints.catalogue import RERANKER_MODEL, repo_id
from tests import oracle
from tests.made import made
from tests.random_folders import edit
from tests.sentence_folders import drawn, save_embedder, vector, write
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

A, B = "The Owls hunt [SEP] the crow", "it was a jug. it was the owls, a crow"


def cosine(a, b):
    return pytest.approx(float(torch.cosine_similarity(a, b, dim=0)), abs=1e-4)


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 90))])
def test_any_pooling_gives_the_formulas_vectors_and_pairs_that_add_up(tmp_path, seed):
    save_embedder(tmp_path, **(settings := drawn(seed)))
    found, (a, b) = bv.load(tmp_path, "cpu").similarity(A, B), (vector(tmp_path, text, **settings) for text in (A, B))
    torch.testing.assert_close(found.vectors, torch.stack([a, b]), atol=1e-4, rtol=1e-4)
    assert found.score == cosine(a, b)
    assert float(found.pairs.sum()) == cosine(a, b)
    assert found.pairs.shape == tuple(map(len, found.texts))
    own = {"dot": a @ b, "euclidean": -torch.dist(a, b), "manhattan": -torch.dist(a, b, 1)}
    assert found.own_score == pytest.approx(float(own.get(settings["similarity_fn_name"], found.score)), 1e-3, 1e-4)
    assert any("cut from the end" in note for note in found.notes) == bool(settings["text"]["max_seq_length"])


def test_each_pair_of_a_mean_is_its_two_tokens_dot_product(tmp_path):
    save_embedder(tmp_path)
    found = bv.load(tmp_path, "cpu").similarity("owls hunt", B)
    a, b = (oracle.outputs(tmp_path, text, kind="BertModel")[1].last_hidden_state[0] for text in ("owls hunt", B))
    torch.testing.assert_close(found.pairs, a @ b.T / a.sum(dim=0).norm() / b.sum(dim=0).norm(), atol=1e-5, rtol=0)
    row = found.table().iloc[len(b) + 2]
    assert (row.token_a, row.token_b, row.part) == ("owls", "was", found.pairs[1, 2])


@pytest.mark.parametrize(
    "kind", ["BertForMaskedLM", "LlamaForCausalLM", "MPNetForMaskedLM", "T5ForConditionalGeneration"]
)
def test_a_model_without_pooling_gets_the_usual_one_and_a_warning(tmp_path, kind):
    (oracle.save_random_bert if kind.startswith("Bert") else save_tiny)(tmp_path, kind)
    model, theirs = bv.load(tmp_path, "cpu"), getattr(transformers, kind).from_pretrained(tmp_path).eval()
    with pytest.warns(UserWarning, match="states no pooling.*trained to compare"):
        found = model.similarity("owls hunt", "the crow")
    core = theirs.get_encoder() if kind.startswith("T5") else theirs.base_model
    hidden = [core(input_ids=torch.tensor([text.ids])).last_hidden_state[0].detach() for text in found.texts]
    assert found.score == cosine(*(one[-1] if "Causal" in kind else one.mean(dim=0) for one in hidden))


@pytest.mark.parametrize("layout", ["one level down", "without its list", "saved over"])
def test_the_pooling_is_found_in_other_layouts(tmp_path, layout):
    save_embedder(tmp_path, **(settings := {"modes": ["max"], "dense": [{}], "text": {"max_seq_length": 5}}))
    expected = cosine(*(vector(tmp_path, text, **settings) for text in (A, B)))
    if layout == "one level down":
        (tmp_path / "0_Transformer").mkdir()
        for name in ("config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json"):
            shutil.move(tmp_path / name, tmp_path / "0_Transformer")
        shutil.move(tmp_path / "sentence_bert_config.json", tmp_path / "0_Transformer/sentence_roberta_config.json")
        first, *rest = json.loads((tmp_path / "modules.json").read_text())
        write(tmp_path / "modules.json", [first | {"path": "0_Transformer"}, *rest])
    if layout == "without its list":
        (tmp_path / "modules.json").unlink()
    model = bv.load(tmp_path, "cpu")
    if layout == "saved over":
        save_embedder(tmp_path, ["cls"])
    assert model.similarity(A, B).score == expected


def with_module(kind):
    return lambda listed: [*listed, {"path": "3_Other", "type": kind}]


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        ("modules.json", with_module("sentence_transformers.models.LSTM"), "LSTM"),
        ("modules.json", with_module("mine.Normalize"), "mine.Normalize"),
        ("modules.json", lambda listed: [{"path": "../elsewhere", "type": "x"}], "modules.json is cut off or damaged"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "pooling_mode to “median”"),
        ("1_Pooling/config.json", {"temperature": 2}, "temperature"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "max"]}, "takes 24 numbers and would get 48"),
        ("1_Pooling/config.json", None, "1_Pooling/config.json is missing"),
        ("2_Dense/config.json", {"activation_function": "mine.Tanh"}, "activation_function to “mine.Tanh”"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("2_Dense/config.json", {"bias": False}, "do not fit"),
        ("2_Dense/model.safetensors", None, "2_Dense has no weights"),
        ("sentence_bert_config.json", {"max_seq_length": "long"}, "max_seq_length"),
        ("sentence_bert_config.json", {"tokenizer_args": {"truncation_side": "left"}}, "tokenizer_args"),
        ("config_sentence_transformers.json", {"similarity_fn_name": "maxsim"}, "similarity_fn_name"),
        ("config_sentence_transformers.json", {"default_prompt_name": "gone"}, "default_prompt_name"),
    ],
)
def test_what_is_not_followed_is_refused_by_name_and_the_model_still_opens(tmp_path, file, change, named):
    save_embedder(tmp_path, dense=[{}])
    if callable(change):
        write(tmp_path / file, change(json.loads((tmp_path / file).read_text())))
    else:
        edit(tmp_path / file, **change) if change else (tmp_path / file).unlink()
    model = bv.load(tmp_path, "cpu")
    assert model.trace("owls").tokens
    with pytest.raises(bv.ExplorerError, match=f"cannot compare texts.*{named}"):
        model.similarity(A, B)


def test_an_empty_text_is_refused_even_after_a_prompt_and_zeros_have_a_cosine_of_0(tmp_path):
    save_embedder(tmp_path, prompt="the ")
    with pytest.raises(bv.ExplorerError, match="Fill in both"):
        bv.load(tmp_path, "cpu").similarity(A, " ")
    found = made(zero="").similarity("owls", "hunt")
    assert (found.score, found.pairs.any(), "in memory" in found.notes[0]) == (0, False, True)


SCRIPT = """
import sys, bertviz_core as bv
import huggingface_hub as hf
from bertviz_core.checkpoints.hub import cache

def said(model):
    try:
        return f"{model.similarity('owls hunt', 'the crow').score:.4f}"
    except bv.ExplorerError as error:
        return str(error)

def offline(*args, **options):
    raise OSError

online = hf.model_info
bv.load("test/small"), bv.load("test/embedder")
hf.model_info = offline
print(said(bv.load("test/small")), said(bv.load("test/embedder")), sep="\\n")
folder = cache.find_snapshot("test/embedder")
for path in [folder / "modules.json", *folder.glob("*_*/*"), *folder.glob("*sentence*")]:
    path.unlink()
print(said(model := bv.load("test/embedder")))
hf.model_info = online
print(said(model))
"""


@pytest.mark.slow
def test_the_files_come_with_a_download_or_later_and_are_never_guessed(fake_hub, tmp_path):
    save_embedder(own := tmp_path / "embedder", **(settings := {"modes": ["cls"], "dense": [{}, "normalize"]}))
    fake_hub.folders["test/embedder"] = own
    environment = fake_hub.environment(tmp_path / "cache") | {"PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, encoding="utf-8")
    plain, fresh, lacking, mended = done.stdout.splitlines() or [done.stderr]
    assert -1 <= float(plain) <= 1
    assert float(fresh) == float(mended) == cosine(*(vector(own, one, **settings) for one in ("owls hunt", "the crow")))
    assert "modules.json" in lacking
    assert "hub cannot be reached" in lacking
    assert len([path for path in fake_hub.requests if path.startswith("/api/models/test/small")]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "length"),
    [
        (oracle.MINILM, 256),
        ("sentence-transformers/all-mpnet-base-v2", 384),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 128),
        ("intfloat/e5-small-v2", 512),
    ],
)
def test_public_models(name, length):
    texts = ("Die Eule jagt in der Nacht.", "Owls hunt at night. " * 130)
    found, (theirs, tokenizer) = bv.load(name, "cpu").similarity(*texts), oracle.reference(name, "AutoModel")
    with torch.no_grad():
        inputs = [tokenizer(text, truncation=True, max_length=length, return_tensors="pt") for text in texts]
        assert found.score == cosine(*(theirs(**one).last_hidden_state[0].mean(dim=0) for one in inputs))
    assert found.pairs.shape[1] == length


def their_logit(name, query, passage, kind="BertForSequenceClassification"):
    return float(oracle.outputs(name, query, passage, kind)[1].logits[0, 0])


@pytest.mark.parametrize(
    ("config", "general", "function"),
    [
        ({}, {}, torch.sigmoid),
        ({"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}, {}, torch.clone),
        ({"sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"}}, {}, torch.tanh),
        (
            {"sentence_transformers": {"activation_fn": "torch.nn.Tanh"}},
            {"activation_fn": "torch.nn.Identity"},
            torch.clone,
        ),
    ],
)
def test_a_cross_encoder_has_its_stated_activation_and_each_words_fall(tmp_path, config, general, function):
    oracle.save_random_bert(tmp_path, "BertForSequenceClassification", num_labels=1, **config)
    if general:
        write(tmp_path / "modules.json", [{"path": "", "type": "sentence_transformers.base.modules.Transformer"}])
        write(tmp_path / "config_sentence_transformers.json", general)
    model, whole = bv.load(tmp_path, "cpu"), their_logit(tmp_path, "owls hunt", "the mice hide")
    found = model.relevance("owls hunt", "the mice hide")
    assert (found.logit, found.score) == pytest.approx((whole, float(function(torch.tensor(whole)))), abs=1e-4)
    assert found.words[["text", "word"]].to_numpy()[[1, 3]].tolist() == [["query", "hunt"], ["passage", "mice"]]
    without = [their_logit(tmp_path, "owls", "the mice hide"), their_logit(tmp_path, "owls hunt", "the hide")]
    assert (whole - found.words.fall[[1, 3]]).tolist() == pytest.approx(without, abs=1e-4)
    first = relevance.unrelated_scores(model, "owls hunt").iloc[0]
    expected = function(torch.tensor(their_logit(tmp_path, "owls hunt", first.text)))
    assert first.score == pytest.approx(float(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ModernBertForSequenceClassification", {"classifier_pooling": "mean"}),
        ("Qwen3ForSequenceClassification", {}),
        ("DebertaV2ForSequenceClassification", {}),
    ],
)
def test_padding_does_not_move_a_cross_encoder_of_any_kind(tmp_path, kind, settings):
    save_tiny(tmp_path, kind, num_labels=1, **settings)
    model, passages = bv.load(tmp_path, "cpu"), ("the crow", "it was the crow the owls hunt")
    found = label_logits(model, [model.tokenizer.encode("owls", passage) for passage in passages])[:, 0]
    assert found.tolist() == pytest.approx([their_logit(tmp_path, "owls", one, kind) for one in passages], abs=1e-4)


def test_other_models_and_activations_are_refused(tmp_path):
    with pytest.raises(bv.ExplorerError, match="no cross-encoder"):
        made().relevance("owls", "hunt")
    stated = {"sbert_ce_default_activation_function": "mine.Sigmoid"}
    oracle.save_random_bert(tmp_path, "BertForSequenceClassification", num_labels=1, **stated)
    with pytest.raises(bv.ExplorerError, match=r"“mine\.Sigmoid”"):
        bv.load(tmp_path, "cpu").relevance("owls", "hunt")


@pytest.mark.slow
def test_the_public_cross_encoder_gives_its_logit():
    texts = ("How do owls find prey?", "Owls hear mice.")
    expected = their_logit(repo_id(RERANKER_MODEL), *texts)
    assert bv.load(RERANKER_MODEL, "cpu").relevance(*texts).score == pytest.approx(expected, abs=1e-3)


def test_the_baseline_leaves_out_the_texts_themselves(tmp_path):
    save_embedder(tmp_path)
    a, b, *rest = similarity.UNRELATED_SENTENCES
    table = similarity.unrelated_cosines(bv.load(tmp_path, "cpu"), a, b)
    assert table.text.tolist() == rest
    assert table.cosine[0] == cosine(vector(tmp_path, a), vector(tmp_path, rest[0]))
