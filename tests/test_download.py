"""Getting a model, in a fresh process with an empty cache, from a hub that misbehaves."""

import subprocess
import sys

import pytest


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
