"""Warnings about a training table: what would make its scores look better than they are."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.matching import level_key
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.audit.screening import cells_by_column
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema

SMALL_CLASS = 5  # rows: with fewer, some of five folds have none to test on
_NUMBER = re.compile(r" *[-+]?[\d.,]*\d *")
_GLANCE_ROWS = 2_000


def training_warnings(
    schema: Schema,
    rows: Rows,
    classes: np.ndarray,
    labels: np.ndarray,
    whole: np.ndarray | None = None,
) -> list[str]:
    """If the rows may be a sample, `whole` has each class's rows in the whole table."""
    sampled = np.bincount(labels, minlength=len(classes))
    counts = sampled if whole is None else whole
    found = [
        say(
            "Column {name!r} gives the label away. If it is not known at the time of prediction, "
            "drop it or use --ignore.",
            name=column.name,
        )
        for column, cells in cells_by_column(schema, rows)
        if _gives_label_away(column, cells, labels, sampled)
    ]
    if rows.bags:
        from nearbayes.data.audit.texts import text_pitfalls

        found += text_pitfalls(schema, rows, labels, sampled)
    for column in schema.category_columns:
        if spellings := _respelled(column.levels):
            found.append(
                say(
                    "Column {name!r} has values that differ only in case, spaces or width, and "
                    "they count as different: {values}.",
                    name=column.name,
                    values=quoted_list(spellings),
                )
            )
    found += _odd_labels([str(label) for label in classes])
    if small := [str(label) for label in classes[counts < SMALL_CLASS]]:
        found.append(
            say(
                "Classes with fewer than {least} rows are too small to evaluate: {classes}.",
                least=SMALL_CLASS,
                classes=quoted_list(small),
            )
        )
    if len(rows) == counts.sum() and (repeats := repeated_rows(rows, labels)):
        found.append(
            say(
                "Repeated rows: {repeats:,} of {rows:,}. If they are copies by mistake, remove "
                "them, since each copy counts in training.",
                repeats=repeats,
                rows=len(rows),
            )
        )
    return found


def numeric_category_warnings(schema: Schema) -> list[str]:
    """Category columns that another library made of a number column, for a few stray words."""
    found = []
    for column in schema.category_columns:
        words = [level for level in column.levels if not _NUMBER.fullmatch(level)]
        if 0 < 10 * len(words) < len(column.levels):
            found.append(
                say(
                    "Column {name!r} is a category, but all its values are numbers except {words}. "
                    "If it holds amounts, make it a number column.",
                    name=column.name,
                    words=quoted_list(words),
                )
            )
    return found


def _odd_labels(labels: list[str]) -> list[str]:
    """Labels stay as written, which is not always what was meant."""
    found = []
    if spellings := _respelled(labels):
        found.append(
            say(
                "Some labels differ only in case or spelling, and count as different classes: "
                "{labels}. If they mean the same, write them alike.",
                labels=quoted_list(spellings),
            )
        )
    if blanks := [label for label in labels if label in MISSING_VALUES]:
        found.append(
            say(
                "The label {label!r} counts as a class. If it means that a row has no label, "
                "leave the cell empty.",
                label=blanks[0],
            )
        )
    return found


def repeated_rows(rows: Rows, labels: np.ndarray) -> int:
    """How many rows equal another in every column and the label, not counting the first."""
    if (sums := rows.blocks[0].sums) is not None and rows.numbers.size:
        # Only rows whose numbers have the same sum can be, and as a rule those are few.
        _, which, counts = np.unique(sums, return_inverse=True, return_counts=True)
        if 2 * len(alike := np.flatnonzero(counts[which] > 1)) < len(rows):
            rows, labels = rows[alike], labels[alike]
    hashes = np.sort(value_hashes(rows, labels))
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def _gives_label_away(
    column: Column, cells: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> bool:
    """Whether this column alone gets 99% of the rows right, and 95% of what guessing does not."""
    by_guessing = len(labels) - counts.max()
    allowed = min(0.01 * len(labels), 0.05 * by_guessing)
    if len(labels) < 10 or not by_guessing:
        return False
    if column.kind == "category":
        sizes, commonest, _ = majorities(cells + 1, labels)
        # A value seen once predicts nothing about another row.
        return bool(len(labels) - commonest[sizes > 1].sum() <= allowed)
    # Fewer rows cannot need more mistakes, so a glance at some clears most columns. It takes
    # enough rows for a column that tells nothing, at about half of guessing's mistakes, to fail.
    step = min(len(labels) // _GLANCE_ROWS, int(0.4 * by_guessing / allowed))
    return all(
        _mistakes_by_ranges(cells[::stride], labels[::stride], len(counts)) <= allowed
        for stride in ((step, 1) if step > 1 else (1,))
    )


def _mistakes_by_ranges(cells: np.ndarray, labels: np.ndarray, n_classes: int) -> float:
    """Roughly, the rows that are wrong if each class is given one range of values."""
    _, groups = np.unique(cells, return_inverse=True)
    _, commonest, winners = majorities(groups, labels)
    if np.isnan(cells).any():
        winners = winners[:-1]  # Blanks sort last, but are no range.
    spare_cuts = int(np.count_nonzero(winners[1:] != winners[:-1])) - (n_classes - 1)
    return float(len(labels) - commonest.sum() + max(0, spare_cuts) / 2)


def majorities(groups: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each group that occurs, in order: its size, and its commonest label's count and code."""
    span = int(labels.max()) + 1
    pairs, counts = np.unique(groups.astype(np.int64) * span + labels, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs // span, prepend=-1))
    best = np.maximum.reduceat(counts * span + pairs % span, starts)
    return np.add.reduceat(counts, starts), best // span, best % span


def _respelled(levels: Sequence[str]) -> list[str]:
    """The reader merges most of these, but a frame keeps them. Short codes differ on purpose."""
    spellings = defaultdict(list)
    for level in (level for level in levels if len(set(level.casefold())) > 1):
        spellings[level_key(level.rstrip(".。"))].append(level)
    return [level for group in spellings.values() if len(group) > 1 for level in group]
