"""Getting a model, in a fresh process with an empty cache, from a hub that misbehaves."""

import subprocess
import sys
from pathlib import Path

import pytest

from bertviz_core.checkpoints.catalogue import LESSON_MODELS, repo_id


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


def test_a_cut_download_is_retried_and_then_needs_no_network(fake_hub, download):
    fake_hub.cut_weights = True
    assert "broke off" in download().stderr
    fake_hub.cut_weights = False
    second = download()
    assert (second.returncode, second.stdout) == (0, "test/small is ready for offline use.\n")
    assert "Downloading test/small" in second.stderr
    fake_hub.requests.clear()
    assert download().returncode == 0
    assert fake_hub.requests == []


def test_a_wrong_id(download):
    result = download("test/smal")
    assert result.returncode == 1
    assert "no public model with that id" in result.stderr


@pytest.mark.slow
def test_a_foreign_architecture_is_refused_before_its_weights_are_fetched(fake_hub, folder, download):
    (folder / "config.json").write_text('{"model_type": "t5"}')
    assert "is not supported" in download().stderr
    assert not [path for path in fake_hub.requests if path.endswith(".safetensors")]


def test_a_network_that_hangs_is_asked_once(fake_hub, download):
    fake_hub.answering.clear()
    assert "hub cannot be reached" in download().stderr
    assert len([path for path in fake_hub.requests if "test/small" in path]) == 1


def test_offline_mode_is_named(download):
    assert "HF_HUB_OFFLINE" in download(HF_HUB_OFFLINE="1").stderr


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-9] + b"9 changed"])
def test_a_damaged_cached_file_is_fetched_again(download, folder, tmp_path, damage):
    download()
    (weights,) = (tmp_path / "cache").glob("**/snapshots/*/model.safetensors")
    weights.write_bytes(damage(weights.read_bytes()))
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


def test_with_no_names_it_fetches_what_the_lessons_need_and_says_what_is_ready(fake_hub, folder, tmp_path):
    fake_hub.folders |= {repo_id(name): folder for name in LESSON_MODELS}
    command, environment = [sys.executable, "-m", "bertviz_core", "download"], fake_hub.environment(tmp_path / "cache")
    lines = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True).stdout
    assert lines.count("is ready for offline use") == len(LESSON_MODELS)
    assert "What matters: ready." in lines
    assert "Tasks: not ready" in lines
