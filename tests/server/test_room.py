"""The room's routes, over real connections."""

import asyncio
import http.client
import itertools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import AnswerStoreError, answer_store
from bertviz_core.errors import DeckError
from bertviz_core.server import identity
from bertviz_core.server.room import files, join, request_checks, streams, votes
from tests.rooms import STEPS, Client, class_app, fill_the_disk, present, room_server, run_async, teacher_of, until


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "POLL_SECONDS", 0.02)
    with room_server(tmp_path, monkeypatch) as url:
        yield url


@pytest.fixture
def teacher(url, tmp_path):
    identity.token()
    return teacher_of(url, tmp_path)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    return tmp_path


def order(teacher, what, text=""):
    here = lecture.current_step()
    return teacher.ask("/room/command", {"do": what, "step": f"{here.deck_id}-{here.step.id}", "text": text})


def first(events, holds):
    """Among the next few: a stream that only repeats itself must fail the test."""
    return next(filter(holds, itertools.islice(events, 6)))


@pytest.mark.parametrize("prefix", ["", "/bert/class"])
def test_join_is_a_small_page_of_its_own(url, prefix):
    phone = Client(url + prefix, first=None)
    page = phone.ask("/join", headers={"Accept": "text/html"})
    assert page.text == files.FILES["join.html"].decode()
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert len(page.headers.get_all("set-cookie")) == 1
    assert "set-cookie" not in phone.ask("/join", headers={"Accept": "text/html"}).headers
    assert sum(map(len, files.FILES.values())) < 100_000
    assert [phone.ask(f"/room/web/{name}").status for name in ("join.js", "remote.html", "join.py")] == [200, 404, 404]
    assert phone.ask("/join/").headers["location"] == "../join"
    assert phone.vote(present(), "jug").json == {"answer": "jug"}


def test_the_projector_hears_of_every_change(url, teacher):
    with teacher.events("/room/events") as events:
        assert next(events) == {"stamp": "", "count": 0}
        asked = present()
        stamp = lecture.fingerprint()
        first(events, lambda news: news == {"stamp": stamp, "count": 0})
        Client(url).vote(asked, "crow")
        assert next(events) == {"stamp": stamp, "count": 1}
        deck_store.update(
            lecture.current_step().deck_id, lambda deck: replace(deck, steps=(replace(STEPS[0], question=None),))
        )
        assert next(events) == {"stamp": lecture.fingerprint(), "count": 0}
        assert lecture.fingerprint() != stamp
    until(lambda: streams.WATCHER.streams == 0)


def test_a_quiet_stream_repeats_itself_and_streams_are_limited(url, monkeypatch):
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(join, "MAX_STREAMS", 1)
    with Client(url).events("/room/phone/events") as events:
        assert next(events) == next(events) == Client(url).ask("/room/phone").json
        assert Client(url).ask("/room/phone/events").status == 503


def test_a_student_gets_nothing_of_the_teachers(url):
    asked, student = present(2), Client(url)
    posing = {identity.CALLER_HEADER: identity.TEACHER}
    for path in ("/remote", "/room/events", "/room/teacher", "/room/teacher/events"):
        refused = student.ask(path, headers=posing)
        assert refused.status == 403
        assert "private link" in refused.text
    assert student.ask("/room/command", {"do": "next"}, posing).status == 403
    assert lecture.current_step().state == "open"
    Client(url).vote(asked, "Another's sentence")
    assert "Another" not in student.ask("/room/phone").text
    lecture.skip(-2)
    told = student.ask("/room/phone").text
    assert "Where will it look?" in told
    assert not [word for word in ("Secret", "Blank", "Which word", "Thirst", "layer=2") if word in told]


def test_a_browser_has_one_answer_and_each_teacher_has_their_own(url, teacher, tmp_path):
    asked, phone = present(1), Client(url)
    with phone.events("/room/phone/events") as other_tab:
        assert next(other_tab)["answer"] is None
        assert [phone.vote(asked, word).json["answer"] for word in ("Crow", "Jug")] == ["crow", "jug"]
        first(other_tab, lambda news: news["answer"] == "jug")
    for each in (teacher, teacher_of(url, tmp_path)):
        each.ask("/join")
        each.vote(asked, "owl")
    assert answer_store().tally(asked) == {"owl": 2, "jug": 1}


@pytest.mark.parametrize("cookies", [{}, {identity.VISITOR_COOKIE: "damaged"}])
def test_a_browser_without_its_cookie_cannot_vote_until_it_reloads(url, cookies):
    asked, phone = present(), Client(url, first=None)
    phone.cookies = dict(cookies)
    assert "cookie" in phone.vote(asked, "crow").json["error"]
    assert (answer_store().count(asked), phone.ask("/room/phone").json["cookie"]) == (0, False)
    phone.ask("/join", headers={"Accept": "text/html"})
    assert phone.vote(asked, "crow").status == 200


def test_bad_votes_are_explained(url):
    asked, phone = present(2), Client(url)
    bodies = [b"", b"[]", b"\xff", b'{"round": 1, "answer": "\xff"}', b'{"round": 1, "answer": "\\ud800"}']
    bodies += [{"round": 2**70, "answer": "a"}, {"round": asked, "answer": 1}, b'{"x":' + b"[" * 7000]
    assert {phone.ask("/room/vote", body).status for body in bodies} == {400}
    assert [phone.vote(asked, text).status for text in (" ", "a" * 301, "a" * 8001)] == [422, 422, 413]
    assert phone.vote(asked + 1, "a").status == 409
    assert answer_store().count(asked) == 0
    assert phone.vote(asked, "🐦" * 300).status == 200


def test_the_rate_is_each_browsers_own(url, monkeypatch):
    monkeypatch.setattr(join, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    asked, phone = present(), Client(url)
    assert [phone.vote(asked, "crow").status for _ in range(21)] == [200] * 20 + [429]
    assert Client(url).vote(asked, "crow").status == 200
    clock.monotonic = lambda: 10
    assert phone.vote(asked, "jug").status == 200


def test_only_our_own_page_can_vote_or_command(url, teacher, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_PUBLIC_URL", "https://public.example/bert")
    asked = present()
    teacher.ask("/join")
    origins = ("http://other.example", "null", "http://127.0.0.1:1", "http://[", "")
    foreign = [{"Origin": origin} for origin in origins] + [{"Sec-Fetch-Site": "same-site"}]
    for headers in [*foreign, {"Content-Type": "text/plain"}, {"Content-Type": "text/plain; application/json"}]:
        assert teacher.vote(asked, "crow", headers).status in (403, 415)
        assert teacher.ask("/room/command", {"do": "next"}, headers).status in (403, 415)
    assert (answer_store().count(asked), lecture.current_step().state) == (0, "open")
    for headers in (
        {"Origin": url},
        {"Origin": "https://hall.example:8443", "Host": "hall.example:8443"},
        {"Origin": "http://hall.example:8080", "Host": "hall.example"},
        {"Origin": "http://hall.example", "X-Forwarded-Host": "hall.example"},
        {"Origin": "https://public.example"},
        {"Origin": "https://hall.example", "Sec-Fetch-Site": "same-origin"},
    ):
        assert teacher.vote(asked, "crow", headers).status == 200


def test_the_remote_turns_and_moderates(url, teacher):
    assert teacher.ask("/room/command", {"do": "next"}).status == 409
    present(1, opened=False)
    assert order(teacher, "skip").json["step"]["title"] == "Failure"
    asked = order(teacher, "next").json["step"]["question"]["round"]
    for sentence in ("Rare.", "Common.", "Common."):
        Client(url).vote(asked, sentence)
    assert order(teacher, "show", "Rare.").json["step"]["given"] == [
        {"text": "Common.", "counts": [2], "shown": False},
        {"text": "Rare.", "counts": [1], "shown": True},
    ]
    order(teacher, "hide", "Rare.")
    assert order(teacher, "show", "Never given.").status == 409
    assert teacher.ask("/room/command", {"do": "run", "step": "an earlier one", "text": "Rare."}).status == 409
    assert order(teacher, "command", "close").json["step"]["question"]["state"] == "closed"
    order(teacher, "run", "Common.")
    assert (answer_store().position().queued_sentence, answer_store().approved(*answer_store().position()[:2])) == (
        "Common.",
        {"Common."},
    )
    assert order(teacher, "back").json["step"]["next"] == "Failure"
    lecture.end()
    assert [(deck["title"], deck["steps"]) for deck in teacher.ask("/room/teacher").json["decks"]] == [("Week 3", 4)]


def test_a_damaged_store_is_explained_to_the_teacher(url, teacher, tmp_path):
    (tmp_path / "answers.sqlite").write_bytes(b"not a database" * 100)
    with teacher.events("/room/teacher/events") as events:
        assert "Move that file away" in next(events)["trouble"]
        assert "Tell your teacher" in Client(url).ask("/room/phone").json["trouble"]
        assert Client(url).vote(1, "crow").status == 503
        (tmp_path / "answers.sqlite").unlink()
        first(events, lambda news: not news["trouble"])


def test_a_damaged_deck_is_named_on_the_remote_and_the_lecture_goes_on_once_it_is_mended(url, teacher, tmp_path):
    present()
    (path,) = (tmp_path / "decks").iterdir()
    with teacher.events("/room/events") as projector:
        stamp, whole = next(projector)["stamp"], path.read_bytes()
        path.write_bytes(whole[:50])
        first(projector, lambda news: news["stamp"] not in ("", stamp))
    for told in (teacher.ask("/room/teacher").json["trouble"], teacher.ask("/room/command", {"do": "next"}).text):
        assert (path.name in told, "damaged" in told) == (True, True)
    assert path.name not in Client(url).ask("/room/phone").text
    path.write_bytes(whole)
    assert teacher.ask("/room/teacher").json["step"]["question"]["state"] == "open"


def test_a_full_disk_is_named_on_the_remote_until_a_phones_next_try_works(url, teacher):
    asked, phone = present(2), Client(url)
    with fill_the_disk(asked):
        assert (refused := phone.vote(asked, "w" * 300)).status == 503
        assert "Tell your teacher" in refused.json["error"]
        news = teacher.ask("/room/teacher").json
        assert ("Free some space" in news["trouble"], news["step"]["title"]) == (True, "Failure")
    assert phone.vote(asked, "w" * 300).status == 200
    assert teacher.ask("/room/teacher").json["trouble"] == ""


def test_votes_share_a_commit_and_a_receipt_means_that_it_was_made(home):
    async def at_once(texts):
        with answer_store().read_transaction():  # the writer waits, as it would for the disk
            cast = [asyncio.create_task(votes.cast(asked, text, text)) for text in texts]
            await asyncio.sleep(0)
        return await asyncio.gather(*cast, return_exceptions=True)

    def commits():
        return int.from_bytes((home / "answers.sqlite").read_bytes()[24:28])  # the header's change counter

    asked, texts = present(2), [f"Sentence {number}." for number in range(50)]
    before, (refusal, *receipts) = commits(), run_async(at_once([" ", *texts]))
    assert (type(refusal), receipts, set(answer_store().tally(asked))) == (DeckError, texts, set(texts))
    assert commits() - before <= 2
    with fill_the_disk(asked):
        stored, outcomes = (
            answer_store().by_voter(asked),
            run_async(at_once([" ", "a", *(x * 300 for x in "bcdefghijk")])),
        )
    assert AnswerStoreError in map(type, outcomes)
    assert answer_store().by_voter(asked).keys() - stored.keys() == {one for one in outcomes if isinstance(one, str)}


def test_each_refusal_says_what_then_works(url, teacher, tmp_path, monkeypatch):
    student = Client(url)
    assert "Open the private link" in student.ask("/room/command", {"do": "next"}).text
    student.ask(f"/deck?token={(tmp_path / 'teacher-key').read_text()}", headers={"Accept": "text/html"})
    assert "Press Present" in student.ask("/room/command", {"do": "next"}).text
    present(1, opened=False)
    asked, phone = student.ask("/room/command", {"do": "next"}).json["step"]["question"]["round"], Client(url)
    monkeypatch.setattr(request_checks, "MAX_SECONDS", 0.5)
    for advice, answer, headers in (
        ("Type a word, of at most 40 characters", "w" * 41, {}),
        ("Send something shorter", "w" * 8001, {}),
        ("Send this as application/json", "w", {"Content-Type": "text/plain"}),
        ("Open BERT Explorer's own", "w", {"Sec-Fetch-Site": "cross-site"}),
        ("Send it again", "w", {"Content-Length": "1000"}),
    ):
        assert advice in phone.vote(asked, answer, headers).json["error"]
        assert phone.vote(asked, "w" * 40, {"Sec-Fetch-Site": "same-origin"}).json == {"answer": "w" * 40}


def test_a_killed_server_has_every_answer_that_it_acknowledged(home):
    acknowledged = {}

    def keep_voting(lane):
        with suppress(OSError, http.client.HTTPException):
            for number in itertools.count():
                phone = Client(url)
                if phone.vote(asked, word := f"w{lane}x{number}").json == {"answer": word}:
                    acknowledged[identity.visitor(phone.cookies[identity.VISITOR_COOKIE]).name] = word

    with class_app(home) as url, ThreadPoolExecutor(8) as pool:
        asked = present(1)
        lanes = [pool.submit(keep_voting, lane) for lane in range(8)]
        try:
            until(lambda: len(acknowledged) > 100)
            assert not any(lane.done() for lane in lanes)
        finally:
            url.process.kill()
    assert acknowledged.items() <= answer_store().by_voter(asked).items()
    assert answer_store().count(asked) <= len(acknowledged) + len(lanes)


@pytest.mark.slow
def test_two_replicas_share_one_room(home):
    with class_app(home) as one, class_app(home) as other:
        present(opened=False)
        teacher, phone = teacher_of(one, home), Client(other)
        with teacher.events("/room/events") as projector, phone.events("/room/phone/events") as events:
            assert next(events)["question"]["state"] == "waiting"
            order(teacher, "next")
            phone.vote(asked := next(events)["question"]["round"], "crow")
            phone.url = one
            phone.vote(asked, "jug")
            first(events, lambda news: news["answer"] == "jug")
            Client(other).vote(asked, "jug")
            first(projector, lambda news: news["count"] == 2)
        assert answer_store().tally(asked) == {"jug": 2}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send this signal to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_open_streams_do_not_hold_up_a_stop(home, number):
    with class_app(home) as url, Client(url).events("/room/phone/events") as events:
        next(events)
        url.process.send_signal(number)
        url.process.wait(30)
