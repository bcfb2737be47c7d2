"""The models and runs that a step needs, as far as its link tells. tests/decks holds this against the pages."""

from collections.abc import Callable
from urllib.parse import parse_qsl

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.default_models import DEFAULT_MODELS, supports_task
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.checkpoints.catalogue import (
    CATALOGUE,
    DEFAULT_MODEL,
    FINE_TUNED_FROM,
    GPT_MODEL,
    RERANKER_MODEL,
    SENTIMENT_MODEL,
    repo_id,
    short_name,
)
from bertviz_core.checkpoints.home import EXAMPLE, RUN_PREFIX, default_comparison, is_run_id
from bertviz_core.checkpoints.hub import cache
from bertviz_core.decks.deck import DeckStep

MODEL_SETTINGS = ("model", "tuned", "writer", "against", "base")
WITHOUT_MODEL = ("glossary", "copy-task", "pretrain", "finetune")  # these pages do not open the sidebar's
WITH_OWN_MODEL = ("tasks", "write", "data")  # these have a menu of their own
SMALL = ("distilbert-base-uncased", "bert-tiny")
Opener = Callable[[str], LoadedModel | None]


def _relative(name: str) -> str:
    kin = [FINE_TUNED_FROM.get(name, name), *(child for child, parent in FINE_TUNED_FROM.items() if parent == name)]
    others = [other for other in (*kin, *SMALL) if other != name]
    return next((other for other in others if cache.find_snapshot(repo_id(other))), others[0])


def _second(path: str, query: dict[str, str], main: str, opener: Opener) -> dict[str, str]:
    """A page's second model where the link names none, by its setting."""
    if path == "fill-mask" and query.get("view") == "gpt":
        return {"writer": GPT_MODEL}
    if path == "compare" and query.get("sides") == "models":
        return {"against": _relative(main)}
    if path == "finetune":
        return {"base": "bert-tiny"}
    if path == "data":
        model = None if main in CATALOGUE else opener(main)
        classifies = main in (SENTIMENT_MODEL, RERANKER_MODEL) or (
            main not in CATALOGUE and (model is None or model.network.sequence_head)
        )
        first = query.get("tuned", main if classifies else EXAMPLE)
        return {"tuned": first} | ({"against": default_comparison(first)} if query.get("view") == "models" else {})
    if path not in ("tasks", "write"):
        return {}
    model = None if main == DEFAULT_MODEL else opener(main)
    if model is None and main != DEFAULT_MODEL:  # it may do the job itself
        return {}
    if path == "write":
        return {} if model and model.can_generate else {"writer": GPT_MODEL}
    own = fine_tuned_for(model) if model else None
    task = query["task"] if query.get("task") in DEFAULT_MODELS else own or "label"
    return {} if supports_task(model, task) else {"tuned": DEFAULT_MODELS[task]}


def _opens(path: str, query: dict[str, str], setting: str, name: str) -> bool:
    """A link also holds the models of the sidebar and of the page's other views, which its own view may never open."""
    if setting == "model":
        has_own = path in WITH_OWN_MODEL and (name == DEFAULT_MODEL or "tuned" in query)
        return path not in WITHOUT_MODEL and not has_own
    if setting == "against":
        return "models" in (query.get("sides"), query.get("view"))
    return (path, setting) != ("fill-mask", "writer") or query.get("view") == "gpt"


def models_of(step: DeckStep, start_model: str, opener: Opener) -> list[str]:
    """Runs come as "run:ID". `opener` gives a model, if it can: a page's second model may depend on the first."""
    query = {name: value.strip() for name, value in parse_qsl(step.query) if value.strip()}
    named = {setting: short_name(query[setting]) for setting in MODEL_SETTINGS if setting in query}
    main = named.get("model", short_name(start_model))
    models = {"model": main} | _second(step.path, query, main, opener) | named
    models = {setting: name for setting, name in models.items() if _opens(step.path, query, setting, name)}
    runs = [RUN_PREFIX + run for run in query.get("run", "").split(",") if is_run_id(run)]
    return list(dict.fromkeys([*models.values(), *runs]))
