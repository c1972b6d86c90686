"""Exact search of wide, real rows, against faiss at its best. Prints Markdown."""

import sys
from dataclasses import replace

from harness import THREAD_COUNTS, data_folder, milliseconds, print_table, side_by_side
from searchers import builds, print_blas, race
from workloads import FASHION, Job

PEERS = "faiss", "faiss Panorama"


def workloads(data):
    images = Job(60_000, 784, 2000, source=FASHION)
    sentences = Job(30_000, 384, 2000, source=data and data / "vectors" / "sentences.npy")
    jobs = {
        "Fashion-MNIST, 60,000 x 784, 2,000 queries": images,
        "the same, building and 10,000 queries": replace(images, queries=10_000, once=True),
        "sentences, 30,000 x 384, 2,000 queries": sentences,
        "the same, by cosine": replace(sentences, metric="cosine"),
    }
    found = {title: job for title, job in jobs.items() if job.source and job.source.exists()}
    if len(found) < len(jobs):
        print("Some data is missing, so its rows are skipped.", file=sys.stderr)
    return found


def main():
    jobs = workloads(data_folder(__doc__))
    names = (*builds(), *PEERS)
    table = []
    for threads in THREAD_COUNTS:
        timings = race([(name, job) for job in jobs.values() for name in names], threads)
        for title, job in jobs.items():
            each = [timings[name, job] for name in names]
            best = min(timings[name, job].query for name in PEERS)
            ratios = side_by_side(best / timings[name, job].query for name in builds())
            times = (milliseconds(timing.query) if job.once else timing for timing in each)
            table.append([title, threads, f"**{ratios}**", *times, f"{each[0].memory / 1e6:.0f}"])
    header = ["workload", "threads", "speed-up of each build", *names, "nearbayes peak MB"]
    print_table("Real rows: query ms (build ms)", header, table)
    print_blas(timings)


if __name__ == "__main__":
    main()
