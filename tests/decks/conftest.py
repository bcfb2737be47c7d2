import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """For decks and answers alone: the runs keep the folder that they first had."""
    for module in ("deck_store", "answers"):
        monkeypatch.setattr(f"bertviz_core.decks.{module}.home_folder", lambda: tmp_path / "home")
    return tmp_path / "home"
