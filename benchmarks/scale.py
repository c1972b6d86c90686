"""Streaming, a local cluster and sharded kNN, and from their rates the cost of a billion rows.

Every figure is of a whole `nearbayes` command, from its start to its exit. Linux only.
"""

import argparse
import hashlib
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster
from harness import (
    ALL_THREADS,
    mixed_table,
    peak_bytes,
    print_table,
    processor,
    thread_limits,
    whole_process,
)

from nearbayes import compile_kernels

COLUMNS = 12
PARTS = 20
WORKER_BYTES = 700e6
BILLION = 10**9


def write_table(folder, rows, seed=0):
    rng = np.random.default_rng(seed)
    folder.mkdir()
    for part in range(PARTS):
        mixed_table(rows // PARTS, rng).write_csv(folder / f"part-{part}.csv")
    return folder


def nearbayes(*arguments, threads=1):
    options = "--quiet", f"--threads={threads}"
    return whole_process(sys.executable, "-m", "nearbayes", *arguments, *options, threads=threads)


@contextmanager
def cluster(workers, memory_limit=None):
    """Yields the options that join it, and its client. Its start is not timed."""
    with (
        thread_limits(1),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as local,
        Client(local) as client,
    ):
        yield ("--scheduler", local.scheduler_address), client


def streaming(work, rows):
    """Returns the seconds a row of fit and of predict."""
    costs = {}
    for size in (rows // 10, rows):
        table = write_table(work / f"csv-{size}", size)
        fit = "fit", table, "--model", "bayes", "-o", work / "bayes.nb"
        predict = "predict", work / "bayes.nb", table, "-o", work / "out.csv"
        costs[size] = [nearbayes(*command, threads=ALL_THREADS) for command in (fit, predict)]
    (work / "out.csv").unlink()
    lines = [
        [
            name,
            *(f"{c.seconds:.1f} s, {c.megabytes:.0f} MB" for c in pair),
            f"{pair[1].seconds / pair[0].seconds:.1f}",
        ]
        for name, *pair in zip(("fit", "predict"), *costs.values(), strict=True)
    ]
    header = ["command", *(f"{size:,} rows" for size in costs), "ratio of times"]
    print_table(f"Naive Bayes on {COLUMNS} columns of CSV, {ALL_THREADS} threads", header, lines)
    return [cost.seconds / rows for cost in costs[rows]]


def digest(path):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def two_workers(work, rows):
    """Returns the seconds that one worker takes for a row of a naive Bayes fit."""
    training, new = (write_table(work / f"knn-{n}", n, seed=n) for n in (rows // 50, rows // 40))
    nearbayes("fit", training, "-k", 10, "-o", work / "knn.nb")
    nearbayes("fit", training, "-o", work / "auto.nb", threads=ALL_THREADS)
    few, many = (write_table(work / f"rows-{n}", n, seed=2) for n in (rows // 500, rows // 10))
    jobs = {
        f"naive Bayes fit, {rows:,} rows": lambda table: (
            ("fit", table or work / f"csv-{rows}", "--model", "bayes", "-o", work / "bayes.nb")
        ),
        f"kNN predict, {rows // 40:,} rows against {rows // 50:,}": lambda table: (
            ("predict", work / "knn.nb", table or new, "-o", work / "out.csv")
        ),
        f"kNN predict, {rows // 10:,} rows, into a folder": lambda table: (
            ("predict", work / "knn.nb", table or many, "-o", f"{tempfile.mkdtemp(dir=work)}/")
        ),
        f"auto predict, {rows // 40:,} rows": lambda table: (
            ("predict", work / "auto.nb", table or new, "-o", work / "out.csv")
        ),
        f"auto predict, {rows // 10:,} rows, into a folder": lambda table: (
            ("predict", work / "auto.nb", table or many, "-o", f"{tempfile.mkdtemp(dir=work)}/")
        ),
    }
    seconds = {name: [] for name in jobs}
    written = {name: set() for name in jobs}
    for workers in (1, 2):
        with cluster(workers) as (joining, client):
            client.run(compile_kernels)
            for name, job in jobs.items():
                nearbayes(*job(few), *joining)  # The workers import what the job needs.
                seconds[name].append(nearbayes(*(arguments := job(None)), *joining).seconds)
                written[name].add(digest(Path(arguments[-1])) if arguments[0] == "predict" else "")
    assert all(len(digests) == 1 for digests in written.values()), "the answers differ"
    lines = [[n, f"{a:.1f} s", f"{b:.1f} s", f"{a / b:.2f}"] for n, (a, b) in seconds.items()]
    print_table("Single-threaded workers", ["job", "one", "two", "speed-up"], lines)
    return next(iter(seconds.values()))[0] / rows


def sharded(work, rows):
    """Returns worker-seconds: to shard a row, to load and index it, and to search it a query."""
    model = work / "sharded.nb"
    sizes = (200, rows // 200)
    with cluster(2, WORKER_BYTES) as (joining, client):
        workers = client.run(os.getpid)
        fit = nearbayes("fit", work / f"csv-{rows}", "-k", 10, "-o", model, *joining)
        few, many = (
            nearbayes("predict", model, write_table(work / f"new-{n}", n, seed=1), *joining)
            for n in sizes
        )
        assert client.run(os.getpid) == workers, "a worker was restarted"
        peak = max(map(peak_bytes, workers.values()))
    stored = sum(shard.stat().st_size for shard in work.glob("sharded.nb.shards/*/*"))
    figures = {
        "training rows, encoded": f"{stored / 1e6:,.0f} MB",
        "each worker's memory limit": f"{WORKER_BYTES / 1e6:,.0f} MB",
        "most that a worker used": f"{peak / 1e6:,.0f} MB",
        "fit": f"{fit.seconds:.1f} s",
        f"predict {sizes[0]:,} rows": f"{few.seconds:.1f} s",
        f"predict {sizes[1]:,} rows": f"{many.seconds:.1f} s",
    }
    print_table(f"Sharded kNN, {rows:,} rows, two workers", ["", "measured"], figures.items())
    search = max(0, many.seconds - few.seconds) / (sizes[1] - sizes[0])
    return [2 * seconds / rows for seconds in (fit.seconds, few.seconds, search)]


def cost_model(fit_here, predict_here, fit_on_worker, shard, load, search):
    def duration(seconds):
        return f"{seconds / 3600:,.1f} h" if seconds > 5400 else f"{seconds / 60:,.1f} min"

    def line(job, seconds_a_row, here=None):
        on_workers = (
            duration(BILLION * seconds_a_row / n) if seconds_a_row else "" for n in (2, 16, 128)
        )
        return [job, duration(BILLION * here) if here else "", *on_workers]

    print_table(
        f"Estimate, not a measurement: a billion rows of {COLUMNS} columns",
        ["job", "this machine", "2 workers", "16 workers", "128 workers"],
        [
            line("naive Bayes fit", fit_on_worker, fit_here),
            line("naive Bayes predict", None, predict_here),
            line("sharded kNN fit", shard),
            line("10,000 predictions from those shards", load + 10_000 * search),
        ],
    )
    print("\nIt takes time to be linear in rows and inverse in workers, and storage to keep up.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the largest table")
    rows = parser.parse_args().rows
    print(f"{processor()[0]}, {ALL_THREADS} cores, {psutil.virtual_memory().total / 1e9:.0f} GB")
    nearbayes("compile")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        cost_model(*streaming(work, rows), two_workers(work, rows), *sharded(work, rows))


if __name__ == "__main__":
    main()
