"""A classifier's answers for some rows, and the table in which every caller gets them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearbayes.trust import flags

_TEXTS = {"flags", "prediction_set"}


@dataclass(frozen=True)
class Assessment:
    predictions: np.ndarray  # class codes
    probabilities: np.ndarray  # (rows, classes)
    raised: list[flags.Flag]
    sets: np.ndarray | None  # (rows, classes): which are in each row's prediction set
    novelty: np.ndarray | None = None  # if it was asked for

    def _columns(self, labels: Any, by_class: bool = False) -> dict[str, Any]:
        """`labels` is the classes, in an array of the library that will make the frame."""
        columns = {
            "prediction": labels[self.predictions],
            "probability": self.probabilities[np.arange(len(self.predictions)), self.predictions],
            "flags": flags.joined(self.raised, len(self.predictions)),
        }
        if self.sets is not None:
            names = np.array([str(label) for label in labels], object)
            distinct, which = np.unique(self.sets, axis=0, return_inverse=True)
            texts = np.array([";".join(names[held]) for held in distinct], object)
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

    def pandas_table(self, labels: np.ndarray, index: Any, by_class: bool = False) -> Any:
        import pandas as pd

        columns = self._columns(pd.Series(labels).array, by_class)
        texts = {name: pd.array(columns[name], dtype=str) for name in columns.keys() & _TEXTS}
        return pd.DataFrame(columns | texts, index)
