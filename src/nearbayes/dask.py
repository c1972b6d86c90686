"""Fit and predict on Dask DataFrames, with the answers that pandas frames would get."""

import math
import os
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.design import Design
from nearbayes.data.encoder import fit_encode
from nearbayes.data.labels import encode_amounts
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.estimators.base import TableEstimator
from nearbayes.io.overwriting import check_replaceable
from nearbayes.pipeline import storage
from nearbayes.pipeline.audit import require_two_classes
from nearbayes.pipeline.batches import BatchStream, RowBatch
from nearbayes.pipeline.dataset import Dataset, from_arrays
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.resources import needs_memory
from nearbayes.pipeline.rules import require_classes

if TYPE_CHECKING:
    import dask.dataframe as dd

__all__ = ["fit", "predict"]

_LABEL = "__nearbayes_label__"
_SAMPLED_PARTITIONS = 8
_SAMPLED_ROWS = 100_000
_Model = TypeVar("_Model", bound=TableEstimator)


def fit(
    model: _Model,
    X: "dd.DataFrame",
    y: "dd.Series",
    *,
    path: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> _Model:
    """Fit `model` on the cluster of the current `distributed.Client`, and return it.

    Parameters
    ----------
    model
        Naive Bayes, a scorecard, or kNN, which is then sharded.
    X
        The features. Their declared types fix the columns' kinds.
    y
        The target, partitioned as `X` is.
    path
        Where to save the model. kNN needs one, which every worker can reach: its training rows go
        to the folder `path`.shards.
    force
        Replace a file at `path` that is not a model.
    """
    if not isinstance(model, TableEstimator) or not model._kind.can_stream:
        raise InputError(
            say(
                "{kind} cannot be fitted in parts. Call its own `fit` on rows that fit in memory; "
                "nearbayes.dask.predict then takes it.",
                kind=type(model).__name__,
            )
        )
    if obstacle := model._spec.option_needing_memory(Design(), model._task):
        raise needs_memory(obstacle)
    _require_frame(X)
    _require_series(y, X)
    if path is not None:
        check_replaceable(path, force=force, model=True)
    schema = replace(_without_levels(_audited_schema(model, X)), task=model._task)
    if isinstance(y.name, str) and y.name not in schema.inputs:
        schema = replace(schema, target=y.name)
    stream = _batch_stream(X, y, model._task, numbered=model._kind.bytes_per_cell > 0)
    dataset = Dataset(schema, stream=stream).encoded()
    if not schema.is_regression:
        require_two_classes(dataset.classes)
    with nullcontext() if path is None else storage.new_folder(path) as folder:
        fitted = model._spec.fit(dataset, stream.runner.threads, folder)
        fitted = replace(fitted, arguments=model._arguments())
        if path is not None:
            storage.save(fitted, path)
    return model._set_fitted(fitted)


def predict(
    model: TableEstimator,
    X: "dd.DataFrame",
    *,
    probabilities: bool = False,
    reasons: int | None = None,
) -> "dd.DataFrame":
    """A lazy frame of the columns that `model.assess` gives, with the index and order of `X`.

    Parameters
    ----------
    model
        Any fitted classifier or regressor. Each task uses one thread, whatever its `n_jobs`.
    X
        The new rows.
    probabilities
        Whether to add a column `p_<label>` for each class.
    reasons
        How many reason codes to add.
    """
    if not isinstance(model, TableEstimator):
        raise InputError(
            say(
                "The model is a {kind}. Give a fitted classifier or regressor, or open a model "
                "file with nearbayes.load.",
                kind=type(model).__name__,
            )
        )
    _require_frame(X)
    import dask

    fitted = model._fitted()
    if probabilities:
        require_classes(fitted.schema, "probabilities=True")
    # This also computes the monitor's bounds and any intervals once, and not on every worker.
    meta = _assessed(X._meta, fitted, probabilities, reasons)
    shared = dask.delayed(fitted, pure=False, traverse=False)
    return X.map_partitions(_assessed, shared, probabilities, reasons, meta=meta)


def _audited_schema(model: TableEstimator, X: Any) -> Schema:
    """Texts and identifiers are found in a sample, so that they cost no pass over the table."""
    import dask

    partitions = X.to_delayed()
    partitions = partitions[:: math.ceil(len(partitions) / _SAMPLED_PARTITIONS)]
    size = _SAMPLED_ROWS // len(partitions)
    samples = dask.compute(*(dask.delayed(_spaced_rows)(part, size) for part in partitions))
    schema = fit_encode(X._meta_nonempty, categorical=model.categorical, text=model.text)[0]
    if not any(map(len, samples)):
        return schema
    import pandas as pd

    sample = pd.concat(samples)
    dataset = from_arrays(sample, np.zeros(len(sample), int), known=_without_levels(schema))
    return model._select_columns(dataset).schema


def _spaced_rows(partition: Any, max_rows: int) -> Any:
    return partition.iloc[:: max(1, math.ceil(len(partition) / max_rows))]


def _without_levels(schema: Schema) -> Schema:
    return replace(schema, columns=tuple(replace(column, levels=()) for column in schema.columns))


def _assessed(X: Any, fitted: FittedModel, probabilities: bool, reasons: int | None) -> Any:
    return fitted.assess(X, reasons=reasons).pandas_table(fitted.classes, X.index, probabilities)


def _batch_stream(X: Any, y: Any, task: Task, numbered: bool) -> BatchStream:
    """Only a model that keeps rows needs them `numbered`, which takes one more pass."""
    import dask
    import dask.dataframe as dd

    from nearbayes.pipeline.cluster import current

    runner = current()
    # As one collection: optimised apart, X and y can get other partitions, or another order.
    whole = dd.map_partitions(
        _paired,
        X,
        y,
        meta=_paired(X._meta, y._meta),
        align_dataframes=False,
        enforce_metadata=False,
    )
    partitions = whole.to_delayed()
    sizes = dask.compute(*map(dask.delayed(len), partitions)) if numbered else [0] * len(partitions)
    starts = np.cumsum([0, *sizes])[:-1].tolist()
    labelled = dask.delayed(partial(_labelled, task))
    return BatchStream(lambda: map(labelled, partitions, starts), runner)


def _paired(X: Any, y: Any) -> Any:
    if len(X) != len(y):
        raise InputError(
            say(
                "A partition of X has {count:,} rows but {count2:,} labels. Give one label a row.",
                count=len(X),
                count2=len(y),
            )
        )
    return X.assign(**{_LABEL: y.array})


def _labelled(task: Task, table: Any, start: int) -> RowBatch:
    kept = np.flatnonzero(table[_LABEL].notna())
    y = table[_LABEL].iloc[kept]
    if task == "regress":
        y = pl.Series(encode_amounts(y))
    return RowBatch(table.iloc[kept, :-1], y, start + kept)


def _require_frame(X: Any) -> None:
    if not hasattr(X, "map_partitions") or X.ndim != 2:
        raise InputError(
            say(
                "X is a {kind}, not a Dask DataFrame. For a table in memory, call the model's own "
                "`fit` and `predict`.",
                kind=type(X).__name__,
            )
        )


def _require_series(y: Any, X: Any) -> None:
    if getattr(y, "npartitions", None) != X.npartitions or y.ndim != 1:
        raise InputError(
            say("y must be a Dask Series that is partitioned as X is, such as a column.")
        )
