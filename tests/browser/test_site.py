"""The static course from a plain file server, under a path prefix."""

import json
import random
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from bertviz_core.export.site import moves, states
from bertviz_core.ui import parts
from bertviz_core.ui.course import LESSONS
from bertviz_core.viewer import assets
from pages.layer import by_hand
from tests import sites, views

SETTLED = 'body[data-settled="true"]'


@pytest.fixture(scope="module")
def course(tmp_path_factory, tiny):
    with pytest.MonkeyPatch.context() as patch:  # fewer states, since each of Writing's takes a second
        patch.setattr(moves, "COARSE_STOPS", 2)
        patch.setattr(states, "MAX_REPEATS", 2)
        return sites.build_course(tmp_path_factory.mktemp("host") / "course")


@pytest.fixture(scope="module")
def host(course):
    with sites.file_server(course) as address:
        yield address


def arrive(visitor, file=""):
    visitor.page.goto(f"{visitor.url}/{file}")
    visitor.page.wait_for_selector(SETTLED)
    return visitor.page


def click(page, target):
    """And wait until the next state is drawn."""
    before = page.url
    (page.get_by_role("link", name=target).first if isinstance(target, str) else target).click()
    page.wait_for_url(lambda url: url != before)
    page.wait_for_selector(SETTLED)


@pytest.mark.quick
def test_it_opens_on_the_whole_model_with_under_a_megabyte_and_a_cut_is_the_apps(visit, tmp_path, tiny):
    with sites.file_server(sites.build_course(tmp_path / "course", ["model"])) as host:
        picture = (page := arrive(visit(host))).get_by_test_id("whole-model")
        expect(picture).to_have_attribute("data-drawn", re.compile(r"\d+:2:0"))
        assert sum(size for _, size in host.sent) < 1_000_000
        assert not [path for path, _ in host.sent if "plotly" in path or "katex" in path]

        app = views.run("model", model="bert-tiny")
        link = "-".join(map(str, app.all(parts.Picture)[0].data["chosen"]))
        click(page, picture.get_by_role("button", name="Cut it"))
        expect(page.locator("p.reading").first).to_have_text(views.run("model", model="bert-tiny", cut=link).reading)
        expect(picture.get_by_role("button", name="Restore it")).to_be_focused()
        page.go_back()
        expect(page.locator("p.reading").first).to_have_text(app.reading)


def test_next_leads_through_every_core_view_on_a_dark_phone_with_no_serious_fault(visit, host):
    page = arrive(visitor := visit(host, 390, 800, color_scheme="dark"))
    host.sent.clear()
    for lesson in LESSONS.values():
        for _ in lesson.core:
            expect(page.locator(".intro .lesson")).to_contain_text(f"Lesson {lesson.number} ")
            expect(page.locator(".st-key-body .chart:not([data-plotted]):visible")).to_have_count(0)
            assert page.locator(".st-key-body :is(.chart, .picture, table):visible").count(), page.url
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, page.url
            found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
            serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
            assert not [(page.url, one["id"], node["html"][:150]) for one in serious for node in one["nodes"][:3]]
            if (following := page.locator(".next a")).get_attribute("href") != "live.html":
                click(page, following)
    expect(page.locator(".next a")).to_have_attribute("href", "live.html")
    assert len([path for path, _ in host.sent if "plotly" in path]) == 1
    assert all(url.startswith((host, "data:", "blob:")) for url in visitor.requests)


@pytest.mark.slow
def test_no_page_has_a_broken_link_an_error_or_an_order_to_type(course):
    pages = {path.name: path.read_text("utf-8") for path in course.glob("*.html")}
    assert len(pages) > sum(len(states.site_views(lesson)) for lesson in LESSONS.values())
    for name, html in pages.items():
        own = {address.partition("#")[0] for address in sites.addresses_in(html) if not address.startswith("https:")}
        assert {address for address in own if not (course / address).is_file()} <= {"live.html"}, name
        assert not sites.text_of(html, "notice error"), name
        assert ">My file</a>" not in html, name
        prose = " ".join(sites.text_of(html, "(?:intro|explanation|caption|reading|notice info)"))
        assert not re.findall(r"\b(?:Type|Paste|Upload|Press Train)\b.{20}", prose), name


def test_controls_keep_the_focus_and_a_second_change_says_what_it_resets(visit, host):
    page = arrive(visit(host), "masking.html")
    first = page.locator("p.reading").first.inner_text()
    page.get_by_role("slider", name="Tokens chosen").press("End")
    expect(page.locator("p.reading").first).not_to_have_text(first)
    expect(page.get_by_role("slider", name="Tokens chosen")).to_be_focused()
    expect(page.locator(".field b").first).to_have_text("100%")
    click(page, "Draw again")
    expect(page.locator(".field b").first).to_have_text("15%")
    expect(page.get_by_role("status")).to_contain_text("reset")
    click(page, "Draw again")
    page.reload()
    expect(page.locator("p.reading").first).to_have_text(
        views.run("masking", model="bert-tiny", view="draw", seed=2).reading
    )


def test_terms_explain_themselves_and_right_answers_leave_a_tick(visit, host):
    page = arrive(visit(host), "tokens.html")
    page.locator("dfn").first.focus()
    expect(page.get_by_role("tooltip")).to_have_text(page.locator("dfn").first.get_attribute("data-meaning"))
    tick = "link => getComputedStyle(link, '::after').content"
    entry = page.locator('.wide a[data-path="tokens"]')
    for check in page.locator(".check").all():
        assert "✓" not in entry.evaluate(tick)
        for button in check.get_by_role("button").all():
            button.click()
            expect(check.locator(".feedback:visible")).to_have_count(1)
            if check.locator(".feedback.right:visible").count():
                break
    click(page, "Glossary")
    page.reload()
    assert "✓" in entry.evaluate(tick)
    click(page, "See it: Tokens")
    expect(page.locator(".feedback.right:visible")).to_have_count(page.locator(".check").count())


def test_the_viewer_and_a_recording_are_alive(visit, host):
    page = arrive(visitor := visit(host), "attention.html")
    tokens, layer, head = visitor.viewer.get_attribute("data-drawn").split(":")
    visitor.viewer.press("ArrowUp" if layer == "2" else "ArrowDown")
    visitor.expect_drawn(f"{tokens}:{3 - int(layer)}:{head}")
    click(page, "Copy task")
    player = page.get_by_test_id("training-player")
    player.get_by_role("button", name="Reset").click()
    expect(player).to_have_attribute("data-step", "0")
    player.get_by_role("button", name=re.compile("play", re.IGNORECASE)).click()
    expect(player).not_to_have_attribute("data-step", "0")


def test_attention_by_hand_computes_in_the_browser_what_python_does(visit, host):
    page = arrive(visit(host), "layer.html")
    page.locator(".handle").first.press("ArrowLeft")
    moved = views.run("layer", view="hand", vectors="0.5,-1,-1,-1,0,1")
    expect(page.locator("p.reading").first).to_have_text(moved.reading)

    draw, cases, expected = random.Random(0), [], []
    for case in range(300):
        step, looker = 5 if case % 2 else 1, case % 3
        points = tuple((draw.randrange(-20, 21, step) / 10, draw.randrange(-20, 21, step) / 10) for _ in range(3))
        attention = by_hand.toy_attention(points)
        cases.append([points, looker])
        expected.append([by_hand.worked_tables(attention, looker), str(by_hand.read_output(attention, looker))])
    script = assets.bundle(by_hand.SCRIPT.with_name("by_hand_sheet.js"))
    compute = f"""([start, cases]) => {{ {script}
      return cases.map(([points, queryIndex]) => {{
        const {{ data: {{ projected, scored, mixed }}, reading }} = recomputed({{ ...start, queryIndex }}, points);
        const sentence = reading.template.replace(/{{(\\w+)}}/g, (_, name) => reading.values[name]);
        return [{{ projected, scored, mixed }}, sentence];
      }});
    }}"""
    assert page.evaluate(compute, json.loads(json.dumps([moved.all(parts.Picture)[0].data, cases]))) == expected


def test_the_course_also_works_as_files(visit, course):
    page = arrive(visit(course.as_uri()), "index.html")
    click(page, "2 Tokens")
    click(page, "Next: Embeddings")
    expect(page.locator("[data-plotted]").first).to_be_visible()
