"""Retake the README's pictures from the running product: `.venv/bin/python -m scripts.screenshots`."""

import io
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.driving import Visitor, launch_browser, running_app

IMAGES = Path(__file__).parents[1] / "docs" / "images"
STILLS = {
    "model": {},
    "layer": {},
    "pretrain": {"run": "toy"},
    "atlas": {"view": "syntax"},
    "what-matters": {"off": "12-8,4-8,10-4"},
}


def picture(user: Visitor) -> Image.Image:
    user.settle().page.mouse.move(900, 2)
    user.page.wait_for_timeout(300)
    return Image.open(io.BytesIO(user.page.screenshot())).convert("RGB")


def animation(user: Visitor) -> None:
    """The link from "it" moves with the last word; then a walk through the heads; then one link ranks them all."""
    user.open().click("Skip")
    user.expect_drawn("13:9:11")
    frames = [(picture(user), 2200)]
    user.click("“it” was full")
    frames.append((picture(user), 2200))
    user.viewer.focus()
    for key in ("ArrowUp", "ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown", "ArrowDown"):
        user.page.keyboard.press(key)
        frames.append((picture(user), 500))
    user.viewer.get_by_role("button", name="jug", exact=True).click()
    frames.append((picture(user), 2600))
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame, _ in frames)
    first.save(IMAGES / "attention.gif", save_all=True, append_images=rest, duration=[ms for _, ms in frames], loop=0)


def main() -> None:
    with running_app() as url, sync_playwright() as playwright:
        user = Visitor(launch_browser(playwright).new_page(viewport={"width": 1280, "height": 720}), url)
        animation(user)
        for path, settings in STILLS.items():
            user.open(f"/{path}", **settings).page.wait_for_timeout(4000)  # the charts draw after the page has run
            picture(user).save(IMAGES / f"{path}.png", optimize=True)


if __name__ == "__main__":
    main()
