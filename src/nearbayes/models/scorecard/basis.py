"""The functions of each column's bins from which its main effect is made.

All coefficients have one penalty, so a larger function is in effect penalised less.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN
from nearbayes.models.scorecard.binned import BinnedExamples

LINEAR_SCALE = 4  # Without this, a line would sag in a sparse tail.
MAX_DEVIATIONS = 4  # A line is level beyond so many standard deviations, for fear of outliers.
# The cosines or ramps in a curve, besides its line. A numeric target has less noise to hide them.
MAX_BENDS_OF_CLASSES = 6
MAX_BENDS_OF_NUMBER = 10
MAX_BENDS_IN_ALL = 700  # of a numeric target, so that a wide table can still be solved exactly
RAMP_SCALE = 3


class FunctionKind(IntEnum):
    INDICATOR = 0
    LINE = 1
    BEND = 2


class Basis(NamedTuple):
    matrix: sparse.csr_array  # (bins of every column in turn, functions)
    columns: np.ndarray  # of each function
    kinds: np.ndarray  # the `FunctionKind` of each
    signs: np.ndarray  # (functions, outputs): the sign that a coefficient must have, or 0 for any


def make_basis(examples: BinnedExamples) -> Basis:
    """A monotone column has only rising functions, whose coefficients are bounded by 0."""
    max_bends = MAX_BENDS_OF_CLASSES
    if examples.is_regression:
        n_numbers = sum(centers is not None for centers in examples.bin_centers)
        max_bends = min(MAX_BENDS_OF_NUMBER, MAX_BENDS_IN_ALL // max(n_numbers, 1))
    blocks = []
    kinds = []
    for column, centers in enumerate(examples.bin_centers):
        if centers is None:
            # An indicator for each bin but the unknown one, penalised more in a noisy column.
            n_bins = examples.n_bins[column]
            block = sparse.eye_array(n_bins, n_bins - 1, k=-1) * examples.level_shrinkage(column)
            block_kinds = np.full(n_bins - 1, FunctionKind.INDICATOR)
        else:
            block = _number_basis(examples, column, centers, max_bends)
            block_kinds = np.arange(block.shape[1]).clip(max=FunctionKind.BEND)
        blocks.append(sparse.coo_array(block))
        kinds.append(block_kinds)
    matrix = sparse.csr_array(sparse.block_diag(blocks, format="csr"))
    columns = np.repeat(np.arange(len(kinds)), list(map(len, kinds)))
    flat_kinds = np.concatenate(kinds)
    signs = examples.directions[columns] * (flat_kinds != FunctionKind.INDICATOR)[:, None]
    basis = Basis(matrix, columns, flat_kinds, signs)
    return _without_unused(basis, examples) if examples.is_regression else basis


def _without_unused(basis: Basis, examples: BinnedExamples) -> Basis:
    """Functions that are 0 in every row would only slow the exact solver. One is always kept."""
    is_used = abs(basis.matrix).T @ examples.flat_counts() > 0
    is_used[0] = True
    used = np.flatnonzero(is_used)
    return Basis(basis.matrix[:, used], basis.columns[used], basis.kinds[used], basis.signs[used])


def _number_basis(
    examples: BinnedExamples, column: int, centers: np.ndarray, max_bends: int
) -> np.ndarray:
    """(bins, functions): an indicator of blanks, a line, and some bends."""
    n_bends = min(max_bends, len(centers) - 1)
    counts = examples.counts(column)[FIRST_VALUE_BIN:]
    basis = np.zeros((FIRST_VALUE_BIN + len(counts), 2 + n_bends))
    basis[BLANK_BIN, 0] = 1
    if np.count_nonzero(counts) < 2:
        return basis
    proportions = counts / counts.sum()
    ranks = np.cumsum(proportions) - proportions / 2

    def standardize(values: np.ndarray) -> np.ndarray:
        centered = values - proportions @ values
        return centered / (np.sqrt(proportions @ np.square(centered)) or 1)

    # Values carry a trend into the tail, and ranks spread the bends over a skewed column.
    deviations = standardize(centers)
    clipped = deviations.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    line = standardize(clipped)
    phases = ((line - line[0]) / np.ptp(line) + ranks) / 2
    bends = _ramps if examples.directions[column].any() else _cosines
    basis[FIRST_VALUE_BIN:, 1] = LINEAR_SCALE * line / max(1, np.abs(line).max() / MAX_DEVIATIONS)
    basis[FIRST_VALUE_BIN:, 2:] = bends(phases, n_bends)
    if examples.is_regression:  # Unlike a probability, an amount has no ceiling to level off at.
        tails = np.r_[np.zeros(FIRST_VALUE_BIN), deviations - clipped]
        basis = np.c_[basis, tails]
    # Unknown and blank cells get the mean of each function.
    basis[:FIRST_VALUE_BIN, 1:] = proportions @ basis[FIRST_VALUE_BIN:, 1:]
    return basis


def _cosines(phases: np.ndarray, count: int) -> np.ndarray:
    """(bins, functions). Each is smaller than the one before."""
    frequencies = np.arange(1, count + 1)
    return np.cos(np.pi * np.outer(phases, frequencies)) * np.sqrt(2) / frequencies


def _ramps(phases: np.ndarray, count: int) -> np.ndarray:
    """(bins, functions). Each rises between two neighbouring knots, which lie at bins."""
    at_even_phases = phases.searchsorted(np.linspace(phases[0], phases[-1], count + 1))
    positions = at_even_phases.clip(max=len(phases) - 1)
    if count == len(phases) - 1:
        positions = np.arange(len(phases))
    knots = phases[positions]
    widths = np.diff(knots)
    rises = (phases[:, None] - knots[:-1]).clip(0, widths)
    return RAMP_SCALE * rises / np.where(widths > 0, widths, 1)
