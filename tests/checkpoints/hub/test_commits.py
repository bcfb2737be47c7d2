"""A model on the hub changes, and other programs share its cache."""

import shutil
import subprocess
import sys

import huggingface_hub as hf
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core import cli
from bertviz_core.checkpoints import files, generation
from bertviz_core.checkpoints.catalogue import CATALOGUE, repo_id
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.loading import locate
from bertviz_core.server.model_store import MODEL_STORE
from tests import oracle, views
from tests.fake_hub import COMMIT
from tests.random_folders import edit
from tests.sentence_folders import save_embedder
from tests.tiny_families import save_tiny

NAME, PUSHED, TEXT = "test/small", "2" * 40, "the owls hunt"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def push(own_hub, folder, commit=PUSHED, seed=1):
    oracle.save_random_bert(folder, seed=seed)
    own_hub.commit = commit


def same(model, other):
    return torch.equal(model.trace(TEXT).attention, other.trace(TEXT).attention)


def test_load_and_download_follow_the_hub(own_hub, folder, capsys):
    first = bv.load(NAME)
    assert (first.commit, first.notes) == (COMMIT, ())
    push(own_hub, folder)
    second = bv.load(NAME)
    assert (second.commit, second.notes, same(second, bv.load(folder)), same(second, first)) == (
        PUSHED,
        (),
        True,
        False,
    )

    push(own_hub, folder, "3" * 40, seed=2)
    assert cli.main(["download", NAME]) == 0
    assert "is ready" in capsys.readouterr().out
    own_hub.go_offline()
    assert same(bv.load(NAME), bv.load(folder))
    assert hf.try_to_load_from_cache(NAME, "config.json").endswith(f"{'3' * 40}/config.json")  # others find it too


def test_offline_or_when_asked_not_to_update_the_cached_commit_is_named(own_hub, folder):
    first = bv.load(NAME)
    push(own_hub, folder)
    own_hub.requests.clear()
    kept = bv.load(NAME, update=False)
    assert (same(kept, first), kept.notes) == (True, ("This is the cached commit 0000000 of test/small.",))
    assert same(bv.load(NAME, revision=COMMIT), first)
    own_hub.go_offline()
    with pytest.warns(UserWarning, match="cached commit 0000000 of test/small. The hub could not be asked"):
        assert same(bv.load(NAME), first)
    assert own_hub.requests == []


def test_the_built_in_list_needs_no_network(own_hub, folder):
    own_hub.folders[repo_id("bert-tiny")] = folder
    first = bv.load("bert-tiny")
    push(own_hub, folder)
    own_hub.requests.clear()
    assert (same(again := bv.load("bert-tiny"), first), again.notes, own_hub.requests) == (True, (), [])


def test_a_commit_with_the_same_weights_downloads_none(own_hub):
    bv.load(NAME)
    own_hub.commit, own_hub.downloads, sizes = PUSHED, [], []
    assert bv.load(NAME, progress=lambda done, total: sizes.append(total)).commit == PUSHED
    assert (sizes, [path for path in own_hub.downloads if "resolve" in path]) == ([], [])


def test_an_update_that_fails_leaves_the_older_commit_and_says_how_to_open_it(own_hub, folder):
    first = bv.load(NAME)
    push(own_hub, folder)
    edit(folder / "config.json", model_type="vit")
    with pytest.raises(bv.ExplorerError, match=r"newer commit.*not supported") as raised:
        bv.load(NAME)
    assert same(bv.load(str(raised.value).rpartition("“")[2].removesuffix("”.")), first)
    own_hub.go_offline()
    assert same(bv.load(NAME), first)


def test_borrowing_a_newer_tokenizer_keeps_the_cached_model(own_hub, folder):
    first = bv.load(NAME)
    push(own_hub, folder)
    bv.load(folder, tokenizer=NAME)
    own_hub.go_offline()
    assert same(bv.load(NAME), first)


def test_the_app_asks_before_each_update(own_hub, folder, restart_app):
    bv.load(NAME)
    push(own_hub, folder)
    own_hub.downloads.clear()
    view = views.run("tokens", model=NAME)
    assert "newer commit of test/small" in view.notices
    assert not [path for path in own_hub.downloads if path.endswith(".safetensors")]
    kept = views.click(view, "Keep the older one")
    assert (kept.about["model"], MODEL_STORE.peek(kept.about["model"]).commit) == (f"{NAME}@{COMMIT}", COMMIT)

    view = views.click(views.run("tokens", model=NAME), "Download it (under 1 MB)")
    assert (bool(view.figures), MODEL_STORE.peek(NAME).commit) == (True, PUSHED)
    push(own_hub, folder, "3" * 40, seed=2)
    MODEL_STORE.open(NAME, reload=True).done.wait()
    assert "Download it (under 1 MB)" in views.buttons(views.run("tokens", model=NAME))


def test_a_class_keeps_its_commit(own_hub, folder, restart_app, monkeypatch):
    from bertviz_core.cli import classroom

    bv.load(NAME)
    push(own_hub, folder)
    own_hub.requests.clear()
    monkeypatch.setenv("BERT_EXPLORER_CLASS_MODELS", "")
    classroom.prepare(NAME, [])
    assert "cached commit 0000000" in views.words(views.run("tokens", model=NAME))
    assert (MODEL_STORE.peek(NAME).commit, own_hub.requests) == (COMMIT, [])


def test_files_that_another_program_left_out_are_fetched_or_said_to_be_unknown(own_hub, tmp_path):
    save_tiny(writer := tmp_path / "writer", "GPT2LMHeadModel")
    edit(writer / "generation_config.json", repetition_penalty=5.0)
    own_hub.folders["test/writer"] = writer
    for name in {path.name for path in writer.iterdir()} - {"generation_config.json"}:  # as AutoModel fetches it
        hf.hf_hub_download("test/writer", name)
    ids = transformers.AutoTokenizer.from_pretrained(writer)(TEXT, return_tensors="pt")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(writer).generate(**ids, max_new_tokens=12)
    expected = theirs[0, ids.input_ids.shape[1] :].tolist()

    own_hub.go_offline()
    written = (model := bv.load("test/writer")).generate(TEXT, 12)
    assert written.ids != expected
    assert "generation_config.json, which would say how it writes, is unknown" in written.notes[0]
    assert written.notes[0] in model.notes
    for offline in (False, True):
        own_hub.go_offline(offline)
        written = (model := bv.load("test/writer")).generate(TEXT, 12)
        assert (written.ids, written.notes, "unknown" in str(model.notes)) == (expected, (), False)


def test_a_tokenizers_options_are_not_taken_to_be_absent_either(own_hub, folder):
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    for name in ("config.json", "model.safetensors", "vocab.txt"):
        hf.hf_hub_download(NAME, name)
    own_hub.go_offline()
    assert "tokenizer_config.json, which would say how its text is cut, is unknown" in bv.load(NAME).notes[-1]
    own_hub.go_offline(False)
    assert bv.load(NAME).trace("The the").tokens == oracle.attention(folder, "The the")[0]


def test_download_completes_a_built_in_embedder_that_another_program_fetched(own_hub, tmp_path):
    save_embedder(own := tmp_path / "embedder", modes=["cls"])
    own_hub.folders[repo := repo_id("all-MiniLM-L6-v2")] = own
    for name in ("config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json"):
        hf.hf_hub_download(repo, name)
    with pytest.raises(bv.ExplorerError, match=f"“bert-explorer download {repo}” fetches that"):
        bv.load(repo).sentence_files.read(fetch=False)
    assert cli.main(["download", repo]) == 0
    assert bv.load(repo).sentence_files.read(fetch=False).pooling.modes == ("cls",)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilgpt2", "gpt2", "SmolLM2-135M-Instruct", "t5-small", "flan-t5-small"])
def test_a_built_in_writer_needs_no_generation_config(name):
    """Which is why a cache that lacks that file is used without asking the hub."""
    own = hf.hf_hub_download(CATALOGUE[name].repo, files.GENERATION_CONFIG)
    settings, wishes = files.read_json(locate(name) / files.CONFIG), files.read_json(locate(name) / own)
    assert generation.parse_generation_config(settings) == generation.parse_generation_config(wishes)


def test_a_setfit_model_on_the_hub_is_named_and_its_pickle_never_fetched(own_hub, folder):
    (folder / "model_head.pkl").write_bytes(b"")
    for offline in (False, True):
        own_hub.go_offline(offline)
        with pytest.raises(bv.ExplorerError, match="SetFit"):
            bv.load(NAME).classify(TEXT)
    assert not [path for path in own_hub.requests if path.endswith(".pkl")]


def test_an_adapters_note_names_its_bases_commit_and_no_path(own_hub, folder, tmp_path):
    import peft

    base = transformers.BertForPreTraining.from_pretrained(locate(NAME))  # so the adapter names the cache's folder
    peft.get_peft_model(base, peft.LoraConfig()).save_pretrained(tmp_path / "adapter")
    assert bv.load(tmp_path / "adapter").notes == ("It is a LoRA adapter, merged into test/small@0000000.",)
    shutil.rmtree(tmp_path / "cache")
    edit(tmp_path / "adapter" / "adapter_config.json", base_model_name_or_path=NAME)
    assert bv.load(tmp_path / "adapter").notes == ("It is a LoRA adapter, merged into test/small@0000000.",)
    assert cache.find_snapshot(NAME)


ASK = """
import huggingface_hub.constants
from bertviz_core.checkpoints.hub import client
client.list_files("test/small")
"""


@pytest.mark.parametrize(
    ("variables", "sent"), [({}, False), pytest.param({"HF_HUB_DISABLE_TELEMETRY": "0"}, True, marks=pytest.mark.slow)]
)
def test_requests_carry_no_telemetry_unless_the_user_set_it(fake_hub, tmp_path, variables, sent):
    """Also where the hub's client was imported first, as in a notebook."""
    environment = fake_hub.environment(tmp_path / "cache") | {"DO_NOT_TRACK": "", "DISABLE_TELEMETRY": ""}
    subprocess.run([sys.executable, "-c", ASK], env=environment | variables, check=True)
    assert ("torch/" in fake_hub.agents[fake_hub.requests.index("/api/models/test/small")]) == sent
    assert sent or fake_hub.requests == ["/api/models/test/small"]
