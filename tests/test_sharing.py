"""Many visitors, one model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from bertviz_core.ui import cache, sharing
from bertviz_core.ui.sharing import SharedModel
from tests.training import wait_until

TEXTS = [f"Owl {number} hunts{' and hides' * (number % 4)}." for number in range(30)]


@pytest.fixture
def held(tiny):
    """A shared model whose first batch waits for `go`, with the size of each batch."""
    model, sizes, go = SharedModel.of(tiny), [], threading.Event()
    run = model.traces.run

    def counted(reader, inputs):
        sizes.append(len(inputs))
        go.wait(60)
        return run(reader, inputs)

    model.traces.run = counted
    return model, sizes, go


def test_texts_that_arrive_together_are_batched_and_each_gets_its_own_result(tiny, held):
    model, sizes, go = held
    with ThreadPoolExecutor(30) as pool:
        traces = pool.map(model.trace, TEXTS)
        wait_until(lambda: sum(sizes) + len(model.traces.queue) == 30)
        go.set()
        for text, trace in zip(TEXTS, traces, strict=True):
            torch.testing.assert_close(trace.attention, tiny.trace(text).attention, atol=1e-5, rtol=0)
            torch.testing.assert_close(trace.hidden, tiny.trace(text).hidden, atol=1e-4, rtol=0)
            assert cache.size_of(trace.attention) == trace.attention.nbytes
    assert (sum(sizes), len(sizes) <= 3) == (30, True)


def test_equal_requests_share_one_pass(held):
    model, sizes, go = held
    with ThreadPoolExecutor(8) as pool:
        traces = pool.map(lambda _: cache.traced(model, "Owls hunt.", ""), range(8))
        go.set()
        assert len(set(map(id, traces))) == 1
    assert sizes == [1]


def test_a_short_text_does_not_wait_for_long_ones(tiny):
    model = SharedModel.of(tiny)
    with ThreadPoolExecutor(2) as pool:
        with sharing.LARGE_PASSES, sharing.LARGE_PASSES:  # as if two long texts were running
            long = pool.submit(model.trace, "owl " * 300)
            assert len(pool.submit(model.trace, "owl").result(60).tokens) == 3
            assert not long.done()
        assert len(long.result(60).tokens) == 302


def test_a_failed_batch_leaves_the_model_free(tiny):
    model = SharedModel.of(tiny)
    run, model.traces.run = model.traces.run, lambda reader, inputs: 1 / 0
    with pytest.raises(ZeroDivisionError):
        model.trace("owl")
    model.traces.run = run
    assert model.trace("owl").tokens[1] == "owl"


def test_the_cache_drops_the_oldest_results_to_stay_within_its_bytes():
    for number in range(10):
        cache.keep(("large", number), torch.empty(cache.BUDGET // 4, dtype=torch.uint8))
    assert [number for number in range(10) if cache.look_up(("large", number)) is not None] == [7, 8, 9]
