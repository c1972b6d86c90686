"""Exact search against the fastest peer. Prints Markdown and draws the README's chart."""

import argparse
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from harness import THREAD_COUNTS, best_time, milliseconds, print_table, processor, side_by_side
from searchers import builds, peers, print_kernels, race
from workloads import Job

CHART = Path(__file__).parents[1] / "docs" / "images" / "search-speed.svg"
WORKLOADS = {
    "1,000,000 x 3": Job(1_000_000, 3, 100_000, dtype="float64"),
    "200,000 x 8": Job(200_000, 8, 10_000, dtype="float64"),
    "100,000 x 16": Job(100_000, 16, 2016),
    "100,000 x 32": Job(100_000, 32, 2016),
    "100,000 x 128": Job(100_000, 128, 2016),
    "30,000 x 784": Job(30_000, 784, 2016),
    "100,000 x 32, Manhattan": Job(100_000, 32, 500, metric="manhattan"),
}


def float32_peak():
    """Operations a second on one core, from multiply-adds that never leave the registers."""
    import numba

    from nearbayes.kernels.simd import LANES, load, multiply_add, store

    @numba.njit
    def spin(values, turns):
        x = load(values, (0, 0))
        a = load(values, (1, 0))
        b = load(values, (2, 0))
        c = load(values, (3, 0))
        d = load(values, (4, 0))
        e = load(values, (5, 0))
        for _ in range(turns):
            a = multiply_add(x, x, a)
            b = multiply_add(x, x, b)
            c = multiply_add(x, x, c)
            d = multiply_add(x, x, d)
            e = multiply_add(x, x, e)
        store(values, (1, 0), a + b + c + d + e)

    turns = 10**7
    return 2 * 5 * LANES * turns / best_time(lambda: spin(np.zeros((6, LANES), "f4"), turns))


def draw(results):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure, axes = plt.subplots(figsize=(7.2, 3.1), layout="constrained")
    bars = axes.barh(list(results), [ratio for ratio, _ in results.values()], 0.6, color="#2a6fb0")
    axes.bar_label(bars, [f"{ratio:.1f}× {peer}" for ratio, peer in results.values()], padding=4)
    axes.axvline(1, color="#444", linewidth=0.8)
    axes.set_title(
        f"Exact search: speed-up over the fastest peer, {THREAD_COUNTS[-1]} threads", loc="left"
    )
    axes.margins(x=0.25)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    columns = [job.columns for job in WORKLOADS.values()]
    parser.add_argument("--columns", nargs="+", type=int, choices=set(columns), default=columns)
    chosen = parser.parse_args().columns
    jobs = {title: job for title, job in WORKLOADS.items() if job.columns in chosen}
    print("Speed-ups are of:", " / ".join(builds()))
    peak = float32_peak()
    (name, flags) = processor()
    print(f"{name} ({', '.join(flags)}); float32 peak {peak / 1e9:.0f} GFLOP/s a core.")
    entries = [(name, job) for job in jobs.values() for name in [*builds(), *peers(job)]]
    table = []
    everyone = []
    ratios = {}
    means = []
    for threads in THREAD_COUNTS:
        timings = race(entries, threads)
        by_build = []
        for title, job in jobs.items():
            best = min(peers(job), key=lambda name, job=job: timings[name, job].query)
            ours = timings["nearbayes", job]
            theirs = timings[best, job]
            ratios[title] = theirs.query / ours.query, best
            each = [theirs.query / timings[name, job].query for name in builds()]
            if job.metric == "euclidean":
                by_build.append(each)
            share = 2 * job.rows * job.columns * job.queries / ours.query / (peak * threads)
            table.append([
                title, threads, best, f"**{side_by_side(each)}**",
                f"{milliseconds(ours.query)} / {milliseconds(theirs.query)}",
                f"{milliseconds(ours.build)} / {milliseconds(theirs.build)}",
                f"{ours.memory / 1e6:.0f} / {theirs.memory / 1e6:.0f}", f"{share:,.0%}",
            ])  # fmt: skip
            times = (f"{name} {timings[name, job]}" for name in peers(job))
            everyone.append([title, threads, ", ".join(times)])
        means.append([threads, side_by_side(map(geometric_mean, zip(*by_build, strict=True)))])
    header = ["workload", "threads", "fastest peer", "speed-up", "query ms", "build ms", "peak MB"]
    print_table("Search: nearbayes / peer", [*header, "of float32 peak"], table)
    print_table("Every peer", ["workload", "threads", "query ms (build ms)"], everyone)
    print_table("Geometric mean of the Euclidean speed-ups", ["threads", "speed-up"], means)
    print_kernels(timings)
    if jobs == WORKLOADS:
        draw(ratios)


if __name__ == "__main__":
    main()
