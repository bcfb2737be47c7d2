"""Retake the manual's pictures from the running app: `python -m scripts.screenshots [NAME ...]`."""

import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from pathlib import Path

import nbformat
from PIL import Image
from playwright.sync_api import sync_playwright

import bertviz_core as bv
from bertviz_core.analysis.examples import THIRSTY
from bertviz_core.checkpoints.catalogue import CIRCUIT_MODEL, NER_MODEL
from bertviz_core.checkpoints.home import EXAMPLE_MISLABELLED
from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import EXERCISES
from bertviz_core.export.site.folder import SiteFolder
from bertviz_core.export.site.frame import shared_files
from bertviz_core.export.site.lessons import CoursePages
from bertviz_core.export.site.states import Course
from bertviz_core.server.host import APP_FOLDER
from bertviz_core.text.reviews import EXAMPLE_FILE
from bertviz_core.ui.course import LESSONS
from tests import sites
from tests.browser import jupyterlab, live_site
from tests.browser.driving import Visitor, launch_browser, running_app

IMAGES = APP_FOLDER / "docs" / "images"
CLASSROOM = ("--classroom", "--address", "127.0.0.1", "--class-code", "K7M2QX9D")
MODELS = (CIRCUIT_MODEL, NER_MODEL, "distilgpt2", "all-MiniLM-L6-v2")  # besides the default; a class downloads none


def screenshot(user: Visitor, wait_ms: int = 2500) -> Image.Image:
    """With a palette of 256 colours. The wait is for charts, which are drawn after the page has run."""
    user.page.mouse.move(900, 2)
    user.page.wait_for_timeout(wait_ms)
    return Image.open(io.BytesIO(user.page.screenshot())).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)


def whole_model(user: Visitor) -> None:
    """Also saves the README's animation: the whole picture, each stage of the play, and then the cut."""
    picture = user.open("/model").page.get_by_test_id("whole-model")
    user.page.get_by_role("button", name="Cut it").wait_for()
    frames, last = [(screenshot(user), 1800)], picture.get_attribute("data-stage")
    while len(frames) == 1 or picture.get_attribute("data-stage") != last:
        picture.locator("#on").click()
        frames.append((screenshot(user.settle(), 5000), 3000))
    frames.append((screenshot(user.click("Cut it").settle()), 3000))
    first, *rest = (frame for frame, _ in frames)
    first.save(IMAGES / "model.gif", save_all=True, append_images=rest, duration=[ms for _, ms in frames], loop=0)


def export_menu(user: Visitor) -> None:
    user.open("/fill-mask").page.locator(".export summary").click()


@contextmanager
def own_model(user: Visitor) -> Iterator[None]:
    """A class's server opens no folder, so this needs its own."""
    with running_app() as url:
        owner = Visitor(user.page, url).open("/tokens")
        owner.pick_model("Another id or folder")
        owner.page.get_by_label("Hub id or folder", exact=True).fill("path/to/my-model")
        owner.page.get_by_text("Open", exact=True).scroll_into_view_if_needed()
        yield


def pasted_rows(user: Visitor) -> None:
    box = user.open("/finetune", part="train", data="own").page.get_by_label("Or paste them", exact=True)
    box.fill("\n".join(EXAMPLE_FILE.read_text("utf-8").splitlines()[:61]))
    box.blur()
    user.expect_reading("Read 60 rows")
    user.settle().main.get_by_test_id("stFileUploader").evaluate("box => box.scrollIntoView({block: 'center'})")
    user.main.evaluate("main => main.scrollBy(0, 200)")


def ticked_training_rows(user: Visitor, page: int = 1, rows: int = 10) -> None:
    user.open("/data", tuned=EXAMPLE_MISLABELLED, view="influence", page=page).expect_reading("push the model")
    for box in user.settle().main.locator(".towards .tick input").all()[:rows]:
        box.check()
    user.main.evaluate("main => main.scrollTo(0, 0)")


def corrected_training_rows(user: Visitor) -> None:
    """The example's sixteen wrong labels come first."""
    for page, rows in ((1, 10), (2, 6)):
        ticked_training_rows(user, page, rows)
        user.click("Relabel as positive").main.locator(".towards .changed").first.wait_for()
    user.settle().click("Review and train again").expect_reading("16 rows relabelled")


def trained_again(user: Visitor) -> None:
    corrected_training_rows(user)
    user.settle().click("Train again").expect_reading("Model B fixes")
    user.settle().main.evaluate("main => main.scrollTo(0, 0)")


def demo_deck(user: Visitor) -> Visitor:
    user.open("/deck").page.get_by_role("button", name=re.compile("Copy the demo")).click()
    return user.settle()


def notebook(user: Visitor) -> None:
    trace = bv.load().trace(THIRSTY.text)
    user.page.goto("about:blank")
    user.page.set_content(trace.show(layer=9, head=11, token=trace.tokens.index("it"))._repr_html_())


@contextmanager
def site(user: Visitor) -> Iterator[None]:
    """The sidebar lists every lesson, but only the first view and what it leads to are computed."""
    course = Course([*LESSONS.values()])
    del course.waiting[1:]
    with tempfile.TemporaryDirectory() as folder, sites.file_server(Path(folder)) as host:
        SiteFolder(Path(folder)).write(chain(shared_files(), CoursePages(course, {}).files()))
        user.page.goto(f"{host}/")
        yield


@contextmanager
def live(user: Visitor) -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as folder,
        live_site.file_server(live_site.write_live(bv.load(device="cpu"), Path(folder))) as server,
    ):
        user.page.goto(f"{server.url}/live.html")
        live_site.load_model(user.page)
        live_site.enter(user.page, "The owl left the barn because it was [MASK].")
        yield


@contextmanager
def in_jupyterlab(user: Visitor) -> Iterator[None]:
    notebook = nbformat.read(jupyterlab.EXAMPLE, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        jupyterlab.execute(notebook, Path(folder))
        with jupyterlab.running_lab(Path(folder)) as address:
            user.page.goto(address)
            jupyterlab.cell_frame(user.page, 3).locator("[data-plotted]").wait_for()
            user.page.evaluate("jupyterapp.shell.collapseLeft()")
            jupyterlab.cell_frame(user.page, 3)
            yield


@contextmanager
def exercise_with_a_bug(user: Visitor) -> Iterator[None]:
    """A class's server runs no student's code, so this needs its own."""
    with tempfile.TemporaryDirectory() as folder:
        code = EXERCISES["attention"].solution.replace("softmax(dim=-1)", "softmax(dim=-2)")
        (path := Path(folder) / starter.SCRIPT).write_text(starter.script() + code, "utf-8")
        with running_app("--watch", str(path)) as url:
            Visitor(user.page, url).open("/build").expect_reading("Yours differs")
            yield


SCENES: dict[str, Callable[[Visitor], object]] = {
    "whole-model": whole_model,
    "architecture": lambda user: user.open("/model", view="architecture"),
    "context": lambda user: user.open("/context"),
    "attention": lambda user: user.open("/"),
    "models": own_model,
    "export": export_menu,
    "tokens": lambda user: user.open("/tokens"),
    "neurons": lambda user: user.open("/neurons"),
    "writing": lambda user: user.open("/write", step=3),
    "twins": lambda user: user.open("/write", view="chat"),
    "causes": lambda user: user.open("/write", view="causes", words="1,2", sentence=3),
    "pretrain": lambda user: user.open("/pretrain", ending="true"),
    "files": pasted_rows,
    "data": lambda user: user.open("/data"),
    "tagger": lambda user: user.open("/data", tuned=NER_MODEL, chosen="wrong type"),
    "threshold": lambda user: user.open("/data", view="threshold"),
    "loop-mistakes": lambda user: user.open("/data", tuned=EXAMPLE_MISLABELLED),
    "loop-influence": ticked_training_rows,
    "loop-corrections": corrected_training_rows,
    "loop-two-models": trained_again,
    "tasks": lambda user: user.open("/tasks", task="similar"),
    "words": lambda user: user.open("/what-matters", view="words"),
    "atlas": lambda user: user.open("/atlas"),
    "what-matters": lambda user: user.open("/what-matters", model=CIRCUIT_MODEL, view="patching"),
    "join": lambda user: user.open("/model").click("Join").settle(),
    "decks": demo_deck,
    "teaching": lambda user: demo_deck(user).click("Present").settle(),
    "site": site,
    "live": live,
    "build": exercise_with_a_bug,
    "notebook": notebook,
    "jupyterlab": in_jupyterlab,
}


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in SCENES]:
        sys.exit(f"There is no picture {unknown[0]}. Choose among {', '.join(SCENES)}.")
    for model in MODELS:
        bv.load(model)
    with (
        tempfile.TemporaryDirectory() as home,
        running_app(*CLASSROOM, env=os.environ | {"BERT_EXPLORER_HOME": home}) as url,
        sync_playwright() as playwright,
    ):
        page = launch_browser(playwright).new_page(viewport={"width": 1280, "height": 720}, color_scheme="light")
        page.goto(re.findall(r"http\S+token=\S+", url.log.read_text("utf-8"))[0])  # the teacher's private link
        user = Visitor(page, url)
        user.open().click("Skip")  # the tour
        for name in names:
            shutil.rmtree(Path(home) / "corrections", ignore_errors=True)  # each scene starts from the original rows
            scene = SCENES[name](user)
            with scene if isinstance(scene, AbstractContextManager) else nullcontext():
                screenshot(user).save(IMAGES / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SCENES))
