"""A classifier's answers for some rows, and the table in which every caller gets them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearbayes.models.decision import format_prediction_set
from nearbayes.monitor import flags

_TEXTS = {"flags", "prediction_set"}


@dataclass(frozen=True)
class Assessment:
    predictions: np.ndarray  # class codes
    probabilities: np.ndarray  # (rows, classes)
    raised: list[flags.Flag]
    sets: np.ndarray | None  # (rows, classes): which are in each row's prediction set
    novelty: np.ndarray | None = None  # if it was asked for

    def _columns(self, labels: Any, by_class: bool, raised: Any = None) -> dict[str, Any]:
        """`labels` is the classes, in an array of the library that will make the frame."""
        rows = len(self.predictions)
        columns = {
            "prediction": labels[self.predictions],
            "probability": self.probabilities[np.arange(rows), self.predictions],
            "flags": flags.join_flags(self.raised, rows) if raised is None else raised,
        }
        if self.sets is not None:
            names = np.array([str(label) for label in labels], object)
            distinct, which = np.unique(self.sets, axis=0, return_inverse=True)
            texts = np.array([format_prediction_set(names[held]) for held in distinct], object)
            columns["prediction_set"] = texts[which.ravel()].tolist()
        if self.novelty is not None:
            columns["novelty"] = self.novelty
        shares = zip(labels, self.probabilities.T, strict=True) if by_class else ()
        return columns | {f"p_{label}": column for label, column in shares}

    def polars_table(self, labels: pl.Series, by_class: bool = False) -> pl.DataFrame:
        columns = self._columns(labels, by_class)
        return pl.DataFrame(
            columns, schema_overrides=dict.fromkeys(columns.keys() & _TEXTS, pl.String)
        )

    def coded_table(self, names: list[str], by_class: bool) -> pl.DataFrame:
        """`polars_table` for many rows: the prediction and the flags are Enums."""
        codes, which = {"": 0}, np.zeros(len(self.predictions), np.intp)
        for flag in self.raised:
            rows, texts = np.flatnonzero(flag.raised), list(codes)
            longer = np.zeros(len(texts), np.intp)
            for code in np.flatnonzero(np.bincount(which[rows])).tolist():
                text = f"{texts[code]};{flag}" if code else str(flag)
                longer[code] = codes.setdefault(text, len(codes))
            which[rows] = longer[which[rows]]
        labels, raised = (pl.Series(each, dtype=pl.Enum(each)) for each in (names, list(codes)))
        return pl.DataFrame(self._columns(labels, by_class, raised[which]))

    def pandas_table(self, labels: np.ndarray, index: Any, by_class: bool = False) -> Any:
        import pandas as pd

        columns = self._columns(pd.Series(labels).array, by_class)
        texts = {name: pd.array(columns[name], dtype=str) for name in columns.keys() & _TEXTS}
        return pd.DataFrame(columns | texts, index)
