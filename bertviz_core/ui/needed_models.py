"""The models and runs that a link needs, found without running its page. Each `Page` declares its own."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.checkpoints.catalogue import short_name
from bertviz_core.checkpoints.home import RUN_PREFIX, is_run_id
from bertviz_core.decks.deck import DeckStep
from bertviz_core.ui.registry import ROUTES

MODEL_SETTINGS = ("model", "tuned", "writer", "against", "base")  # every setting whose value is a model's name


@dataclass(frozen=True)
class ParsedLink:
    """What a page's `own_models` gets."""

    query: dict[str, str]
    sidebar_model: str
    load: Callable[[str], LoadedModel | None]  # gives None for a model that is not available

    def model(self, setting: str, default: str = "") -> str:
        return short_name(self.query[setting]) if setting in self.query else default


def models_of(step: DeckStep, start_model: str, load: Callable[[str], LoadedModel | None]) -> list[str]:
    """Runs come as "run:ID". A page may call `load`, since its own model can depend on what the sidebar's can do."""
    if step.path not in ROUTES:
        return []
    page = ROUTES[step.path].page
    query = {name: value.strip() for name, value in parse_qsl(step.query) if value.strip()}
    link = ParsedLink(query, short_name(query.get("model", start_model)), load)
    sidebar = [link.sidebar_model] if page.uses_sidebar_model else []
    runs = [RUN_PREFIX + run for run in query.get("run", "").split(",") if is_run_id(run)]
    return list(dict.fromkeys([*sidebar, *page.own_models(link), *runs]))
