"""Who may use which model. `runs.access` says the same for runs."""

from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.home import RUN_PREFIX, is_built_in
from bertviz_core.checkpoints.hub import cache
from bertviz_core.server import host
from bertviz_core.server.identity import Caller
from bertviz_core.server.model_store import MODEL_STORE, ModelLoad, is_allowed
from bertviz_core.server.runs import access


def may_use(caller: Caller, name: str) -> bool:
    """A visitor may use the start model, the class's models, downloaded catalogue models, and runs by link."""
    if caller.is_owner or name in (host.start_model(), *host.class_models()):
        return True
    if name.startswith(RUN_PREFIX):
        return access(caller).can_open_model(name)
    return is_allowed(name) and (
        is_built_in(name) or (name in CATALOGUE and bool(cache.find_snapshot(CATALOGUE[name].repo)))
    )


def get_model(caller: Caller, name: str) -> ModelLoad | None:
    """The model that a link names, if the caller may have it. Every page gets its models here."""
    return MODEL_STORE.get(name) if may_use(caller, name) else None


def open_model(caller: Caller, name: str, reload: bool = False) -> ModelLoad | None:
    """Open a model after a click. Only the owner may download or open a folder; in a class, it retries a failure."""
    return MODEL_STORE.open(name, reload) if caller.is_owner or (host.is_class() and may_use(caller, name)) else None
