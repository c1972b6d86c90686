"""Shuffles and samples that go by the content of rows, and never by their order.

Every sample here is a bottom-k sample: each item has a pseudo-random priority, made from a hash of
its content, and the sample is all the items whose priority is at most a cutoff. So the samples of
two parts of a table merge into the sample of the whole, and a smaller sample lies within a larger.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from nearbayes.core.codes import dense_codes, starts_of_runs
from nearbayes.core.hashing import hash_groups, hash_integers, occurrence_numbers
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import bag_hashes, rank_hashes, value_hashes

Items = TypeVar("Items")

MAX_PRIORITY = 2**64 - 1
_GOLDEN_RATIO_STEP = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


def sampling_priorities(hashes: np.ndarray) -> np.ndarray:
    """A uniform uint64 for each row, given a hash of its content.

    Duplicates get evenly spread priorities (a Weyl sequence), so a sample has its fair part of
    them. Otherwise a table of few distinct rows would lose some of those altogether.
    """
    return hash_integers(hashes) + occurrence_numbers(hashes) * _GOLDEN_RATIO_STEP


def in_sample(hashes: np.ndarray, fraction: float | np.ndarray) -> np.ndarray:
    """A mask of about this fraction of the rows. Each row may have a fraction of its own."""
    return sampling_priorities(hashes) <= fraction * 2.0**64


def bottom_k(hashes: np.ndarray, size: int, draw: int = 0) -> np.ndarray:
    """The positions of about `size` rows, by rising priority. Each `draw` is independent.

    Rows with equal hashes stay together, up to twice the size.
    """
    priorities = hash_integers(hashes + np.uint64(draw))
    last = min(size, len(hashes)) - 1
    cutoff = np.partition(priorities, last)[last]
    chosen = np.flatnonzero(priorities <= cutoff)
    return chosen[np.argsort(priorities[chosen], kind="stable")][: 2 * size]


def bottom_k_cutoff(priorities: np.ndarray, k: int, cutoff: int = MAX_PRIORITY) -> int:
    """The k-th smallest distinct priority, or `cutoff` if no more than k are at or below that."""
    # Sorting all of them can take longer than fitting does, so first try the likely few.
    fraction = 1.1 * k / max(len(priorities), 1)
    while True:
        limit = min(int(fraction * MAX_PRIORITY), cutoff)
        candidates = np.sort(priorities[priorities <= np.uint64(limit)])
        distinct = candidates[starts_of_runs(candidates)]
        if len(distinct) > k:
            return int(distinct[k - 1])
        if limit == cutoff:
            return cutoff
        fraction *= max(1.5, 1.2 * k / max(len(distinct), 1))


@dataclass(frozen=True, eq=False)
class BottomKSample(Generic[Items]):
    """A sample of bounded size that merges. The order of the merges does not affect its members.

    The items are an array, a polars frame or series, or anything with `[positions]` and a static
    `joined(parts)`, such as `Examples`. They stay in the order in which they came.
    """

    items: Items
    priorities: np.ndarray
    sizes: np.ndarray  # of each item, in the unit of `max_size`
    cutoff: int  # Every item seen so far whose priority is at most this is in the sample.
    max_items: int | None
    max_size: float

    @classmethod
    def of(
        cls,
        items: Items,
        priorities: np.ndarray,
        *,
        fraction: float = 1.0,
        max_items: int | None = None,
        sizes: np.ndarray | None = None,
        max_size: float = math.inf,
    ) -> "BottomKSample[Items]":
        """The largest sample that is within all the limits given."""
        if sizes is None:
            sizes = np.zeros(len(priorities), np.int64)
        cutoff = min(int(fraction * 2.0**64), MAX_PRIORITY)
        return cls(items, priorities, sizes, cutoff, max_items, max_size)._trimmed()

    @property
    def fraction(self) -> float:
        """The probability that any one item is in the sample. It is 1 if none was left out."""
        return (self.cutoff + 1) / 2.0**64

    def merged(self, other: "BottomKSample[Items]") -> "BottomKSample[Items]":
        both = replace(
            self,
            items=_concatenate(self.items, other.items),
            priorities=np.append(self.priorities, other.priorities),
            sizes=np.append(self.sizes, other.sizes),
            cutoff=min(self.cutoff, other.cutoff),
        )
        return both._trimmed()

    def _trimmed(self) -> "BottomKSample[Items]":
        cutoff = self.cutoff
        if self.max_items is not None:
            cutoff = bottom_k_cutoff(self.priorities, self.max_items + 1, cutoff)
        kept = np.flatnonzero(self.priorities <= np.uint64(cutoff))
        has_too_many = self.max_items is not None and len(kept) > self.max_items
        if has_too_many or self.sizes[kept].sum() > self.max_size:
            cutoff = self._fitting_cutoff(kept)
            kept = kept[self.priorities[kept] <= np.uint64(cutoff)]
        if len(kept) == len(self.priorities):
            return replace(self, cutoff=cutoff)
        items: Any = self.items
        return replace(
            self,
            items=items[kept],
            priorities=self.priorities[kept],
            sizes=self.sizes[kept],
            cutoff=cutoff,
        )

    def _fitting_cutoff(self, candidates: np.ndarray) -> int:
        """Just below the first of these items that does not fit, so that no merge passes it."""
        rising = candidates[np.argsort(self.priorities[candidates], kind="stable")]
        n_fitting = int(self.sizes[rising].cumsum().searchsorted(self.max_size, "right"))
        if self.max_items is not None:
            n_fitting = min(n_fitting, self.max_items)
        return max(int(self.priorities[rising[n_fitting]]) - 1, 0)


def shuffle_by_content(examples: Examples, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A pseudo-random order for the rows, and the hash of each row in that order, rising.

    Neither depends on row order, column order, units or spelling. Rows share a hash only if nothing
    else tells them apart, as in a perfectly symmetric table. Samples and folds keep those together.
    """
    rows = examples.rows
    if rows.bags and rows.n_dense:
        # Texts only break ties, so a text column that is of no use leaves the model as it was.
        by_text = np.argsort(bag_hashes(rows), kind="stable")
        order, hashes = shuffle_by_content(examples.without_bags[by_text], seed)
        return by_text[order], hashes

    target_codes = examples.target_codes
    hashes = rank_hashes(rows, examples.strata)
    exact_hashes = value_hashes(rows, target_codes)
    if examples.is_regression:  # Its one stratum says nothing of the target.
        hashes = hash_integers(hashes + hash_integers(~target_codes.astype(np.int64)))
    for salt, values in enumerate((examples.weights, examples.times)):
        if values is not None:
            ranks = hash_integers(2 * dense_codes(values) + salt)
            hashes = hash_integers(hashes + ranks)
            exact_hashes = hash_integers(exact_hashes + ranks)
    if examples.groups is not None:
        hashes = hashes + hash_groups(hash_integers(hashes), examples.groups)
        exact_hashes = exact_hashes + hash_integers(examples.groups)

    # Duplicates scatter, as they would in a real shuffle.
    occurrences = hash_integers(occurrence_numbers(exact_hashes))
    hashes = hash_integers(hashes + hash_integers(occurrences + np.uint64(seed)))
    order = np.argsort(hashes)
    if not np.diff(hashes[order]).all():
        order = np.lexsort((*rows.columns(), target_codes, hashes))
    return order, hashes[order]


def _concatenate(first: Any, second: Any) -> Any:
    parts = [first, second]
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, pl.DataFrame | pl.Series):
        return pl.concat(parts, rechunk=False)
    return type(first).joined(parts)
