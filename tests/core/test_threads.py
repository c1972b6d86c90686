import time
from threading import Event

import pytest

from nearbayes.core.errors import notices_collected, notify
from nearbayes.core.threads import map_ahead, map_chunks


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
