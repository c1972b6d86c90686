import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest

from nearbayes.core import threads
from nearbayes.core.errors import notices_collected, notify
from nearbayes.core.threads import map_ahead, map_chunks, map_on_threads


@pytest.mark.parametrize("failing", ["nothing", "fetching", "working"])
def test_working_ahead_keeps_the_order_of_results_notices_and_errors(failing):
    def items():
        for item in range(12):
            notify(f"fetched {item}")
            if (failing, item) == ("fetching", 7):
                raise KeyError(item)
            yield item
        notify("no more")

    def work(item):
        time.sleep(0.002 * (item % 3))  # So that they finish out of order.
        notify(f"did {item}")
        if failing == "working" and item >= 7:
            raise KeyError(item)
        return item

    def events(mapped):
        with notices_collected() as said:
            try:
                for result in mapped:
                    said.append(f"got {result}")
            except KeyError as error:
                said.append(f"failed {error}")
        return said

    assert events(map_ahead(work, items(), 3)) == events(map(work, items()))


def test_items_on_threads_give_their_notices_in_order_and_then_the_first_error():
    together = Barrier(3, timeout=60)
    begun = []

    def work(item):
        begun.append(item)
        if item < 3:
            together.wait()
        time.sleep(0.01 * (item < 2))  # So that the later error comes first.
        notify(f"did {item}")
        if item:
            raise KeyError(item)

    with notices_collected() as said, pytest.raises(KeyError, match="1"):
        map_on_threads(work, range(50), 3)
    assert said == ["did 0", "did 1"] and len(begun) < 10


def test_working_ahead_from_inside_a_full_pool_does_not_wait_for_it(monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        inside = pool.submit(lambda: list(map_ahead(abs, range(5), 2)))
        try:
            assert inside.result(timeout=60) == [0, 1, 2, 3, 4]
        finally:
            pool.shutdown(cancel_futures=True)


def test_only_a_few_items_are_fetched_ahead():
    items = iter(range(1000))
    results = map_ahead(str, items, 64)
    assert [next(results) for _ in range(3)] == ["0", "1", "2"] and next(items) < 10


def test_work_that_nobody_waits_for_stops_at_its_next_chunk():
    begun = Event()
    left = Event()
    ended = Event()
    done = []

    def step(chunk):
        done.append(chunk)
        begun.set()
        left.wait()

    def work(item):
        if item == 2:
            try:
                map_chunks(step, 1000, 1, 1)
            finally:
                ended.set()

    results = map_ahead(work, range(3), 2)
    next(results), next(results), begun.wait()
    results.close()
    left.set()
    assert ended.wait(10) and len(done) == 1
