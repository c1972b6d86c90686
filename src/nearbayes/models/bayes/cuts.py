"""The points along each number column at which bins are cut, or a density is tabulated."""

import numpy as np

from nearbayes.core.state import State, checked_array, require
from nearbayes.models.bayes.family import joined, parted

# One rising array for each column. It is empty for a Gaussian column and for a constant one.
Cuts = tuple[np.ndarray, ...]


def cuts_state(cuts: Cuts) -> State:
    return {"cuts": joined(cuts), "sizes": np.array([len(points) for points in cuts], np.int64)}


def restore_cuts(state: State, n_columns: int) -> Cuts:
    sizes = checked_array(state, "sizes", np.int64, n_columns).tolist()
    every = checked_array(state, "cuts", np.float64, sum(sizes))
    cuts = parted(every, sizes)
    require(
        min(sizes) >= 0
        and np.isfinite(every).all()
        and all((points[1:] > points[:-1]).all() for points in cuts),
        "its bin edges or knots are out of order",
    )
    return cuts
