"""Stacking: fit the members, and weight them by their out-of-fold predictions.

1. Fit every member on all the rows, and on each fold's training rows.
2. Choose each member's hyperparameters on the validation rows of all the folds together.
3. Fit non-negative weights to the members' out-of-fold contributions.
4. Fit the weights for rows with unknown cells, on the same rows with cells masked.
5. Fit the text columns on top, if there are any.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from nearbayes.core.hashing import hash_integers
from nearbayes.core.threads import one_blas_thread
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.sampling import bottom_k, shuffle_by_content
from nearbayes.models.auto.duplicates import DuplicateRows
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import (
    JointlyFitted,
    Member,
    MemberInput,
    SeparatelyFitted,
    Subsample,
    TrainingFold,
    TrainingTable,
)
from nearbayes.models.auto.missing_values import MissingValueWeights, random_mask
from nearbayes.models.blend import effective_weights, fit_blend_weights
from nearbayes.models.losses import Loss
from nearbayes.models.out_of_fold import Fold, OutOfFold, map_on_threads, score_folds
from nearbayes.models.scorecard.binning import LevelBins

if TYPE_CHECKING:
    from nearbayes.models.text.model import TextModel

SUBSAMPLE_CELLS = 4_000_000  # Covariances and distances are learned from a sample of this size.
IMPUTATION_ROWS = 5000  # for the correlations that impute blanks
MAX_VALIDATION_SCORES = 150_000  # rows times outputs
MAX_MASKED_ROWS = 3000
MAX_MASKS_PER_ROW = 4
TEXT_VALIDATION_ROWS = 2500  # Enough for a few weights.
L2_REGULARIZATION = 20.0  # towards the default shares
SCALE_L2_REGULARIZATION = 3.0  # of the sum of the weights, towards 1
DUPLICATES_L2_REGULARIZATION = 10.0  # towards 0


class Ensemble(NamedTuple):
    examples: Examples  # a copy of the training rows, in the order given
    features: Features
    baseline: np.ndarray
    members: tuple[Member, ...]
    weights: np.ndarray
    missing_value_weights: MissingValueWeights
    text_model: "TextModel | None"
    validation_predictions: OutOfFold[Any] | None


class _FoldMembers(NamedTuple):
    members: list[SeparatelyFitted]
    tuning_results: list[Any]  # by member


def fit_ensemble(
    examples: Examples, kinds: Sequence[type[Member]], loss: Loss, seed: int, threads: int
) -> Ensemble:
    examples = examples.with_normalized_weights()
    # The matrices are small, so threads do more good on whole folds than inside BLAS.
    with one_blas_thread():
        order, hashes = shuffle_by_content(examples, seed)
        stacker = _Stacker(examples[order], hashes, loss, threads)
        members, fold_members = stacker.fit_members(kinds, seed)
        weights, dense = stacker.fit_weights(members, fold_members)
        missing_value_weights = stacker.fit_missing_value_weights(members, fold_members, weights)

    examples = Examples.joined([examples])
    text_model = None
    predictions = None
    if examples.rows.bags:
        text_model, predictions = _fit_texts(examples, order, dense, stacker.baseline, threads)
    elif dense:
        predictions = dense.with_scores(stacker.baseline + dense.scores)
        if stacker.validates_enough:
            predictions = predictions.unshuffled(order)
        predictions = predictions.without_models()
    return Ensemble(
        examples,
        stacker.features,
        stacker.baseline,
        tuple(member.with_examples(examples) for member in members),
        weights,
        missing_value_weights,
        text_model,
        predictions,
    )


class _Stacker:
    """The steps for the number and category columns. The examples are in order of their hashes."""

    def __init__(self, examples: Examples, hashes: np.ndarray, loss: Loss, threads: int) -> None:
        self._examples = examples.without_bags
        self._hashes = hashes
        self._loss = loss
        self._threads = threads
        target = examples.target
        assert target is not None
        self._y = target.values
        self._n_outputs = target.n_outputs
        self.baseline = loss.baseline(self._y, self._n_outputs, effective_weights(examples))

        rows = self._examples.rows
        level_bins = LevelBins.fit(self._examples, hashes, min_rows=0)
        self.features = Features.fit(rows, rows[bottom_k(hashes, IMPUTATION_ROWS)], level_bins)
        self._bins = np.empty((len(self.features.term_columns), len(rows)), np.int32)
        for term in range(len(self._bins)):
            self._bins[term] = self.features.bins(rows, term)

        # There are none if each class has only one row, group or time.
        folds = list(inner_folds(examples, hashes))
        max_rows = max(20, MAX_VALIDATION_SCORES // self._n_outputs // max(1, len(folds)))
        self._folds = [
            Fold(training, validation[np.sort(bottom_k(hashes[validation], max_rows))])
            for training, validation in folds
        ]
        # For a decision rule. Folds by time train on too few rows to stand for the final model.
        is_uncut = all(len(validation) <= max_rows for _, validation in folds)
        self.validates_enough = is_uncut and examples.times is None

    def fit_members(
        self, kinds: Sequence[type[Member]], seed: int
    ) -> tuple[list[Member], list[list[Member]]]:
        """The tuned members of all the rows, and those of each fold."""
        joint = [cast(type[JointlyFitted], kind) for kind in kinds if hasattr(kind, "fit_folds")]
        separate = [cast(type[SeparatelyFitted], kind) for kind in kinds if kind not in joint]
        table = TrainingTable(
            self._examples, self._hashes, self._loss, self.baseline, self._folds, seed
        )
        # Everything is learned afresh in a fold: a distance fitted to a row's label flatters it.
        folds = [Fold.of_all_rows(len(self._examples)), *self._folds]
        jobs: list[Callable[[], Any]] = [partial(kind.fit_folds, table) for kind in joint]
        jobs += [partial(self._fit_fold, separate, fold) for fold in folds]
        done = map_on_threads(lambda job: job(), jobs, self._threads)

        by_kind: dict[type[Member], Sequence[Member]] = dict(zip(joint, done, strict=False))
        fitted = done[len(joint) :]
        for position, kind in enumerate(separate):
            results = [fold.tuning_results[position] for fold in fitted[1:]]
            by_kind[kind] = [fold.members[position].tuned(results) for fold in fitted]
        by_fold = [[by_kind[kind][fold] for kind in kinds] for fold in range(len(folds))]
        return by_fold[0], by_fold[1:]

    def fit_weights(
        self, members: list[Member], fold_members: list[list[Member]]
    ) -> tuple[np.ndarray, OutOfFold[Any] | None]:
        """The weights, and the blend's out-of-fold scores without the baseline."""

        def score(members: list[Member], fold: Fold) -> np.ndarray:
            return self._contributions(members, self._inputs(fold.validation))

        shares = np.array([member.default_share for member in members])
        record = score_folds(self._examples, self._folds, fold_members, score, self._threads)
        if not record:
            return shares / shares.sum(), None
        fit = partial(
            fit_blend_weights,
            y=record.labels,
            sample_weight=effective_weights(self._examples[record.positions]),
            loss=self._loss,
        )

        by_member = np.ascontiguousarray(record.scores.swapaxes(0, 1))
        is_blended = (shares > 0) & by_member.any(axis=(1, 2))
        weights = np.zeros(len(members))
        weights[is_blended] = _fit_towards_shares(
            fit, by_member[is_blended], shares[is_blended], self.baseline
        )
        scores = np.tensordot(weights, by_member, 1)

        # The folds hide a row's duplicates, so their vote is weighted by leave-one-out, on top.
        for position, member in enumerate(members):
            if isinstance(member, DuplicateRows):
                (weights[position],) = fit(
                    member.leave_one_out_contributions(record.positions)[None],
                    baseline=self.baseline + scores,
                    default_weights=0,
                    l2_regularization=DUPLICATES_L2_REGULARIZATION,
                )
        return weights, record.with_scores(scores)

    def fit_missing_value_weights(
        self, members: list[Member], fold_members: list[list[Member]], weights: np.ndarray
    ) -> MissingValueWeights:
        linear = MissingValueWeights.linear(self._importance(members, weights), weights)
        if not members or not self._folds:
            return linear
        column_hashes = self._column_hashes()
        max_rows = min(MAX_MASKED_ROWS, MAX_VALIDATION_SCORES // 3 // self._n_outputs)
        folds = []
        masked = []
        for training, validation in self._folds:
            # The rows of a small fold are repeated, each time with another mask.
            n_rows = min(max_rows // len(self._folds) + 1, MAX_MASKS_PER_ROW * len(validation))
            rows = np.resize(validation[bottom_k(self._hashes[validation], n_rows)], n_rows)
            repetitions = np.arange(n_rows, dtype=np.uint64) // np.uint64(len(validation))
            mask = random_mask(self._hashes[rows] + repetitions, column_hashes)
            folds.append(Fold(training, rows))
            masked.append(self._inputs(rows, mask))
        jobs = list(zip(fold_members, masked, strict=True))
        record = score_folds(
            self._examples, folds, jobs, lambda job, _: self._contributions(*job), self._threads
        )
        assert record
        return linear.refitted(
            self._examples[record.positions],
            np.concatenate([self.features.unknown(inputs.rows) for inputs in masked]),
            np.ascontiguousarray(record.scores.swapaxes(0, 1)),
            self._loss,
            self.baseline,
            weights,
        )

    def _fit_fold(self, kinds: Sequence[type[SeparatelyFitted]], fold: Fold) -> _FoldMembers:
        examples = self._examples[fold.training]
        hashes = self._hashes[fold.training]
        sampled = bottom_k(hashes, max(2000, SUBSAMPLE_CELLS // (self.features.n_features + 64)))
        points = self.features.points(examples.rows[sampled])
        training = TrainingFold(
            self.features,
            examples,
            self._loss,
            self.baseline,
            hashes,
            self._bins[:, fold.training],
            Subsample(points, examples[sampled], hashes[sampled]),
        )
        members = [kind.fit(training) for kind in kinds]
        if not len(fold.validation):
            return _FoldMembers(members, [])
        inputs = self._inputs(fold.validation)
        validation = self._examples[fold.validation]
        results = [member.tuning_result(inputs, validation, self._threads) for member in members]
        return _FoldMembers(members, results)

    def _contributions(self, members: list[Member], inputs: MemberInput) -> np.ndarray:
        """(rows, members, outputs)"""
        contributions = np.empty((len(inputs.rows), len(members), self._n_outputs))
        for position, member in enumerate(members):
            contributions[:, position] = member.contributions(inputs, self._threads)
        return contributions

    def _importance(self, members: list[Member], weights: np.ndarray) -> np.ndarray:
        """Each column's share of each member's importances, averaged by the members' weights."""
        n_rows = 1 + 2**18 // (self._n_outputs * (self.features.n_columns + 64))
        inputs = self._inputs(bottom_k(self._hashes, n_rows))
        total = np.zeros(self.features.n_columns)
        for member, weight in zip(members, weights, strict=True):
            importance = member.importance(inputs)
            total += (weight + 0.05) * importance / (importance.sum() or 1)
        return total

    def _inputs(self, positions: np.ndarray, mask: np.ndarray | None = None) -> MemberInput:
        rows = self._examples.rows[positions]
        if mask is not None:
            # Only where the blanks would be read as unknown, and not as values.
            rows = rows.blanked(mask & self.features.unknown(rows.blanked(mask)))
        return MemberInput.of(self.features, rows)

    def _column_hashes(self) -> np.ndarray:
        """Of what each column holds, since its position and its spelling must not matter."""
        hashes = []
        for bins in self._bins[: self.features.n_columns, :2000]:
            bin_sizes = np.bincount(bins)[bins].astype(np.uint64)
            hashes.append(hash_integers(bin_sizes + self._hashes[:2000]).sum())
        return np.array(hashes, np.uint64)


def _fit_towards_shares(
    fit: Callable[..., np.ndarray], by_member: np.ndarray, shares: np.ndarray, baseline: np.ndarray
) -> np.ndarray:
    """First the scale of the default blend, and then weights that are pulled towards that blend.

    The members' errors are correlated, so the validation rows say much about the weights' sum and
    little about their shares. One penalty for both would leave the shares noisy or the sum wrong.
    """
    shares = shares / shares.sum()
    (scale,) = fit(
        np.tensordot(shares, by_member, 1)[None],
        baseline=baseline,
        default_weights=1,
        l2_regularization=SCALE_L2_REGULARIZATION,
    )
    return fit(
        by_member,
        baseline=baseline,
        default_weights=scale * shares,
        l2_regularization=L2_REGULARIZATION,
    )


def _fit_texts(
    examples: Examples,
    order: np.ndarray,
    dense: OutOfFold[Any] | None,
    baseline: np.ndarray,
    threads: int,
) -> tuple["TextModel", OutOfFold[Any] | None]:
    """`dense` is of the other columns, and its folds are positions in `examples[order]`."""
    from nearbayes.models.text.model import fit_text_model

    folds = []
    dense_scores = np.zeros((0, len(baseline)))
    if dense:
        ends = np.cumsum([len(fold.validation) for fold in dense.folds])
        used = dense.folds[: ends.searchsorted(TEXT_VALIDATION_ROWS) + 1]
        folds = [Fold(order[fold.training], order[fold.validation]) for fold in used]
        dense_scores = dense.scores[: ends[len(used) - 1]]
    return fit_text_model(examples, folds, dense_scores, baseline, keeps_rows=True, threads=threads)
