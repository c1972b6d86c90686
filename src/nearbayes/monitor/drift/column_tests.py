"""The tests for drift in one column, which compare its two histograms.

A test gives a `Finding` only if chance cannot explain the difference. The `alpha` that a function
is given is its false alarm rate, which it divides among its tests (Bonferroni's correction).
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from nearbayes.data.bins import DOMINANT_FRACTION
from nearbayes.data.schema import Column
from nearbayes.monitor.drift.histograms import (
    BLANK_BIN,
    CategoryHistogram,
    Histogram,
    NumberHistogram,
)
from nearbayes.monitor.drift.severity import Severity
from nearbayes.monitor.drift.significance import (
    bernstein_bound,
    compare_ordered_bins,
    g_test,
    is_large_difference,
)

_MAX_LEVELS_TESTED = 30
_MIN_EXPECTED_ROWS = 5  # of a level that is tested on its own

# These are the "findings" of `check --json`.
DriftKind = Literal[
    "blanks", "new_categories", "mix", "shift", "spread", "unit", "rare_words", "length", "distance"
]


class Finding(NamedTuple):
    """A statistically significant difference."""

    name: DriftKind
    is_large: bool  # whether it matters even if no prediction changes


@dataclass(frozen=True, eq=False)
class ColumnDrift:
    """One column of a batch, compared with its reference."""

    column: Column
    reference: Histogram
    shares: np.ndarray  # of the batch, in the reference's bins
    # Of a number, date or text column:
    mean: float = np.nan
    std: float = np.nan
    values: np.ndarray = field(default_factory=lambda: np.empty(0))  # a sample of the numbers
    is_time_stamp: bool = False
    measure: Literal["", "rare_words", "length", "distance"] = ""  # of a text or vector column
    # Of a category column:
    unseen_values: tuple[str, ...] = ()  # the commonest few
    top_unseen_share: float = 0.0  # the share of the rows that have the first of those
    # The verdict:
    findings: tuple[Finding, ...] = ()
    effect: float = 0.0  # on the predictions, as `Effect.size`
    mean_change: float | None = None  # of a predicted number, which the drift causes
    severity: Severity = Severity.NONE

    @property
    def matters(self) -> bool:
        return self.severity > Severity.NONE

    def has(self, *kinds: DriftKind) -> bool:
        return any(finding.name in kinds for finding in self.findings)

    @property
    def total_variation(self) -> float:
        """The distance between the histograms: the share of cells that would have to change bin."""
        return float(np.abs(self.shares - self.reference.shares).sum() / 2)

    @property
    def is_only_later(self) -> bool:
        """Whether it is a time stamp that has moved on, as time stamps do."""
        later = isinstance(self.reference, NumberHistogram) and self.mean > self.reference.mean
        return later and self.is_time_stamp and not self.has("blanks", "unit")

    @property
    def scale_factor(self) -> float | None:
        """What most numbers seem to have been multiplied by, if it is over 2 or under a half."""
        reference = self.reference
        values = self.values[self.values != 0]
        if not isinstance(reference, NumberHistogram):
            return None
        nonzero = reference.bin_means != 0
        if not (len(values) and nonzero.any()):
            return None
        shares = reference.value_shares[nonzero]
        quantiles = (np.cumsum(shares) - shares / 2) / shares.sum()
        with np.errstate(all="ignore"):
            ratios = np.quantile(values, quantiles, method="nearest") / reference.bin_means[nonzero]
            factor = float(np.median(ratios))
            agrees = np.abs(np.log(ratios / factor)) < np.log(1.5)
        is_consistent = shares[agrees].sum() / shares.sum() > 0.75
        return factor if is_consistent and (0 < factor < 0.5 or factor > 2) else None


def column_findings(
    drift: ColumnDrift, size: float, batch_size: float, alpha: float
) -> tuple[Finding, ...]:
    """Test the share of blanks, and then the filled cells. The sizes are effective ones."""
    reference = drift.reference
    findings = []
    blank_shares = reference.shares[BLANK_BIN], drift.shares[BLANK_BIN]
    if g_test(*blank_shares, size, batch_size) < alpha / 2:
        findings.append(Finding("blanks", bool(is_large_difference(*blank_shares))))
    filled_share = drift.shares[1:].sum()
    if not (reference.filled_share and filled_share):
        return tuple(findings)
    batch_shares = drift.shares[1:] / filled_share
    size *= reference.filled_share
    batch_size *= filled_share
    if isinstance(reference, NumberHistogram):
        findings += _number_findings(reference, drift, batch_shares, size, batch_size, alpha)
    else:
        top_unseen = drift.top_unseen_share / filled_share
        findings += _category_findings(reference, top_unseen, batch_shares, size, batch_size, alpha)
    return tuple(findings)


def _number_findings(
    reference: NumberHistogram,
    drift: ColumnDrift,
    batch_shares: np.ndarray,
    size: float,
    batch_size: float,
    alpha: float,
) -> list[Finding]:
    shares = reference.shares_of_filled
    # Where most cells hold one value, such as 0, the others are also compared among themselves.
    others = np.where(shares > DOMINANT_FRACTION, 0.0, 1.0)
    tests_others = not others.all() and shares @ others > 0 and batch_shares @ others > 0
    if tests_others:
        alpha *= 2 / 3
    significant, large = compare_ordered_bins(shares * size, batch_shares * batch_size, alpha)
    if tests_others:
        others_significant, others_large = compare_ordered_bins(
            shares * others * size, batch_shares * others * batch_size, alpha / 2
        )
        significant |= others_significant
        large |= others_large
    if len(reference.bin_means) == 1 and _mean_moved(reference, drift, size, batch_size, alpha):
        significant = True
        large = True
    if not significant:
        return []
    kind = _kind_of_drift(reference, drift)
    return [Finding(kind, large or kind == "unit")]


def _mean_moved(
    reference: NumberHistogram, drift: ColumnDrift, size: float, batch_size: float, alpha: float
) -> bool:
    """For a reference with a single bin, which has a mean and a range but no quantiles."""
    if not (reference.std and len(drift.values)):
        return False
    low, high = reference.edges
    # Values are halved before they are subtracted, so that no difference overflows.
    z_scores = (drift.values.clip(low, high) / 2 - reference.mean / 2) / reference.std * 2
    value_range = (high / 2 - low / 2) / reference.std * 2
    gap = abs(z_scores.mean())
    if gap <= 0.1:
        return False
    return bernstein_bound(gap, value_range, size, min(batch_size, len(z_scores))) < alpha


def _kind_of_drift(reference: NumberHistogram, drift: ColumnDrift) -> DriftKind:
    if drift.column.kind != "number":
        return "shift"
    if drift.scale_factor:
        return "unit"
    if not reference.std:
        return "shift"
    gap = abs(drift.mean / 2 - reference.mean / 2) / max(reference.std, drift.std) * 2
    same_std = 0.8 < drift.std / reference.std < 1.25
    return "spread" if gap < 0.2 and not same_std else "shift"


def _category_findings(
    reference: CategoryHistogram,
    top_unseen_share: float,
    batch_shares: np.ndarray,
    size: float,
    batch_size: float,
    alpha: float,
) -> list[Finding]:
    """The shares are of the filled cells: first the unseen values, and then each level."""
    shares = reference.shares_of_filled
    findings = _unseen_findings(
        reference, batch_shares[0], top_unseen_share, size, batch_size, alpha
    )
    if findings:
        # The unseen values are set aside, or they would make every other level seem rarer.
        known_share = batch_shares[1:].sum()
        if not known_share:
            return findings
        batch_size *= known_share
        batch_shares = np.r_[shares[0], batch_shares[1:] / known_share * (1 - shares[0])]
    return findings + _mix_findings(shares, batch_shares, size, batch_size, alpha)


def _unseen_findings(
    reference: CategoryHistogram,
    unseen_share: float,
    top_share: float,
    size: float,
    batch_size: float,
    alpha: float,
) -> list[Finding]:
    expected, estimate_size = _missing_mass(reference, size)
    p_value = g_test(expected, unseen_share, estimate_size, batch_size)
    if unseen_share > expected and p_value < alpha / 2:
        return [Finding("new_categories", bool(is_large_difference(expected, unseen_share)))]
    # One value can be too common to be new by chance, even where many rare ones are expected.
    shares = reference.shares_of_filled
    max_share = min(shares[0], 1 / size)
    p_value = g_test(max_share, top_share, size, batch_size) * len(shares)
    if top_share > max_share and p_value < alpha / 2:
        return [Finding("new_categories", bool(is_large_difference(0, top_share)))]
    return []


def _missing_mass(reference: CategoryHistogram, size: float) -> tuple[float, float]:
    """The Good-Turing estimate of the share of unseen values, and that estimate's effective size.

    Its variance grows with the levels that were seen twice, as well as with those seen once.
    Counts are of independent rows, so a level that only one group has was seen once.
    """
    dropped_share = reference.shares_of_filled[0]
    shares = reference.shares_of_filled[1:]
    counts = np.round(shares * size)
    seen_once = max(
        reference.unseen_share / reference.filled_share, dropped_share + shares[counts <= 1].sum()
    )
    seen_twice = shares[counts == 2].sum()
    expected = seen_once
    variance = seen_once + seen_twice
    if dropped_share:  # The model dropped its levels of one row, and new rows will have those too.
        expected += seen_twice
        variance += 2 * (seen_twice + shares[counts == 3].sum())
    return expected, size * (expected * size + 1) / (variance * size + 1)


def _mix_findings(
    shares: np.ndarray, batch_shares: np.ndarray, size: float, batch_size: float, alpha: float
) -> list[Finding]:
    """Test the share of each common level, and of all the others together."""
    # Both samples choose the levels. Those that are commonest in training alone were partly lucky,
    # and would regress to the mean in any batch.
    pooled = (shares * size + batch_shares * batch_size) / (size + batch_size)
    pooled[0] = 0
    common = np.argsort(-pooled, kind="stable")[:_MAX_LEVELS_TESTED]
    common = common[pooled[common] * size >= _MIN_EXPECTED_ROWS]
    before = np.append(shares[common], 1 - shares[common].sum())
    after = np.append(batch_shares[common], 1 - batch_shares[common].sum())
    significant = g_test(before, after, size, batch_size) < alpha / max(1, len(common))
    if not significant.any():
        return []
    large_in_total = np.abs(after - before)[significant].sum() >= 0.1
    one_is_large = (is_large_difference(before, after) & significant).any()
    return [Finding("mix", bool(large_in_total or one_is_large))]
