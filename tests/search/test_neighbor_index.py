import itertools
import multiprocessing
import pickle
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import eye_array

from nearbayes import InputError, NeighborIndex, kernels
from nearbayes.search.index import ExactIndex

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(20_000, 12))
QUERIES = RANDOM.normal(size=(3000, 12))


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", 0)
    return NeighborIndex(POINTS, n_jobs=2)


def test_threads_and_batch_size_change_no_bit(index):
    expected = NeighborIndex(POINTS, n_jobs=1).search(QUERIES, 7)
    for size in (1, 5, 70, 3000):
        np.testing.assert_array_equal(index.search(QUERIES[:size], 7), [a[:size] for a in expected])


def test_concurrent_callers_get_their_own_answers(index):
    batches = [QUERIES[start : start + size] for start in range(40) for size in (1, 900)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda batch: index.search(batch, 3), batches))
    for batch, answer in zip(batches, answers, strict=True):
        np.testing.assert_array_equal(answer, index.search(batch, 3))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_search(index):
    expected = index.search(QUERIES, 3)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(index.search(QUERIES, 3), expected),
        daemon=True,
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_ctrl_c_stops_a_search_between_chunks(index):
    searched = []
    calls = itertools.count()

    def interrupt(neighbors):
        searched.extend(neighbors.queries)
        if next(calls) == 0:
            signal.raise_signal(signal.SIGINT)
        return (neighbors.queries,)

    queries = RANDOM.normal(size=(100_000, 12))
    with pytest.raises(KeyboardInterrupt):
        ExactIndex(POINTS).map(queries, 5, interrupt, threads=2)
    assert len(searched) < len(queries) / 2


@pytest.mark.parametrize("columns", [2, 3, 8, 100])
def test_the_index_takes_at_most_twice_its_data_in_float64(index, columns):
    points = RANDOM.normal(size=(30_000, columns))
    NeighborIndex(points[:999])
    tracemalloc.start()
    built = NeighborIndex(points)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert built
    assert points.nbytes < held <= 2 * points.nbytes + 40_000


def test_queries_tied_with_every_row_are_searched_in_bounded_memory(index, monkeypatch):
    monkeypatch.setattr("nearbayes.search.filtered._MAX_LOG_SIZE", 2**16)
    points = np.c_[np.zeros(20_000), np.arange(20_000)]
    queries = np.c_[np.arange(400.0), np.full(400, np.nan)]
    built = NeighborIndex(points, n_jobs=1)
    tracemalloc.start()
    distances, rows = built.search(queries, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows == [0, 1]).all()
    assert (distances == queries[:, :1]).all()
    assert peak < len(points) * len(queries) * 8 / 3


def test_float32_rows_are_searched_as_their_exact_values(backend):
    points = POINTS[:2000].astype(np.float32)
    expected = NeighborIndex(points.astype(float)).search(QUERIES[:50], 5)
    np.testing.assert_array_equal(NeighborIndex(points).search(QUERIES[:50], 5), expected)


def test_it_keeps_its_own_copy_and_pickles(backend):
    points = np.repeat(POINTS[:300], 3, axis=0)
    built = NeighborIndex(points)
    expected = built.search(QUERIES[:20], 5)
    points[:] = 0
    for copy in (built, pickle.loads(pickle.dumps(built))):
        np.testing.assert_array_equal(copy.search(QUERIES[:20], 5), expected)


def test_small_searches_move_to_the_kernels_once_they_add_up(monkeypatch):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", 0.01)
    monkeypatch.setattr(kernels, "_total_numpy_seconds", 0)
    built = ExactIndex(POINTS[:200])
    engines = []
    for _ in range(60):
        np.testing.assert_array_equal(built.nearest(POINTS[:2], 1, 1)[1], [[0], [1]])
        engines.append(type(built._engine).__name__)
    assert (engines[0], engines[-1]) == ("BruteForceSearch", "FilteredSearch")


def test_no_queries_give_no_rows(backend):
    assert NeighborIndex(POINTS[:9]).search(QUERIES[:0], 4)[1].shape == (0, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NeighborIndex([]), "rows and columns"),
        (lambda: NeighborIndex([[]]), "at least one row"),
        (lambda: NeighborIndex([["a"]]), "KNNClassifier"),
        (lambda: NeighborIndex(eye_array(3)), "toarray"),
        (lambda: NeighborIndex([[1j]]), "complex"),
        (lambda: NeighborIndex([[1, 2], [3, np.nan]]), "NaN in row 1, column 1"),
        (lambda: NeighborIndex([[1]], metric="hamming"), "manhattan"),
        (lambda: NeighborIndex([[1]], n_jobs=0), "n_jobs"),
        (lambda: NeighborIndex([[1]]).search([[np.inf]], 1), "infinity in row 0"),
        (lambda: NeighborIndex([[1]]).search([[1, 2]], 1), "2 columns"),
        (lambda: NeighborIndex([[1]]).search([[1]], 2), "from 1 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_columns_of_frames_match_by_name(frame):
    index = NeighborIndex(frame({"a": [0, 1, 9], "b": [9, 5, 0]}))
    assert index.search(frame({"b": [9], "a": [0]}), 1)[1] == 0
    with pytest.raises(InputError, match="'c'"):
        index.search(frame({"b": [9], "c": [0]}), 1)


def test_wide_rows_get_their_tree_once_scanning_has_cost_as_much(monkeypatch):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", 0)
    points = RANDOM.normal(size=(20_000, 40))
    built = ExactIndex(points)
    engines = []
    for _ in range(20):
        np.testing.assert_array_equal(built.nearest(points[:20], 1, 1)[1].ravel(), np.arange(20))
        engines.append(type(built._engine).__name__)
    assert (engines[0], engines[-1]) == ("BruteForceSearch", "FilteredSearch")


@pytest.mark.parametrize("rows", [3, 40_000])
def test_infinity_is_refused_in_a_batch_of_any_size(backend, rows):
    data = RANDOM.normal(size=(rows, 2))
    built = NeighborIndex(data)
    data[2, 1] = -np.inf
    for call in (lambda: built.search(data, 2), lambda: NeighborIndex(data)):
        with pytest.raises(InputError, match="infinity in row 2, column 1"):
            call()


@pytest.mark.parametrize("columns", [2, 9])
def test_queries_may_lie_in_memory_any_way(backend, columns):
    built = NeighborIndex(POINTS[:900, :columns])
    queries = QUERIES[:20, :columns].astype("f4")
    expected = built.search(queries.tolist(), 3)
    for same in (
        queries,
        np.asfortranarray(queries),
        queries.astype(">f8"),
        queries.repeat(2, 0)[::2],
    ):
        np.testing.assert_array_equal(built.search(same, 3), expected)


def test_infinity_is_refused_even_if_another_thread_reuses_the_scratch_space(compiled):
    class ReusedAtOnce(list):
        def append(self, scratch):
            scratch[0][:] = 0

    built = NeighborIndex(POINTS[:50, :2])
    built._index._engine._spare_scratch = ReusedAtOnce()
    with pytest.raises(InputError, match="infinity"):
        built.search(np.array([[np.inf, 0.0]]), 1)
