import os
from pathlib import Path

import pytest
import torch

import bertviz_core as bv
from tests.fake_hub import FakeHub
from tests.oracle import save_random_bert

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="add the large checkpoints and the long runs")


def pytest_collection_modifyitems(config, items):
    def is_slow(item):
        in_a_browser = "browser" in item.fixturenames
        return item.get_closest_marker("slow") or (in_a_browser and not item.get_closest_marker("quick"))

    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [item for item in items if not is_slow(item)]
    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="this computer has no GPU"))


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test may touch the runs of whoever runs it."""
    os.environ["BERT_EXPLORER_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def base():
    return bv.load("bert-base-uncased", "cpu")


@pytest.fixture(scope="session")
def tiny():
    return bv.load("bert-tiny", "cpu")


@pytest.fixture(scope="session")
def headless():
    """A checkpoint with neither an MLM nor an NSP head."""
    return bv.load("sentence-transformers/all-MiniLM-L6-v2", "cpu")


@pytest.fixture
def folder(tmp_path):
    """A small random BERT as transformers saves it, with a bare vocab.txt."""
    save_random_bert(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def fake_hub(folder):
    with FakeHub({"test/small": folder}) as hub:
        yield hub


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are kept beside the repository and not in it."""
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the data sets in ../shared/data are not there")
    return SHARED_DATA
