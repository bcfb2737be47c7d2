"""Every page by keyboard, on a phone, and through axe-core."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from bertviz_core.ui.registry import ROUTES
from tests import oracle

OURS = '[data-testid^="stBidiComponent"], [data-testid="stHtml"], [data-testid="stPlotlyChart"]'
PATHS = [pytest.param(path, marks=[pytest.mark.quick] * (not path)) for path in ROUTES]


def serious_faults(page, within=None):
    page.wait_for_timeout(1000)  # colours fade in
    found = Axe().run(page, within, {"resultTypes": ["violations"]}).response["violations"]
    serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
    return [(fault["id"], node["html"][:150]) for fault in serious for node in fault["nodes"][:3]]


@pytest.mark.quick
def test_the_viewer_has_a_text_alternative_and_a_table(user):
    weights = oracle.attention(oracle.TINY, "Owls hunt.")[1]
    user.open(model="bert-tiny", text="Owls hunt.", layer=1, head=2, token=1)
    expect(user.viewer.get_by_role("img", name="as a matrix. In layer 1, head 2")).to_be_visible()
    user.viewer.get_by_role("button", name="Table").press("Enter")
    row = user.viewer.get_by_role("row").filter(has=user.page.get_by_role("rowheader", name="owls"))
    expect(row.get_by_role("cell")).to_have_text([f"{weight:.3f}" for weight in weights[0, 1, 1]])
    user.page.keyboard.press("ArrowDown")
    expect(row.get_by_role("cell")).to_have_text([f"{weight:.3f}" for weight in weights[1, 1, 1]])


@pytest.mark.parametrize("path", PATHS)
def test_a_page_has_no_serious_fault_and_fits_a_phone(user, path):
    for scheme, width in (("light", 1280), ("dark", 390)):
        user.page.emulate_media(color_scheme=scheme)
        user.page.set_viewport_size({"width": width, "height": 800})
        user.open(f"/{path}")
        assert not serious_faults(user.page, OURS)
        assert user.main.evaluate("node => node.scrollWidth <= node.clientWidth")


def test_a_chart_that_scrolls_on_a_phone_takes_the_focus(user):
    user.page.set_viewport_size({"width": 390, "height": 800})
    expect(user.open("/layer", model="bert-tiny").main.locator(".st-key-wide_scores")).to_have_attribute(
        "tabindex", "0"
    )


def test_the_grid_of_heads_works_by_keyboard(user):
    user.open("/what-matters", model="bert-tiny").page.get_by_role("button", name="Layer 1, head 1:").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        user.page.keyboard.press(key)
    user.expect_query(off="2-2")


# Controls that Tab has not reached. Of a group it need reach only one: the arrow keys move from there.
MISSED = """root => {
  const all = (node) => [...node.querySelectorAll("*")].flatMap((one) => [one, ...all(one.shadowRoot ?? new Image())]);
  const group = (one) => one.closest("[role=application], [data-testid=stNumberInput]")?.parentNode
    ?? one.closest("[role=group], [role=radiogroup], [role=toolbar]") ?? one.parentNode;
  return all(root)
    .filter((one) => one.matches("a[href], button, input, select, textarea, summary") && !one.disabled)
    .filter((one) => one.checkVisibility({ visibilityProperty: true }) && !all(group(one)).some((it) => it.reached))
    .map((one) => one.getAttribute("aria-label") ?? one.outerHTML.slice(0, 120));
}"""


@pytest.mark.parametrize("route", ROUTES.values(), ids=lambda route: route.title)
def test_tab_reaches_every_control_and_leaves_the_page(user, route):
    user.open(f"/{route.path}").page.wait_for_timeout(1500)
    user.page.evaluate("addEventListener('keyup', (event) => (event.composedPath()[0].reached = true), true)")
    user.main.focus()
    for _ in range(400):
        user.page.keyboard.press("Tab")
        if not user.main.evaluate("node => node.contains(document.activeElement)"):
            break
    else:
        pytest.fail("the focus is trapped")
    assert not (missed := user.main.evaluate(MISSED)), missed
