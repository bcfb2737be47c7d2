from functools import cache

import pytest

from bertviz_core.server.model_store import MODEL_STORE
from tests.classifiers import save_classifier


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    @cache
    def made(kind, seed=0):
        save_classifier(folder := tmp_path_factory.mktemp(kind), kind, seed)
        MODEL_STORE.open(str(folder)).done.wait()
        return str(folder)

    return made


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Corrections last, so a test that makes any has a home of its own."""
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
