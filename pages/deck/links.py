"""A step's link: parsing what the teacher pastes, and finding what it needs that this computer lacks."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from bertviz_core.checkpoints import sources
from bertviz_core.checkpoints.catalogue import repo_id
from bertviz_core.checkpoints.home import RUN_PREFIX, is_built_in, is_run_id, runs_folder
from bertviz_core.checkpoints.hub import cache
from bertviz_core.decks.deck import MAX_LINK, DeckStep
from bertviz_core.errors import COMMAND, DeckError, quoted
from bertviz_core.server import host, upload_store
from bertviz_core.server.model_store import MODEL_STORE, is_allowed
from bertviz_core.ui.lecture.presenting import view_link
from bertviz_core.ui.needed_models import models_of
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import COMMON_SETTINGS
from bertviz_core.ui.training.user_data import without_upload


def is_view(path: str) -> bool:
    return path in ROUTES and ROUTES[path].group != "Teach"


def page_name(path: str) -> str:
    return ROUTES[path].title.lstrip("0123456789 ") if path in ROUTES else f"/{path}"


def parse_pasted(text: str) -> str:
    """The host and a proxy's prefix are dropped, since the app may be reached at many addresses."""
    refusal = f"{quoted(text)} is no view of this app. Paste what Copy link gives, or a path such as /fill-mask?text=…"
    try:
        parts = urlsplit(text.strip() if "://" in text.partition("?")[0] else "/" + text.strip().lstrip("./"))
    except ValueError as error:
        raise DeckError(refusal) from error
    last = parts.path.rstrip("/").rpartition("/")[2]
    path = "" if parts.path.endswith("/") and parts.netloc and last not in ROUTES else last
    if not (text.strip() and is_view(path) and parts.scheme in ("", "http", "https")):
        raise DeckError(refusal)
    query = without_upload(dict(parse_qsl(parts.query, keep_blank_values=True)))
    if unknown := sorted(query.keys() - ROUTES[path].page.setting_names - COMMON_SETTINGS):
        raise DeckError(f"{page_name(path)} has no setting {quoted(unknown[0])}. Paste what Copy link gives.")
    if any(map(upload_store.is_key, query.values())):
        raise DeckError(
            "That view uses an upload or a long text, which is kept for some hours only. Use a shorter one."
        )
    if len(link := view_link(path, query, keep=("guess",))) > MAX_LINK:
        raise DeckError(f"A link may have {MAX_LINK:,} characters, and this has {len(link):,}. Use a shorter text.")
    return link


def _is_folder(name: str) -> bool:
    try:
        return Path(name).expanduser().is_dir()
    except (OSError, RuntimeError):
        return False


def _model_problem(name: str) -> str:
    own = sources.split_tokenizer(name)[0]
    if name.startswith(RUN_PREFIX):
        is_here = is_run_id(run := name.removeprefix(RUN_PREFIX)) and (runs_folder() / run).is_dir()
        return "" if is_here else "Its run is not on this computer. Train it again, and add that view."
    if is_built_in(name):
        return ""
    is_here = bool(MODEL_STORE.peek(name) or _is_folder(own))
    if not is_here and not cache.is_repo_id(own):
        return f"Its model, the folder {quoted(own, 80)}, is not on this computer."
    if not is_allowed(name):
        return f"{quoted(name, 80)} is not one of this class's models. Start the class with --offer for it."
    if is_here or cache.find_snapshot(repo_id(own)):
        return ""
    return f"Its model is not on this computer. Fetch it with “{COMMAND} download {own}”."


def step_problems(steps: tuple[DeckStep, ...]) -> dict[str, str]:
    """By step id, why the step cannot be shown here, or "" if it can. No model is loaded for this."""
    needed = {step.id: models_of(step, host.start_model(), MODEL_STORE.peek) for step in steps}
    by_model = {name: _model_problem(name) for name in {name for names in needed.values() for name in names}}
    return {
        step.id: " ".join(filter(None, map(by_model.get, needed[step.id])))
        if is_view(step.path)
        else f"This BERT Explorer has no view at /{step.path}. Change the link, or update the app."
        for step in steps
    }
