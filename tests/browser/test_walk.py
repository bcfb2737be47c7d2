"""From page to page by the sidebar, as a learner goes."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_random_walks import steady_screen

MINE = "Owls hunt at night."


@pytest.mark.quick
def test_the_sentence_stays_in_its_box_from_lesson_to_lesson(user):
    user.open(model="bert-tiny").type(MINE)
    user.expect_query(text=MINE)
    for title, question in (("Tokens", "become numbers"), ("Positions", "word order"), ("Masking", "hiding words")):
        expect(user.settle().go_to(title).main.locator("h1")).to_contain_text(question)
        expect(user.settle().page.get_by_label("Sentence", exact=True)).to_have_value(MINE)
    user.expect_query(text=MINE)


def test_one_click_brings_back_the_sentence_that_an_experiment_replaced(user):
    user.open("/tokens", model="bert-tiny").type(MINE)
    user.expect_query(text=MINE)
    user.settle().click("Back to the example")
    expect(box := user.page.get_by_label("Sentence", exact=True)).not_to_have_value(MINE)
    user.settle().click("↶ Mine")
    expect(box).to_have_value(MINE)


def test_a_training_page_waits_as_it_was_left(user):
    user.open("/finetune", model="bert-tiny", data="own").go_to("Tokens")
    user.expect_query(data=None)
    user.go_to("Fine-tune").expect_query(data="own")


def entries(user):
    return user.page.evaluate("navigation.currentEntry.index")


@pytest.mark.quick
@pytest.mark.parametrize("link", ["Next: Next sentence", "11 Copy task"])
def test_a_change_of_page_is_one_step_and_its_link_holds_what_was_just_typed(visit, app, link):
    user = visit(app)  # a browser keeps 50 steps, so the tab that tests share would not count on
    user.open("/masking", model="toy", text="Owls hunt", view="fates")
    before, box = entries(user), user.page.get_by_label("Sentence", exact=True)
    assert "text=Owls+hunt" in user.page.get_by_role("link", name=link).get_attribute("href")
    user.click(link).settle().expect_query(text="Owls hunt", model="toy", view=None)
    assert entries(user) == before + 1
    user.page.go_back()
    user.settle().expect_query(text="Owls hunt", view="fates")
    expect(box).to_have_value("Owls hunt")

    box.fill("Mice hide")
    assert "text=Mice+hide" in user.page.get_by_role("link", name=link).get_attribute("href")
    user.click(link).settle().expect_query(text="Mice hide")
    user.page.go_back()
    expect(box).to_have_value("Mice hide")


def test_two_quick_backs_and_a_text_too_long_for_a_link(user):
    user.open("/tokens", model="bert-tiny").type(long := "今天 " * 3000)
    user.expect_alert("kept for this browser")
    user.settle().go_to("Positions").go_to("Masking").go_to("Head atlas")
    user.page.evaluate("history.back(); setTimeout(() => history.go(-2), 30)")
    expect(user.main.locator("h1")).to_contain_text("become numbers")
    user.settle().page.reload()
    expect(user.page.get_by_label("Sentence", exact=True)).to_have_value(long)


def test_the_first_page_down_turns_the_page(user):
    user.page.goto(f"{user.url}/layer?model=toy&view=masks&present=true")
    user.main.locator("h1").wait_for()
    user.page.keyboard.press("PageDown")
    expect(user.main.locator("h1")).to_contain_text("Where does each word look?")


def test_on_a_phone(visit, app):
    user = visit(app, 390, 700, has_touch=True, is_mobile=True).open("/tokens", model="toy", view="neighbours")
    box = user.page.get_by_label("Sentence", exact=True)
    height = box.bounding_box()["height"]
    box.fill("i like playing cricket . " * 8)
    assert box.bounding_box()["height"] > 1.8 * height
    box.press("Enter")

    (chart := user.settle().main.locator(".js-plotly-plot").first).scroll_into_view_if_needed()
    top, ticks, place = user.main.evaluate("node => node.scrollTop"), chart.locator(".xtick"), chart.bounding_box()
    labels, finger = ticks.all_text_contents(), user.page.context.new_cdp_session(user.page)
    for kind, down in (("Start", 200), *(("Move", y) for y in range(180, 40, -20)), ("End", None)):
        points = [{"x": 300 - (200 - down) / 4, "y": place["y"] + down}] if down else []
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    user.page.wait_for_function("top => document.querySelector('[data-testid=stMain]').scrollTop > top", arg=top)
    assert ticks.all_text_contents() == labels

    user.page.get_by_test_id("stExpandSidebarButton").click()
    expect(user.go_to("Positions").page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")


def test_a_lesson_that_is_done_gets_a_tick_in_this_browser_alone(visit, app):
    def tick(user):
        link = user.page.get_by_test_id("stSidebarNavLink").filter(has_text="Tokens")
        return link.evaluate("link => getComputedStyle(link, '::after').content")

    user = visit(app).open("/tokens", model="bert-tiny")
    for number in range(3):
        assert tick(user) == "none"
        for choice in user.main.locator(f'[data-name="check_{number}"] button').all():
            choice.click()
            expect(reason := user.settle().main.locator("p.feedback").nth(number)).to_be_visible()
            if "Right" in reason.inner_text():
                break
    assert "✓" in tick(user.open("/glossary"))
    assert tick(visit(app).open("/glossary")) == "none"


def test_the_glossary_leads_to_a_terms_view_and_a_tap_explains_it(visit, app):
    user = visit(app, 390, 700, has_touch=True).open("/glossary", model="bert-tiny", find="epoch")
    user.main.get_by_role("link", name="See it: Masking").first.tap()
    user.settle().expect_query(view="epochs", model="bert-tiny")
    user.main.locator("dfn", has_text="epoch").first.tap()
    expect(user.page.get_by_role("tooltip")).to_contain_text("One pass through all the training text")


def test_mine_outlasts_a_reload_and_stays_out_of_the_link(user):
    user.open("/model", model="bert-tiny").type(MINE)
    user.settle().click("Its heads").settle().page.reload()
    expect(box := user.page.get_by_label("Sentence", exact=True)).to_have_value(re.compile(r"\[MASK]"))
    expect(user.settle().page.get_by_role("button", name="↶ Mine")).to_be_visible()
    user.go_to("Tokens").expect_query(text=MINE)
    user.click("Back to the example").settle().page.reload()
    expect(user.settle().page.get_by_role("button", name="↶ Mine")).to_be_visible()
    assert "Owls" not in user.page.url
    user.click("↶ Mine")
    expect(box).to_have_value(MINE)


@pytest.mark.parametrize(("path", "menu"), [("/model", "The word to hide"), ("/masking", "The token to hide")])
def test_a_menu_names_the_word_of_the_sentence_that_is_there_now(user, path, menu):
    user.open(path, model="bert-tiny")
    for word in ("elephant", "doctor"):
        user.type(f"The {word} ate my hat.")
        user.settle()
        expect(user.main.get_by_role("combobox", name=menu)).to_have_value(re.compile(word))


def test_either_of_two_equal_words_can_be_chosen_in_a_menu(user):
    user.open("/model", model="bert-tiny", text="the owl saw the mouse")
    for label, word in (("the", "1"), ("the (2)", "4")):
        user.main.get_by_role("combobox", name="The word to hide").click()
        user.page.get_by_role("option", name=label, exact=True).click()
        user.settle().expect_query(hide=word)


INK = """() => {
  const hosts = [...document.querySelectorAll("[data-testid=stMain] [data-testid^=stBidiComponent]")];
  const inside = hosts.flatMap((host) => [...(host.shadowRoot?.querySelectorAll("*") ?? [])]);
  const charts = [...document.querySelectorAll(".js-plotly-plot text")];
  return [...inside, ...charts].map(getComputedStyle).map((look) => [look.color, look.fill, look.backgroundColor]);
}"""


@pytest.mark.parametrize("path", ["/data", "/model", "/fill-mask"])
def test_a_change_of_theme_gives_at_once_the_colours_that_a_fresh_page_has(visit, app, path):
    model = {} if path == "/data" else {"model": "bert-tiny"}
    user, fresh = (visit(app, color_scheme=scheme).open(path, **model) for scheme in ("light", "dark"))
    assert steady_screen(user) == steady_screen(fresh)
    dark = fresh.page.evaluate(INK)
    assert user.page.evaluate(INK) != dark
    user.page.get_by_test_id("stMainMenuButton").click()
    user.page.get_by_role("menuitemradio", name="Dark").click()
    user.page.wait_for_function(f"dark => JSON.stringify(({INK})()) === JSON.stringify(dark)", arg=dark)


def test_next_keeps_a_lessons_picks_and_the_sidebar_opens_only_the_group_in_use(user):
    def open_groups():
        return user.page.locator("nav details[open] > summary")

    user.open("/tokens", model="toy", checked="-3-")
    expect(user.main.locator("p.intro")).to_contain_text("Lesson 2 · 6 min")
    user.page.get_by_label("Sentence", exact=True).fill("i like chess")
    user.click("Next: Embeddings").settle().expect_query(view="vectors", checked="-3-", text="i like chess")
    user.click("Neighbours").settle().expect_query(view="neighbours", checked="-3-", text="i like chess")
    expect(open_groups()).to_have_text(["Course"])
    user.open_group_of("Head atlas").type("i like cricket")  # which draws the sidebar again
    expect(user.settle().page.get_by_role("link", name="Head atlas")).to_have_attribute("href", re.compile("cricket"))
    expect(open_groups()).to_have_text(["Course", "Investigate"])
    user.go_to("Head atlas")
    expect(open_groups()).to_have_text(["Investigate"])
