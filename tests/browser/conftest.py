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


@pytest.fixture(scope="session")
def profile(browser):
    """Tabs share one, so that Streamlit's and Plotly's scripts are fetched and compiled only once."""
    return browser.new_context()


@pytest.fixture
def visit(browser, profile):
    """Makes visitors. After the test, none may have seen an exception or asked another host for anything."""
    visitors = []

    def new(url, width=1280, height=720, stranger=False, **options):
        page = browser.new_page(**options) if options or stranger else profile.new_page()
        page.set_viewport_size({"width": width, "height": height})
        visitors.append(Visitor(page, url))
        return visitors[-1]

    yield new
    faults = [fault for visitor in visitors for fault in visitor.faults()]
    for visitor in visitors:
        visitor.page.close()
    assert not faults


@pytest.fixture
def user(visit, app):
    return visit(app)
