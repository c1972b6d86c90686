"""The hyperparameters of kNN."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Self

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.models.protocol import Model, Option, Settings, Stream, as_number
from nearbayes.search.neighbor_index import METRICS

_CHOICES = {
    "weights": ("uniform", "distance"),
    "metric": METRICS,
    "scale": ("minmax", "standard", None),
}


@dataclass(frozen=True)
class KNNSettings(Settings):
    name = "knn"
    has_k = True
    can_stream = True
    bytes_per_cell = 50
    options = (
        Option("-k", "N|auto", "How many neighbours vote. Default: auto."),
        Option("--metric", "NAME", "euclidean (default), manhattan or cosine."),
        Option("--scale", "NAME", "minmax (default), standard or none."),
        Option("--weights", "NAME", "uniform (default) or distance."),
        Option("--class-weight", "balanced", "Give rare classes' votes more weight."),
    )

    n_neighbors: int | str = 5
    weights: str = "uniform"
    metric: str = "euclidean"
    scale: str | None = "minmax"
    class_weight: str | tuple[float, ...] | None = None  # A tuple is by class code.

    def __post_init__(self) -> None:
        k = self.n_neighbors
        if isinstance(k, Integral) and not isinstance(k, bool) and int(k) >= 1:
            object.__setattr__(self, "n_neighbors", int(k))
        elif not (isinstance(k, str) and k == "auto"):
            raise InputError(
                say("k (n_neighbors) is {k!r}. Give a whole number from 1 up, or 'auto'.", k=k)
            )
        for name, allowed in _CHOICES.items():
            value = getattr(self, name)
            if not isinstance(value, str | None) or value not in allowed:
                raise InputError(
                    say(
                        "{name} is {value!r}. Use one of {names}.",
                        name=name,
                        value=value,
                        names=", ".join(map(repr, allowed)),
                    )
                )
        self._check_class_weight()

    def _check_class_weight(self) -> None:
        weights = self.class_weight
        if isinstance(weights, tuple | list):
            are_valid = [isinstance(weight, Real) and 0 <= weight < math.inf for weight in weights]
            if not all(are_valid) or not any(weights):
                raise InputError(
                    say("class_weight needs finite weights from 0 up, one of them above 0.")
                )
            object.__setattr__(self, "class_weight", tuple(map(float, weights)))
        elif weights is not None and not (isinstance(weights, str) and weights == "balanced"):
            raise InputError(
                say(
                    "class_weight is {weights!r}. Give a dict by label, or 'balanced'.",
                    weights=weights,
                )
            )

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "KNNSettings":
        scale = given.get("--scale", "minmax").lower()
        return cls(
            n_neighbors=as_number(given.get("-k", "auto")),
            weights=given.get("--weights", "uniform"),
            metric=given.get("--metric", "euclidean"),
            scale=None if scale == "none" else scale,
            class_weight=given.get("--class-weight"),
        )

    def for_table(self, schema: Schema, positive: int | None) -> Self:
        if schema.is_regression and self.class_weight is not None:
            raise InputError(
                say(
                    "--class-weight (class_weight) needs classes, but the target is a number. "
                    "Drop it, or give --task classify."
                )
            )
        return self

    def fit(self, examples: Examples, threads: int) -> Model:
        from nearbayes.models.knn.model import KNNModel

        return KNNModel.fit(examples, self, threads)

    def fit_stream(self, stream: Stream, folder: Path | None) -> Model:
        from nearbayes.models.knn.sharded import ShardedKNN

        if stream.shape.task == "regress":
            raise InputError(
                say(
                    "kNN predicts a number only from a table that is in memory, and not from "
                    "shards or on a cluster. Fit it on fewer rows, or choose another model."
                )
            )
        if folder is None:
            raise InputError(
                say("kNN keeps its training rows in shards on disk. Give a `path` for it.")
            )
        return ShardedKNN.fit(stream, self, folder)

    def model_class(self, state: State, task: Task) -> type[Model]:
        if "shards" in state and task == "classify":
            from nearbayes.models.knn.sharded import ShardedKNN

            return ShardedKNN
        from nearbayes.models.knn.model import KNNModel

        return KNNModel

    def class_weights(self, class_counts: np.ndarray) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        if self.class_weight == "balanced":
            return class_counts.sum() / (len(class_counts) * np.maximum(class_counts, 1))
        if len(self.class_weight) != len(class_counts):
            raise InputError(
                say(
                    "class_weight needs one weight for each of {count} classes.",
                    count=len(class_counts),
                )
            )
        return np.array(self.class_weight)


def check_k(k: object, n_rows: int) -> None:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(say("k (n_neighbors) is {k!r}. Give a whole number from 1 up.", k=k))
    if k > n_rows:
        raise InputError(
            say(
                "k (n_neighbors) is {k}, but there are only {rows} training rows to choose from "
                "(n_samples = {rows}). Give a k of at most {rows}, or more rows.",
                k=k,
                rows=n_rows,
            )
        )
