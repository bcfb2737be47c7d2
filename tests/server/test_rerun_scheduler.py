"""Pages take turns, and none can hold up the others."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bertviz_core.server import rerun_scheduler
from tests.trainers import wait_until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(5) as pool:
        yield pool


def test_they_run_in_order_and_one_that_waits_lets_the_others_pass(pool, monkeypatch):
    monkeypatch.setattr(rerun_scheduler, "TIME_SLICE", 600)
    line, ran = rerun_scheduler.RerunScheduler(), []

    def page(number):
        with line.running():
            ran.append(number)
            if number == 1:
                raise LookupError

    with line.running():
        for number in range(3):
            pool.submit(page, number)
            wait_until(lambda number=number: len(line) == number + 2)
        assert ran == []
        with line.suspended():
            wait_until(lambda: len(ran) == 3)
        assert len(line) == 1
    assert (ran, len(line)) == ([0, 1, 2], 0)


def test_a_turn_that_lasts_is_over(pool):
    line, ran = rerun_scheduler.RerunScheduler(), threading.Event()

    def page():
        with line.running():
            ran.set()

    with line.running():
        pool.submit(page)
        assert ran.wait(60)
    wait_until(lambda: not len(line))
