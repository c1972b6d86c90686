"""Exact search of wide rows, against faiss at its best. Prints Markdown."""

import sys
from dataclasses import replace
from pathlib import Path

from harness import THREAD_COUNTS, milliseconds, print_table, processor, side_by_side
from searchers import AVX2, FAISS_AVX2, builds, parser_of_parts, print_kernels, race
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


def real_rows(data):
    jobs = workloads(data)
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
    print_kernels(timings)


def without_vnni(data):
    """Both sides run what they would on a processor that has only AVX2."""
    if "avx2" not in processor()[1]:
        return
    jobs = {"768 normal columns, 30,000 rows, 2,000 queries": Job(30_000, 768, 2000)}
    for job in workloads(data).values():
        if job.metric == "cosine":
            jobs["sentences by cosine, 30,000 x 384, 2,000 queries"] = job
    names = AVX2, FAISS_AVX2
    table = []
    for threads in THREAD_COUNTS:
        timings = race([(name, job) for job in jobs.values() for name in names], threads)
        for title, job in jobs.items():
            ours, theirs = (timings[name, job] for name in names)
            table.append([title, threads, f"**{theirs.query / ours.query:.1f}**", ours, theirs])
    header = ["workload", "threads", "speed-up", *names]
    print_table("Both held to AVX2: query ms (build ms)", header, table)
    print_kernels(timings)


if __name__ == "__main__":
    parser = parser_of_parts(__doc__, real_rows, without_vnni)
    parser.add_argument("--data", type=Path, help="the folder that holds vectors/")
    options = parser.parse_args()
    for part in options.parts:
        part(options.data)
