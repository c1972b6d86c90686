"""Each library's exact search behind one face, and the race between them."""

import argparse
import importlib.util
import math
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from unittest import mock

import numpy as np
from harness import best_time, isolated, milliseconds, peak_memory, processor

AVX2 = "nearbayes, AVX2 build"  # What a processor without AVX-512 or VNNI runs.
FAISS_AVX2 = "faiss, AVX2"  # And what faiss runs there.
_HELD_TO_AVX2 = {
    AVX2: {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"},
    # faiss reads its variable in faiss/utils/simd_levels.cpp.
    FAISS_AVX2: {"FAISS_SIMD_LEVEL": "AVX2", "OPENBLAS_CORETYPE": "Haswell"},
}
# A peer that is this many times slower than another in the first round gets no second.
_HOPELESS_RATIO = 2
_LONG_SECONDS = 5  # Nor does a search this long, which outlasts a slow spell.


@dataclass
class Timing:
    build: float
    query: float
    memory: int
    kernels: set  # the instruction sets that its libraries chose

    def __str__(self):
        return f"{milliseconds(self.query)} ({milliseconds(self.build)})"


def _nearbayes(job, threads):
    from nearbayes import NeighborIndex, kernels

    kernels.LOADING_SECONDS = 0  # Warm, as after the first second of any real use.

    def build(points):
        # Wide rows get their tree during some search. Built at once, it counts as building.
        at_once = mock.patch("nearbayes.search.index._MIN_SECONDS_TO_DEFER", math.inf)
        with nullcontext() if job.once else at_once:
            return NeighborIndex(points, metric=job.metric, n_jobs=threads)

    return build, lambda index, queries: index.search(queries, job.k)[1]


def _scikit_learn(job, threads, module="sklearn.neighbors", algorithm="auto"):
    search = importlib.import_module(module).NearestNeighbors
    settings = {
        "n_neighbors": job.k,
        "metric": job.metric,
        "algorithm": algorithm,
        "n_jobs": threads,
    }
    return (
        lambda points: search(**settings).fit(points),
        lambda index, queries: index.kneighbors(queries)[1],
    )


def _faiss(job, threads):
    import faiss

    # By default it leaves BLAS unused for narrow batches, which is several times slower here.
    faiss.cvar.distance_compute_blas_threshold = 8 * job.columns

    def build(points):
        metric = faiss.METRIC_L1 if job.metric == "manhattan" else None
        index = faiss.IndexFlat(job.columns, metric) if metric else faiss.IndexFlatL2(job.columns)
        index.add(_by_metric(job, points))
        return index

    return build, lambda index, queries: index.search(_by_metric(job, queries), job.k)[1]


def _panorama(job, threads):
    import faiss

    def build(points):
        points = _by_metric(job, points)
        axes = faiss.PCAMatrix(job.columns, job.columns)
        axes.train(points[:: len(points) // 10_000 + 1])
        # The best of the 4 to 49 levels and the batches of 128 to 2,048 rows that were tried.
        flat = faiss.IndexFlatL2Panorama(job.columns, 28 if job.columns > 500 else 8, 512)
        index = faiss.IndexPreTransform(axes, flat)
        index.add(points)
        return index

    return build, lambda index, queries: index.search(_by_metric(job, queries), job.k)[1]


def _by_metric(job, rows):
    """Rows of length 1 have the same neighbours by angle as by distance."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if job.metric == "cosine" else rows


def _scipy(job, threads):
    from scipy.spatial import cKDTree

    return cKDTree, lambda index, queries: index.query(queries, job.k, workers=threads)[1]


def _pykdtree(job, threads):
    from pykdtree.kdtree import KDTree

    return KDTree, lambda index, queries: index.query(queries, job.k)[1]


SEARCHERS = {
    "nearbayes": _nearbayes,
    AVX2: _nearbayes,
    "scikit-learn": _scikit_learn,
    "scikit-learn brute": lambda job, threads: _scikit_learn(job, threads, algorithm="brute"),
    "intelex": lambda job, threads: _scikit_learn(job, threads, "sklearnex.neighbors"),
    "faiss": _faiss,
    FAISS_AVX2: _faiss,
    "faiss Panorama": _panorama,
    "cKDTree": _scipy,
    "pykdtree": _pykdtree,
}


def builds():
    """Where the processor has nothing beyond AVX2, the AVX2 build is the only one."""
    flags = processor()[1]
    return ["nearbayes", AVX2] if "avx2" in flags and len(flags) > 1 else ["nearbayes"]


def peers(job):
    """The libraries that could be fastest. Trees are hopeless on many columns, scans on few.

    intelex replaces scikit-learn, which has never beaten it.
    """
    names = ["intelex" if importlib.util.find_spec("sklearnex") else "scikit-learn"]
    if job.rows * job.queries <= 1e9:
        names.append("faiss")
    if job.columns <= 12 and job.metric == "euclidean":
        names += ["cKDTree", "pykdtree"]
    return names


def parser_of_parts(description, *parts):
    """A parser whose `parts` are these functions, or those of them that `--only` names."""
    by_name = {part.__name__.replace("_", "-"): part for part in parts}

    def part_named(name):
        if name not in by_name:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(by_name)}")
        return by_name[name]

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--only", dest="parts", nargs="+", type=part_named, default=parts, help=", ".join(by_name)
    )
    return parser


def race(entries, threads, seconds=0.3, rounds=2):
    """Time each (library, job), with a process for each library. Returns a dict of `Timing`s.

    The libraries take turns and each keeps its best, so that a slow spell does not decide a ratio.
    """
    timings = {}
    for name in rounds * list(dict.fromkeys(name for name, _ in entries)):
        jobs = [job for entrant, job in entries if entrant == name]
        jobs = [job for job in jobs if not _is_settled(name, job, timings)]
        if not jobs:
            continue
        is_first = (name, jobs[0]) not in timings
        arguments = name, jobs, threads, seconds, is_first
        results = isolated(threads, _time_jobs, *arguments, **_environment(name))
        for job, result in zip(jobs, results, strict=True):
            best = timings.setdefault((name, job), result)
            best.build = min(best.build, result.build)
            best.query = min(best.query, result.query)
    return timings


def _is_settled(name, job, timings):
    """Whether another round of this peer would hardly change a speed-up."""
    if name.startswith("nearbayes") or (name, job) not in timings:
        return False
    if timings[name, job].query > _LONG_SECONDS:
        return True
    rivals = [
        timing.query
        for (rival, its_job), timing in timings.items()
        if its_job == job and not rival.startswith("nearbayes")
    ]
    return timings[name, job].query > _HOPELESS_RATIO * min(rivals)


def print_kernels(timings):
    used = {name: ", ".join(sorted(timing.kernels)) for (name, _), timing in timings.items()}
    print(
        "\nKernels:", "; ".join(f"{name}: {kernels}" for name, kernels in used.items() if kernels)
    )


def _environment(name):
    if name in _HELD_TO_AVX2 or not name.startswith("faiss"):
        return _HELD_TO_AVX2.get(name, {})
    # The OpenBLAS in the faiss wheel does not know newer processors, and picks slow code.
    flags = processor()[1]
    core = "SkylakeX" if "avx512f" in flags else "Haswell" if "avx2" in flags else None
    return {"OPENBLAS_CORETYPE": core} if core else {}


def _kernels_in_use():
    from threadpoolctl import threadpool_info

    pools = [pool for pool in threadpool_info() if "architecture" in pool]
    kernels = {f"OpenBLAS {pool['architecture']}" for pool in pools}
    if faiss := sys.modules.get("faiss"):
        kernels.add(f"faiss {faiss.__version__} {faiss.SIMDConfig.get_level_name()}")
    return kernels


def _time_jobs(name, jobs, threads, seconds, check):
    return [_time_job(name, job, threads, seconds, check) for job in jobs]


def _time_job(name, job, threads, seconds, check):
    points, queries = job.data()
    build, search = SEARCHERS[name](job, threads)
    if not (ours := name.startswith("nearbayes")):
        queries = np.nan_to_num(queries)  # No peer can skip a blank, so they get an easier job.
    if ours:
        _load_kernels()
    elif "Panorama" not in name:  # whose PCA needs more rows
        search(build(points[:500]), queries[:8])
    with peak_memory() as memory:
        started = time.perf_counter()
        index = build(points)
        built = time.perf_counter()
        rows = search(index, queries)
        searched = time.perf_counter()
    # Peers that square first lose digits on hard data; that is their loss, not a failed run.
    if check and (ours or job.shape == "normal"):
        _check(job, points, queries, rows, exact=ours)
    kernels = _kernels_in_use()

    def best(work, first, seconds):
        """A first call that took seconds has shown all that more would."""
        return first if first > 2 else min(first, best_time(work, seconds, warm=True))

    if job.once:
        both = best(lambda: search(build(points), queries), searched - started, seconds)
        return Timing(0, both, memory[0], kernels)
    query_time = best(lambda: search(index, queries), searched - built, seconds)
    build_time = built - started
    if build_time < seconds:  # A longer one is repeated only by the next round.
        build_time = best(lambda: build(points), build_time, seconds / 8)
    return Timing(build_time, query_time, memory[0], kernels)


@cache
def _load_kernels():
    from nearbayes.search.engines import call_every_kernel

    call_every_kernel()


def _check(job, points, queries, rows, exact):
    # The peers work in float32, some from squared lengths, which blurs the smallest distances.
    tolerance = {"rtol": 1e-12} if exact else {"rtol": 1e-2, "atol": 1e-5}
    asked = np.linspace(0, len(queries) - 1, min(len(queries), 4), dtype=int)
    if job.metric == "cosine":
        points, queries = (_by_metric(job, some.astype(float)) for some in (points, queries))
        tolerance.setdefault("atol", 1e-14)
    for at in asked:
        gaps = np.abs(points - queries[at].astype(float))
        gaps[:, np.isnan(queries[at])] = 0
        costs = (gaps if job.metric == "manhattan" else np.square(gaps, out=gaps)).sum(axis=1)
        expected = np.sort(np.partition(costs, job.k)[: job.k])
        np.testing.assert_allclose(costs[np.ravel(rows[at])], expected, **tolerance)
