"""Make a page's view, and click in it, with neither Streamlit nor a browser."""

import gc
import threading
from types import FunctionType, ModuleType
from urllib.parse import parse_qsl

from torch.nn.modules.module import register_module_forward_pre_hook

from bertviz_core.api import Model
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.parts import Button, ButtonGroup, Chart, Code, Control, Explanation, Feedback, Link, Text
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import RerunPage, Screen, View
from tests import oracle


def samples(path):
    """The settings that lead to each picture of a page."""
    return [{}, *(dict(parse_qsl(query)) for query in ROUTES[path].page.sample_queries.split())]


def holds_a_model(view):
    """Whether what a tab keeps between runs, its handlers and the page's memory, leads to a model."""
    parts = [*view.parts, *buttons(view).values()]
    names = ("on_click", "on_change", "on_point", "on", "on_state")
    ahead, seen = [view.memory, *(getattr(part, name, None) for part in parts for name in names)], set()
    while ahead:
        if id(one := ahead.pop()) not in seen and not isinstance(one, type | ModuleType):
            if isinstance(one, Model):
                return True
            seen.add(id(one))
            ahead += [one.__closure__, one.__defaults__] if isinstance(one, FunctionType) else gc.get_referents(one)
    return False


def _made(path, settings, screen):
    """It has raised nothing, its charts are valid, and no module of a model ran outside the queue."""
    page, here, outside = ROUTES[path].page, threading.current_thread(), []

    def note(module, inputs):
        if threading.current_thread() is here:
            outside.append(type(module).__name__)

    with register_module_forward_pre_hook(note):
        for _ in range(3):
            try:
                view = page.fill(View(settings, page.prose, screen))
                break
            except RerunPage:
                continue
    assert not outside, f"/{path} ran {outside[0]} outside the queue"
    assert not holds_a_model(view), f"/{path} keeps a model in memory after the server has closed it"
    for chart in view.all(Chart):
        oracle.checked(chart.figure)
    for code in view.all(Code):
        assert code.source()
    view.path = path
    return view


def run(path, caller=None, **query):
    link = {name: str(value) for name, value in query.items()}
    return _made(path, Settings.from_query(link, ROUTES[path].page.setting_names, caller or Caller(OWNER)), Screen())


def again(view):
    return _made(view.path, view.settings, view.screen)


def buttons(view):
    """By label."""
    grouped = [button for group in view.all(ButtonGroup) for button in group.buttons]
    return {button.label: button for button in (*view.all(Button), *grouped)}


def click(view, label):
    """A button, or a link under "Go deeper"."""
    if label not in buttons(view):
        (link,) = (link for link in view.all(Link) if (link.label, link.path) == (label, view.path))
        view.settings.change(**link.settings)
        return again(view)
    button = buttons(view)[label]
    button.on_click() if button.on_click else view.screen.pressed.add(button.key)
    return again(view)


def controls(view):
    """By label."""
    return {control.label: control for control in view.all(Control)}


def enter(view, label, value):
    controls(view)[label].on_change(value)
    return again(view)


def errors(view):
    return [part.text for part in view.all(Text) if part.kind == "error"]


def words(view):
    """All that it says: readings, notices, captions and prose."""
    return " ".join([view.reading, *view.settings.notices, *(part.text for part in view.all(Text | Explanation))])


def answer(view, question, label):
    """Pick a choice of Check yourself, by its question's number from 1. Returns the view and the reason given."""
    (group,) = (group for group in view.all(ButtonGroup) if group.key == f"check_{question - 1}")
    next(button for button in group.buttons if button.label == label).on_click()
    view = again(view)
    after = view.parts[[getattr(part, "key", "") for part in view.parts].index(group.key) + 1]
    return view, after if isinstance(after, Feedback) else None
