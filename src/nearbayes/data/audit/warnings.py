"""Warnings about a training table: target leakage, duplicates, and odd labels or values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.levels import level_key
from nearbayes.core.codes import dense_codes
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.audit.screening import cells_by_column
from nearbayes.data.audit.target import TargetCounts
from nearbayes.data.duplicates import count_duplicates
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema
from nearbayes.data.target import Target
from nearbayes.text.protocol import TokenColumn

_MIN_CLASS_ROWS = 5  # With fewer, some of five folds have none to validate on.
_MIN_FIRST_LOOK_ROWS = 2_000
_MAX_UNEXPLAINED = 0.001
_MIN_VALUES_FOR_OUTLIERS = 20
_OUTLIER_GAP = 4  # times the range of the other values
_CODES_FOR_BLANK = (-1, -9, -99, -999, -9999, -99999)
_MIN_TREND_ROWS = 30
_MIN_TREND_CORRELATION = 0.3
_NUMBER = re.compile(r" *[-+]?[\d.,]*\d *")


def training_warnings(
    schema: Schema, rows: Rows, target: Target, target_counts: TargetCounts
) -> list[str]:
    """`rows` and `target` may be a sample of the table that `target_counts` counts."""
    warnings = [*_leakage_warnings(schema, rows, target), *_spelling_warnings(schema)]
    if schema.is_regression:
        warnings += _amount_warnings(target_counts)
    else:
        warnings += _label_warnings(target_counts.labels, target_counts.counts)
    is_whole_table = len(rows) == target_counts.n_rows
    if is_whole_table and (n_duplicates := count_duplicates(rows, target.value_codes)):
        warnings.append(
            say(
                "Repeated rows: {repeats:,} of {rows:,}. If they are copies by mistake, remove "
                "them, since each copy counts in training. `nearbayes review` lists the copies.",
                repeats=n_duplicates,
                rows=len(rows),
            )
        )
    return warnings


def trend_warnings(schema: Schema, examples: Examples) -> list[str]:
    """For an amount that rises or falls with a time column that is not learned from."""
    names = [column.name for column in schema.left_out if column.cause == "time"]
    times = examples.times
    if not (names and examples.is_regression) or times is None or len(times) < _MIN_TREND_ROWS:
        return []
    time_ranks = dense_codes(times)
    if not (time_ranks.any() and examples.target_codes.any()):
        return []
    correlation = np.corrcoef(time_ranks, examples.target_codes)[0, 1]
    if abs(correlation) < max(_MIN_TREND_CORRELATION, 3 / np.sqrt(len(times))):
        return []
    return [
        say(
            "The target has a trend along {name!r}, but that column only orders the rows, so later "
            "predictions will lag behind. To learn from it too, add --use {name} (use= in Python).",
            name=names[0],
        )
    ]


def numeric_category_warnings(schema: Schema) -> list[str]:
    """For number columns that another library read as categories, because of a few stray words."""
    warnings = []
    for column in schema.category_columns:
        words = [level for level in column.levels if not _NUMBER.fullmatch(level)]
        if 0 < 10 * len(words) < len(column.levels):
            warnings.append(
                say(
                    "Column {name!r} is a category, but all its values are numbers except {words}. "
                    "If it holds amounts, make it a number column.",
                    name=column.name,
                    words=quoted_list(words),
                )
            )
    return warnings


class GroupModes(NamedTuple):
    """One entry for each group that occurs, in the order of their codes."""

    sizes: np.ndarray
    mode_counts: np.ndarray
    modes: np.ndarray  # the commonest code in the group


def group_modes(groups: np.ndarray, codes: np.ndarray) -> GroupModes:
    n_codes = int(codes.max()) + 1
    # Two integers are packed into one, so that a single sort or maximum handles both.
    pairs, counts = np.unique(groups.astype(np.int64) * n_codes + codes, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs // n_codes, prepend=-1))
    best = np.maximum.reduceat(counts * n_codes + pairs % n_codes, starts)
    return GroupModes(np.add.reduceat(counts, starts), best // n_codes, best % n_codes)


def _leakage_warnings(schema: Schema, rows: Rows, target: Target) -> Iterator[str]:
    strata = target.strata
    counts = np.bincount(strata, minlength=target.n_strata)
    for column, cells in cells_by_column(schema, rows):
        if schema.is_regression:
            leaks = _determines_ranks(column, cells, target.value_codes)
        else:
            leaks = _predicts_alone(column, cells, strata, counts)
        if leaks:
            yield say(
                "Column {name!r} gives the label away: on its own it predicts nearly every row "
                "(target leakage). If it is not known at the time of prediction, drop it or use "
                "--ignore.",
                name=column.name,
            )
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        if column.kind == "text" and (words := _leaking_words(bag, strata, counts)):
            yield say(
                "Column {name!r} gives the label away, by the words {words} (target leakage). If "
                "they are not there at the time of prediction, remove them.",
                name=column.name,
                words=quoted_list(words),
            )


def _predicts_alone(
    column: Column, cells: np.ndarray, strata: np.ndarray, counts: np.ndarray
) -> bool:
    """Whether the column gets 99% of the rows right, and 95% of those outside the majority."""
    n_rows = len(strata)
    n_minority = n_rows - counts.max()
    if n_rows < 10 or not n_minority:
        return False
    max_errors = min(0.01 * n_rows, 0.05 * n_minority)
    if column.kind == "category":
        sizes, mode_counts, _ = group_modes(cells + 1, strata)
        # A value seen once predicts nothing about another row.
        return bool(n_rows - mode_counts[sizes > 1].sum() <= max_errors)
    # A subset of the rows cannot have more errors, so a first look at some clears most columns. It
    # takes enough rows that a useless column, which errs on about half the minority, fails.
    step = min(n_rows // _MIN_FIRST_LOOK_ROWS, int(0.4 * n_minority / max_errors))
    if step > 1 and _interval_errors(cells[::step], strata[::step], len(counts)) > max_errors:
        return False
    return bool(_interval_errors(cells, strata, len(counts)) <= max_errors)


def _determines_ranks(column: Column, cells: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether the column explains 99.9% of the variance of the target's dense ranks.

    Ranks also find the target in another unit, or on a log scale.
    """
    if len(ranks) < 20 or ranks.max() < 2:
        return False
    if column.kind == "category":
        levels = dense_codes(cells)
        sizes = np.bincount(levels)
        if np.count_nonzero(sizes == 1) > 0.1 * len(ranks):  # A value seen once predicts nothing.
            return False
        residuals = ranks - (np.bincount(levels, ranks) / sizes)[levels]
        return bool(residuals.var() <= _MAX_UNEXPLAINED * ranks.var())
    step = max(1, len(ranks) // _MIN_FIRST_LOOK_ROWS)
    filled = np.flatnonzero(~np.isnan(cells[::step])) * step
    cell_ranks = dense_codes(cells[filled])
    target_ranks = dense_codes(ranks[filled])
    if len(filled) * step < 0.9 * len(ranks) or not (cell_ranks.any() and target_ranks.any()):
        return False
    return bool(np.corrcoef(cell_ranks, target_ranks)[0, 1] ** 2 >= 1 - _MAX_UNEXPLAINED)


def _interval_errors(cells: np.ndarray, strata: np.ndarray, n_strata: int) -> float:
    """Roughly, the rows that are wrong if each stratum is given one interval of the values."""
    _, mode_counts, modes = group_modes(dense_codes(cells), strata)
    if np.isnan(cells).any():
        modes = modes[:-1]  # Blanks sort last, but are no interval.
    n_extra_cuts = int(np.count_nonzero(modes[1:] != modes[:-1])) - (n_strata - 1)
    return float(len(strata) - mode_counts.sum() + max(0, n_extra_cuts) / 2)


def _leaking_words(column: TokenColumn, strata: np.ndarray, counts: np.ndarray) -> list[str]:
    """A word for every stratum, or all but one, that 99% of its rows have and next to no others."""
    from nearbayes.text.matrix import one_hot
    from nearbayes.text.tokenizer import is_word

    n_strata = np.count_nonzero(counts)
    if len(strata) < 20 or n_strata < 2:
        return []
    tokens = column.tokens.binary()
    # One entry for each stratum and token: how many of the stratum's rows contain the token.
    entries = (one_hot(strata, None, len(counts)).T.tocsr() @ tokens.matrix).tocoo()
    stratum_sizes = counts[entries.row]
    false_negatives = stratum_sizes - entries.data
    false_positives = tokens.document_frequency[entries.col] - entries.data
    is_exact = false_negatives + false_positives <= 0.01 * stratum_sizes
    leaks = is_exact & is_word(tokens.keys[entries.col]) & (stratum_sizes >= 5)
    leaking_keys = tokens.keys[entries.col[leaks]]
    order = np.argsort(leaking_keys)
    leaked_strata, firsts = np.unique(entries.row[leaks][order], return_index=True)
    if len(leaked_strata) < n_strata - 1:
        return []
    return column.spellings(leaking_keys[order][firsts])


def _spelling_warnings(schema: Schema) -> Iterator[str]:
    for column in schema.category_columns:
        if variants := _spelling_variants(column.levels):
            yield say(
                "Column {name!r} has values that differ only in case, spaces or width, and they "
                "count as different: {values}.",
                name=column.name,
                values=quoted_list(variants),
            )


def _label_warnings(classes: np.ndarray, class_counts: np.ndarray) -> Iterator[str]:
    """Labels stay as written, which is not always what was meant."""
    names = [str(label) for label in classes]
    if variants := _spelling_variants(names):
        yield say(
            "Some labels differ only in case or spelling, and count as different classes: "
            "{labels}. If they mean the same, write them alike.",
            labels=quoted_list(variants),
        )
    if blanks := [name for name in names if name in MISSING_VALUES]:
        yield say(
            "The label {label!r} counts as a class. If it means that a row has no label, "
            "leave the cell empty.",
            label=blanks[0],
        )
    if small := [str(label) for label in classes[class_counts < _MIN_CLASS_ROWS]]:
        yield say(
            "Classes with fewer than {min_rows} rows are too small to evaluate: {classes}.",
            min_rows=_MIN_CLASS_ROWS,
            classes=quoted_list(small),
        )


def _amount_warnings(target: TargetCounts) -> Iterator[str]:
    values, counts, _ = target
    if len(values) == 1:
        yield say(
            "The target is {value:g} in every row, so that is every prediction.", value=values[0]
        )
        return
    if len(values) < _MIN_VALUES_FOR_OUTLIERS:
        return
    # A typo or a code such as -999 lies far from all the other values, where a tail does not.
    for end in (0, -1):
        others = np.delete(values, end)
        gap = np.abs(others - values[end]).min()
        if gap > _OUTLIER_GAP * np.ptp(others) and counts[end] < counts.sum() / 2 and values[end]:
            yield say(
                "The target value {value:g} lies far from all the others (rows: {count:,}). If it "
                "is a typo or stands for a blank, correct it or name it in --missing.",
                value=values[end],
                count=counts[end],
            )
        elif end == 0 and values[0] in _CODES_FOR_BLANK and values[1] >= 0 and gap > 1:
            yield say(
                "The target's only negative value is {value:g} (rows: {count:,}). If it stands for "
                "a blank, name it in --missing.",
                value=values[0],
                count=counts[0],
            )


def _spelling_variants(levels: Sequence[str]) -> list[str]:
    """The levels that another differs from only in spelling. A data frame keeps those apart."""
    by_key = defaultdict(list)
    for level in levels:
        # Codes of one letter, such as "a" and "A" or "Aa" and "AA", differ on purpose.
        if level.isdigit() or len(set(level.casefold())) > 1:
            by_key[level_key(level.rstrip(".。"))].append(level)
    return [level for variants in by_key.values() if len(variants) > 1 for level in variants]
