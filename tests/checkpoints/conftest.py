import pytest
from huggingface_hub import constants, hf_api

from bertviz_core.server.model_store import MODEL_STORE


@pytest.fixture
def own_hub(fake_hub, tmp_path, monkeypatch):
    """This process knows only the fake hub, and has an empty cache. `go_offline(False)` brings the network back."""
    endpoint = f"http://127.0.0.1:{fake_hub.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    fake_hub.go_offline = lambda offline=True: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    fake_hub.go_offline(False)
    return fake_hub


@pytest.fixture
def restart_app(monkeypatch):
    """The server has no model open, now and after each call."""

    def restart():
        for name, empty in {"_entries": {}, "_approved": set(), "_size_shown": set()}.items():
            monkeypatch.setattr(MODEL_STORE, name, empty)

    restart()
    return restart
