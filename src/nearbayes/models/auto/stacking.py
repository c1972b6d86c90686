"""Stacking: fit the members, and weight them by their out-of-fold predictions.

1. Fit every member on all the rows, and on each fold's training rows.
2. Choose each member's hyperparameters on the validation rows of all the folds together.
3. Fit non-negative weights to the members' out-of-fold contributions.
4. Fit the weights for rows with unknown cells, on the same rows with cells masked.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from nearbayes.core.blas import one_blas_thread
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.threads import map_on_threads
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.sampling import bottom_k
from nearbayes.models.auto.duplicates import DuplicateMean, DuplicateRows
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import (
    JointlyFitted,
    Member,
    MemberInput,
    MemberOutputs,
    SeparatelyFitted,
    Subsample,
    TrainingFold,
    TrainingTable,
)
from nearbayes.models.auto.missing_values import (
    LazyMissingValueWeights,
    MissingValueWeights,
    random_mask,
)
from nearbayes.models.auto.spreads import blend_spreads
from nearbayes.models.blend import dispersion, effective_weights, fit_blend_weights
from nearbayes.models.losses import Loss
from nearbayes.models.out_of_fold import Fold, OutOfFold, score_folds
from nearbayes.models.scorecard.binning import LevelBins

SUBSAMPLE_CELLS = 4_000_000  # Covariances and distances are learned from a sample of this size.
IMPUTATION_ROWS = 5000  # for the correlations that impute blanks
MAX_VALIDATION_SCORES = 150_000  # rows times outputs
MAX_MASKED_ROWS = 3000
MAX_MASKS_PER_ROW = 4
# Step 4 waits until its weights are needed, unless the folds would hold too much memory meanwhile.
MAX_CELLS_TO_DEFER = 500_000
# On fewer rows of a numeric target, most of the work holds the GIL, and threads lose time.
MIN_ROWS_FOR_KRIGING_THREADS = 3000
L2_REGULARIZATION = 20.0  # towards the default shares
# Squared errors have long tails, so a few rows would otherwise set the shares.
NUMERIC_L2_REGULARIZATION = 300.0
SCALE_L2_REGULARIZATION = 3.0  # of the sum of the weights, towards 1
DUPLICATES_L2_REGULARIZATION = 10.0  # towards 0


class StackingResult(NamedTuple):
    members: list[Member]
    weights: np.ndarray
    out_of_fold: OutOfFold[Any] | None  # Its scores are without the baseline.


class FittedMember(NamedTuple):
    member: Member
    # To its fold's validation rows, if tuning has found them already.
    contributions: np.ndarray | None = None


class _UntunedMember(NamedTuple):
    member: SeparatelyFitted
    tuning_result: Any


class Stacker:
    """The steps for the number and category columns. The examples are in order of their hashes.

    A numeric target must be standardised.
    """

    def __init__(self, examples: Examples, hashes: np.ndarray, loss: Loss, threads: int) -> None:
        self._examples = examples.without_bags
        self._hashes = hashes
        self._loss = loss
        is_small = examples.is_regression and len(examples) < MIN_ROWS_FOR_KRIGING_THREADS
        self._threads = 1 if is_small else threads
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

        # Predicting needs none of what this imports.
        from nearbayes.models.scorecard.training import TIMES_ENOUGH

        # A scorecard alone has the same folds, so an evaluation tunes it only once. The other
        # members need fewer. There are none if each class has only one row, group or time.
        self._scorecard_folds = list(map(Fold._make, inner_folds(examples, hashes, TIMES_ENOUGH)))
        folds = self._scorecard_folds[: len(list(inner_folds(examples, hashes)))]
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
    ) -> tuple[list[Member], list[list[FittedMember]]]:
        """The tuned members of all the rows, and those of each fold."""
        joint = [cast(type[JointlyFitted], kind) for kind in kinds if hasattr(kind, "fit_folds")]
        separate = [cast(type[SeparatelyFitted], kind) for kind in kinds if kind not in joint]
        independent = [kind for kind in separate if kind.builds_on is None]
        table = TrainingTable(
            self._examples,
            self._hashes,
            self._loss,
            self.baseline,
            self._folds,
            self._scorecard_folds,
            seed,
        )
        # Everything is learned afresh in a fold: a distance fitted to a row's label flatters it.
        folds = [Fold.of_all_rows(len(self._examples)), *self._folds]
        jobs: list[Callable[[], Any]] = [partial(kind.fit_folds, table) for kind in joint]
        jobs += [partial(self._fit_fold, independent, fold) for fold in folds]
        done = self._run(jobs)

        by_kind: dict[type[Member], list[FittedMember]] = {
            kind: list(map(FittedMember, members))
            for kind, members in zip(joint, done, strict=False)
        }
        by_kind.update(_tuned(independent, done[len(joint) :]))
        for kind in separate:
            if kind.builds_on is not None:
                bases = zip(folds, by_kind[kind.builds_on], strict=True)
                jobs = [partial(self._fit_fold, [kind], fold, base.member) for fold, base in bases]
                by_kind.update(_tuned([kind], self._run(jobs)))
        by_fold = [[by_kind[kind][fold] for kind in kinds] for fold in range(len(folds))]
        return [fitted.member for fitted in by_fold[0]], by_fold[1:]

    def fit_weights(
        self, members: list[Member], fold_members: list[list[FittedMember]]
    ) -> StackingResult:
        def run(fold: int) -> MemberOutputs:
            of_fold = [fitted.member for fitted in fold_members[fold]]
            known = [fitted.contributions for fitted in fold_members[fold]]
            inputs = self._inputs(self._folds[fold].validation)
            is_needed = np.array([contributions is None for contributions in known], bool)
            outputs = MemberOutputs.of(of_fold, inputs, self._n_outputs, self._threads, is_needed)
            for position in np.flatnonzero(~is_needed):
                outputs.contributions[:, position] = known[position]
            return outputs

        shares = np.array([member.default_share for member in members])
        outputs = map_on_threads(run, range(len(self._folds)), self._threads, say("Tuning"))
        record = score_folds(self._examples, self._folds, outputs, lambda of, _: of.contributions)
        if not record:
            return StackingResult(members, shares / shares.sum(), None)

        by_member = np.ascontiguousarray(record.scores.swapaxes(0, 1))
        is_blended = (shares > 0) & by_member.any(axis=(1, 2))
        y = record.labels
        sample_weight = effective_weights(self._examples[record.positions])
        dispersions = [
            dispersion(self._loss, y, self.baseline + contributions, sample_weight)
            for contributions in by_member[is_blended]
        ]
        sample_weight = sample_weight / min(dispersions, default=1)
        fit = partial(fit_blend_weights, y=y, sample_weight=sample_weight, loss=self._loss)
        weights = np.zeros(len(members))
        penalty = NUMERIC_L2_REGULARIZATION if self._examples.is_regression else L2_REGULARIZATION
        weights[is_blended] = _fit_towards_shares(
            fit, by_member[is_blended], shares[is_blended], self.baseline, penalty
        )
        scores = np.tensordot(weights, by_member, 1)
        if any(member.has_spreads for member in members):
            joined = MemberOutputs(*map(np.concatenate, zip(*outputs, strict=True)))
            spreads = blend_spreads(members, weights, joined)
            record = replace(record, spreads=spreads)

        # The folds hide a row's duplicates, so their vote is weighted by leave-one-out, on top.
        members = list(members)
        for position, member in enumerate(members):
            if isinstance(member, DuplicateRows):
                (weights[position],) = fit(
                    member.leave_one_out_contributions(record.positions)[None],
                    baseline=self.baseline + scores,
                    default_weights=0,
                    l2_regularization=DUPLICATES_L2_REGULARIZATION,
                )
            elif isinstance(member, DuplicateMean):
                members[position] = member.with_best_prior(record.positions, scores[:, 0])
                weights[position] = 1
        return StackingResult(members, weights, record.with_scores(scores))

    def fit_missing_value_weights(
        self, members: list[Member], fold_members: list[list[FittedMember]], weights: np.ndarray
    ) -> MissingValueWeights:
        linear = MissingValueWeights.linear(self._importance(members, weights), weights)
        if not members or not self._folds:
            return linear
        by_fold = [[fitted.member for fitted in of_fold] for of_fold in fold_members]
        if len(self._examples) * self.features.n_columns > MAX_CELLS_TO_DEFER:
            return self._refitted(linear, by_fold, weights)
        by_fold = [[member.without_index() for member in of_fold] for of_fold in by_fold]
        return LazyMissingValueWeights(linear, partial(self._refitted, linear, by_fold, weights))

    def in_sample_scores(self, members: list[Member]) -> np.ndarray:
        """(rows, outputs), without the baseline, by the jointly fitted members alone.

        The others have each row as its own neighbour, and so would nearly repeat its target.
        """
        joint = [member for member in members if hasattr(member, "fit_folds")]
        if not joint:
            return np.zeros((len(self._examples), self._n_outputs))
        outputs = self._outputs(joint, self._inputs(np.arange(len(self._examples))))
        return outputs.contributions.mean(axis=1)

    @one_blas_thread()
    def _refitted(
        self, linear: MissingValueWeights, fold_members: list[list[Member]], weights: np.ndarray
    ) -> MissingValueWeights:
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

        def score(job: tuple[list[Member], MemberInput], fold: Fold) -> np.ndarray:
            return self._outputs(*job).contributions

        record = score_folds(self._examples, folds, jobs, score, self._threads)
        assert record
        return linear.refitted(
            self._examples[record.positions],
            np.concatenate([self.features.unknown(inputs.rows) for inputs in masked]),
            np.ascontiguousarray(record.scores.swapaxes(0, 1)),
            self._loss,
            self.baseline,
            weights,
        )

    def _run(self, jobs: list[Callable[[], Any]]) -> list[Any]:
        return map_on_threads(lambda job: job(), jobs, self._threads, say("Tuning"))

    def _fit_fold(
        self, kinds: Sequence[type[SeparatelyFitted]], fold: Fold, base_member: Member | None = None
    ) -> list[_UntunedMember]:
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
            Subsample(points, examples[sampled], hashes[sampled], len(fold.validation) > 0),
            base_member,
        )
        members = [kind.fit(training) for kind in kinds]
        if not len(fold.validation):
            return [_UntunedMember(member, None) for member in members]
        inputs = self._inputs(fold.validation)
        validation = self._examples[fold.validation]
        results = [member.tuning_result(inputs, validation, self._threads) for member in members]
        return list(map(_UntunedMember, members, results))

    def _outputs(self, members: list[Member], inputs: MemberInput) -> MemberOutputs:
        return MemberOutputs.of(members, inputs, self._n_outputs, self._threads)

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


def _tuned(
    kinds: Sequence[type[SeparatelyFitted]], by_fold: Sequence[list[_UntunedMember]]
) -> dict[type[Member], list[FittedMember]]:
    """Each kind's member of all the rows, and then that of each fold, as `by_fold` has them."""
    by_kind: dict[type[Member], list[FittedMember]] = {}
    for kind, (final, *of_folds) in zip(kinds, zip(*by_fold, strict=True), strict=True):
        tuned = final.member.tuned([result for _, result in of_folds])
        by_kind[kind] = [FittedMember(tuned)]
        for member, result in of_folds:
            member = member.tuned_like(tuned)
            by_kind[kind].append(FittedMember(member, member.validation_contributions(result)))
    return by_kind


def _fit_towards_shares(
    fit: Callable[..., np.ndarray],
    by_member: np.ndarray,
    shares: np.ndarray,
    baseline: np.ndarray,
    l2_regularization: float,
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
        l2_regularization=l2_regularization,
    )
