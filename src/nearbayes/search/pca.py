"""PCA for pruning: a distance along the principal components is a lower bound."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.search.bounds import UNIT_ROUNDOFF
from nearbayes.kernels.search.coordinates import PROJECTION_ROWS, project
from nearbayes.kernels.search.kdtree import FloatMatrix
from nearbayes.kernels.simd import LANES
from nearbayes.search.kdtree import as_float_matrix, round_up, row_numbers
from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.quantization import (
    CHUNK_CELLS,
    MAX_BYTE_COLUMNS,
    CoordinateScaler,
    sample_rows,
)

# With fewer, a full scan costs little more than a projected one.
MIN_ROWS = 4096
MIN_COLUMNS = 96
N_TREE_COMPONENTS = 16
_MAX_COMPONENTS = 256
# After each block of components, the byte filter drops the panels in which no point can pass.
# That happens too rarely to pay with AVX-512's wide panels, so there all are one block.
BLOCK_COMPONENTS = 64 if LANES == 16 else _MAX_COMPONENTS
_SAMPLE_SIZE = 2048  # to fit the components, and as many again to choose their number
_N_TRIAL_QUERIES = 48


class Projection(NamedTuple):
    panels: np.ndarray  # (panels, columns, LANES) float32: the components
    n_components: int
    error: float  # how far rounding can move a projected row, relative to the row's norm

    @classmethod
    def onto(cls, components: np.ndarray) -> "Projection":
        """Shrink the (columns, m) components so that they lengthen no distance, even with rounding.

        A sum of n products, of coordinates that were rounded once, is off by at most (n + 2)u times
        the norms of the row and the component, where u is UNIT_ROUNDOFF. Over m components, it is
        √m times that. Rounding the components lengthens a distance by at most √m u, which is less.
        """
        components = components.astype(np.float64)
        n_columns, n_components = components.shape
        error = 1.01 * (n_columns + 2) * UNIT_ROUNDOFF * n_components**0.5
        # Gershgorin: no eigenvalue of a symmetric matrix exceeds its largest absolute row sum.
        max_stretch = np.sqrt(np.abs(components.T @ components).sum(axis=1).max())
        shrunk = components / max_stretch * (1 - 2 * error)
        padded = np.pad(shrunk, [(0, 0), (0, -n_components % LANES)])
        panels = aligned_zeros((padded.shape[1] // LANES, n_columns, LANES), np.float32)
        panels[:] = padded.reshape(n_columns, -1, LANES).swapaxes(0, 1)
        return cls(panels, n_components, error)


class PrincipalComponents(NamedTuple):
    scaler: CoordinateScaler
    for_tree: Projection  # onto the first N_TREE_COMPONENTS, which the kd-tree splits on
    for_bytes: Projection  # onto more of them, rotated at random within each block
    projected_fraction: float  # how much of a neighbour's rdist `for_bytes` typically sees

    @classmethod
    def fit(cls, points: np.ndarray, space: MetricSpace) -> "PrincipalComponents | None":
        """None where a projection bounds nothing, or a scan of all columns is about as fast."""
        n_points, n_columns = points.shape
        if space.manhattan or space.n_categories:
            return None
        if n_points < MIN_ROWS or not MIN_COLUMNS <= n_columns <= MAX_BYTE_COLUMNS:
            return None
        rows = row_numbers(points)
        scaler = CoordinateScaler.fit(points, rows, space.weights)
        sample = scaler.transform(as_float_matrix(points), sample_rows(rows, 2 * _SAMPLE_SIZE))
        sample = _normalize(sample[:, :n_columns])
        max_components = min(_MAX_COMPONENTS, n_columns * 3 // 4)
        components = _leading_components(sample[:_SAMPLE_SIZE], max_components)
        n_components, fraction = _choose_n_components(sample[_SAMPLE_SIZE:], components, n_points)
        if not n_components:
            return None
        # The quantiser has one scale for all columns, so none should vary much more than the rest.
        # The rotation keeps each block to itself, so that the leading components stay in the first.
        blocks = np.arange(n_components) // BLOCK_COMPONENTS
        gaussian = np.random.default_rng(0).normal(size=(n_components, n_components))
        gaussian *= blocks[:, None] == blocks
        rotation = np.linalg.qr(gaussian)[0]
        for_tree = Projection.onto(components[:, :N_TREE_COMPONENTS])
        for_bytes = Projection.onto(components[:, :n_components] @ rotation)
        return cls(scaler, for_tree, for_bytes, fraction)

    def error_bounds(self, squared_norms: np.ndarray) -> np.ndarray:
        """How far rounding can move a projected distance, for queries of these squared norms.

        A query q moves by at most e|q|, where e is the error, and a row at distance r by at most
        e(|q| + r). Shrinking the components covers the e r, and the last term covers underflow.
        """
        return 2.01 * self.for_bytes.error * np.sqrt(squared_norms) + 1e-15

    def transform(
        self, data: FloatMatrix, rows: np.ndarray, *projections: Projection, threads: int = 1
    ) -> list[np.ndarray]:
        """The rows' squared norms, which are NaN where there is a blank, and their projections."""
        squared_norms = np.empty(len(rows))
        n_padded = round_up(len(rows), PROJECTION_ROWS)
        outputs = [
            np.empty((n_padded, len(projection.panels) * LANES), np.float32)
            for projection in projections
        ]

        def project_chunk(chunk: slice) -> None:
            coordinates = self.scaler.transform(data, rows[chunk], PROJECTION_ROWS)
            squared_norms[chunk] = np.vecdot(coordinates, coordinates)[: chunk.stop - chunk.start]
            for projection, out in zip(projections, outputs, strict=True):
                project(coordinates, projection.panels, out[chunk.start :])

        chunk_size = round_up(2 * CHUNK_CELLS // len(self.scaler.scales) + 1, PROJECTION_ROWS)
        map_chunks(project_chunk, len(rows), chunk_size, threads, say("Projecting"))
        unpadded = [
            np.ascontiguousarray(out[: len(rows), : projection.n_components])
            for projection, out in zip(projections, outputs, strict=True)
        ]
        return [squared_norms, *unpadded]


def _normalize(sample: np.ndarray) -> np.ndarray:
    """Centred, with a median norm of 1. Norms are capped at 4, so no outlier takes a component."""
    norms = np.sqrt(np.vecdot(sample, sample))
    median_norm = float(np.median(norms)) + 1e-18
    sample = sample / np.maximum(norms / 4, median_norm)[:, None]
    return sample - sample.mean(axis=0)


def _leading_components(sample: np.ndarray, n_components: int) -> np.ndarray:
    """(columns, n_components), by two steps of subspace iteration, which suits any width."""
    basis = sample[:n_components].T
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    projected = sample @ basis
    eigenvectors = np.linalg.eigh(projected.T @ projected)[1]
    return basis @ eigenvectors[:, ::-1]


def _choose_n_components(
    sample: np.ndarray, components: np.ndarray, n_points: int
) -> tuple[int, float]:
    """Estimate the time of a search for each number of components, from searches of the sample.

    Returns the quickest number, or 0 for no projection, and its `projected_fraction`.
    """
    projected = sample @ components
    rdists = _trial_rdists(sample)
    rdists[rdists < 1e-4] = np.inf  # A duplicate of a query says nothing of its radius.
    nearest = np.arange(_N_TRIAL_QUERIES), rdists.argmin(axis=1)
    radii = rdists[nearest]
    # All the points give a smaller radius than the sample does, and fewer of them pass it.
    size_correction = (10 * len(sample) / n_points) ** 0.6

    @cache
    def pass_rate(n_components: int) -> float:
        passes = _trial_rdists(projected[:, :n_components]) <= radii[:, None]
        return float(np.mean(passes)) * size_correction

    def scan_time(n_components: int) -> float:
        # The tree prunes some of the first block. A later one is scored for a whole tile and panel
        # if any of their pairs passes. Near points are neighbours in the tree, and the share of
        # such tiles is found to be about the cube root of the share of pairs.
        share = min(1.0, 4 * pass_rate(N_TREE_COMPONENTS))
        time = 0.0
        for start in range(0, n_components, BLOCK_COMPONENTS):
            if start:
                share = min(share, pass_rate(start) ** (1 / 3))
            time += share * min(BLOCK_COMPONENTS, n_components - start)
        return time

    # Times are for one point and one query, in units of scanning a byte. A few thousand queries
    # share the cost of projecting.
    n_columns, max_components = components.shape
    time_to_project = n_columns / 7000
    time_to_rerank = 4000 + 12 * n_columns
    times = {
        count: scan_time(count) + count * time_to_project + time_to_rerank * pass_rate(count)
        for count in range(32, max_components + 1, 32)
    }
    best = min(times, key=times.__getitem__)
    if times[best] > n_columns:
        return 0, 1.0
    return best, float(np.median(_trial_rdists(projected[:, :best])[nearest] / radii))


def _trial_rdists(rows: np.ndarray) -> np.ndarray:
    """The squared distances from the first few rows, as queries, to the others."""
    n = _N_TRIAL_QUERIES
    squared_norms = np.vecdot(rows, rows)
    return squared_norms[:n, None] + squared_norms[n:] - 2 * rows[:n] @ rows[n:].T
