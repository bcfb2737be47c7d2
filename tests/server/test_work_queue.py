"""The queue: who is served when, what is shared, and what stops. Events set the order, never the clock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, count, pairwise
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import bertviz_core as bv
from bertviz_core.model.device import device_lock, device_unlocked
from bertviz_core.server import job_timer, model_store, work_queue
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.server.identity import TEACHER, Caller
from bertviz_core.server.model_store import ModelStore
from bertviz_core.server.queue_job import JobStatus, small_before_large
from bertviz_core.server.traces import trace_text
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.ui.waiting import waiting_text
from pages.model import queued
from tests.trainers import wait_until

NUMBERS = count()  # results are cached, so each test asks for new ones


class LeftError(Exception):
    pass


@pytest.fixture
def pool():
    with ThreadPoolExecutor(40) as pool:
        yield pool


@pytest.fixture
def queue():
    return work_queue.WorkQueue()


@pytest.fixture
def gated():
    """Work that says when it starts, and goes on until it is let through."""
    started, gate = [], threading.Event()

    def job(number, progress=lambda done, total: None):
        started.append(number)
        while not gate.wait(0.01):
            progress(1, 2)
        return number

    job.started, job.gate = started, gate
    yield job
    gate.set()


def test_equal_requests_share_one_job_in_flight_and_afterwards(queue, pool, gated):
    number, heard = next(NUMBERS), set()
    ask = lambda who: queue.result(gated, (number,), True, on_wait=lambda *news: heard.add(who))  # noqa: E731
    futures = [pool.submit(ask, who) for who in range(30)]
    wait_until(lambda: len(heard) == 30)
    gated.gate.set()
    assert [future.result() for future in futures] + [ask(30)] == [number] * 31
    assert gated.started == [number]


def test_long_jobs_go_in_turn_and_know_their_place_while_short_work_passes(queue, pool, gated):
    numbers, places, futures = [next(NUMBERS) for _ in range(4)], {}, []
    for number, since in zip(numbers, (1, 4, 2, 3), strict=True):
        note = lambda status, number=number: places.update({number: status.place})  # noqa: E731
        futures.append(pool.submit(queue.result, gated, (number,), True, since, note))
        wait_until(lambda number=number: number in places)
    wait_until(lambda: [places[number] for number in numbers] == [0, 3, 1, 2])
    assert queue.result(lambda number: "short", (next(NUMBERS),)) == "short"
    assert gated.started == numbers[:1]
    gated.gate.set()
    assert [future.result() for future in futures] == numbers
    assert gated.started == [numbers[at] for at in (0, 2, 3, 1)]


def test_work_that_nobody_waits_for_stops_or_never_starts(queue, pool, gated):
    running, waiting, leave = next(NUMBERS), next(NUMBERS), threading.Event()

    def leaving(status):
        if status.place or leave.is_set():
            raise LeftError

    first = pool.submit(queue.result, gated, (running,), True, on_wait=leaving)
    wait_until(lambda: gated.started)
    with pytest.raises(LeftError):
        queue.result(gated, (waiting,), True, on_wait=leaving)
    leave.set()
    assert isinstance(first.exception(), LeftError)
    assert queue.result(lambda number, progress: "next", (next(NUMBERS),), True) == "next"
    assert gated.started == [running]


def test_a_full_queue_says_so_at_once(queue, pool, gated, monkeypatch):
    monkeypatch.setattr(work_queue, "MAX_LONG_JOBS", 2)
    places = []
    for _ in range(2):
        pool.submit(queue.result, gated, (next(NUMBERS),), True, on_wait=lambda status: places.append(status.place))
        wait_until(lambda: gated.started)
    wait_until(lambda: 1 in places)
    with pytest.raises(bv.ExplorerError, match="queue is full"):
        queue.result(gated, (next(NUMBERS),), True)
    assert queue.result(lambda number, progress: "shown", (next(NUMBERS),), True, presented=True) == "shown"
    gated.gate.set()


class Steps:
    """A long job that says how large it is, and notes each of its steps in a list that all share."""

    def __init__(self, queue, pool, log, name, total, presented):
        self.gate, self.statuses = threading.Event(), []

        def work(key, progress):
            for done in count():
                progress(min(done, total // 2), total)
                log.append(name)
                if self.gate.wait(0.01):
                    break
            return name

        key = KeyedArgument(None, f"{name} {next(NUMBERS)}")
        self.future = pool.submit(queue.result, work, (key,), True, None, self.statuses.append, presented)

    def finish(self):
        self.gate.set()
        return self.future.result(60)


@pytest.fixture
def log():
    return []


@pytest.fixture
def start(queue, pool, log):
    started = []

    def start(name, total, presented=False):
        started.append(job := Steps(queue, pool, log, name, total, presented))
        wait_until(lambda: job.statuses and job.statuses[-1].seconds_left)
        return job

    yield start
    for job in started:
        job.gate.set()


@pytest.fixture
def no_slices(monkeypatch):
    for name in ("PAUSE_SECONDS", "LONGEST_PAUSE_SECONDS"):
        monkeypatch.setattr(work_queue, name, 600)


def runs_alone(log, name):
    seen = len(log)
    wait_until(lambda: len(log) > seen + 10)
    return set(log[seen:]) == {name}


def test_a_small_job_passes_a_large_one_and_the_presented_step_passes_both(start, log, no_slices):
    large, small = start("large", 10**6), start("small", 10**3)
    assert runs_alone(log, "small")
    presented = start("presented", 10**8, presented=True)
    assert runs_alone(log, "presented")
    wait_until(lambda: [job.statuses[-1].place for job in (presented, small, large)] == [0, 1, 2])
    assert small.statuses[-1].seconds_left > 10**5  # it counts the work ahead

    assert presented.finish() == "presented"
    assert runs_alone(log, "small")
    assert (small.finish(), large.finish()) == ("small", "large")


def test_a_large_job_finishes_while_smaller_work_never_ends(start, log):
    large, small = start("large", 10**6), start("small", 10**3)
    seen = len(log)
    wait_until(lambda: "large" in log[seen:])
    assert large.finish() == "large"
    assert not small.future.done()


def test_a_pause_frees_a_gpu_that_only_one_thread_may_use():
    mps = torch.device("mps")

    def is_free():
        with ThreadPoolExecutor(1) as other:
            return other.submit(lambda: device_lock(mps).acquire(False) and not device_lock(mps).release()).result()

    with device_lock(mps), device_lock(mps):
        with device_unlocked(mps):
            assert is_free()
        assert not is_free()
    assert is_free()


def job_of(seconds, since):
    return Mock(abandoned=False, presenters=0, since=since, timer=Mock(seconds_left=seconds))


@given(st.lists(st.floats(0, 1000), max_size=12))
def test_a_job_only_ever_passes_much_larger_ones_and_never_waits_right_behind_one(sizes):
    order = small_before_large([job_of(seconds, since) for since, seconds in enumerate(sizes)])
    assert sorted(job.since for job in order) == list(range(len(sizes)))
    for first, second in combinations(order, 2):
        assert first.since < second.since or 2 * sizes[first.since] < sizes[second.since]
    for first, second in pairwise(order):
        assert sizes[first.since] <= 2 * sizes[second.since]


def test_the_time_left_comes_from_progress_and_is_known_before_the_next_job_of_that_kind(monkeypatch):
    monkeypatch.setattr(job_timer, "time", clock := Mock())
    rates = {}

    def at(seconds):
        clock.monotonic.return_value = 1 + seconds

    timer = job_timer.JobTimer(rates, "sweep", 400)
    at(0), timer.resume(), timer.record(0, 144)
    assert timer.is_guess
    at(1), timer.pause(), at(50), timer.resume(), at(51), timer.record(4, 144)
    assert (timer.is_guess, timer.seconds_left) == (False, 140 * 2 / 4)
    timer.record(0, 30), at(54), timer.record(1, 30)  # a second stage
    assert timer.seconds_left == 29 * 3
    at(129), timer.finish()
    assert job_timer.JobTimer(rates, "sweep", 500).seconds_left == 80 * 500 / 400
    assert all(job_timer.JobTimer(rates, *other).is_guess for other in [("sweep", 16), ("writing", 400)])


@pytest.mark.parametrize(
    ("status", "waited", "text"),
    [
        ((0, 0, 0, 0), 90, "Working…"),
        ((0, 3, 144, 55), 1, "Working: 3 of 144"),
        ((0, 0, 0, 370), 0, "Working. About 6 minutes left."),
        ((2, 0, 0, 70), 0, "Working: you are number 2 in the queue. About 1 minute left."),
        ((0, 130, 144, 8), 80, "Working: 130 of 144. Under a minute left."),
    ],
)
def test_a_wait_of_over_a_minute_gets_an_estimate(status, waited, text):
    assert waiting_text("Working", JobStatus(*status), waited) == text


@pytest.mark.parametrize(("who", "present", "passes"), [(TEACHER, 1, True), (TEACHER, 0, False), ("visitor", 1, False)])
def test_only_the_teacher_presents(who, present, passes, monkeypatch):
    asked = []
    monkeypatch.setattr(work_queue.QUEUE, "result", lambda *arguments: asked.append(arguments[-1]))
    View(Settings.from_query({"present": str(present)}, frozenset(), Caller(who)), {}).compute(len, "owl")
    assert asked == [passes]


def test_sentences_that_arrive_together_share_a_pass_and_a_bad_one_fails_alone(queue, pool, gated, tiny):
    texts, passes = ["Owls hunt.", "The crow flew to the jug.", "Mice hide at night!"], []
    pool.submit(queue.result, gated, (next(NUMBERS),))
    wait_until(lambda: gated.started)
    with tiny.network.embeddings.register_forward_hook(lambda module, given, x: passes.append(len(x))):
        futures = [pool.submit(queue.result, trace_text, (tiny, text, "")) for text in texts]
        wait_until(lambda: len(queue._short_waiting) == 3)
        gated.gate.set()
        traces = [future.result() for future in futures]
    assert passes == [3]
    for text, trace in zip(texts, traces, strict=True):
        torch.testing.assert_close(trace.attention, tiny.trace(text).attention, atol=1e-5, rtol=0)
        torch.testing.assert_close(trace.hidden, tiny.trace(text).hidden, atol=1e-4, rtol=0)

    gated.gate.clear()
    pool.submit(queue.result, gated, (next(NUMBERS),))
    wait_until(lambda: len(gated.started) == 2)
    bad, good = (pool.submit(queue.result, trace_text, (tiny, text, "")) for text in (" ", "Bees buzz."))
    wait_until(lambda: len(queue._short_waiting) == 2)
    gated.gate.set()
    assert (type(bad.exception()).__name__, len(good.result().tokens)) == ("EmptyTextError", 5)


def test_a_second_worker_takes_short_work_with_half_of_the_cores(pool, gated):
    queue, usual = work_queue.WorkQueue(cores=4), torch.get_num_threads()
    try:
        assert queue.result(lambda number: torch.get_num_threads(), (next(NUMBERS),)) == 4
        pool.submit(queue.result, gated, (next(NUMBERS),))
        wait_until(lambda: gated.started)
        assert queue.result(lambda number: torch.get_num_threads(), (next(NUMBERS),)) == 2
    finally:
        gated.gate.set()
        torch.set_num_threads(usual)  # or threads that start later would get the workers' number


def test_whole_model_questions_that_arrive_together_share_their_passes(queue, pool, gated, tiny):
    asked, passes = [(text, "", "word", None, None) for text in ("Owls [MASK].", "The crow [MASK] to the jug.")], []
    pool.submit(queue.result, gated, (next(NUMBERS),))
    wait_until(lambda: gated.started)
    with tiny.network.embeddings.register_forward_hook(lambda module, given, x: passes.append(len(x))):
        futures = [pool.submit(queue.result, queued.compute_overview, (tiny, one)) for one in asked]
        wait_until(lambda: len(queue._short_waiting) == 2)
        gated.gate.set()
        for one, future in zip(asked, futures, strict=True):
            *link, effect = future.result().links[0]
            assert queued.compute_effect(tiny, one, link) == effect
    assert passes == [2]


def test_a_long_text_does_not_hold_up_a_short_one(queue, pool, gated):
    pool.submit(queue.result, gated, (f"{next(NUMBERS)} " * 700,))
    wait_until(lambda: gated.started)
    assert queue.result(lambda text: text.upper(), (f"owl {next(NUMBERS)}",)).startswith("OWL")
    gated.gate.set()


def test_a_page_waits_for_room_beside_the_models_in_use(pool, monkeypatch):
    monkeypatch.setattr(ModelStore, "_max_bytes", lambda self: 900_000_000)
    store, waited = ModelStore(), threading.Event()

    def use(name):
        with store.in_use(name, waited.set):
            return name

    with store.in_use("bert-base-uncased", None), store.in_use("bert-base-cased", None):
        assert (use("bert-base-cased"), waited.is_set()) == ("bert-base-cased", False)
        third = pool.submit(use, "roberta-base")
        waited.wait()
        assert not third.done()
    assert third.result() == "roberta-base"


def test_one_model_opens_beyond_the_limit_after_a_long_wait_but_not_two(pool, monkeypatch):
    monkeypatch.setattr(ModelStore, "_max_bytes", lambda self: 500_000_000)
    monkeypatch.setattr(model_store, "MAX_WAIT_SECONDS", 0)
    store, waited = ModelStore(), threading.Event()

    def use(name):
        with store.in_use(name, waited.set):
            return name

    with store.in_use("bert-base-uncased", None), store.in_use("bert-base-cased", pytest.fail):
        third = pool.submit(use, "roberta-base")
        assert waited.wait(30)
        assert (use("bert-tiny"), third.done()) == ("bert-tiny", False)
    assert third.result() == "roberta-base"


def test_a_second_model_waits_for_room_unless_the_first_could_be_closed(pool, monkeypatch):
    monkeypatch.setattr(ModelStore, "_pinned", lambda self: ["bert-base-uncased"])
    monkeypatch.setattr(ModelStore, "_max_bytes", lambda self: 1_000_000_000)
    monkeypatch.setattr(model_store, "MAX_OVERTAKE_SECONDS", 0)
    store, served = ModelStore(), []

    def use(name, held, waited):
        with store.in_use(name, waited.set, [held]):
            served.append(name)

    with store.in_use("bert-base-cased", None):
        use("distilgpt2", "bert-base-cased", never := threading.Event())
        for name in ("roberta-base", "bert-base-cased"):  # the later one may not keep the room taken for ever
            last = pool.submit(use, name, "bert-base-uncased", waited := threading.Event())
            assert waited.wait(30)
    last.result()
    assert (served, never.is_set()) == (["distilgpt2", "roberta-base", "bert-base-cased"], False)
