"""Looks for shapes and kinds of data on which search falls behind. Prints Markdown."""

from dataclasses import replace

from harness import ALL_THREADS, THREAD_COUNTS, milliseconds, print_table
from searchers import parser_of_parts, peers, print_kernels, race
from workloads import Job

COLUMNS = (2, 6, 8, 12, 24, 64, 256)
BATCHES_AND_KS = ((1, 10), (16, 10), (500, 1), (500, 10), (500, 100))
HARD = (
    "normal", "clusters", "one far outlier", "heavy tails", "sorted rows", "all rows equal",
    "huge tie groups", "a blank in most queries",
)  # fmt: skip


def shapes():
    grid = [[Job(50_000, d, queries, k) for queries, k in BATCHES_AND_KS] for d in COLUMNS]
    entries = [(name, job) for jobs in grid for job in jobs for name in ["nearbayes", *peers(job)]]
    timings = race(entries, ALL_THREADS, seconds=0.05)

    def cell(job):
        fastest = min(timings[name, job].query for name in peers(job))
        return f"{fastest / timings['nearbayes', job].query:.1f}"

    header = ["columns", *(f"{queries} x k={k}" for queries, k in BATCHES_AND_KS)]
    table = [[jobs[0].columns, *map(cell, jobs)] for jobs in grid]
    print_table("Speed-up over the fastest peer on 50,000 rows, by queries and k", header, table)


def hard_data():
    widths = 4, 32, 128
    grid = [[Job(50_000, d, 500, dtype="float64", shape=shape) for d in widths] for shape in HARD]
    ratios = _ratios(grid, "scikit-learn brute", ALL_THREADS, seconds=0.05)
    table = [[shape, *line] for shape, line in zip(HARD, ratios, strict=True)]
    header = ["data", *(f"{d} columns" for d in widths)]
    print_table("Speed-up over scikit-learn's brute force on hard data", header, table)


def one_and_two_columns():
    jobs = [Job(60_000, d, 400, dtype=dtype) for d in (1, 2) for dtype in ("float32", "float64")]
    names = "nearbayes", "pykdtree"
    table = []
    for threads in THREAD_COUNTS:
        timings = race([(name, job) for job in jobs for name in names], threads, 0.1, rounds=3)
        for job in jobs:
            ours, theirs = (timings[name, job] for name in names)
            ratio = f"**{theirs.query / ours.query:.1f}**"
            table.append([job.columns, job.dtype, threads, ratio, ours, theirs])
    header = ["columns", "type", "threads", "speed-up", *names]
    print_table("60,000 points, 400 queries and k=10: query ms (build ms)", header, table)


def few_columns():
    batches = (16, 1), (16, 10), (500, 1), (500, 10), (500, 100)
    grid = [[Job(50_000, d, queries, k) for queries, k in batches] for d in range(1, 7)]
    table = []
    for threads in THREAD_COUNTS:
        ratios = _ratios(grid, "pykdtree", threads, seconds=0.03)
        table += [
            [jobs[0].columns, threads, *line] for jobs, line in zip(grid, ratios, strict=True)
        ]
    header = ["columns", "threads", *(f"{queries} x k={k}" for queries, k in batches)]
    print_table("Speed-up over pykdtree on 50,000 rows, by queries and k", header, table)


def few_queries():
    sizes = (20_000, 32), (100_000, 32), (100_000, 128), (30_000, 784)
    grid = [[Job(rows, columns, 100, once=True) for rows, columns in sizes]]
    table = [[threads, *_ratios(grid, "faiss", threads, 0.2)[0]] for threads in THREAD_COUNTS]
    header = ["threads", *(f"{rows:,} x {columns}" for rows, columns in sizes)]
    print_table("Speed-up over faiss for building and 100 queries", header, table)


def _ratios(grid, peer, threads, seconds):
    entries = [(name, job) for jobs in grid for job in jobs for name in ("nearbayes", peer)]
    timings = race(entries, threads, seconds)
    print_kernels(timings)
    return [
        [f"{timings[peer, job].query / timings['nearbayes', job].query:.1f}" for job in jobs]
        for jobs in grid
    ]


def growth():
    small = Job(200_000, 3, 20_000, dtype="float64"), Job(100_000, 32, 1000, dtype="float64")
    jobs = [replace(job, rows=job.rows * factor) for job in small for factor in (1, 10)]
    table = []
    for job in jobs:  # A process each, so that none reuses memory that another has freed.
        (timing,) = race([("nearbayes", job)], ALL_THREADS, seconds=0.3, rounds=1).values()
        times = milliseconds(timing.build), milliseconds(timing.query)
        table.append([f"{job.rows:,} x {job.columns}", *times, f"{timing.memory / 1e6:.0f}"])
    print_table("Ten times the rows", ["rows", "build ms", "query ms", "peak MB"], table)


if __name__ == "__main__":
    parts = one_and_two_columns, shapes, few_columns, few_queries, hard_data, growth
    for part in parser_of_parts(__doc__, *parts).parse_args().parts:
        part()
