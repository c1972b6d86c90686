"""Timing and reporting, shared by the benchmarks."""

import argparse
import ctypes
import multiprocessing
import os
import platform
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

ALL_THREADS = len(os.sched_getaffinity(0))
THREAD_COUNTS = sorted({1, ALL_THREADS})
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


def best_time(work, seconds=1.0, warm=False):
    """The best time of repeated calls, after one to warm up unless the caller has made it."""
    times = []
    if not warm:
        work()
    while sum(times) < seconds:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def thread_limits(threads, **extra):
    """Processes started inside this context use that many threads in every library."""
    return mock.patch.dict(os.environ, dict.fromkeys(_THREAD_LIMITS, str(threads)) | extra)


def isolated(threads, function, *arguments, **environment):
    """Call `function` in a new process, where no other library's idle threads are spinning."""
    context = multiprocessing.get_context("spawn")
    with thread_limits(threads, **environment), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def peak_memory():
    """Yields a list that receives the most bytes that the block added to the process (Linux)."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # Or the block could reuse freed memory unseen.
    Path("/proc/self/clear_refs").write_text("5")
    before, added = status("VmRSS"), []
    yield added
    added.append(status("VmHWM") - before)


def processor():
    """Its name, and the vector instructions that matter here."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    flags = [
        flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx_vnni") if flag in info.split()
    ]
    return name[1] if name else platform.machine(), flags


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder that holds tables/ and book/")
    return parser.parse_args().data


def milliseconds(seconds):
    value = 1000 * seconds
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
