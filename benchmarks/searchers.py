"""Each library's exact search behind one face, and the race between them."""

import importlib.util
from dataclasses import dataclass

import numpy as np
from harness import best_time, isolated, milliseconds, peak_memory, processor


@dataclass(frozen=True)
class Job:
    rows: int
    columns: int
    queries: int
    k: int = 10
    dtype: str = "float32"
    metric: str = "euclidean"
    shape: str = "normal"

    def data(self):
        random = np.random.default_rng(0)
        size = self.rows + self.queries, self.columns
        values = random.standard_normal(size, self.dtype)
        match self.shape:
            case "one far outlier":
                values[0] = 1e12
            case "heavy tails":
                values /= random.standard_normal(size, self.dtype)
            case "sorted rows":
                values[: self.rows] = np.sort(values[: self.rows], axis=0)[::-1]
            case "all rows equal":
                values[: self.rows] = 1
            case "huge tie groups":
                values = np.eye(self.columns, dtype=self.dtype)[values.argmax(axis=1)]
                values[self.rows :] = random.integers(0, 2, (self.queries, self.columns))
            case "a blank in most queries":
                values[self.rows :][random.random((self.queries, self.columns)) < 0.1] = np.nan
            case "clusters":
                values += (
                    4
                    * random.standard_normal((100, self.columns))[random.integers(0, 100, size[0])]
                )
        return values[: self.rows], values[self.rows :]


@dataclass
class Timing:
    build: float
    query: float
    memory: int
    blas: set

    def __str__(self):
        return f"{milliseconds(self.query)} ({milliseconds(self.build)})"


def _nearbayes(job, threads):
    from nearbayes import NeighborIndex, kernels

    kernels.LOADING_SECONDS = 0  # Warm, as after the first second of any real use.
    return (
        lambda points: NeighborIndex(points, metric=job.metric, n_jobs=threads),
        lambda index, queries: index.search(queries, job.k)[1],
    )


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
        index.add(points)
        return index

    return build, lambda index, queries: index.search(queries, job.k)[1]


def _scipy(job, threads):
    from scipy.spatial import cKDTree

    return cKDTree, lambda index, queries: index.query(queries, job.k, workers=threads)[1]


def _pykdtree(job, threads):
    from pykdtree.kdtree import KDTree

    return KDTree, lambda index, queries: index.query(queries, job.k)[1]


SEARCHERS = {
    "nearbayes": _nearbayes,
    "scikit-learn": _scikit_learn,
    "scikit-learn brute": lambda job, threads: _scikit_learn(job, threads, algorithm="brute"),
    "intelex": lambda job, threads: _scikit_learn(job, threads, "sklearnex.neighbors"),
    "faiss": _faiss,
    "cKDTree": _scipy,
    "pykdtree": _pykdtree,
}


def peers(job):
    """The libraries that could be fastest. Trees are hopeless on many columns, scans on few."""
    names = ["scikit-learn"]
    if importlib.util.find_spec("sklearnex"):
        names.append("intelex")
    if job.rows * job.queries <= 1e9:
        names.append("faiss")
    if job.columns <= 12 and job.metric == "euclidean":
        names += ["cKDTree", "pykdtree"]
    return names


def race(entries, threads, seconds=1.0):
    """Time each (library, job), with a process for each library. Returns a dict of `Timing`s."""
    timings = {}
    for name in dict.fromkeys(name for name, _ in entries):
        jobs = [job for entrant, job in entries if entrant == name]
        # The OpenBLAS in the faiss wheel does not know newer processors, and picks slow code.
        hinted = name == "faiss" and "avx512f" in processor()[1]
        hint = {"OPENBLAS_CORETYPE": "SkylakeX"} if hinted else {}
        results = isolated(threads, _time_jobs, name, jobs, threads, seconds, **hint)
        timings |= {(name, job): result for job, result in zip(jobs, results, strict=True)}
    return timings


def _time_jobs(name, jobs, threads, seconds):
    return [_time_job(name, job, threads, seconds) for job in jobs]


def _time_job(name, job, threads, seconds):
    from threadpoolctl import threadpool_info

    points, queries = job.data()
    build, search = SEARCHERS[name](job, threads)
    if name != "nearbayes":
        queries = np.nan_to_num(queries)  # No peer can skip a blank, so they get an easier job.
    search(build(points[:500]), queries[:8])
    with peak_memory() as memory:
        index = build(points)
        rows = search(index, queries)
    # Peers that square first lose digits on hard data; that is their loss, not a failed run.
    if name == "nearbayes" or job.shape == "normal":
        _check(job, points, queries, rows, exact=name == "nearbayes")
    blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    query_time = best_time(lambda: search(index, queries), seconds, warm=True)
    return Timing(
        best_time(lambda: build(points), seconds / 8, warm=True), query_time, memory[0], blas
    )


def _check(job, points, queries, rows, exact):
    # The peers work in float32, some from squared lengths, which blurs the smallest distances.
    tolerance = {"rtol": 1e-12} if exact else {"rtol": 1e-2, "atol": 1e-5}
    for at in np.linspace(0, len(queries) - 1, min(len(queries), 4), dtype=int):
        gaps = np.abs(np.nan_to_num(points - queries[at].astype(float)))
        costs = (gaps if job.metric == "manhattan" else gaps**2).sum(axis=1)
        expected = np.sort(np.partition(costs, job.k)[: job.k])
        np.testing.assert_allclose(costs[np.ravel(rows[at])], expected, **tolerance)
