"""/join and /remote, as students and a teacher use them."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.server import identity
from bertviz_core.server.room.streams import WATCHER
from tests.browser.driving import Visitor, free_port
from tests.rooms import MARKUP, Client, class_app, present, room_server, until


@pytest.fixture
def url(tmp_path, monkeypatch):
    with room_server(tmp_path, monkeypatch) as url:
        yield url


@pytest.fixture
def phone(browser):
    """Opens a page, in a new browser or beside another tab."""
    visitors = []

    def new(url, path="/join", beside=None, **options):
        context = beside.context if beside else browser.new_context(viewport={"width": 340, "height": 640}, **options)
        visitors.append(Visitor(context.new_page(), url))
        visitors[-1].page.goto(url + path)
        return visitors[-1].page

    yield new
    faults = [fault for visitor in visitors for fault in visitor.faults()]
    for context in {visitor.page.context for visitor in visitors}:
        context.close()
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def set_hidden(page, hidden):
    page.evaluate(
        """(value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


@pytest.mark.quick
def test_a_teacher_runs_questions_and_a_student_answers(url, phone):
    student, remote = phone(url), phone(url, f"/remote?token={identity.token()}")
    expect(student.get_by_role("link", name="Explore the app")).to_have_attribute("href", "./model")
    says(remote, "press Present")
    present(opened=False)
    says(remote, f"Secret {MARKUP}")
    expect(student.get_by_role("button", name="crow")).to_be_disabled()
    remote.keyboard.press("PageDown")
    press(student, "crow")
    press(student, MARKUP)
    says(student, f"Your answer: “{MARKUP}”")
    says(remote, "1 answer")
    assert answer_store().tally(lecture.current_step().rounds[0].id) == {MARKUP: 1}
    expect(student.get_by_role("link")).to_have_count(0)
    answer_store().set_texts(*answer_store().position()[:2], ["The crow drank.", MARKUP])
    expect(student.locator("blockquote")).to_have_text(["The crow drank.", MARKUP])
    answer_store().set_position(answer_store().position()._replace(link="/?layer=2"))
    expect(student.get_by_role("link", name="Open the current view")).to_have_attribute("href", "./?layer=2")

    press(remote, "Close")
    press(remote, "Second round")
    says(student, "Open, round 2")
    expect(student.get_by_role("button", pressed=True)).to_have_count(0)
    for title in ("Which word?", "Make it fail."):
        press(remote, "Skip the question")
        expect(student.locator("blockquote")).to_have_count(0)
        says(remote, title)
    press(remote, "Next Open the question")
    student.get_by_label("Your sentence").fill(MARKUP)
    press(student, "Send")
    press(remote, f"Show “{MARKUP}”")
    press(remote, f"Hide “{MARKUP}”")
    press(remote, f"Run “{MARKUP}”")
    until(lambda: answer_store().position().queued_sentence == MARKUP)
    remote.keyboard.press("PageUp")
    says(student, "Which word?")


def test_the_counts_and_places_on_both_pages_are_the_stores(url, phone, tmp_path):
    student, remote = phone(url), phone(url, f"/remote?token={identity.token()}")
    present(1, opened=False)
    says(student, "You can answer once your teacher opens the question.")
    expect(remote.locator("#place")).to_have_text("Step 2 of 4 · Week 3")
    expect(remote.locator("#count")).to_have_text("")
    for number, words in enumerate([[], ["owl"], ["owl", "jug"] * 600], 1):
        with answer_store().write_transaction():
            lecture.run_command("close")
            lecture.run_command("open")
            for voter, word in enumerate(words):
                answer_store().vote(lecture.current_step().rounds[-1].id, str(voter), word)
        expect(remote.locator("#count")).to_have_text(["0 answers", "1 answer", "1,200 answers"][number - 1])
        expect(student.locator("#state")).to_have_text("Open" if number == 1 else f"Open, round {number}")
    expect(remote.locator("#given li")).to_have_text(["owl0 → 1 → 600Show", "jug0 → 0 → 600Show"])
    student.locator("#text").fill(" 🦉é ")
    expect(student.locator("#length")).to_have_text("2 of 40 characters")
    press(remote, "Next Reveal")
    says(student, "You gave no answer in this round.")
    expect(remote.locator("#does")).to_have_text("Let all through")
    press(remote, "Show “owl”")
    expect(remote.locator("#does")).to_have_text("Show the view")

    lecture.skip(1)
    lecture.run_command("open")
    answer_store().vote(lecture.current_step().rounds[-1].id, "x", "A sentence.")
    expect(remote.locator("#given button")).to_have_text(["Show", "Run"])
    answer_store().set_has_text_box(*answer_store().position()[:2], False)
    expect(remote.locator("#given button")).to_have_text(["Show"])
    lecture.skip(1)
    expect(remote.locator("#following")).to_have_text("None: this is the last.")
    last = answer_store().position()
    lecture.end()
    expect(remote.locator("#decks li")).to_have_text(["Week 34 steps"])
    answer_store().set_position(last)
    next((tmp_path / "decks").iterdir()).write_text("{")
    expect(remote.locator("#trouble")).to_contain_text("cut off or damaged")
    for page in (remote, student):
        expect(page.locator("h1")).not_to_have_text("No lecture is on")


def test_typing_outlasts_every_update(url, phone):
    asked, student = present(2), phone(url)
    (box := student.locator("textarea")).press_sequentially("Half a")
    lecture.run_command("close")
    says(student, "Closed")
    student.keyboard.type(" sentence")
    student.keyboard.press("Enter")
    lecture.skip(-1)
    expect(student.get_by_label("Your word")).to_have_value("")
    lecture.skip(1)
    expect(box).to_have_value("Half a sentence")
    student.reload()
    expect(box).to_have_value("Half a sentence")
    assert answer_store().count(asked) == 0
    lecture.run_command("reopen")
    says(student, "Open")
    box.press("Enter")
    says(student, "Your answer: “Half a sentence”")
    box.fill("a" * 301)
    says(student, "shorten it")
    expect(student.get_by_role("button", name="Change my answer")).to_be_disabled()


def test_an_unsent_answer_is_sent_later_or_said_to_be_lost(url, phone):
    asked, student = present(), phone(url)
    says(student, "Connected")
    student.context.set_offline(True)
    press(student, "crow")
    says(student, "“crow” is not sent yet")
    student.context.set_offline(False)
    says(student, "Your answer: “crow”")

    student.route("**/room/vote", lambda route: route.abort())
    press(student, "jug")
    student.reload()
    says(student, "“jug” is not sent yet")
    lecture.skip(1)
    lecture.run_command("open")
    student.unroute("**/room/vote")
    says(student, "“jug” was not counted")
    assert answer_store().tally(asked) == {"crow": 1}


def test_a_phone_catches_up_after_sleep_and_without_a_stream(url, phone):
    student = phone(url)
    says(student, "Connected")
    set_hidden(student, True)
    until(lambda: WATCHER.streams == 0)
    present()
    set_hidden(student, False)
    says(student, "Where will it look?")
    student.route("**/events", lambda route: route.abort())
    student.reload()
    says(student, "Where will it look?")
    lecture.skip(3)
    says(student, "No question just now")


def test_many_tabs_have_one_answer_and_leave_connections_free(url, phone):
    asked, tabs = present(), [phone(url)]
    for _ in range(7):
        says(tabs[-1], "Connected")
        tabs.append(phone(url, beside=tabs[0]))
    press(tabs[0], "crow")
    says(tabs[7], "Your answer: “crow”")
    press(tabs[7], "jug")
    says(tabs[3], "Your answer: “jug”")
    assert answer_store().tally(asked) == {"jug": 1}
    until(lambda: WATCHER.streams == 1)


def test_the_remotes_rows_stay_in_place_and_a_failed_order_is_dropped(url, phone):
    asked, remote, one = present(1), phone(url, f"/remote?token={identity.token()}"), Client(url)
    one.vote(asked, "first")
    says(remote, "first")
    for each in (one, Client(url)):
        each.vote(asked, "second")
    expect(remote.get_by_role("listitem")).to_have_text(["first0Show", "second2Show"])
    remote.context.set_offline(True)
    remote.keyboard.press("PageDown")
    says(remote, "The server did not answer")
    remote.context.set_offline(False)
    press(remote, "Close")
    says(remote, "Closed")
    assert lecture.current_step().state == "closed"


def test_another_origins_page_cannot_vote_or_command(url, phone, tmp_path, monkeypatch):
    """It is on another port of the same host, so the browser does send our cookies."""
    asked, page = present(), phone(url, f"/join?token={identity.token()}")
    says(page, "Connected")
    with room_server(tmp_path, monkeypatch) as other:
        (foreign := page.context.new_page()).goto(f"{other}/nothing")
        for path, body in (("vote", {"round": asked, "answer": "crow"}), ("command", {"do": "next"})):
            for mode in ("cors", "no-cors"):
                with foreign.expect_request(f"{url}/room/{path}"):
                    foreign.evaluate(
                        """([url, body, mode]) => fetch(url, {
                          method: "POST", mode, credentials: "include", body: JSON.stringify(body),
                          headers: { "Content-Type": "application/json" },
                        }).then(() => {}, () => {})""",
                        [f"{url}/room/{path}", body, mode],
                    )
        assert (answer_store().count(asked), lecture.current_step().state) == (0, "open")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_state_passes_axe_and_fits_a_phone(url, phone, scheme):
    def check(*pages):
        for page in pages:
            found = Axe().run(page).response["violations"]
            assert not [(each["id"], [node["html"] for node in each["nodes"]]) for each in found]
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    paths = ("/join", f"/remote?token={identity.token()}", "/remote")
    student, remote, refused = (phone(url, path, color_scheme=scheme) for path in paths)
    says(student, "No lecture is on")
    says(refused, "private link")
    check(student, remote, refused)
    present()
    press(student, "crow")
    says(remote, "1 answer")
    check(student, remote)
    present(2)
    student.get_by_label("Your sentence").fill("w" * 300)
    press(student, "Send")
    press(remote, f"Show “{'w' * 300}”")
    student.context.set_offline(True)
    press(student, "Change my answer")
    says(student, "is not sent yet")
    check(student, remote)


def test_the_remote_shows_the_typed_answers_before_next_lets_them_through(url, phone):
    remote = phone(url, f"/remote?token={identity.token()}")
    answer_store().vote(present(1), "a phone", "gruel")
    remote.set_viewport_size({"width": 340, "height": 480})
    expect(show := remote.get_by_role("button", name="Show “gruel”")).to_be_attached()
    lecture.run_command("reveal")
    says(remote, "Let all through")
    assert 0 < show.bounding_box()["y"] < remote.locator("#turning").bounding_box()["y"] - 30


def test_a_phone_outlasts_a_restart_under_a_prefix(phone, tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    asked, port = present(), free_port()
    with class_app(tmp_path, port=port) as url:
        press(student := phone(f"{url}/bert", "/join/"), "crow")
        says(student, "Your answer: “crow”")
    says(student, "Reconnecting")
    press(student, "jug")
    with class_app(tmp_path, port=port):
        says(student, "Your answer: “jug”")
        lecture.run_command("close")
        says(student, "Closed")
    assert answer_store().tally(asked) == {"jug": 1}
