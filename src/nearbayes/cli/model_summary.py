"""A fitted model as plain data, in the user's names and units."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from nearbayes.bayes.tables import BinsTable, ColumnTable, GaussianTable, KdeTable
from nearbayes.classifier import Classifier
from nearbayes.table.audit.summary import date_text
from nearbayes.table.schema import Column

Summary = dict[str, Any]


def overview(classifier: Classifier) -> Summary:
    """What was fitted, to what, and what it chose for itself."""
    schema, model, counts = classifier.schema, classifier.model, classifier.class_counts
    priors = model.prior if classifier.kind == "bayes" else counts / counts.sum()
    summary = {
        "model": classifier.kind,
        "target": schema.target,
        "rows": _count(counts.sum()),
        "settings": asdict(classifier.settings),
        "classes": {
            name: {"rows": _count(rows), "prior": prior}
            for name, rows, prior in zip(classifier.class_names, counts, priors, strict=True)
        },
        "columns": [{"name": column.name, "kind": column.kind} for column in schema.columns],
        "left_out": {column.name: column.reason for column in schema.left_out},
    }
    if classifier.kind == "knn":
        summary |= {"k": model.k, "choice": model.choice and asdict(model.choice)}
    elif classifier.kind == "auto":
        summary["members"] = [member._asdict() for member in model.members]
    return summary


def in_full(classifier: Classifier) -> Summary:
    """The overview, and what the model knows about each column."""
    summary, columns = overview(classifier), classifier.schema.encoded_columns
    if classifier.kind == "bayes":
        tables = zip(columns, classifier.model.tables(), strict=True)
        known = [_learned(column, table, classifier.class_names) for column, table in tables]
    else:
        pooled, schema = classifier.limits().census.pooled, classifier.schema
        known = list(map(_range, schema.number_columns, pooled.low, pooled.high))
        known += [{"levels": column.levels} for column in schema.category_columns]
    if classifier.kind == "auto":
        for facts, weight, share in zip(known, *classifier.model.column_weights, strict=True):
            facts |= {"bayes_weight": weight, "distance_share": share}
    by_name = {column.name: facts for column, facts in zip(columns, known, strict=True)}
    summary["columns"] = [column | by_name[column["name"]] for column in summary["columns"]]
    return summary


def _range(column: Column, low: float, high: float) -> Summary:
    place = _placer(column)
    return {"range": (place(low), place(high)) if low <= high else None}


def _learned(column: Column, table: ColumnTable, classes: list[str]) -> Summary:
    def by_class(values: np.ndarray, convert: Callable[[float], Any] = float) -> dict[str, Any]:
        return dict(zip(classes, map(convert, values), strict=True))

    place = _placer(column)
    if not table.used:
        return {"family": None}
    if isinstance(table, GaussianTable):
        means, spreads = by_class(table.means, place), by_class(table.spreads)
        return {"family": "gaussian", "mean": means, "spread": spreads}
    if isinstance(table, KdeTable):
        lower, median, upper = (by_class(values, place) for values in table.quartiles.T)
        return {"family": "kde", "lower_quartile": lower, "median": median, "upper_quartile": upper}

    binned = isinstance(table, BinsTable)
    levels = _bin_names(column, table.edges) if isinstance(table, BinsTable) else column.levels
    return {
        "family": "bins" if binned else "category",
        "counts": {
            level: by_class(counts, _count)
            for level, counts in zip(levels, table.counts.T, strict=True)
        },
        "probabilities": dict(zip(levels, map(by_class, table.probabilities.T), strict=True)),
    }


def _bin_names(column: Column, edges: np.ndarray) -> list[str]:
    """As intervals, with the fewest digits (from six) that tell the edges apart."""
    for digits in (6, 12, 17):
        ends = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    if column.kind == "date" and len(set(map(date_text, edges))) == len(edges):
        ends = list(map(date_text, edges))
    names = [f"({low}, {high}]" for low, high in pairwise(["-inf", *ends])]
    return [*names, f"({ends[-1] if ends else '-inf'}, inf)"]


def _placer(column: Column) -> Callable[[float], float | str]:
    return date_text if column.kind == "date" else float


def _count(rows: float) -> float:
    """Rows are whole unless they were weighted."""
    return int(rows) if rows == int(rows) else float(rows)
