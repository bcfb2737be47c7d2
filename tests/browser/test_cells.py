"""`bv.show` in a browser: as cells of one page, as a file, and in JupyterLab."""

import nbformat
import pytest
from playwright.sync_api import expect

import bertviz_core as bv
from bertviz_core.ui.registry import ROUTES
from tests import views
from tests.browser import jupyterlab
from tests.browser.driving import PATIENCE

HOSTILE = '<img src="http://example.invalid/a" onerror="window.ran = 1"></script> $a$ and $b$ [MASK]'
LIGHT, DARK = "rgb(255, 255, 255)", "rgb(16, 19, 28)"
ALL_DRAWN = """() => [...document.querySelectorAll("[data-title]")].filter((one) => !one.closest("details:not([open])"))
    .every((one) => one.dataset.plotted || one.firstElementChild?.shadowRoot?.childElementCount > 1)"""


@pytest.fixture
def page(browser):
    """It may have no script error, and may ask no other host for anything."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(str(error)))
    local = ("http://127.0.0.1", "file:", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.mark.quick
def test_cells_stand_side_by_side_follow_the_theme_and_keep_text_as_text(page, tiny):
    cells = [bv.show("", model=tiny, text=HOSTILE, layer=2, head=head) for head in (1, 2)]
    page.set_content("".join(cell._repr_html_() for cell in cells))
    frames = [page.locator("iframe").nth(at).content_frame for at in (0, 1)]
    tokens = len(tiny.trace(HOSTILE).tokens)
    for head, frame in enumerate(frames, 1):
        expect(frame.get_by_test_id("attention-viewer")).to_have_attribute("data-drawn", f"{tokens}:2:{head}")
        expect(frame.locator(".about")).to_contain_text(HOSTILE)
        expect(frame.locator("body")).to_have_css("background-color", LIGHT)
    page.frames[1].wait_for_function("document.body.offsetHeight <= innerHeight")
    page.evaluate("document.body.style.color = 'white'")
    expect(frames[1].locator("body")).to_have_css("background-color", DARK)
    assert not any(frame.evaluate("window.ran") for frame in page.frames)


def test_without_scripts_a_cell_shows_its_reading(browser, tiny):
    shown, page = bv.show("what-matters", model=tiny), browser.new_page(java_script_enabled=False)
    page.set_content(shown._repr_html_())
    expect(page.locator("p")).to_contain_text(str(shown))
    page.close()


@pytest.mark.parametrize("route", ROUTES)
def test_every_page_draws_as_a_file(route, page, tmp_path):
    for settings in views.samples(route)[:2]:
        bv.show(route, **{"model": "bert-tiny"} | settings).save(tmp_path / "view.html")
        page.goto((tmp_path / "view.html").as_uri())
        page.wait_for_function(ALL_DRAWN)
        expect(page.locator("h1")).to_have_text(ROUTES[route].page.question)


def test_the_example_notebook_runs_and_draws_when_it_is_reopened_in_jupyterlab(page, tmp_path):
    notebook = jupyterlab.execute(nbformat.read(jupyterlab.EXAMPLE, as_version=4), tmp_path)
    assert not [
        output for cell in notebook.cells for output in cell.get("outputs", ()) if output.get("name") == "stderr"
    ]
    assert "honestly" in (tmp_path / "shortcuts.html").read_text("utf-8")
    with jupyterlab.running_lab(tmp_path) as address:
        page.goto(address)
        whole_model = jupyterlab.cell_frame(page, 1)
        expect(whole_model.get_by_test_id("whole-model")).to_contain_text("portuguese")
        expect(whole_model.locator("body")).to_have_css("background-color", LIGHT)
        expect(jupyterlab.cell_frame(page, 3).locator("[data-plotted]")).to_be_visible()
        expect(jupyterlab.cell_frame(page, 8).locator(".reading")).to_contain_text("honestly")

        page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
        again = jupyterlab.cell_frame(page, 1)
        expect(again.locator("body")).to_have_css("background-color", DARK)
        expect(again.get_by_test_id("whole-model")).to_contain_text("portuguese")
