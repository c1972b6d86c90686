"""Groups of duplicate rows, which folds must keep together.

A model that is tested on the duplicate of a training row seems better than it is. But in a table
of a few categories most rows have an equal by chance, and so will most new rows, so it would be
wrong to keep those out of training.
"""

from collections.abc import Iterable

import numpy as np

from nearbayes.core.codes import connected_components, dense_codes, in_large_group
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows

# A row is rare if, were the columns independent, it would expect fewer equal rows than this.
_MAX_EXPECTED_EQUALS = 0.05
# The duplicates of rare rows must outnumber those expected by chance by this factor and margin.
_CHANCE_FACTOR = 5
_MIN_DUPLICATES = 3
_MISLEADING_FRACTION = 0.1  # of a stratum's rows
_MAX_GROUP_FRACTION = 0.2  # of all rows, in one merged group
_BOILERPLATE_RATIO = 8  # to the median number of occurrences of a text


def count_duplicates(rows: Rows, target_codes: np.ndarray) -> int:
    """How many rows equal an earlier one in every column and in the target."""
    if rows.number_hashes is not None and rows.numbers.size:
        # Only rows with equal numbers can be duplicates, and as a rule those are few.
        groups = dense_codes(rows.number_hashes)
        candidates = np.flatnonzero(np.bincount(groups)[groups] > 1)
        if 2 * len(candidates) < len(rows):
            rows = rows[candidates]
            target_codes = target_codes[candidates]
    return _count_repeats(value_hashes(rows, target_codes))


def duplicate_groups(
    hashes: np.ndarray, columns: Iterable[np.ndarray], target_codes: np.ndarray
) -> np.ndarray | None:
    """A group for each row, or None if chance explains the rows with equal `hashes`."""
    _, first_rows, groups, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    n_distinct = len(first_rows)
    if len(hashes) - n_distinct < _MIN_DUPLICATES:
        return None

    # The expected number of rows equal to each distinct row, were the columns independent.
    log_expected = np.full(n_distinct, np.log(n_distinct))
    for cells in columns:
        codes = dense_codes(cells[first_rows])
        log_expected += np.log(np.bincount(codes) / n_distinct)[codes]
    expected = np.exp(log_expected)
    is_rare = expected < _MAX_EXPECTED_EQUALS
    is_duplicated = is_rare & (sizes > 1)
    n_duplicates = (sizes[is_duplicated] - 1).sum()
    if n_duplicates < _MIN_DUPLICATES + _CHANCE_FACTOR * expected[is_rare].sum():
        return None

    # A duplicate has its original's target. Equal rows that mostly disagree were observed apart.
    disagrees = np.bincount(groups, target_codes != target_codes[first_rows][groups]) > 0
    if disagrees[is_duplicated].mean() > 0.5:
        return None
    return ungroup_except(groups, is_duplicated[groups] & ~in_large_group(groups))


def misleading_duplicates(
    rows: Rows, strata: np.ndarray, target_codes: np.ndarray
) -> np.ndarray | None:
    """The `duplicate_groups` of a table, if they fill enough of a stratum to mislead tuning.

    Texts count for whether rows are equal, but not for whether they are rare.
    """
    number_hashes = rows.number_hashes if rows.numbers.size else None
    if number_hashes is not None and _count_repeats(number_hashes) < _MIN_DUPLICATES:
        return None
    groups = duplicate_groups(value_hashes(rows), rows.columns(), target_codes)
    if groups is None:
        return None
    n_duplicated = np.bincount(strata, np.bincount(groups)[groups] > 1)
    n_misleading = np.maximum(_MISLEADING_FRACTION * np.bincount(strata), 2 * _MIN_DUPLICATES)
    return groups if (n_duplicated >= n_misleading).any() else None


def duplicate_text_groups(rows: Rows) -> np.ndarray | None:
    """Rows share a group if their texts are duplicates or near duplicates. None if no two do."""
    from nearbayes.text.near_duplicates import near_duplicate_hashes

    hashes = near_duplicate_hashes(rows.bags)
    is_boilerplate = np.isin(hashes, boilerplate_hashes(hashes))
    return merge_groups(ungroup_except(dense_codes(hashes), ~is_boilerplate))


def boilerplate_hashes(hashes: np.ndarray) -> np.ndarray:
    """The hashes of the blank text (0), and of texts so common that new rows will have them too."""
    distinct, counts = np.unique(hashes, return_counts=True)
    median_count = np.median(counts[distinct != 0]) if distinct.any() else 1
    return distinct[(counts >= _BOILERPLATE_RATIO * median_count) | (distinct == 0)]


def ungroup_except(groups: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The groups, with each row that is not `kept` moved to a group of its own."""
    singletons = groups.max() + 1 + np.arange(len(groups))
    return dense_codes(np.where(kept, groups, singletons))


def merge_groups(*groupings: np.ndarray | None) -> np.ndarray | None:
    """Rows share a group if any chain of these groupings joins them. None if every row is alone.

    If that makes a group too large for the table to be split, only the first grouping counts.
    """
    joining = [groups for groups in groupings if groups is not None and _count_repeats(groups)]
    if not joining:
        return None
    if len(joining) == 1:
        return dense_codes(joining[0])

    # A graph with an edge from every row to the first row of each of its groups.
    n_rows = len(joining[0])
    edge_ends = []
    for groups in joining:
        _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
        edge_ends.append(first_rows[codes])
    edge_starts = np.tile(np.arange(n_rows), len(joining))
    components = connected_components(edge_starts, np.concatenate(edge_ends), n_rows)
    if np.bincount(components).max() > _MAX_GROUP_FRACTION * n_rows:
        return dense_codes(joining[0])
    return components


def _count_repeats(values: np.ndarray) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
