from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import RerunPage


def test_a_view_without_a_screen_remembers_why_it_is_made_again():
    remembered = []

    def show(view):
        remembered.append(view.memory.get("task"))
        view.memory["task"] = "tag"
        if len(remembered) == 1:
            raise RerunPage

    page = ROUTES["glossary"].page
    page.build(Settings.from_query({}, page.setting_names, Caller(OWNER)), None, show)
    assert remembered == [None, "tag"]
