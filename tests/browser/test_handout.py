"""A handout, opened as a file in a browser whose network is off."""

import re

import pytest
from playwright.sync_api import expect

from bertviz_core.decks.deck import PollQuestion, read_deck
from bertviz_core.decks.deck_store import SHIPPED
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui import registry
from bertviz_core.ui.lecture.presenting import query_of
from tests.browser.driving import PATIENCE
from tests.browser.test_everyone import serious_faults
from tests.handouts import every_view, handout, step
from tests.tiny_families import save_tiny

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>"
# Each figure's title, and whether it is drawn: it has room, and each of its canvases has ink.
FIGURES = """(page) => [...page.querySelectorAll("[data-light][data-title]")].map((holder) => {
  const root = holder.firstElementChild?.shadowRoot;
  const inked = (canvas) => !canvas.offsetWidth ||
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  const drawn = root ? root.children.length > 1 && [...root.querySelectorAll("canvas")].every(inked)
    : holder.dataset.plotted && holder.querySelector(".main-svg :is(.trace, .hm, .sankey)");
  return [holder.dataset.title, Boolean(drawn) && holder.offsetHeight > 15 && holder.offsetWidth > 60];
})"""


@pytest.fixture
def read(browser, tmp_path):
    """Opens a handout. It may make no request, and raise nothing."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1280, "height": 720}), []

    def opened(file, fragment=""):
        (path := tmp_path / "handout.html").write_text(file, encoding="utf-8")
        page, own = context.new_page(), ("data:", "blob:", path.as_uri())
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(path.as_uri() + fragment)
        page.locator("html.ready").wait_for()
        return page

    yield opened
    context.close()
    assert not faults


def shown(page):
    return page.locator(".page:visible")


def turn(page, to, key="PageDown"):
    page.keyboard.press(key)
    expect(shown(page)).to_have_id(f"step-{to}")
    if (fold := shown(page).locator(".answer:not([open]) > summary")).count():
        expect(shown(page).locator(".view")).to_be_hidden()
        fold.click()
    return shown(page)


def drawn_figures(page, section):
    for _ in range(40):
        if all(drawn for _, drawn in section.evaluate(FIGURES)):
            break
        page.wait_for_timeout(100)
    return section.evaluate(FIGURES)


@pytest.mark.quick
def test_pages_turn_and_each_viewer_is_its_own_and_text_stays_text(read, folder):
    MODEL_STORE.open(str(folder)).done.wait()
    first = step("", MARKUP, question=PollQuestion(MARKUP, (MARKUP, "no")), model=folder, text="a b", layer=1, head=1)
    second = step("", model=folder, text=MARKUP, layer=2, head=3)
    page = read(handout(first, second, step("fill-mask", model=folder, text="a [MASK]"), title=MARKUP))
    assert page.title() == page.locator("h1").inner_text() == page.locator("#contents a").first.inner_text() == MARKUP

    viewer = turn(page, 1).get_by_test_id("attention-viewer")
    expect(viewer).to_have_attribute("data-drawn", "4:1:1")
    assert shown(page).locator(".question bdi").all_inner_texts() == [MARKUP, "no"]
    viewer.press("ArrowRight")
    expect(viewer).to_have_attribute("data-drawn", "4:1:2")
    turn(page, 2)
    expect(viewer).to_have_attribute("data-drawn", f"{len(MODEL_STORE.peek(str(folder)).trace(MARKUP).tokens)}:2:3")
    expect(shown(page).locator(".about")).to_contain_text(MARKUP)
    turn(page, 1, "PageUp")
    viewer.press("ArrowDown")
    expect(viewer).to_have_attribute("data-drawn", "4:2:2")

    page.go_back()
    page.get_by_role("button", name="Next").click()
    expect(shown(page).locator(".chart[data-plotted]").first).to_be_visible()
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    assert page.url.endswith("#step-3")
    assert not page.locator("img").count()


def test_its_policy_refuses_even_a_request_that_needs_no_network(browser, tmp_path):
    (path := tmp_path / "handout.html").write_text(handout(step("glossary")), encoding="utf-8")
    with browser.new_context(offline=True) as context:
        (page := context.new_page()).goto(path.as_uri())
        assert page.evaluate("fetch('data:,a').then(() => 'fetched', () => 'refused')") == "refused"


def test_the_pictures_play_and_offer_nothing_that_needs_the_server(read, base, tmp_path):
    save_tiny(writer := tmp_path / "writer", "LlamaForCausalLM")
    MODEL_STORE.open(str(writer)).done.wait()
    writing = step("write", writer=writer, text="Owls hunt", length=4, step=1)
    page = read(handout(step("model"), writing, step("copy-task"), step("layer", view="hand")), "#step-1")
    whole = page.get_by_test_id("whole-model")
    expect(whole).to_have_attribute("data-drawn", re.compile(r"^\d+:12:0$"))
    assert not whole.locator("button").filter(has_text=re.compile("Cut|Restore")).count()
    whole.get_by_role("button", name="Play it through").click()
    expect(whole).to_have_attribute("data-stage", "1")
    expect(shown(page).locator(".st-key-body > .reading")).to_be_hidden()

    player = turn(page, 2).get_by_test_id("writing")
    expect(player).to_have_attribute("data-drawn", "1:4")
    player.locator("tbody tr:not(.written)").first.click()
    player.get_by_role("button", name="Play").click()
    expect(player).to_have_attribute("data-drawn", "4:4")

    player = turn(page, 3).get_by_test_id("training-player")
    last = str(registry.view("copy-task", {}).tables["Training history"].step.max())
    expect(player).to_have_attribute("data-step", last)
    player.get_by_role("button", name="Reset").click()
    expect(player).to_have_attribute("data-step", "0")
    player.get_by_role("button", name=re.compile("play", re.IGNORECASE)).click()
    expect(player).not_to_have_attribute("data-step", "0")
    expect(page.locator("#needs-app")).to_be_empty()

    handle = turn(page, 4).locator(".handle").first
    place = handle.get_attribute("transform")
    handle.press("ArrowLeft")
    expect(shown(page).get_by_test_id("by-hand")).to_have_attribute("data-drawn", "0.5,-1,-1,-1,0,1")
    assert handle.get_attribute("transform") != place
    assert shown(page).locator("math:has(mtable)").count() == 3


def test_the_lab_is_small_suits_a_dark_phone_and_prints_a_sheet_for_each_step(read, base, tiny):
    steps = read_deck((SHIPPED / "lab.json").read_bytes()).steps
    file = handout(*steps)
    assert len(file.encode()) < 15_000_000
    page = read(file)
    page.set_viewport_size({"width": 390, "height": 844})
    tick = page.locator("#step-4 .xtick text").first
    for number in range(1, 5):
        turn(page, number)
    light = tick.evaluate("text => text.style.fill")
    page.emulate_media(color_scheme="dark")
    expect(tick).not_to_have_css("fill", light)
    for number in range(5, len(steps) + 1):
        assert all(drawn for _, drawn in drawn_figures(page, turn(page, number)))
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.reload()
    page.locator("html.ready").wait_for()
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = ({FIGURES})(document.body))")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1 + len(steps)
    printed = page.evaluate("window.printed")
    assert len(printed) > len(steps)
    assert [title for title, drawn in printed if not drawn] == []
    assert all(drawn for _, drawn in drawn_figures(page, shown(page)))


def test_every_figure_of_every_view_is_drawn(read, base, tiny):
    page = read(handout(*(steps := every_view())))
    for number, one in enumerate(steps, 1):
        section = turn(page, number)
        section.locator(".with-figure").evaluate_all("folds => folds.forEach((fold) => fold.open = true)")
        found = drawn_figures(page, section)
        assert [title for title, drawn in found if not drawn] == [], one.title
        expected = {figure.title for figure in registry.view(one.path, query_of(one)).figures}
        assert expected <= {title for title, _ in found}, one.title
        assert not section.locator(".katex-error, .notice.error").count(), one.title


def test_it_has_no_serious_fault_on_a_phone_where_formulas_and_charts_scroll(read, tiny):
    asked = step("layer", question=PollQuestion("Which?", ("crow", "jug"), "choice"), model="bert-tiny")
    page = read(handout(asked, step("layer", view="hand", model="bert-tiny")))
    page.set_viewport_size({"width": 390, "height": 720})
    page.emulate_media(color_scheme="dark")
    for number in (1, 2):
        turn(page, number)
        assert not serious_faults(page)
