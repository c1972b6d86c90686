"""The entries for duplicates, and for copies whose labels conflict."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.decoding import cell_text
from nearbayes.pipeline.review.duplicates import Pairs, column_codes
from nearbayes.pipeline.review.entries import Entry
from nearbayes.pipeline.review.table import ReviewedTable

_MAX_NAMED_COLUMNS = 3


def copy_entries(
    table: ReviewedTable, pairs: Pairs, label_scores: Mapping[int, float]
) -> Iterator[Entry]:
    """A duplicate is listed and its first occurrence is not, but every side of a conflict is.

    `label_scores` are those of the doubtful labels, by row number. They decide an even conflict.
    """
    if not len(pairs.scores):
        return
    scores = np.zeros(len(table.examples))
    np.maximum.at(scores, pairs.first, pairs.scores)
    np.maximum.at(scores, pairs.second, pairs.scores)
    groups = pairs.groups(len(scores))
    members = defaultdict(list)
    for position in np.flatnonzero(scores).tolist():
        members[groups[position]].append(position)

    comparison = _RowComparison(table)
    codes = table.target_codes
    numbers = table.row_numbers
    for group in members.values():
        labelled = [position for position in group if codes[position] >= 0]
        is_conflict = len(set(codes[labelled])) > 1
        if is_conflict:
            yield from _conflicts(table, labelled, codes, scores, comparison, label_scores)
        # The row to keep has a label if any has, and among conflicting ones each label has its own.
        originals: dict[int, int] = {}
        first_by_cells: dict[tuple[bytes, int], int] = {}
        for position in sorted(group, key=lambda position: codes[position] < 0):
            cells = comparison.cells(position)
            first_equal = first_by_cells.setdefault((cells, codes[position]), position)
            is_first = not originals or (codes[position] >= 0 and codes[position] not in originals)
            if is_first:
                originals[codes[position]] = position
                continue
            original = originals.get(codes[position], next(iter(originals.values())))
            if first_equal != position:
                original = first_equal
            reason = comparison.sentence(position, original)
            # A near duplicate may be a record of its own, such as that of another year.
            is_exact = cells == comparison.cells(original)
            suggestion = say("remove") if is_exact else say("compare the rows")
            yield Entry(numbers[position], "duplicate", None, scores[position], suggestion, reason)


def _conflicts(
    table: ReviewedTable,
    group: list[int],
    codes: np.ndarray,
    scores: np.ndarray,
    comparison: "_RowComparison",
    label_scores: Mapping[int, float],
) -> Iterator[Entry]:
    y = table.y
    assert y is not None
    counts = Counter(codes[group].tolist())
    numbers = table.row_numbers

    def rank(position: int) -> tuple[int, float, int]:
        return -counts[codes[position]], label_scores.get(numbers[position], 0), codes[position]

    best, *others = sorted(group, key=rank)
    rival = next(position for position in others if codes[position] != codes[best])
    is_even = rank(best)[:2] == rank(rival)[:2]
    label = y[best] if isinstance(y[best], str) else cell_text(y[best])
    for position in group:
        other = rival if codes[position] == codes[best] else best
        reason = say(
            "{comparison} That row has {other!r}, and this one {label!r}.",
            comparison=comparison.sentence(position, other),
            other=cell_text(y[other]),
            label=cell_text(y[position]),
        )
        suggestion = say("keep") if codes[position] == codes[best] else label
        if is_even:
            suggestion = say("choose one label")
        yield Entry(numbers[position], "conflict", y.name, scores[position], suggestion, reason)


class _RowComparison:
    def __init__(self, table: ReviewedTable) -> None:
        self._table = table
        self._codes = np.column_stack(column_codes(table.rows))
        self._identifiers = table.codes_left_out_as("identifier", "group", "text")

    def cells(self, position: int) -> bytes:
        """Equal for rows that are equal in every column that is checked."""
        return self._codes[position].tobytes()

    def sentence(self, position: int, other: int) -> str:
        row = self._table.row_numbers[other]
        columns = self._table.schema.encoded_columns
        differing = np.flatnonzero(self._codes[position] != self._codes[other])
        if len(differing) > _MAX_NAMED_COLUMNS:
            return say(
                "It nearly repeats row {row}, with small differences in {count} columns.",
                row=row,
                count=len(differing),
            )
        if len(differing):
            names = quoted_list([columns[index].name for index in differing])
            return say("It nearly repeats row {row}, and differs in {names}.", row=row, names=names)
        if any(codes[position] != codes[other] for codes in self._identifiers):
            return say("It repeats row {row}, under another identifier.", row=row)
        return say("It repeats row {row}.", row=row)
