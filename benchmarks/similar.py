"""`similar` against the gower package."""

import time
import warnings

import numpy as np
import pandas as pd
from harness import (
    THREAD_COUNTS,
    best_time,
    isolated,
    milliseconds,
    mixed_table,
    peak_memory,
    print_table,
)

import nearbayes

K = 5
GOWER_ROWS = 20_000
# The whole matrix takes minutes, so gower is timed on some of its rows. For a whole table it fills
# half of the matrix and mirrors that, so their time is scaled to half of all the pairs.
GOWER_QUERIES = 200
CHECKED_ROWS = 200


def table(n_rows):
    """Nine number columns and three category columns, in pandas, which gower takes."""
    rng = np.random.default_rng(0)
    columns = mixed_table(n_rows, rng).drop("label")
    return pd.DataFrame({column.name: column.to_numpy() for column in columns})


def is_category(frame):
    return frame.columns.str.startswith("c")


def differences(frame, rows):
    """(rows, all rows, columns): by range for a number, and 0 or 1 for a category."""
    numbers = frame.loc[:, ~is_category(frame)].to_numpy()
    codes = frame.loc[:, is_category(frame)].apply(lambda cells: pd.factorize(cells)[0]).to_numpy()
    scaled = np.abs(numbers[rows, None] - numbers) / np.ptp(numbers, axis=0)
    return np.concatenate([scaled, codes[rows, None] != codes], axis=2)


def time_similar(n_rows, threads):
    frame = table(n_rows)
    found = nearbayes.similar(frame, k=K, n_jobs=threads)
    for row in range(CHECKED_ROWS):
        expected = np.sort(np.linalg.norm(differences(frame, [row])[0], axis=1))[1 : K + 1]
        np.testing.assert_allclose(found["distance"][K * row : K * (row + 1)], expected)
    del found
    with peak_memory() as added:
        nearbayes.similar(frame, k=K, n_jobs=threads)
    return best_time(lambda: nearbayes.similar(frame, k=K, n_jobs=threads), warm=True), added[0]


def time_gower(coded):
    """Its distance is the mean of the same differences, where ours is their root sum of squares."""
    import gower

    frame = table(GOWER_ROWS)
    cells = frame.to_numpy(object)  # as it would convert the frame itself
    if coded:  # It is far quicker on floats, so the categories are coded for it beforehand.
        codes = {name: pd.factorize(frame[name])[0] for name in frame.columns[is_category(frame)]}
        cells = frame.assign(**codes).to_numpy(float)

    def distances(n_queries):
        started = time.perf_counter()
        matrix = gower.gower_matrix(cells[:n_queries], cells, cat_features=is_category(frame))
        np.argpartition(matrix, K + 1, axis=1)
        return matrix, time.perf_counter() - started

    first, setup_seconds = distances(1)
    np.testing.assert_allclose(first, differences(frame, [0]).mean(axis=2), atol=1e-5)
    _, seconds = distances(GOWER_QUERIES + 1)
    return (seconds - setup_seconds) / GOWER_QUERIES * GOWER_ROWS / 2


def similar_rows():
    matrix_megabytes = f"{4 * GOWER_ROWS**2 / 1e6:,.0f} (its matrix)"
    by_input = {"a frame": isolated(1, time_gower, False), "floats": isolated(1, time_gower, True)}
    gower_seconds = min(by_input.values())
    for name, seconds in by_input.items():
        method = f"gower on {name}, scaled from a sample"
        ratio = f"{gower_seconds / seconds:.2g}"
        yield method, f"{GOWER_ROWS:,}", 1, milliseconds(seconds), ratio, matrix_megabytes
    for n_rows in (GOWER_ROWS, 4 * GOWER_ROWS):
        for threads in THREAD_COUNTS:
            seconds, added = isolated(threads, time_similar, n_rows, threads)
            ratio = f"{gower_seconds / seconds:,.0f}" if n_rows == GOWER_ROWS else ""
            yield (
                "similar",
                f"{n_rows:,}",
                threads,
                milliseconds(seconds),
                ratio,
                f"{added / 1e6:,.0f}",
            )


warnings.simplefilter("ignore", nearbayes.NearbayesWarning)

if __name__ == "__main__":
    nearbayes.compile_kernels()
    print_table(
        f"Each row's {K} nearest others",
        ["method", "rows", "threads", "ms", "times as fast", "MB"],
        list(similar_rows()),
    )
