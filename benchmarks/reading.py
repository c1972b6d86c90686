"""Time `read_table` on a clean CSV file against polars and pandas.

    python benchmarks/reading.py [--rows 1000000] [--repeats 3]

Each library uses its default threads, so both wall and processor time are shown.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from nearbayes import read_table


def tables(rows):
    random = np.random.default_rng(0)

    def words(*levels):
        return pl.Series(levels).gather(random.integers(len(levels), size=rows))

    numbers = {f"size{n}": random.normal(50, 10, rows).round(4) for n in range(11)}
    mixed = dict(list(numbers.items())[:5])
    mixed |= {f"count{n}": random.integers(10_000, size=rows) for n in range(3)}
    mixed |= {f"place{n}": words("north", "south", "east coast", None) for n in range(3)}
    label = {"label": words("Adelie", "Gentoo", "Chinstrap")}
    yield "numbers", pl.DataFrame(numbers | label)
    yield "mixed", pl.DataFrame(mixed | label)
    yield "mixed, Chinese", pl.DataFrame(mixed | {"label": words("甲", "乙", "丙")})


def best_times(read, path, repeats):
    """The least wall and processor seconds."""
    times = []
    for _ in range(repeats):
        wall = time.perf_counter()
        processor = time.process_time()
        read(path)
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    return np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("nearbayes").setLevel(logging.ERROR)
    print(f"{arguments.rows:,} rows of 12 columns; polars threads: {pl.thread_pool_size()}\n")
    print("| table | clock | nearbayes | polars | pandas | over polars | over pandas |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clean.csv"
        for name, table in tables(arguments.rows):
            table.write_csv(path)
            assert read_table(path).equals(table), "the table did not come back as written"
            readers = (read_table, pl.read_csv, pd.read_csv)
            times = np.array([best_times(read, path, arguments.repeats) for read in readers])
            for clock, (ours, polars, pandas) in zip(("wall", "processor"), times.T, strict=True):
                print(
                    f"| {name} | {clock} | {ours:.2f} s | {polars:.2f} s | {pandas:.2f} s "
                    f"| {ours / polars:.1f} | {ours / pandas:.2f} |"
                )


if __name__ == "__main__":
    main()
