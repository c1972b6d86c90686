"""Scores for each level or range of a column."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn
from nearbayes.cells.conventions import Conventions
from nearbayes.cells.inference import TypeInference
from nearbayes.cells.names import column_position, find_columns
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import value_range
from nearbayes.data.bins import NumberBins, period_end
from nearbayes.data.decoding import as_frame, cell_text, cell_value
from nearbayes.data.encoder import fit_encode
from nearbayes.data.schema import Column
from nearbayes.evaluation.comparison import SIGNIFICANCE
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult, RegressionResult
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import Dataset

MIN_ROWS = 30  # A smaller segment is marked, and is not tested against the other rows.
MIN_EVENTS = 10  # The same for the rows of the rarer side, where the score is AUC.
_N_RANGES = 5
_EDGE_LEEWAY = 0.04  # the share of the rows by which an edge may move, to be a round number
_MAX_VALUES = 12  # Of more distinct numbers or dates than this, ranges are made.
_FEW_LEVELS = 20  # Of more levels than this, the rare ones are pooled.
_MIN_LEVEL_ROWS = 10
_MAX_LEVELS = 60


class Segment(NamedTuple):
    label: str
    result: EvaluationResult  # of its rows alone
    is_small: bool
    is_worse: bool  # whether the best model does clearly worse here than on the other rows


@dataclass(frozen=True, eq=False)
class Segmentation:
    column: str
    segments: list[Segment]  # Each tested row is in one.

    @classmethod
    def of(cls, result: EvaluationResult, cells: pl.Series) -> "Segmentation":
        """`cells` has one for each of the tested rows."""
        labels, codes = _divided(cells)
        present = np.unique(codes)
        best = result.verdict.best
        basis = result.verdict.basis
        segments = []
        for code in present:
            inside = result.restricted_to(np.flatnonzero(codes == code))
            is_small = _is_small(inside, basis == "ranking")
            is_worse = False
            if not is_small and np.count_nonzero(codes != code) >= MIN_ROWS:
                outside = result.restricted_to(np.flatnonzero(codes != code))
                level = SIGNIFICANCE / len(present)  # Bonferroni's correction
                is_worse = inside.is_clearly_worse(outside, best, basis, level)
            segments.append(Segment(labels[code], inside, is_small, is_worse))
        return cls(cells.name, segments)


def by_prediction(result: RegressionResult) -> Segmentation:
    """By the size of the best model's prediction, in about fifths of the rows."""
    predictions = result.tested.by_model[result.verdict.best].predictions
    return Segmentation.of(result, pl.Series(say("predicted number"), predictions))


def segment_names(selection: object) -> list[str]:
    """From a user's `segment`, which is None, a column's name, or several."""
    if selection is None:
        return []
    names: list[Any] = list(selection) if isinstance(selection, list | tuple) else [selection]
    if not all(isinstance(name, str) for name in names):
        raise InputError(say("segment must be the name of a column, or a list of names."))
    return list(dict.fromkeys(names))


def segment_cells(
    dataset: Dataset, names: Sequence[str], row_numbers: np.ndarray, ignored: Sequence[str] = ()
) -> list[pl.Series]:
    """These rows of the named columns. A model need not have learned from them.

    A file's reader gives no type to a column that is `ignored`, or that the model never had.
    """
    if not names:
        return []
    typed, written = dataset.cells_at(row_numbers)
    present = list(dict.fromkeys([*typed.columns, *written.columns]))
    matched = [present[column_position(name, present, "--segment")] for name in names]
    if dataset.source is None:
        return [typed[name] for name in matched]
    untyped = set(present) - set(typed.columns)
    untyped.update(find_columns(ignored, present).values())
    conventions = dataset.source.conventions
    return [
        _parsed(written[name], conventions) if name in untyped else typed[name] for name in matched
    ]


def rows_to_score(encoded: Dataset, X: object, names: Sequence[str], threads: int) -> Dataset:
    """A dataset that was encoded from a model's columns of X, with the named others too."""
    if not len(encoded.examples):
        raise InputError(say("There are no rows to score. Give some rows with their targets."))
    dataset = encoded.with_batches(threads)
    known = [*dataset.schema.inputs, str(dataset.schema.target)]
    absent = [name for name in names if not find_columns([name], known)]
    if not absent:
        return dataset
    table = as_frame(*fit_encode(X))
    positions = dict.fromkeys(column_position(name, table.columns, "--segment") for name in absent)
    added = pl.DataFrame([table.to_series(position) for position in positions])

    def widened(batch: RowBatch) -> RowBatch:
        return replace(batch, X=batch.X.hstack(added[batch.row_numbers]))

    return replace(dataset, stream=dataset.batches.map(widened))


def _parsed(cells: pl.Series, conventions: Conventions) -> pl.Series:
    """In the type that the cells suggest, by the conventions of their file."""
    column = RawColumn(cells, conventions.missing_values(Conventions()))
    inference = TypeInference({cells.name: column.count_cells()}, {}, Conventions(), conventions)
    values, _ = column.parse(inference.parsers[cells.name], str)
    return values.alias(cells.name)


def _is_small(result: EvaluationResult, is_ranking: bool) -> bool:
    if len(result.tested.y) < MIN_ROWS:
        return True
    if is_ranking and isinstance(result, ClassificationResult):
        return next(iter(result.rankings.values())).n_minority < MIN_EVENTS
    return False


def _divided(cells: pl.Series) -> tuple[list[str], np.ndarray]:
    """The segments' labels, and each row's position among them. The blanks come last."""
    schema, rows = fit_encode(cells.to_frame())
    (column,) = schema.columns
    values = next(rows.columns())
    if column.kind == "category":
        labels, codes = _by_level(column.levels, values)
    else:
        labels, codes = _by_range(column, values)
    return [*labels, cell_text(None)], np.where(codes == BLANK, len(labels), codes)


def _by_level(levels: Sequence[str], codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    if len(levels) <= _FEW_LEVELS:
        return list(levels), codes
    counts = np.bincount(codes[codes != BLANK], minlength=len(levels))
    largest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    kept = np.sort(largest[counts[largest] >= _MIN_LEVEL_ROWS])
    if len(kept) >= len(levels) - 1:
        return list(levels), codes
    new_codes = np.full(len(levels), len(kept))
    new_codes[kept] = np.arange(len(kept))
    others = say("({count:,} rarer values)", count=len(levels) - len(kept))
    labels = [*(levels[code] for code in kept), others]
    return labels, np.where(codes == BLANK, BLANK, new_codes[codes])


def _by_range(column: Column, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    def as_text(value: float) -> str:
        shown = cell_value(column, float(value))
        if isinstance(shown, str):
            return shown
        is_long = abs(value) >= 10_000  # A year takes no comma.
        return f"{value:,.12g}" if is_long else f"{value:z.12g}"

    filled = values[~np.isnan(values)]
    distinct = np.unique(filled)
    if len(distinct) <= _MAX_VALUES:
        return list(map(as_text, distinct)), NumberBins(distinct).codes(values)
    edges = _round_edges(filled, is_date=column.kind == "date")
    ends = list(map(as_text, edges))
    between = [value_range(low, high) for low, high in pairwise(ends)]
    labels = [f"≤ {ends[0]}", *between, f"> {ends[-1]}"]
    return labels, NumberBins(edges).codes(values)


def _round_edges(values: np.ndarray, is_date: bool) -> np.ndarray:
    """The roundest value near each quintile."""
    shares = np.arange(1, _N_RANGES) / _N_RANGES
    lows, highs = np.quantile(
        values, [shares - _EDGE_LEEWAY, shares + _EDGE_LEEWAY], method="lower"
    )
    # An edge at the largest value would cut nothing off, so it goes just below that value.
    last = values[values < values.max()].max()
    candidates = _round_dates if is_date else _round_numbers
    edges = []
    for low, high in zip(lows.clip(max=last).tolist(), highs.clip(max=last).tolist(), strict=True):
        within = (edge for edge in candidates(low, high) if low <= edge <= high)
        edges.append(low if low == high else next(within, low))
    return np.unique(edges)


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """Near the middle of the range, from the roundest: multiples of 10, 5, 1, 0.5 and so on."""
    middle = low / 2 + high / 2
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for exponent in range(top, max(top - 15, -300), -1):
        for digit in (10, 5):
            multiple = round(middle / digit / 10.0 ** (exponent - 1))
            yield float(f"{multiple * digit}e{exponent - 1}")


def _round_dates(low: float, high: float) -> Iterator[float]:
    """Near the middle of the range, in days: the last day of a year, of a month, and any day."""
    middle = np.array(low / 2 + high / 2)
    for unit in "YMD":
        for offset in (-1, 0):
            yield float(period_end(middle, unit, offset))
