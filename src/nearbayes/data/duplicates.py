"""Groups of rows that are copies of one another, which a split must keep on one side."""

from collections.abc import Iterable

import numpy as np

from nearbayes.core.codes import connected_components, in_large_group
from nearbayes.data.hashing import copy_keys
from nearbayes.data.rows import Rows

# A row is rare if, were the columns independent, it would expect fewer equal rows than this.
_MOST_CHANCE_COPIES = 0.05
_FEWEST_COPIES = 3
_TIMES_CHANCE = 5
_MISLEADING_SHARE = 0.1
STOCK_COPIES = 8
_LARGEST_CHAIN = 0.2


def duplicate_groups(
    keys: np.ndarray, columns: Iterable[np.ndarray], labels: np.ndarray
) -> np.ndarray | None:
    """A group for each row, or None if chance explains all that are equal.

    Equal rows share one of the `keys`. In a table of a few categories most rows have an equal,
    and so will most new rows, so it would be wrong to keep those out of training.
    """
    distinct, first_rows, groups, sizes = np.unique(keys, True, True, True)
    if len(keys) - len(distinct) < _FEWEST_COPIES:
        return None
    log_expected = np.full(len(distinct), np.log(len(distinct)))
    for cells in columns:
        _, values, counts = np.unique(cells[first_rows], return_inverse=True, return_counts=True)
        log_expected += np.log(counts / len(distinct))[values]
    expected = np.exp(log_expected)
    rare = expected < _MOST_CHANCE_COPIES
    copied = rare & (sizes > 1)
    if (sizes[copied] - 1).sum() < _FEWEST_COPIES + _TIMES_CHANCE * expected[rare].sum():
        return None
    # A copy takes its label along. Equal rows that mostly disagree were observed separately.
    disagrees = np.bincount(groups, labels != labels[first_rows][groups]) > 0
    if disagrees[copied].mean() > 0.5:
        return None
    return ungroup_except(groups, copied[groups] & ~in_large_group(groups))


def misleading_duplicates(rows: Rows, labels: np.ndarray) -> np.ndarray | None:
    """`row_copies` of an encoded table, if they are enough of some class to mislead its tuning.

    Texts count for equality, but not for rarity.
    """
    sums = rows.blocks[0].sums
    if sums is not None and rows.numbers.size and _repeats(sums) < _FEWEST_COPIES:
        return None
    groups = duplicate_groups(
        copy_keys(rows, np.zeros(len(rows), np.int32)), rows.columns(), labels
    )
    if groups is None:
        return None
    copied = np.bincount(labels, np.bincount(groups)[groups] > 1)
    misleading = copied >= np.maximum(_MISLEADING_SHARE * np.bincount(labels), 2 * _FEWEST_COPIES)
    return groups if misleading.any() else None


def ungroup_except(groups: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """With each row that is not `kept` in a group of its own."""
    apart = groups.max() + 1 + np.arange(len(groups))
    return np.unique(np.where(kept, groups, apart), return_inverse=True)[1]


def merge_groups(*groupings: np.ndarray | None) -> np.ndarray | None:
    """Rows share a group if any chain of these joins them. None if every row is alone.

    If the chains would leave too little to split, the first grouping stands alone.
    """
    joining = [groups for groups in groupings if groups is not None and _repeats(groups)]
    if len(joining) < 2:
        return np.unique(joining[0], return_inverse=True)[1] if joining else None
    n_rows = len(joining[0])
    leaders = []
    for groups in joining:
        _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
        leaders.append(first_rows[codes])
    rows = np.tile(np.arange(n_rows), len(joining))
    joined = connected_components(rows, np.concatenate(leaders), n_rows)
    return (
        merge_groups(joining[0]) if np.bincount(joined).max() > _LARGEST_CHAIN * n_rows else joined
    )


def _repeats(keys: np.ndarray) -> int:
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def boilerplate_hashes(keys: np.ndarray) -> np.ndarray:
    """Of texts' keys, those so much commoner than the others that new rows will have them too."""
    distinct, copies = np.unique(keys, return_counts=True)
    usual = np.median(copies[distinct != 0]) if distinct.any() else 1
    return distinct[(copies >= STOCK_COPIES * usual) | (distinct == 0)]
