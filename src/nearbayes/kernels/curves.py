"""Following piecewise-linear curves. `auto.features.NumberFeature.follow` is the twin."""

import numpy as np
from numba import uint64

from nearbayes.kernels.jit import kernel


@kernel
def follow(
    numbers: np.ndarray,
    frames: np.ndarray,
    knots: np.ndarray,
    heights: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """`frames` has each column's lowest and highest value, then the scale and shift of its knots.

    Those are padded to 257 with infinity, so a search is eight steps and no branch, and the curve
    is level past the last. Each step waits for the one before, so a row's columns take it together.
    `places` is scratch, with an entry for each column.
    """
    columns = uint64(len(frames))
    for row in range(uint64(len(numbers))):
        inside = out[row]
        for column in range(columns):
            value = min(max(numbers[row, column], frames[column, 0]), frames[column, 1])
            inside[column], places[column] = value * frames[column, 2] - frames[column, 3], 0
        stride = uint64(128)
        while stride:
            for column in range(columns):
                at = places[column]
                places[column] = at + stride * uint64(knots[column, at + stride] <= inside[column])
            stride >>= uint64(1)
        for column in range(columns):
            value, at = numbers[row, column], places[column]
            after, start, height = at + uint64(1), knots[column, at], heights[column, at]
            slope = (heights[column, after] - height) / (knots[column, after] - start)
            followed = slope * (inside[column] - start) + height
            out[row, column] = followed if value == value else value
