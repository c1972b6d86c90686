"""Piecewise-linear interpolation. The twin is `auto.transforms.NumberTransform.interpolate`."""

import numpy as np
from numba import uint64

from nearbayes.kernels.jit import kernel


@kernel
def interpolate(
    numbers: np.ndarray,
    scalings: np.ndarray,
    knots: np.ndarray,
    knot_values: np.ndarray,
    segments: np.ndarray,
    out: np.ndarray,
) -> None:
    """`scalings` has each column's minimum and maximum, then the scale and shift of its knots.

    The knots are padded to 257 with infinity, so a binary search is eight steps and no branch, and
    the curve is flat past the last. Each step waits for the one before, so a row's columns take it
    together. `segments` is scratch, with an entry for each column.
    """
    n_columns = uint64(len(scalings))
    for row in range(uint64(len(numbers))):
        scaled = out[row]
        for column in range(n_columns):
            clipped = min(max(numbers[row, column], scalings[column, 0]), scalings[column, 1])
            scaled[column] = clipped * scalings[column, 2] - scalings[column, 3]
            segments[column] = 0
        stride = uint64(128)
        while stride:
            for column in range(n_columns):
                left = segments[column]
                is_past = knots[column, left + stride] <= scaled[column]
                segments[column] = left + stride * uint64(is_past)
            stride >>= uint64(1)
        for column in range(n_columns):
            value = numbers[row, column]
            left = segments[column]
            right = left + uint64(1)
            left_knot = knots[column, left]
            left_value = knot_values[column, left]
            slope = (knot_values[column, right] - left_value) / (knots[column, right] - left_knot)
            interpolated = slope * (scaled[column] - left_knot) + left_value
            out[row, column] = interpolated if value == value else value
