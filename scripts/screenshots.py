"""Retake the README's picture from the running product: `.venv/bin/python -m scripts.screenshots`."""

from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser.driving import Visitor, launch_browser, running_app

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    with running_app() as url, sync_playwright() as playwright:
        page = launch_browser(playwright).new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
        Visitor(page, url).open().expect_drawn("13:9:11")
        page.screenshot(path=IMAGES / "attention.png")


if __name__ == "__main__":
    main()
