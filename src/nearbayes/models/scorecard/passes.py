"""Boosting's passes over the rows in NumPy: the twins of those in `kernels.scorecard`."""

import numpy as np


def gather_slopes(
    shares: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    slopes: np.ndarray,
) -> None:
    share, weight = shares[rows[:, None], classes], weights[rows, None]
    expected = weight * share
    slopes[:, : len(classes)] = weight * (labels[rows, None] == classes) - expected
    slopes[:, 4 : 4 + len(classes)] = expected - expected * share


def best_cuts(
    slots: np.ndarray,
    sizes: np.ndarray,
    rulers: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    slopes: np.ndarray,
    ridge: np.float32,
    sums: np.ndarray,
    best: np.ndarray,
    gains: np.ndarray,
) -> None:
    shape = len(sums), len(rulers), sizes[rulers].max()
    lines = cells[rows].astype(np.intp) * len(rulers) + np.arange(len(rulers))[:, None]
    places = (lines * shape[2] + slots[rulers].take(rows, axis=1)).ravel()
    fits = np.zeros((4, *shape[1:]), np.float32)
    for lane in np.flatnonzero(slopes[:, :4].any(axis=0)):
        # A gradient and its curvature travel as one complex number.
        both, by_slot = slopes[:, lane] + 1j * slopes[:, lane + 4], np.zeros(shape, np.complex64)
        np.add.at(by_slot.ravel(), places, np.tile(both, len(rulers)))
        low = by_slot.cumsum(axis=2)
        high = low[..., -1:] - low
        low_mass, high_mass = low.imag + ridge, high.imag + ridge
        fit = (low.real**2 * high_mass + high.real**2 * low_mass) / (low_mass * high_mass)
        fits[lane] = fit.cumsum(axis=0)[-1]
    fit = _lane_sum(fits)
    best[:], gains[:] = fit.argmax(axis=1), fit.max(axis=1) - fit[:, -1]


def sum_by_cell(
    shares: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> None:
    share, width = shares[: len(weights)], shares.shape[1]
    starts = cells[: len(weights)].astype(np.intp) * width
    places, expected = (starts[:, None] + np.arange(width)).ravel(), share * weights[:, None]
    np.add.at(sums[0].ravel(), starts + labels[: len(weights)], weights)
    np.add.at(sums[1].ravel(), places, expected.ravel())
    np.add.at(sums[2].ravel(), places, (expected - expected * share).ravel())


def multiply_odds(
    shares: np.ndarray, cells: np.ndarray, factors: np.ndarray, least: np.float32
) -> None:
    shares *= factors.take(cells, axis=0)
    totals = sum(shares[:, label : label + 4] for label in range(0, shares.shape[1], 4))
    shares /= _lane_sum(np.transpose(totals))[:, None]
    np.maximum(shares, least, out=shares)


def _lane_sum(lanes: np.ndarray) -> np.ndarray:
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
