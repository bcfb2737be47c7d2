"""Upload files to Your data, correct their rows and download them, without a browser."""

from bertviz_core.ui import export_menu
from bertviz_core.ui.parts import Control
from tests import views
from tests.pages.data.test_data import panel


def upload(view, *files, setting="files"):
    next(box for box in view.all(Control) if box.name == setting).on_change(list(files))
    return views.again(view)


def fix(view, rows, action, choice="", key="row_list", every=0):
    panel(view, key).on["fix"]({"rows": rows, "action": action, "choice": choice, "all": every})
    return views.again(view)


def go(view, which, **settings):
    view.settings.change(view=which, **{"chosen": None} | settings)
    return views.again(view)


def list_all(view):
    """The slice without a word that no row has."""
    view.settings.change(view="slices", by="word", word="zebra", chosen="1")
    return views.again(view)


def download(view, title):
    view.memory["download"] = title
    file = export_menu.downloads(views.again(view))[title]
    view.memory["download"] = ""
    return file.name, file.write()


def corrected(view, role="test"):
    return download(go(view, "corrections"), f"Download the corrected {role} file")
