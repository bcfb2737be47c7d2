"""The sidebar: the pages in their groups, the teacher's switches, and the model."""

from html import escape
from itertools import groupby

from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.errors import quoted
from bertviz_core.figures.tags import tag
from bertviz_core.model.device import choose_device, describe_device
from bertviz_core.server import host
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.server.permissions import may_use
from bertviz_core.ui.markup import plain_button
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.session import Session
from bertviz_core.ui.training.privacy import listed_runs
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import displayed_name

MAX_NAME = 300  # characters; a link can hold a name of any length


def _group(name: str, entries: list[str], is_open: bool) -> str:
    return tag("details", [tag("summary", name), *entries], {"open": "open" if is_open else ""}, group=name)


def navigation(session: Session) -> str:
    def entry(path: str) -> str:
        attributes = {"href": session.href(path), "aria-current": "page" if path == session.path else ""}
        return tag("a", ROUTES[path].title, attributes, follow="true", path=ROUTES[path].key, testid="stSidebarNavLink")

    groups = {name: [*map(entry, paths)] for name, paths in groupby(ROUTES, lambda path: ROUTES[path].group)}
    if not session.caller.can_teach:
        del groups["Teach"]
    names = ["Presenter", "Join"] if host.is_class() else ["Presenter"]  # in no group, so always in sight
    switches = [plain_button(name, press=name) for name in names]
    in_use = ROUTES[session.path].group
    drawn = (_group(name, entries, name == in_use) for name, entries in groups.items())
    return tag("nav", [*drawn, *switches], {"aria-label": "Pages"})


def model_caption(view: View) -> str:
    """The line under the model menu. Call it after the page has built its `view`."""
    name = displayed_name(view)
    if view.about.get("model", name) != name:  # it shows a training run
        return tag("p", "Not used on this page", {"class": "caption"})
    if model := MODEL_STORE.peek(name) if "model" in view.about and may_use(view.caller, name) else None:
        facts = f"{model.config.layers} × {model.config.heads} heads · {describe_device(model.device)}"
    else:
        facts = f"Not run here · {describe_device(choose_device(host.device_name()))}"
    runs = {job.model_name: job.name for job in listed_runs(view)} if name.startswith(RUN_PREFIX) else {}
    title = runs.get(name, name)
    named = tag("b", escape(title if len(title) <= MAX_NAME else quoted(title, MAX_NAME)))
    return tag("p", f"{named}<br>{facts}", {"class": "caption"})
