"""What a student on a phone must see without scrolling sideways, and which button leads on."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/layer", {"view": "hand"}),
        ("/layer", {"view": "masks"}),
        ("/neurons", {}),
        ("/write", {"view": "training"}),
        ("/build", {}),
        ("/build", {"exercise": "Bert"}),
    ],
)
def test_formulas_and_the_staircase_fit(user, path, query):
    user.page.set_viewport_size({"width": 390, "height": 800})
    wide = user.open(path, model="bert-tiny", **query).main.locator(".katex-display, .staircase .scroller")
    expect(user.main.locator(".katex-display").first).to_be_visible()
    user.page.evaluate("document.fonts.ready")
    assert max(wide.evaluate_all("all => all.map((one) => one.scrollWidth - one.clientWidth)")) <= 2


def test_the_button_that_stands_out_passes_every_step_of_a_layer(user):
    user.page.set_viewport_size({"width": 390, "height": 800})
    onward = user.open("/layer", model="bert-tiny", step="project").main.locator(".button.primary")
    expect(user.page.get_by_role("link", name="Next: Attention masks (skips 3 steps)")).to_be_visible()
    for label in ("Next step: Add & norm", "Next step: Feed-forward", "Next step: Add & norm", "Next: Attention masks"):
        expect(onward).to_have_text([label])
        onward.click()
    user.expect_query(view="masks")
