"""Format 2 has other names and less nesting in the decision rule and in naive Bayes."""

import numpy as np

from nearbayes.core.state import State, require

_COUNT_FAMILIES = ("multinomial", "complement", "bernoulli")


def upgrade(state: State) -> None:
    """Change the state in place."""
    if state["rule"]:
        state["rule"]["arguments"] = state["rule"].pop("asked")
    if state["kind"] == "bayes":
        model = state["model"]
        keys = [key for key in model if key not in ("class_counts", "moments")]
        model["families"] = {key: _family(key, model.pop(key)) for key in keys}


def _family(key: str, saved: State) -> State:
    if key == "gaussian":
        return {"moments": saved}
    if key == "bins":
        bins = [{"edges": edges} for edges in _cut_points(saved)]
        return {"bins": bins, "counts": saved["counts"]}
    if key == "kde":
        return {"knots": _cut_points(saved), "counts": saved["counts"]}
    if key in _COUNT_FAMILIES or key.startswith("bag"):
        return {"width": saved.pop("width"), "vocabulary": saved}
    return saved


def _cut_points(saved: State) -> list[np.ndarray]:
    sizes = saved["sizes"]
    fits = sizes.min() >= 0 and sizes.sum() == len(saved["cuts"])
    require(fits, "its bin edges or knots are out of order")
    return np.split(saved["cuts"], np.cumsum(sizes)[:-1])
