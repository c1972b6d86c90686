"""Timing and reporting, shared by the benchmarks."""

import argparse
import ctypes
import multiprocessing
import os
import platform
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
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


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the process itself
    printed: str


def whole_process(*command, threads=1, **environment):
    """From its start to its exit (Linux)."""
    with tempfile.TemporaryFile("w+") as printed:
        with thread_limits(threads, **environment):
            started = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), stdout=printed)
        peak = 0
        while process.poll() is None:  # The kernel's figure at exit would count this process too.
            peak = max(peak, peak_bytes(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise SystemExit(f"Failed: {command}")
        printed.seek(0)
        return Cost(seconds, peak / 1e6, printed.read(100_000))


def peak_bytes(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def mixed_table(rows, rng):
    """Nine number columns, three category columns and a label of five classes."""
    import polars as pl

    label = rng.integers(5, size=rows)
    columns = {f"x{n}": rng.normal(label * (n % 3) / 2).round(3) for n in range(9)}
    for n in range(3):
        columns[f"c{n}"] = pl.Series(list("abcdefgh")).gather(label + rng.integers(4, size=rows))
    return pl.DataFrame(columns | {"label": pl.Series(list("pqrst")).gather(label)})


@contextmanager
def peak_memory():
    """Yields a list that receives the most bytes that the block added to the process (Linux)."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # Or the block could reuse freed memory unseen.
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    added = []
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


def side_by_side(ratios):
    return " / ".join(f"{ratio:.1f}" for ratio in ratios)


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
