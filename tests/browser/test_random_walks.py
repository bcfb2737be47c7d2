"""Seeded walks over all pages, as untidy as people are. After each step the screen must be what its URL shows anew."""

import random
from urllib.parse import parse_qsl, urlsplit

import pytest

from bertviz_core.ui.registry import ROUTES

WORDS = ["the", "owls", "hunt", "i", "like", "cricket", "at", "night", "[MASK]", "zookeeper", "."]
BUTTONS = '.st-key-body :is(.buttons .button, a.button), [data-name="try_this"] .button:not([data-action])'
SCREEN = """() => {
  const all = (selector) => [...document.querySelectorAll(`[data-testid=stMain] :is(${selector})`)];
  const inside = all('[data-testid^=stBidiComponent]').flatMap((host) => [...(host.shadowRoot?.children ?? [])]);
  return {
    title: all("h1").map((one) => one.textContent),
    model: document.querySelector("[data-testid=stSidebar] .caption")?.firstChild.textContent,
    boxes: all("textarea, input:not([type=file])").map((one) => one.type === "checkbox" ? one.checked : one.value),
    chosen: all("[aria-pressed=true]").map((one) => one.textContent),
    readings: all("p.reading").map((one) => one.textContent),
    messages: all(".st-key-body [data-testid=stAlert]").map((one) => one.textContent),
    charts: all(".js-plotly-plot").length,
    drawn: inside.map((one) => one.dataset.drawn).filter(Boolean),
  };
}"""
# After a reload, Plotly is fetched and compiled while the page is already idle.
DRAWN = """() => !document.querySelector(
  "[data-testid=stSkeleton], [data-testid=stPlotlyChart]:not(:has(.js-plotly-plot))"
)"""


def steady_screen(user):
    seen = None
    while seen != (seen := user.settle().page.evaluate(SCREEN)) or not user.page.evaluate(DRAWN):
        user.page.wait_for_function(DRAWN)
    return seen


def some(draw, locator):
    visible = [one for one in locator.all() if one.is_visible() and one.is_enabled()]
    return draw.choice(visible) if visible else None


def step(user, draw):
    """Returns what was done, and the sentence that the URL must now hold, if one was typed."""
    page, place = user.page, user.page.evaluate("navigation.currentEntry.index")
    box, typed = page.get_by_label("Sentence", exact=True), None
    move = draw.choice(
        ["page", "page", "next", "button", "button", "enter", "back", "back", "forward", "reload", "model"]
    )
    if box.count() and (move == "enter" or (move in ("page", "next", "button") and draw.random() < 0.5)):
        box.fill(typed := " ".join(draw.choices(WORDS, k=draw.randint(2, 6))))
    if move in ("page", "next"):
        links = page.get_by_test_id("stSidebarNavLink") if move == "page" else page.get_by_role("link", name="Next: ")
        href, here = (link := some(draw, links)).evaluate("link => link.href"), page.url
        link.click()
        steady_screen(user)
        assert urlsplit(page.url).path == urlsplit(href).path
        assert typed or page.evaluate("navigation.currentEntry.index") == place + (href != here)
        assert dict(parse_qsl(urlsplit(href).query)).get("text") == user.query.get("text")
    elif move == "button" and (button := some(draw, user.main.locator(BUTTONS))):
        move, looks = f"button {button.inner_text()}", button.get_attribute("class")
        keeps_text = "pill" not in looks and button.evaluate("one => !!one.closest('.joined')")
        button.click()
        typed = typed if keeps_text else None
    elif typed:
        box.press("Enter")
    elif move == "back" and place > user.first_entry:
        page.evaluate("history.back()")
    elif move == "forward":
        page.evaluate("history.forward()")
    elif move == "reload":
        page.reload()
    elif move == "model":
        user.pick_model(draw.choice(["Tiny", "Toy"]))
    return move, typed


def walk(user, fresh, seed, steps):
    draw, done = random.Random(seed), []
    user.open(f"/{draw.choice(list(ROUTES))}", model="bert-tiny")
    user.first_entry = user.page.evaluate("navigation.currentEntry.index")
    for _ in range(steps):
        done.append(step(user, draw))
        seen, url = steady_screen(user), user.page.evaluate("location.href")
        assert done[-1][1] in (None, user.query.get("text")), done
        fresh.page.goto(url)
        assert seen == steady_screen(fresh), (url, done)
        assert fresh.page.evaluate("location.href") == url, done


@pytest.mark.parametrize(
    ("seed", "steps"), [pytest.param(0, 8, marks=pytest.mark.quick), *((n, 20) for n in range(1, 4))]
)
def test_a_walk(visit, app, seed, steps):
    user, fresh = (visit(app, reduced_motion="reduce") for _ in range(2))  # or /write would play on by itself
    walk(user, fresh, seed, steps)
