import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driving import Visitor, launch_browser, running_app


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        try:
            browser = launch_browser(playwright)
        except RuntimeError as error:
            pytest.fail(str(error), pytrace=False)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def app(base, tiny, headless):
    """One server for all tests that need none of their own, with these models in the cache."""
    with running_app("--device", "cpu") as url:
        yield url


@pytest.fixture
def visit(browser):
    """Makes visitors, each a new browser. None may have seen an exception or asked another host for anything."""
    visitors = []

    def new(url, width=1280, height=720, **options):
        visitors.append(Visitor(browser.new_page(viewport={"width": width, "height": height}, **options), url))
        return visitors[-1]

    yield new
    faults = [fault for visitor in visitors for fault in visitor.faults()]
    for visitor in visitors:
        visitor.page.close()
    assert not faults


@pytest.fixture(scope="session")
def tab(browser):
    """A new tab takes seconds to compile Streamlit and Plotly, so most tests take turns in this one."""
    return browser.new_page()


@pytest.fixture
def user(tab, app):
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    yield (visitor := Visitor(tab, app))
    faults = visitor.faults()
    visitor.leave()
    assert not faults
