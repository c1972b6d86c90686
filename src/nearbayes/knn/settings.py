"""What a user can choose about kNN."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from nearbayes.errors import InputError
from nearbayes.search.neighbor_index import METRICS

_CHOICES = {
    "weights": ("uniform", "distance"),
    "metric": METRICS,
    "scale": ("minmax", "standard", None),
}


@dataclass(frozen=True)
class KNNSettings:
    n_neighbors: int | str = 5
    weights: str = "uniform"
    metric: str = "euclidean"
    scale: str | None = "minmax"
    class_weight: str | tuple[float, ...] | None = None  # A tuple goes by class code.

    def __post_init__(self) -> None:
        k = self.n_neighbors
        if isinstance(k, Integral) and not isinstance(k, bool) and int(k) >= 1:
            object.__setattr__(self, "n_neighbors", int(k))
        elif not (isinstance(k, str) and k == "auto"):
            raise InputError(f"k (n_neighbors) is {k!r}. Give a whole number from 1 up, or 'auto'.")
        for name, allowed in _CHOICES.items():
            value = getattr(self, name)
            if not isinstance(value, str | None) or value not in allowed:
                raise InputError(
                    f"{name} is {value!r}. Use one of {', '.join(map(repr, allowed))}."
                )
        weights = self.class_weight
        if isinstance(weights, tuple | list):
            if not all(isinstance(w, Real) and 0 <= w < math.inf for w in weights) or not any(
                weights
            ):
                raise InputError(
                    "class_weight needs finite weights from 0 up, one of them above 0."
                )
            object.__setattr__(self, "class_weight", tuple(map(float, weights)))
        elif weights is not None and not (isinstance(weights, str) and weights == "balanced"):
            raise InputError(f"class_weight is {weights!r}. Give a dict by label, or 'balanced'.")

    def class_weights(self, class_counts: np.ndarray) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        if self.class_weight == "balanced":
            return class_counts.sum() / (len(class_counts) * np.maximum(class_counts, 1))
        if len(self.class_weight) != len(class_counts):
            raise InputError(
                f"class_weight needs one weight for each of {len(class_counts)} classes."
            )
        return np.array(self.class_weight)
