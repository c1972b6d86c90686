"""Fit and predict on Dask DataFrames, with the answers that pandas frames would get."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from nearbayes import storage
from nearbayes.classifier.fitted import Classifier
from nearbayes.classifier.training import require_two_classes
from nearbayes.errors import InputError
from nearbayes.estimators.base import TableClassifier
from nearbayes.scale.fitting import Streamed
from nearbayes.scale.outline import Outline
from nearbayes.scale.parts import Batch, Parts
from nearbayes.table.encoder import learn
from nearbayes.table.schema import Schema

if TYPE_CHECKING:
    import dask.dataframe as dd

__all__ = ["fit", "predict"]

_Model = TypeVar("_Model", bound=TableClassifier)


def fit(
    model: _Model, X: "dd.DataFrame", y: "dd.Series", *, path: str | os.PathLike[str] | None = None
) -> _Model:
    """Fit `model` on the cluster of the current `distributed.Client`, and return it.

    Args:
        model: A `NaiveBayesClassifier`, or a `KNNClassifier`, which is then sharded.
        X: The features. Their declared types fix the columns' kinds.
        y: The labels, partitioned as `X` is.
        path: Where to save the model. kNN needs one, which every worker can reach: its training
            rows go to the folder `path`.shards.
    """
    if not getattr(getattr(model, "_kind", None), "in_parts", False):
        raise InputError(
            f"{type(model).__name__} cannot be fitted in parts. Call its own `fit` on rows that "
            "fit in memory; nearbayes.dask.predict then takes it."
        )
    _require_frame(X)
    schema = learn(X._meta_nonempty, categorical=model.categorical)[0]
    schema = replace(
        schema,
        columns=tuple(replace(column, levels=()) for column in schema.columns),
        target=y.name if isinstance(y.name, str) and y.name not in schema.inputs else None,
    )
    parts = _parts(X, y, schema, numbered=model._kind.bytes_a_cell > 0)
    outline = Outline.of_frames(parts, schema)
    require_two_classes(outline.classes.labels)
    with nullcontext() if path is None else storage.new_folder(path) as folder:
        classifier = model._candidate.fit(Streamed(parts, outline, folder), parts.runner.threads)
        classifier = replace(classifier, arguments=model._arguments())
        if path is not None:
            storage.save(classifier, path)
    return model._adopt(classifier)


def predict(
    model: TableClassifier, X: "dd.DataFrame", *, probabilities: bool = False
) -> "dd.DataFrame":
    """A lazy frame of `prediction`, `probability` and `flags`, with the index and order of `X`.

    Args:
        model: Any fitted classifier. Each task uses one thread, whatever its `n_jobs`.
        X: The new rows.
        probabilities: Whether to add a column `p_<label>` for each class.
    """
    _require_frame(X)
    import dask

    classifier = model._fitted()
    classifier.domain()  # Learned here once, and not on every worker.
    meta = _answers(X._meta, classifier, probabilities)
    shared = dask.delayed(classifier, pure=False, traverse=False)
    return X.map_partitions(_answers, shared, probabilities, meta=meta)


def _answers(X: Any, classifier: Classifier, probabilities: bool) -> Any:
    return classifier.assess(X).pandas_table(classifier.classes, X.index, probabilities)


def _parts(X: Any, y: Any, schema: Schema, numbered: bool) -> Parts:
    """Only a model that keeps rows needs them `numbered`, which takes one more pass."""
    if getattr(y, "npartitions", None) != X.npartitions or y.ndim != 1:
        raise InputError("y must be a Dask Series that is partitioned as X is, such as a column.")
    import dask

    from nearbayes.scale.cluster import current

    runner = current()
    sizes = y.map_partitions(len).compute() if numbered else np.zeros(X.npartitions, int)
    starts = np.cumsum([0, *sizes])[:-1].tolist()

    def pieces() -> Iterator[Any]:
        for piece in zip(X.to_delayed(), y.to_delayed(), starts, strict=True):
            yield dask.delayed(_labelled)(*piece)

    return Parts(pieces, runner, schema)


def _labelled(X: Any, y: Any, start: int) -> Batch:
    if len(X) != len(y):
        raise InputError(
            f"A partition of X has {len(X):,} rows but {len(y):,} labels. Give one label a row."
        )
    kept = np.flatnonzero(y.notna())
    return Batch(X.iloc[kept], y.iloc[kept], start + kept)


def _require_frame(X: Any) -> None:
    if not hasattr(X, "map_partitions") or X.ndim != 2:
        raise InputError(
            f"X is a {type(X).__name__}, not a Dask DataFrame. For a table in memory, call the "
            "model's own `fit` and `predict`."
        )
