"""The queue: who is served when, what is shared, and what stops. Events set the order, never the clock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import torch

import bertviz_core as bv
from bertviz_core.server import model_store, work_queue
from bertviz_core.server.model_store import ModelStore
from bertviz_core.server.traces import trace_text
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
        note = lambda place, progress, number=number: places.update({number: place})  # noqa: E731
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

    def leaving(place, progress):
        if place or leave.is_set():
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
    monkeypatch.setattr(work_queue, "MAX_WAITING", (1, 1, 1))
    places = []
    for _ in range(2):
        pool.submit(queue.result, gated, (next(NUMBERS),), True, on_wait=lambda place, _: places.append(place))
        wait_until(lambda: gated.started)
    wait_until(lambda: 1 in places)
    with pytest.raises(bv.ExplorerError, match="queue is full"):
        queue.result(gated, (next(NUMBERS),), True)
    gated.gate.set()


def test_sentences_that_arrive_together_share_a_pass_and_a_bad_one_fails_alone(queue, pool, gated, tiny):
    texts, passes = ["Owls hunt.", "The crow flew to the jug.", "Mice hide at night!"], []
    pool.submit(queue.result, gated, (next(NUMBERS),))
    wait_until(lambda: gated.started)
    with tiny.network.embeddings.register_forward_hook(lambda module, given, x: passes.append(len(x))):
        futures = [pool.submit(queue.result, trace_text, (tiny, text, "")) for text in texts]
        wait_until(lambda: len(queue._waiting[work_queue.SHORT_TEXT]) == 3)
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
    wait_until(lambda: len(queue._waiting[work_queue.SHORT_TEXT]) == 2)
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
        wait_until(lambda: len(queue._waiting[work_queue.SHORT_TEXT]) == 2)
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
