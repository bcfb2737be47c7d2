"""Every view of the investigating pages has a snippet that runs as it is and prints the page's numbers."""

from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import pytest
import torch

from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import ButtonGroup, Control
from bertviz_core.ui.registry import ROUTES
from tests import oracle, snippets, views
from tests.sentence_folders import save_embedder
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AWKWARD = 'It\'s "odd" \\n \\ \'\'\'{x}"""\nso '
ROWS = [("the owls hunt", 1), ("it was the crow", 0), ("a jug", 0), ("owls hunt the crow", 1), ("it was a jug", 1)]
TABLE = "text,label\n" + "".join(f"{text} {end},{label}\n" for end in "abcd" for text, label in ROWS)
MODEL_MENUS = ("against", "tuned")  # another choice in these would need a large model
EVERY_VIEW = [
    pytest.param(path, settings, id=f"{path}?{urlencode(settings)}")
    for path, route in ROUTES.items()
    if route.group == "Investigate"
    for settings in views.samples(path)
]


@pytest.fixture(scope="module")
def small(tmp_path_factory, tiny):
    """Folders of random models, by their task. The path has a quote in it."""
    home = tmp_path_factory.mktemp("models") / "Ada's"
    tags = {"id2label": {0: "O", 1: "B-PER", 2: "I-PER"}}
    savers = {
        "label": partial(oracle.save_random_bert, kind="BertForSequenceClassification"),
        "other label": partial(oracle.save_random_bert, kind="BertForSequenceClassification", seed=1),
        "tag": partial(oracle.save_random_bert, kind="BertForTokenClassification", **tags),
        "answer": partial(oracle.save_random_bert, kind="BertForQuestionAnswering"),
        "similar": partial(save_embedder, modes=["max", "mean"], dense=[{}], prompt="it was "),
        "rank": partial(oracle.save_random_bert, kind="BertForSequenceClassification", num_labels=1),
        "zero-shot": partial(save_tiny, name="BertForSequenceClassification", id2label={0: "entailment", 1: "other"}),
    }
    for task, save in savers.items():
        save(home / task)
        MODEL_STORE.open(str(home / task)).done.wait()
    return {task: str(home / task) for task in savers}


def small_models(path, settings, small):
    """The settings that put a small model in the place of each of a view's own."""
    if path == "tasks":
        return {"model": "toy", "tuned": small[settings.get("task", "label")]}
    if path == "data":
        both = {"tuned": small["label"], "against": small["other label"]}
        return {"model": small["label"]} | (both if "against" in settings else {})
    return {"model": "bert-tiny"} | ({"against": "toy"} if path == "compare" else {})


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_files(view):
    """Fill its upload boxes, and leave the same files in the working folder."""
    for control in view.all(Control):
        if control.kind == "upload" and control.name not in view.settings:
            is_treebank = control.name == "parses"
            file = Path("Ada's.conllu" if is_treebank else "Ada's.csv")
            file.write_bytes(Path(SAMPLE_TREEBANK).read_bytes() if is_treebank else TABLE.encode())
            control.on_change([(file.name, file.read_bytes())])
            view = views.again(view)
    return view


def changes(view):
    """By name, a way to change each setting of the view, apart from its texts and its models."""
    found = {}
    for group in view.all(ButtonGroup):
        if group.segmented and group.key != "view" and (view.path, group.key) != ("tasks", "task"):
            found |= {button.key: button.on_click for button in group.buttons if "chosen" not in button.variant}
    for control in view.all(Control):
        options = control.options
        others = {
            "menu": list(options.get("choices", ()))[:3],
            "switch": [True, False],
            "slider": [options.get("min_value"), options.get("max_value")],
            "number": [options.get("min_value"), options.get("max_value")],
        }.get(control.kind, [])
        if (others := [value for value in others if value != control.value]) and control.name not in MODEL_MENUS:
            found[control.name] = partial(control.on_change, others[0])
    return found


RESULTS = {}


def agrees(view):
    source = snippets.snippet(view)
    if source not in RESULTS:
        RESULTS[source] = snippets.printed(source)
    snippets.check(RESULTS[source], snippets.exported(view), view.reading)
    assert not snippets.missing_from(RESULTS[source], view.reading), view.reading


@pytest.mark.parametrize(("path", "settings"), EVERY_VIEW)
def test_it_prints_the_pages_numbers_whatever_is_chosen(path, settings, small):
    start = partial(views.run, path, **settings | small_models(path, settings, small))
    view = start()
    agrees(view if view.tables else with_files(view))
    if "upload" in {control.kind for control in view.all(Control)}:
        agrees(with_files(start()))
    for name in changes(view):
        changes(changed := start())[name]()
        changed = views.again(changed)
        changed = changed if changed.tables else with_files(changed)
        try:
            if changed.tables or not changed.notices:  # or else it says why there is nothing to show
                agrees(changed)
        except AssertionError as error:
            raise AssertionError(f"After a change of {name}: {error}") from error


@pytest.mark.parametrize(("path", "settings"), EVERY_VIEW)
def test_its_last_line_draws_the_same_view(path, settings, small):
    view = with_files(views.run(path, **settings | small_models(path, settings, small)))
    source = snippets.snippet(view)
    start = source[: source.index("\n", source.index("bv.load"))]
    shown = snippets.run(f"{start}\n{source[source.index(snippets.PICTURE) :]}")
    assert list(shown.tables) == list(view.tables) != []
    for title, table in view.tables.items():
        pd.testing.assert_frame_equal(shown.tables[title], table, atol=1e-5)


@pytest.mark.parametrize(("path", "settings"), EVERY_VIEW)
def test_awkward_text_survives(path, settings, small):
    view = views.run(path, **settings | small_models(path, settings, small))
    boxes = {box.label: box for box in view.all(Control) if box.kind in ("sentence", "text")}
    if not boxes or (path == "data" and settings.get("view") in ("threshold", "influence")):  # those need labels
        return
    for label, box in boxes.items():
        view = views.enter(view, label, AWKWARD + box.value)
    agrees(view)
    found = snippets.strings(snippets.snippet(view))
    for box in boxes.values():  # a box of many sentences is split at its line breaks
        assert AWKWARD + box.value in found or (box.kind == "text" and any('It\'s "odd" \\n' in one for one in found))


@pytest.mark.slow
@pytest.mark.parametrize(("path", "settings"), EVERY_VIEW)
def test_with_the_pages_own_models(path, settings, request):
    view = views.run(path, **settings)
    while download := next((label for label in views.buttons(view) if label.startswith("Download it")), None):
        view = views.click(view, download)
    view = view if view.tables else with_files(view)
    for name in snippets.strings(snippets.snippet(view)):
        if name.endswith(".conllu") and not Path(name).exists():  # the page ships the scores of a public treebank
            Path(name).write_bytes(next(request.getfixturevalue("shared_data").rglob(name)).read_bytes())
    agrees(view)


LABELS = pd.DataFrame({"label": ["good", "bad"], "probability": [0.75, 0.25]})
PAGE = {"Labels": LABELS, "Heads": pd.DataFrame({"head": [2, 1], "fall": [0.5, 0.125]})}


@pytest.mark.parametrize(
    "values",
    [
        [],
        ["good"],
        [LABELS.assign(probability=[0.76, 0.24])],
        [LABELS.assign(label=["bad", "good"])],
        [LABELS[:1]],
        [LABELS[["label"]]],
        [PAGE["Heads"]],
        [LABELS, torch.tensor([0.5, 0.25])],
        [LABELS, 0.6],
        [LABELS, "It is 0.61."],
    ],
)
def test_the_check_refuses_other_numbers_and_too_few(values):
    snippets.check([LABELS[::-1].reset_index(drop=True), torch.tensor([[0.125, 0.5]]), 0.75, "75.0%"], PAGE)
    with pytest.raises(AssertionError):
        snippets.check(values, PAGE)
