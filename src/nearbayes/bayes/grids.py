"""The points along each number column at which bins are cut, or a density is tabulated."""

import numpy as np

from nearbayes.bayes.family import joined, parted
from nearbayes.state import State, checked_array, require

# One rising array for each column. It is empty for a Gaussian column and for a constant one.
Grids = tuple[np.ndarray, ...]


def grids_state(grids: Grids) -> State:
    return {"grids": joined(grids), "sizes": np.array([len(grid) for grid in grids], np.int64)}


def restore_grids(state: State, n_columns: int) -> Grids:
    sizes = checked_array(state, "sizes", np.int64, n_columns).tolist()
    points = checked_array(state, "grids", np.float64, sum(sizes))
    grids = parted(points, sizes)
    require(
        min(sizes) >= 0
        and np.isfinite(points).all()
        and all((grid[1:] > grid[:-1]).all() for grid in grids),
        "its bin edges or knots are out of order",
    )
    return grids
