"""The model that a page names, in its banner, its menus and the sidebar, is the one that ran."""

import pytest

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, GPT_MODEL, SENTIMENT_MODEL
from bertviz_core.checkpoints.home import EXAMPLE, EXAMPLE_FIXED
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.server.work_queue import QUEUE
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.streamlit import sidebar
from bertviz_core.ui.view import RerunPage, Screen, View
from bertviz_core.ui.widgets import picker
from tests import oracle, views

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Tab:
    """A page with its sidebar, built as the frame does. `ran` has the models that the queue was given."""

    def __init__(self, path, **query):
        self.page, self.screen = ROUTES[path].page, Screen()
        link = {name: str(value) for name, value in query.items()}
        self.settings = Settings.from_query(link, self.page.setting_names, Caller(OWNER))
        self.draw()

    def draw(self):
        def result(function, args, *rest):
            self.ran |= {one.name for one in args if isinstance(one, Model)}
            return real(function, args, *rest)

        self.ran, real = set(), QUEUE.result
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(QUEUE, "result", result)
            for _ in range(2):
                self.frame = View(self.settings, {}, self.screen)
                self.frame.model_settings = self.page.model_settings.split()
                picker.model_menu(self.frame)
                try:
                    self.view = self.page.fill(View(self.settings, self.page.prose, self.screen))
                except RerunPage:
                    continue
                return self
        raise AssertionError("the page starts again for ever")

    @property
    def in_sidebar(self):
        return views.controls(self.frame)["Model"].value

    def choose(self, place, label, name):
        views.controls(place)[label].on_change(str(name))
        return self.draw()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A Trainer's folder with no final model, so that it comes with a banner."""
    folder = tmp_path_factory.mktemp("trained")
    for step in (20, 150):
        oracle.save_random_bert(folder / f"checkpoint-{step}", "BertForSequenceClassification", seed=step)
    MODEL_STORE.open(str(folder)).done.wait()
    return folder


@pytest.mark.parametrize("path", [path for path in ROUTES if path != "deck"])
def test_every_page_names_the_model_that_ran(path, trained):
    tab, name = Tab(path, model=trained), str(trained)
    shows_a_run = path in ("copy-task", "pretrain", "finetune")
    assert ("Not used on this page" in sidebar.model_caption(tab.view)) == shows_a_run
    if shows_a_run:
        assert name not in tab.ran
    else:
        assert tab.ran <= {tab.in_sidebar} == {tab.view.about.get("model", name)}
        assert ("is not the model on show" in tab.view.notices) == (tab.in_sidebar != name)
    if tab.ran - {name}:
        assert "checkpoint-150" not in tab.view.notices
    if tab.ran == {name}:
        assert "checkpoint-150" in tab.view.notices


@pytest.mark.parametrize("path", ["data", "tasks"])
def test_a_step_chosen_on_the_page_is_named_everywhere_and_the_sidebar_still_chooses(path, trained):
    early = str(trained / "checkpoint-20")
    tab = Tab(path, model=trained)
    tab.choose(tab.view, "Saved step", early)
    assert (tab.ran, tab.in_sidebar, tab.settings.notices) == ({early}, early, [])
    assert views.controls(tab.frame)["Saved step"].value == early
    assert "checkpoint-20" in sidebar.model_caption(tab.view)

    tab.choose(tab.frame, "Model", trained)  # which the setting "model" has named all along
    assert (tab.ran, "checkpoint-150" in tab.view.notices) == ({str(trained)}, True)
    tab.choose(tab.view, "Saved step", early).choose(tab.frame, "Model", EXAMPLE_FIXED)
    assert (tab.ran, tab.in_sidebar, tab.view.notices) == ({EXAMPLE_FIXED}, EXAMPLE_FIXED, "")


@pytest.mark.parametrize(
    ("path", "setting", "chosen", "stand_in"),
    [
        ("data", "tuned", "bert-tiny", EXAMPLE),
        ("tasks", "tuned", "bert-tiny", SENTIMENT_MODEL),
        ("write", "writer", "bert-tiny", GPT_MODEL),
    ],
)
def test_a_model_that_cannot_do_the_job_is_said_not_to_be_on_show(path, setting, chosen, stand_in):
    tab = Tab(path, model=chosen)
    assert (tab.ran, tab.in_sidebar) == ({stand_in}, stand_in)
    assert f"“{chosen}” is not the model on show" in tab.view.notices
    assert f"runs {stand_in} in its place" in tab.view.notices
    assert Tab(path, model=chosen, **{setting: stand_in}).view.notices == ""  # the link asks for it


def test_the_default_model_gives_way_silently_unless_it_was_just_picked():
    tab = Tab("data")
    assert (tab.in_sidebar, tab.view.notices) == (EXAMPLE, "")
    assert "not the model on show" in tab.choose(tab.frame, "Model", DEFAULT_MODEL).view.notices


def test_another_model_b_leaves_model_a(trained):
    tab = Tab("data", tuned=EXAMPLE_FIXED, view="models")
    tab.choose(tab.view, "Model B", trained)
    assert (tab.view.about["model"], tab.view.about["second model"]) == (EXAMPLE_FIXED, str(trained))
