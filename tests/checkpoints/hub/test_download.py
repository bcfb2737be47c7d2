"""Getting a model, in a fresh process with an empty cache, from a hub that misbehaves."""

import subprocess
import sys
from pathlib import Path

import pytest

from bertviz_core.checkpoints import catalogue
from bertviz_core.checkpoints.catalogue import LESSON_MODELS, repo_id
from bertviz_core.cli.download import MODELS_BY_USE


@pytest.fixture
def download(fake_hub, tmp_path):
    def run(name="test/small", **variables):
        command = [sys.executable, "-m", "bertviz_core", "download", name]
        environment = fake_hub.environment(tmp_path / "cache") | variables
        result = subprocess.run(
            command, env=environment, capture_output=True, encoding="utf-8", errors="replace", timeout=50
        )
        assert "Traceback" not in result.stderr
        return result

    return run


def test_a_cut_download_is_retried_and_then_only_its_commit_is_asked_for(fake_hub, download):
    fake_hub.cut_weights = True
    assert "broke off" in download().stderr
    fake_hub.cut_weights = False
    second = download()
    assert (second.returncode, second.stdout) == (0, "test/small is ready for offline use.\n")
    assert "Downloading test/small" in second.stderr
    fake_hub.requests.clear()
    assert download().returncode == 0
    assert fake_hub.requests == ["/api/models/test/small"]


def test_a_wrong_id(download):
    result = download("test/smal")
    assert result.returncode == 1
    assert "no public model with that id" in result.stderr


@pytest.mark.slow
def test_a_foreign_architecture_is_refused_before_its_weights_are_fetched(fake_hub, folder, download):
    (folder / "config.json").write_text('{"model_type": "vit"}')
    assert "is not supported" in download().stderr
    assert not [path for path in fake_hub.requests if path.endswith(".safetensors")]


def test_a_network_that_hangs_is_asked_once(fake_hub, download):
    fake_hub.answering.clear()
    assert "hub cannot be reached" in download().stderr
    assert len([path for path in fake_hub.requests if "test/small" in path]) == 1


def test_offline_mode_is_named(download):
    assert "HF_HUB_OFFLINE" in download(HF_HUB_OFFLINE="1").stderr


def cached_weights(tmp_path):
    (weights,) = (tmp_path / "cache").glob("**/snapshots/*/model.safetensors")
    return weights


def move_to_shared_store(weights):
    """As huggingface_hub leaves a file that came by Xet: the blob links on, to a name that is not its checksum."""
    blob = weights.resolve()
    stored = blob.parents[2] / "blobs" / "ab" / ("ab" * 32)
    stored.parent.mkdir(parents=True)
    blob.symlink_to(blob.rename(stored))


def make_plain(weights):
    """As on Windows, where the cache holds files and no links."""
    for path in weights.parent.iterdir():
        path.resolve().replace(path)


def test_a_healthy_file_in_the_shared_store_is_kept(download, folder, tmp_path):
    download()
    move_to_shared_store(cached_weights(tmp_path))
    result = download(HF_HUB_OFFLINE="1")
    assert (result.returncode, "damage" in result.stderr, "cached commit 0000000" in result.stderr) == (0, False, True)
    assert cached_weights(tmp_path).read_bytes() == (folder / "model.safetensors").read_bytes()


def test_a_cache_without_links_says_when_it_was_not_checked(download, tmp_path):
    download()
    make_plain(cached_weights(tmp_path))
    result = download(HF_HUB_OFFLINE="1")
    assert (result.returncode, "was not checked for damage" in result.stderr) == (0, True)


@pytest.mark.slow
def test_a_damaged_file_stays_while_its_replacement_breaks_off(fake_hub, download, tmp_path):
    download()
    cached_weights(tmp_path).write_bytes(b"junk")
    fake_hub.cut_weights = True
    assert "broke off" in download().stderr
    assert cached_weights(tmp_path).read_bytes() == b"junk"


@pytest.mark.slow
@pytest.mark.parametrize("layout", [lambda weights: None, move_to_shared_store, make_plain])
def test_a_damaged_cached_file_is_replaced(download, folder, tmp_path, layout):
    download()
    layout(weights := cached_weights(tmp_path))
    weights.write_bytes(weights.read_bytes()[:-9] + b"9 changed")
    result = download()
    assert (result.returncode, "model.safetensors was damaged" in result.stderr) == (0, True)
    assert weights.read_bytes() == (folder / "model.safetensors").read_bytes()


def test_a_damaged_cache_without_a_network_names_the_file(fake_hub, download, tmp_path):
    download()
    next((tmp_path / "cache").glob("**/snapshots/*/model.safetensors")).write_bytes(b"junk")
    environment = fake_hub.environment(tmp_path / "cache") | {"HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "bertviz_core", "attention", "owls", "--model", "test/small", "--out", "a.csv"]
    result = subprocess.run(
        command, env=environment | {"PYTHONPATH": str(Path.cwd())}, capture_output=True, text=True, cwd=tmp_path
    )
    assert "cached model.safetensors was damaged" in result.stderr
    assert "Traceback" not in result.stderr
    assert cached_weights(tmp_path).read_bytes() == b"junk"


def test_with_no_names_it_fetches_what_the_lessons_need_and_says_what_is_ready(fake_hub, folder, tmp_path):
    fake_hub.folders |= {repo_id(name): folder for name in LESSON_MODELS}
    command, environment = [sys.executable, "-m", "bertviz_core", "download"], fake_hub.environment(tmp_path / "cache")
    lines = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True).stdout
    assert lines.count("is ready for offline use") == len(LESSON_MODELS)
    assert "What matters: ready." in lines
    assert "Tasks: not ready" in lines


def test_all_means_every_model_that_a_page_offers_by_name():
    offered = {name for constant, name in vars(catalogue).items() if constant.endswith("_MODEL")}
    assert offered <= {name for needed in MODELS_BY_USE.values() for name in needed}
