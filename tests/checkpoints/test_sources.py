"""What people really have: a Trainer's folder, a model in memory, an address, a folder without a tokenizer."""

import copy
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from huggingface_hub.constants import ENDPOINT

import bertviz_core as bv
from bertviz_core.checkpoints import memory
from bertviz_core.checkpoints.catalogue import repo_id, short_name
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.widgets.picker import model_menu
from tests import oracle, views
from tests.checkpoints import agreement
from tests.tiny_families import save_tiny

TEXT = "the owls hunt."


def same(first, second):
    return torch.equal(first.trace(TEXT).attention, second.trace(TEXT).attention)


@pytest.fixture
def output(tmp_path):
    """As a Trainer leaves it while it saves step 1500. Only one checkpoint has the tokenizer."""
    for step in (500, 1000, 1500):
        oracle.save_random_bert(tmp_path / f"checkpoint-{step}", seed=step)
    for name in ("checkpoint-1000/vocab.txt", "checkpoint-1500/vocab.txt", "checkpoint-1500/model.safetensors"):
        (tmp_path / name).unlink()
    return tmp_path


def test_a_trainers_folder_gives_its_highest_step_until_there_is_a_final_model(output):
    with pytest.warns(UserWarning, match="its last, checkpoint-1000"):
        model = bv.load(output)
    assert (same(model, bv.load(output / "checkpoint-1000")), same(model, bv.load(output / "checkpoint-500"))) == (
        True,
        False,
    )
    assert model.checkpoints == (str(output / "checkpoint-500"), str(output / "checkpoint-1000"))
    oracle.save_random_bert(output, seed=7)
    final = bv.load(output)
    assert (final.notes, same(final, model), final.checkpoints[-1]) == ((), False, str(output))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_other_steps_are_on_offer(output):
    (output / "checkpoint-1000" / "trainer_state.json").write_text('{"best_model_checkpoint": "out/checkpoint-500"}')
    MODEL_STORE.open(str(output)).done.wait()
    model_menu(view := views.run("tokens", model=output))
    menu = views.controls(view)["Saved step"]
    assert list(menu.options["choices"].values()) == ["checkpoint-500 (best)", "checkpoint-1000"]
    assert menu.options["choices"][menu.value] == "checkpoint-1000"
    assert views.enter(view, "Saved step", str(output / "checkpoint-500")).about["model"].endswith("checkpoint-500")


def test_an_older_sentence_transformers_folder(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "sentences" / "0_Transformer")
    (tmp_path / "sentences" / "config.json").write_text('{"__version__": "1.2.0"}')
    assert same(bv.load(tmp_path / "sentences"), bv.load(folder))


def test_a_folder_without_a_tokenizer_asks_for_one(folder, tmp_path):
    shutil.copytree(folder, bare := tmp_path / "bare", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(bv.ExplorerError, match="tokenizer=…"):
        bv.load(bare)
    assert same(bv.load(bare, tokenizer=folder), bv.load(folder))
    with pytest.raises(bv.ExplorerError, match="has 30,522 tokens, but the model has vectors for"):
        bv.load(bare, tokenizer="bert-tiny")

    MODEL_STORE.open(str(bare)).done.wait()
    view = views.run("tokens", model=bare)
    assert "Which model was it trained from?" in view.notices
    view = views.enter(view, "That model's hub id or folder", str(tmp_path / "no such folder"))
    assert "cannot be had" in views.errors(view)[0]
    view = views.enter(view, "That model's hub id or folder", "bert-tiny")
    assert "has vectors for" in views.errors(view)[0]
    view = views.enter(view, "That model's hub id or folder", f'"{folder}"')
    assert view.figures
    assert same(bv.load(view.about["model"]), bv.load(folder))  # as "The same in Python" names it


@pytest.mark.parametrize(
    "kind", ["BertForSequenceClassification", "LlamaForCausalLM", "T5ForConditionalGeneration", "AlbertForMaskedLM"]
)
def test_a_model_in_memory_is_left_as_it_was(tmp_path, kind):
    theirs = save_tiny(tmp_path, kind, **{"tie_word_embeddings": False} if "T5" in kind else {})
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokenizer(TEXT, max_length=30, truncation=True)  # this stays set in its pipeline
    own = copy.deepcopy(theirs).train()

    def state():
        weights = [(weight.sum().item(), weight.requires_grad) for weight in own.parameters()]
        return (
            own.training,
            own.config.to_dict(),
            weights,
            [*map(type, own.modules())],
            tokenizer.backend_tokenizer.to_str(),
        )

    before, model = state(), bv.load(own, tokenizer=tokenizer)
    assert state() == before
    for weight in own.parameters():  # training goes on
        weight.data.zero_()
    assert model.is_native == ("Albert" not in kind)
    agreement.check(model, theirs, tmp_path)


def test_a_model_in_memory_needs_a_tokenizer_and_a_standard_class(folder):
    class Own(transformers.BertModel):
        pass

    with pytest.raises(bv.ExplorerError, match="needs its tokenizer"):
        bv.load(transformers.BertModel.from_pretrained(folder))
    with pytest.raises(bv.ExplorerError, match="“Own” is no class of transformers"):
        bv.load(Own(transformers.BertConfig.from_pretrained(folder)), tokenizer=folder)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("google-bert/bert-base-uncased?text=Paris+is", "bert-base-uncased"),
        ("owner/name/blob/main/config.json", "owner/name"),
        ("owner/name/discussions/4", "owner/name"),
        ("owner/name/commit/abc123", "owner/name@abc123"),
        ("owner/name/tree/v1.0/", "owner/name@v1.0"),
        ("owner/name/tree/refs%2Fpr%2F3", "owner/name@refs/pr/3"),
    ],
)
def test_an_address_from_the_browser(path, name):
    assert short_name(f"{ENDPOINT}/{path}") == name


def test_a_folder_within_a_repository_is_not_taken_for_its_root():
    with pytest.raises(bv.ExplorerError, match="not the address of a model's main page"):
        bv.load(f"{ENDPOINT}/owner/name/tree/main/checkpoint-500")


def test_a_revision_of_a_short_name():
    assert repo_id("gpt2@step100") == "openai-community/gpt2@step100"


def test_a_model_that_is_too_large_is_refused_before_it_is_read(folder, monkeypatch):
    monkeypatch.setattr(memory, "MIN_CHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 1000)
    (folder / "model.safetensors").write_bytes(b"not even weights" * 100)
    with pytest.raises(bv.ExplorerError, match="GB of memory in float32"):
        bv.load(folder)


FROM_THE_HUB = """
import sys
import bertviz_core as bv
from bertviz_core.checkpoints import memory

def attempt(name, **options):
    try:
        print(bv.load(name, **options).trace("owls").attention[0, 0, 0, 0].item())
    except bv.ExplorerError as error:
        print(error)

attempt(sys.argv[1] + "/test/small/tree/v2")
attempt("test/small", revision="v2")
attempt("test/small")
attempt("test/small@v3")
attempt("test/gated")
attempt("test/bare")
attempt("test/bare", tokenizer="test/small")
memory.MIN_CHECKED_BYTES, memory.free_bytes = 0, lambda: 1000
attempt("test/large")
"""


def test_revisions_gates_and_sizes_on_a_hub(fake_hub, folder, tmp_path):
    oracle.save_random_bert(tmp_path / "v2", seed=2)
    shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("vocab.txt"))
    fake_hub.folders |= {"test/small@v2": tmp_path / "v2", "test/bare": tmp_path / "bare"}
    fake_hub.folders |= dict.fromkeys(["test/gated", "test/large"], folder)
    environment = fake_hub.environment(tmp_path / "cache")
    command = [sys.executable, "-c", FROM_THE_HUB, environment["HF_ENDPOINT"]]
    lines = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.splitlines()
    second, first = (bv.load(path).trace("owls").attention[0, 0, 0, 0].item() for path in (tmp_path / "v2", folder))
    assert [float(lines[at]) for at in (0, 1, 2, 6)] == pytest.approx([second, second, first, first], abs=1e-6)
    for at, cause in {3: "no revision “v3”", 4: "hf auth login", 5: "has no tokenizer", 7: "GB of memory"}.items():
        assert cause in lines[at]
    assert "gated" in lines[4].partition("loaded.")[2]
    assert not [path for path in fake_hub.downloads if "large" in path and path.endswith(".safetensors")]
