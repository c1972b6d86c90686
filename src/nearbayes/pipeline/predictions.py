"""A model's predictions for some rows, and the table in which every caller gets them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.models.decision import DecisionRule, decide, format_prediction_set
from nearbayes.monitor.flags import Flag, join_flags
from nearbayes.pipeline.reasons import reason_headers

_STRING_COLUMNS = {"flags", "prediction_set"}
_BLANK = -1  # as a position; it is also the code for no reason


class Reasons(NamedTuple):
    codes: np.ndarray  # (rows, reasons): positions in `names`
    names: list[str]


@dataclass(frozen=True)
class Assessment:
    """What `assess` returns, before it becomes a table."""

    predictions: np.ndarray  # class codes, or numbers
    responses: np.ndarray  # (rows, outputs)
    flags: list[Flag]
    sets: np.ndarray | None = None  # (rows, classes): which are in each row's prediction set
    novelty: np.ndarray | None = None  # if it was asked for
    intervals: np.ndarray | None = None  # (rows, 2), for a numeric target
    answered: np.ndarray | None = None  # a mask, if the rule may leave a prediction blank
    scores: np.ndarray | None = None  # on the rule's scale of points
    reasons: Reasons | None = None

    @classmethod
    def of_classes(cls, probabilities: np.ndarray, rule: DecisionRule | None) -> "Assessment":
        if rule is None:
            return cls(decide(probabilities), probabilities, [])
        return cls(
            rule.decide(probabilities),
            probabilities,
            [],
            sets=rule.sets(probabilities),
            answered=rule.answered(probabilities),
            scores=rule.scores(probabilities),
        )

    @classmethod
    def of_numbers(cls, predictions: np.ndarray, intervals: np.ndarray) -> "Assessment":
        return cls(predictions, predictions[:, None], [], intervals=intervals)

    def polars_table(self, labels: pl.Series, by_class: bool = False) -> pl.DataFrame:
        def gather_names(names: list[str], positions: np.ndarray) -> pl.Series:
            return _gathered(pl.Series(names, dtype=pl.String), positions)

        flag_texts = join_flags(self.flags, len(self.predictions))
        predicted = self._predicted(lambda codes: _gathered(labels, codes))
        columns = self._columns(predicted, labels, flag_texts, gather_names, by_class)
        strings = dict.fromkeys(columns.keys() & _STRING_COLUMNS, pl.String)
        return pl.DataFrame(columns, schema_overrides=strings)

    def coded_table(self, names: list[str], by_class: bool) -> pl.DataFrame:
        """`polars_table` for many rows: the labels, the flags and the reasons are Enums."""

        def gather_names(names: list[str], positions: np.ndarray) -> pl.Series:
            return _gathered(pl.Series(names, dtype=pl.Enum(names)), positions)

        predicted = self._predicted(lambda codes: gather_names(names, codes))
        flags = self._flags_as_enum()
        return pl.DataFrame(self._columns(predicted, names, flags, gather_names, by_class))

    def pandas_table(self, labels: np.ndarray, index: Any, by_class: bool = False) -> Any:
        import pandas as pd

        def gather_names(names: list[str], positions: np.ndarray) -> Any:
            return pd.Series(names, dtype=str).array.take(positions, allow_fill=True)

        classes = pd.Series(labels)
        if self.answered is not None and labels.dtype.kind in "biu":
            classes = classes.convert_dtypes()  # Their NumPy types have no blank.
        predicted = self._predicted(lambda codes: classes.array.take(codes, allow_fill=True))
        flag_texts = join_flags(self.flags, len(self.predictions))
        columns = self._columns(predicted, classes.array, flag_texts, gather_names, by_class)
        for name in columns.keys() & _STRING_COLUMNS:
            columns[name] = pd.array(columns[name], dtype=str)
        return pd.DataFrame(columns, index)

    def _predicted(self, gather_labels: Callable[[np.ndarray], Any]) -> dict[str, Any]:
        """The columns that come before the flags."""
        if self.intervals is not None:
            lower, upper = self.intervals.T
            return {"prediction": self.predictions, "lower": lower, "upper": upper}
        codes = self.predictions
        probabilities = self.responses[np.arange(len(codes)), codes]
        if self.answered is not None:
            codes = np.where(self.answered, codes, _BLANK)
        columns = {"prediction": gather_labels(codes), "probability": probabilities}
        if self.scores is not None:
            columns["score"] = self.scores
        return columns

    def _columns(
        self,
        predicted: dict[str, Any],
        labels: Any,
        flag_texts: Any,
        gather_names: Callable[[list[str], np.ndarray], Any],
        by_class: bool,
    ) -> dict[str, Any]:
        """Every column, in order, as arrays of the library that will make the frame."""
        columns = predicted | {"flags": flag_texts}
        if self.reasons is not None:
            codes, names = self.reasons
            for header, positions in zip(reason_headers(codes.shape[1]), codes.T, strict=True):
                columns[header] = gather_names(names, positions)
        if self.sets is not None:
            columns["prediction_set"] = _set_texts(self.sets, labels)
        if self.novelty is not None:
            columns["novelty"] = self.novelty
        if by_class:
            for label, probabilities in zip(labels, self.responses.T, strict=True):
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


def blanked(labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """With NaN among floats, NaT among times, and otherwise None in an array of objects."""
    if labels.dtype.kind not in "fmM":
        labels = labels.astype(object)
    return np.where(mask, np.array(None, labels.dtype), labels)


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


def _gathered(values: pl.Series, positions: np.ndarray) -> pl.Series:
    """With a null where the position is `_BLANK`, which as an index finds the last entry."""
    return values.extend_constant(None, 1).gather(positions)


def _set_texts(sets: np.ndarray, labels: Any) -> list[str]:
    names = np.array([str(label) for label in labels], object)
    distinct_sets, codes = np.unique(sets, axis=0, return_inverse=True)
    texts = np.array([format_prediction_set(names[members]) for members in distinct_sets], object)
    return texts[codes.ravel()].tolist()
