"""Which rows of a dataset each fold trains on, and which it tests."""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.hashing import hash_groups, hash_integers, hash_string, occurrence_numbers
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import join_with_and, quoted_list
from nearbayes.data.design import Design, RowMetadata, group_hashes, times_or_nan
from nearbayes.data.duplicates import merge_groups
from nearbayes.data.folds import Folds, deal_folds
from nearbayes.data.hashing import RankedColumn, hash_ranked_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.evaluation.whole_columns import (
    content_hashes,
    find_copies,
    gather,
    ranked_columns,
    target_values,
)
from nearbayes.models.protocol import checked_seed
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import Dataset


@dataclass(frozen=True)
class SplitOptions:
    """Folds or, if `holdout` is given, one test set of that share of the rows."""

    folds: int = 5
    holdout: float | None = None
    shuffle: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.folds, Integral) or self.folds < 2:
            raise InputError(
                say("--folds is {folds}. Give 2 or more, or use --holdout.", folds=self.folds)
            )
        checked_seed(self.seed)
        is_share = isinstance(self.holdout, Real) and 0 < float(self.holdout) < 1
        if self.holdout is not None and not is_share:
            raise InputError(
                say(
                    "--holdout is {holdout}. Give the share of the rows to test on, between 0 "
                    "and 1, such as 0.2.",
                    holdout=self.holdout,
                )
            )


def split_options(
    folds: int | None, holdout: float | None, test: object, shuffle: bool, seed: int
) -> SplitOptions:
    """From what a user gave, in which only one way to split may be set."""
    ways = {"--folds": folds, "--holdout": holdout, "--test": test}
    given = [flag for flag, value in ways.items() if value is not None]
    if len(given) > 1:
        raise InputError(
            say("{names} are different ways to split. Give one.", names=join_with_and(given))
        )
    if test is not None and not shuffle:
        raise InputError(
            say("--no-shuffle (shuffle=False) is for a split, and --test needs none. Drop it.")
        )
    return SplitOptions(SplitOptions.folds if folds is None else folds, holdout, shuffle, seed)


@dataclass(frozen=True, eq=False)
class SplitInputs:
    """All that a split depends on. Even a streamed table holds these few arrays in memory."""

    classes: tuple[str, ...]  # none for a numeric target
    is_labelled: np.ndarray  # a mask over the whole table; the other arrays are of those rows
    y: np.ndarray  # class codes or numbers
    rank_hashes: np.ndarray  # the same whatever the columns' names, order, units and spelling
    value_hashes: np.ndarray  # They break ties between rows of a symmetric table.
    metadata: RowMetadata
    design: Design
    n_copies: int = 0  # rows that are grouped with a copy of theirs

    @classmethod
    def of(cls, dataset: Dataset, schema: Schema, classes: tuple[str, ...]) -> "SplitInputs":
        """`schema` is the audited one, so an identifier or an ignored column has no effect."""

        def measure(batch: RowBatch) -> dict[str, np.ndarray]:
            return batch.metadata | {
                "numbers": batch.row_numbers,
                "y": target_values(batch.y, classes),
                "hashes": content_hashes(batch.X, schema.columns),
            }

        metadata = gather([dataset], measure)
        is_labelled = np.zeros(dataset.batches.n_rows or 0, bool)
        is_labelled[metadata.pop("numbers")] = True
        y = metadata.pop("y")
        value_hashes = metadata.pop("hashes")
        # A column of one value and blanks, like a tick box, is left out as a constant for some
        # models only. It is hashed anyway, so that all the models get the same folds.
        tick_boxes = [Column(c.name, "category") for c in schema.left_out if c.cause == "constant"]
        with ranked_columns(dataset, [*schema.columns, *tick_boxes]) as columns:
            if "weights" in metadata:
                columns.append(RankedColumn.of(metadata["weights"], ordered=True))
            if not classes:
                columns.append(RankedColumn.of(y, ordered=True))
            rank_hashes = hash_ranked_columns(columns, _strata(y, classes))
        return cls(classes, is_labelled, y, rank_hashes, value_hashes, metadata, dataset.design)

    def grouped_by(self, dataset: Dataset, name: str) -> "SplitInputs":
        def measure(batch: RowBatch) -> dict[str, np.ndarray]:
            return {"groups": group_hashes(batch.X[name], batch.row_numbers)}

        metadata = self.metadata | gather([dataset], measure)
        return replace(self, metadata=metadata, design=self.design._replace(group=name))

    def with_copies_together(self, dataset: Dataset, schema: Schema) -> "SplitInputs":
        copies = find_copies([dataset], schema.columns, self.value_hashes, self.y)
        groups = None if copies is None else merge_groups(self.metadata.get("groups"), copies)
        if copies is None or groups is None:
            return self
        _, pairs = np.unique(copies * len(groups) + groups, return_inverse=True)
        n_copies = int(np.count_nonzero(np.bincount(pairs)[pairs] > 1))
        # Numbered by content, so that row order cannot decide between groups with equal hashes.
        by_content = np.lexsort((groups, hash_groups(self.value_hashes, groups)))
        renumbered = np.empty_like(groups)
        renumbered[by_content] = np.cumsum(np.diff(groups[by_content], prepend=-1) != 0)
        return replace(self, metadata=self.metadata | {"groups": renumbered}, n_copies=n_copies)

    def ordered_by(self, dataset: Dataset, name: str) -> "SplitInputs":
        """A row with no time counts as one of the earliest, and so is only trained on."""
        with notices_collected():
            times = gather([dataset], lambda batch: {name: times_or_nan(batch.X[name])})[name]
        metadata = self.metadata | {"times": np.nan_to_num(times, nan=np.nanmin(times))}
        return replace(self, metadata=metadata, design=self.design._replace(time=name))


@dataclass(frozen=True, eq=False)
class Split:
    _is_labelled: np.ndarray  # a mask over the whole table
    _folds: Folds  # of those rows
    _usable_folds: list[int]
    baseline_counts: np.ndarray  # the weight of each class that the baseline may see
    groups: np.ndarray | None  # of the whole table's rows: the units that are independent

    @classmethod
    def of(cls, inputs: SplitInputs, options: SplitOptions) -> "Split":
        folds = _folds(inputs, options)
        groups = None
        if "groups" in inputs.metadata:
            groups = np.zeros(len(inputs.is_labelled), inputs.metadata["groups"].dtype)
            groups[inputs.is_labelled] = inputs.metadata["groups"]
        counts = _baseline_counts(inputs, folds, options)
        return cls(inputs.is_labelled, folds, list(folds.usable()), counts, groups)

    def __len__(self) -> int:
        return len(self._usable_folds)

    def masks(self, fold: int) -> np.ndarray:
        """Over the whole table: the rows to train on, and those to test."""
        masks = np.zeros((2, len(self._is_labelled)), bool)
        masks[:, self._is_labelled] = self._folds.masks(self._usable_folds[fold])
        return masks


def assign_folds(hashes: np.ndarray, labels: np.ndarray, options: SplitOptions) -> np.ndarray:
    """For each independent row, the fold that tests it, as in `Folds`."""
    n_rows = len(labels)
    if options.holdout is None and options.folds > n_rows:
        raise InputError(
            say(
                "{rows} rows cannot be split into {folds} folds. Use --folds {rows} to test "
                "on one row at a time.",
                rows=n_rows,
                folds=options.folds,
            )
        )
    if options.holdout is not None and options.holdout * n_rows < 1:
        raise InputError(
            say(
                "--holdout {holdout:g} of {rows} rows leaves none to test on. Give a larger "
                "share, or use --folds.",
                holdout=options.holdout,
                rows=n_rows,
            )
        )
    shuffled = None
    if options.shuffle:  # Copies of a row scatter, as they would in a real shuffle.
        shuffled = hash_integers(_seeded(hashes, options.seed) + occurrence_numbers(hashes))
    folds = deal_folds(
        shuffled, labels, None, None, options.folds, options.holdout, contiguous=True
    )
    return folds.folds


def warn_of_absent_classes(
    classes: tuple[str, ...], training: np.ndarray, test: np.ndarray, options: SplitOptions | None
) -> None:
    """`training` and `test` hold the weight of each class."""

    def absent_from(counts: np.ndarray) -> str:
        return quoted_list([classes[code] for code in np.flatnonzero(counts == 0)])

    advice = ""
    if options and not options.shuffle:
        advice = " " + say("If the file is sorted by label, drop --no-shuffle.")
    if names := absent_from(training):
        notify(
            say("The training rows lack these classes, so none is predicted: {names}.", names=names)
            + advice
        )
    if names := absent_from(test):
        notify(
            say("The test rows lack these classes, so the scores skip them: {names}.", names=names)
            + advice
        )


def _folds(inputs: SplitInputs, options: SplitOptions) -> Folds:
    groups = inputs.metadata.get("groups")
    times = inputs.metadata.get("times")
    strata = _strata(inputs.y, inputs.classes)
    if groups is None and times is None:
        order = np.arange(len(strata))
        if options.shuffle:
            order = np.argsort(inputs.value_hashes)
        in_order = assign_folds(inputs.rank_hashes[order], strata[order], options)
        assigned = np.empty_like(in_order)
        assigned[order] = in_order
        return Folds(assigned)
    if not options.shuffle:
        raise InputError(say("--group and --time set the split themselves. Drop --no-shuffle."))
    hashes = _seeded(inputs.rank_hashes, options.seed)
    folds = deal_folds(hashes, strata, groups, times, options.folds, options.holdout)
    if next(folds.usable(), None) is None:
        raise InputError(
            say("There are too few groups or times to test on some and train on others.")
        )
    return folds


def _strata(y: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """The rows of a numeric target are all in one."""
    return y if classes else np.zeros(len(y), np.int32)


def _baseline_counts(inputs: SplitInputs, folds: Folds, options: SplitOptions) -> np.ndarray:
    if not inputs.classes:
        return np.empty(0)
    weights = inputs.metadata.get("weights")
    n_classes = len(inputs.classes)
    if options.holdout is None:
        # Among classes of equal size, a fold's training rows have most of the class that its test
        # rows have least of. That would put the baseline below chance, so it sees every label.
        return np.bincount(inputs.y, weights, n_classes)
    training, test = (
        np.bincount(inputs.y, mask if weights is None else mask * weights, n_classes)
        for mask in folds.masks(0)
    )
    warn_of_absent_classes(inputs.classes, training, test, options)
    return training


def _seeded(hashes: np.ndarray, seed: int) -> np.ndarray:
    return hash_integers(hashes ^ np.uint64(hash_string(str(seed))))
