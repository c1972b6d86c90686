"""A model's predictions for some rows, and the table in which every caller gets them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearbayes.models.decision import format_prediction_set
from nearbayes.monitor.flags import Flag, join_flags

_STRING_COLUMNS = {"flags", "prediction_set"}


@dataclass(frozen=True)
class Assessment:
    """What `assess` returns, before it becomes a table."""

    predictions: np.ndarray  # class codes
    probabilities: np.ndarray  # (rows, classes)
    flags: list[Flag]
    sets: np.ndarray | None  # (rows, classes): which are in each row's prediction set
    novelty: np.ndarray | None = None  # if it was asked for

    def polars_table(self, labels: pl.Series, by_class: bool = False) -> pl.DataFrame:
        columns = self._columns(labels, join_flags(self.flags, len(self.predictions)), by_class)
        strings = dict.fromkeys(columns.keys() & _STRING_COLUMNS, pl.String)
        return pl.DataFrame(columns, schema_overrides=strings)

    def coded_table(self, names: list[str], by_class: bool) -> pl.DataFrame:
        """`polars_table` for many rows: the prediction and the flags are Enums."""
        labels = pl.Series(names, dtype=pl.Enum(names))
        return pl.DataFrame(self._columns(labels, self._flags_as_enum(), by_class))

    def pandas_table(self, labels: np.ndarray, index: Any, by_class: bool = False) -> Any:
        import pandas as pd

        flag_texts = join_flags(self.flags, len(self.predictions))
        columns = self._columns(pd.Series(labels).array, flag_texts, by_class)
        for name in columns.keys() & _STRING_COLUMNS:
            columns[name] = pd.array(columns[name], dtype=str)
        return pd.DataFrame(columns, index)

    def _columns(self, labels: Any, flag_texts: Any, by_class: bool) -> dict[str, Any]:
        """`labels` is the classes, in an array of the library that will make the frame."""
        columns = {
            "prediction": labels[self.predictions],
            "probability": self.probabilities[np.arange(len(self.predictions)), self.predictions],
            "flags": flag_texts,
        }
        if self.sets is not None:
            columns["prediction_set"] = _set_texts(self.sets, labels)
        if self.novelty is not None:
            columns["novelty"] = self.novelty
        if by_class:
            for label, probabilities in zip(labels, self.probabilities.T, strict=True):
                columns[f"p_{label}"] = probabilities
        return columns

    def _flags_as_enum(self) -> pl.Series:
        """Each combination of flags is spelled out once, however many rows have it."""
        code_of_text = {"": 0}
        row_codes = np.zeros(len(self.predictions), np.intp)
        for flag in self.flags:
            rows = np.flatnonzero(flag.raised)
            texts = list(code_of_text)
            code_with_flag = np.zeros(len(texts), np.intp)
            for code in np.flatnonzero(np.bincount(row_codes[rows])).tolist():
                text = f"{texts[code]};{flag}" if code else str(flag)
                code_with_flag[code] = code_of_text.setdefault(text, len(code_of_text))
            row_codes[rows] = code_with_flag[row_codes[rows]]
        texts = list(code_of_text)
        return pl.Series(texts, dtype=pl.Enum(texts))[row_codes]


def side_by_side(cells: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """An input column with the name of an added one is kept under another name."""
    taken = {*predictions.columns, *cells.columns}
    inputs = []
    for column in cells:
        name = column.name
        if name in predictions.columns:
            while name in taken:
                name += "_input"
            taken.add(name)
        inputs.append(column.alias(name))
    return pl.DataFrame([*inputs, *predictions])


def _set_texts(sets: np.ndarray, labels: Any) -> list[str]:
    names = np.array([str(label) for label in labels], object)
    distinct_sets, codes = np.unique(sets, axis=0, return_inverse=True)
    texts = np.array([format_prediction_set(names[members]) for members in distinct_sets], object)
    return texts[codes.ravel()].tolist()
