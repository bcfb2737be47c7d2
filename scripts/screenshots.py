"""Retake the README's pictures from the running product: `.venv/bin/python -m scripts.screenshots`."""

import io
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CIRCUIT_MODEL
from tests.browser.driving import Visitor, launch_browser, running_app

IMAGES = Path(__file__).parents[1] / "docs" / "images"
STILLS: dict[str, tuple[str, dict[str, object]]] = {
    "attention": ("", {"layer": 9, "head": 11}),
    "pretrain": ("pretrain", {"run": "toy"}),
    "data": ("data", {}),
    "what-matters": ("what-matters", {"model": CIRCUIT_MODEL, "view": "patching"}),
}


def picture(user: Visitor) -> Image.Image:
    user.settle().page.mouse.move(900, 2)
    user.page.wait_for_timeout(700)
    return Image.open(io.BytesIO(user.page.screenshot())).convert("RGB")


def animation(user: Visitor) -> None:
    """The whole picture, then each stage of the play, then the answer without its strongest link."""
    whole = user.open("/model").page.get_by_test_id("whole-model")
    user.page.get_by_role("button", name="Cut it").wait_for()
    frames, last = [(picture(user), 1800)], whole.get_attribute("data-stage")
    while len(frames) == 1 or whole.get_attribute("data-stage") != last:
        whole.locator("#on").click()
        frames.append((picture(user), 650))
    user.click("Cut it")
    frames.append((picture(user), 3000))
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame, _ in frames)
    first.save(IMAGES / "model.gif", save_all=True, append_images=rest, duration=[ms for _, ms in frames], loop=0)


def main() -> None:
    bv.load(CIRCUIT_MODEL)  # a link downloads nothing
    with running_app() as url, sync_playwright() as playwright:
        user = Visitor(launch_browser(playwright).new_page(viewport={"width": 1280, "height": 720}), url)
        animation(user)
        user.open().click("Skip")  # the tour
        for name, (path, settings) in STILLS.items():
            user.open(f"/{path}", **settings).page.wait_for_timeout(4000)  # the charts draw after the page has run
            picture(user).save(IMAGES / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
