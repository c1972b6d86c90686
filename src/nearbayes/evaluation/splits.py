"""Which rows each model is tested on."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.table.fingerprints import scrambled

NEVER_TESTED = -1


@dataclass(frozen=True)
class Splitting:
    """Stratified folds or, if `holdout` is given, one test set of that share of the rows."""

    folds: int = 5
    holdout: float | None = None
    shuffle: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.folds < 2:
            raise InputError(f"--folds is {self.folds}. Give 2 or more, or use --holdout.")
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise InputError(
                f"--holdout is {self.holdout:g}. Give the share of the rows to test on, "
                "between 0 and 1, such as 0.2."
            )


def row_keys(frame: pl.DataFrame) -> np.ndarray:
    """A hash of each row's content, the same in any batch, column order and library version."""
    keys = np.zeros(frame.height, np.uint64)
    for column in frame:
        keys += scrambled(_cell_keys(column) ^ np.uint64(_text_key(column.name)))
    return keys


def assign_folds(keys: np.ndarray, labels: np.ndarray, splitting: Splitting) -> np.ndarray:
    """For each row, the fold that tests it, counted from 0, or NEVER_TESTED."""
    rows = len(labels)
    places = _shuffled(keys, splitting.seed) if splitting.shuffle else np.arange(rows)
    by_class = np.lexsort((places, labels))
    folds = np.full(rows, NEVER_TESTED, np.int32)

    if splitting.holdout is None:
        if splitting.folds > rows:
            raise InputError(
                f"{rows} rows cannot be split into {splitting.folds} folds. "
                f"Use --folds {rows} to test on one row at a time."
            )
        # Dealing gives each fold its share of each class; sorting makes those shares consecutive.
        dealt = np.arange(rows) % splitting.folds
        folds[by_class] = dealt[np.lexsort((dealt, labels[by_class]))]
        return folds

    tested = int(splitting.holdout * rows)
    if tested == 0:
        raise InputError(
            f"--holdout {splitting.holdout:g} of {rows} rows leaves none to test on. "
            "Give a larger share, or use --folds."
        )
    evenly_spaced = (2 * np.arange(tested) + 1) * rows // (2 * tested)
    folds[by_class[evenly_spaced] if splitting.shuffle else slice(tested)] = 0
    return folds


def _shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """A random place for each row. Copies of a row scatter, as they would in a real shuffle."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    copy_number = np.empty_like(keys)
    copy_number[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return scrambled(scrambled(keys ^ np.uint64(_text_key(str(seed)))) + copy_number)


def _cell_keys(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        texts = column.fill_null("")
        values = texts.unique()
        keys = pl.Series([_text_key(value) for value in values], dtype=pl.UInt64)
        return texts.replace_strict(values, keys, return_dtype=pl.UInt64).to_numpy()
    numbers = column.to_physical().cast(pl.Float64).fill_null(np.inf).to_numpy()
    return (numbers + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.


def _text_key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
