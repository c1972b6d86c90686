"""How a model predicts on rows like its training rows, and how well, measured out-of-fold.

The fold models are not the final model, and the final model is flattered by its training rows. So a
baseline has the distribution of both kinds of prediction, and new ones may lie anywhere between.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.state import require
from nearbayes.data.target import NumericTarget
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.monitor.drift.histograms import NumberHistogram

Positive = Annotated[float, Between(np.finfo(float).smallest_subnormal)]
_ClassShares = Annotated[np.ndarray, Array(float, "n_classes", low=0)]


@dataclass(frozen=True, eq=False)
class ClassBaseline:
    name: ClassVar[str] = "classes"

    predicted_shares: _ClassShares
    error_rate: float
    effective_size: Positive
    in_sample_shares: _ClassShares
    optimism: float  # how much too low the error rate may be, if groups straddled the folds
    # The rows that the rule leaves blank, which the shares of the classes leave out.
    unanswered_share: Annotated[float, Between(0, 2)]
    in_sample_unanswered_share: Annotated[float, Between(0, 2)]

    @classmethod
    def of(
        cls,
        out_of_fold: OutOfFold[Any],
        in_sample_probabilities: np.ndarray,
        rule: DecisionRule | None,
        sample_size: float,
    ) -> "ClassBaseline":
        labels = out_of_fold.target.values
        shares = _weight_shares(out_of_fold)
        n_answers = in_sample_probabilities.shape[1] + 1
        predicted = np.bincount(class_answers(out_of_fold.responses, rule), shares, n_answers)
        answers = class_answers(in_sample_probabilities, rule)
        in_sample = np.bincount(answers, minlength=n_answers) / len(answers)
        error_rate = float(shares @ (decide(out_of_fold.responses, rule) != labels))
        majority_error_rate = 1 - np.bincount(labels, shares).max()
        return cls(
            predicted_shares=predicted[:-1],
            error_rate=error_rate,
            effective_size=min(sample_size, 1 / float(shares @ shares)),
            in_sample_shares=in_sample[:-1],
            optimism=_optimism(out_of_fold, error_rate, majority_error_rate),
            unanswered_share=float(predicted[-1]),
            in_sample_unanswered_share=float(in_sample[-1]),
        )

    @property
    def answer_shares(self) -> np.ndarray:
        """(2, classes + 1): out-of-fold and then in sample, with the unanswered rows last."""
        out_of_fold = np.append(self.predicted_shares, self.unanswered_share)
        in_sample = np.append(self.in_sample_shares, self.in_sample_unanswered_share)
        return np.array([out_of_fold, in_sample])

    @property
    def max_error_rate(self) -> float:
        return self.error_rate + self.optimism

    def averaged(self, later: "ClassBaseline", share: float) -> "ClassBaseline":
        """`later` was measured on this share of the rows."""
        size = pooled_size(self.effective_size, later.effective_size, share)
        predicted, in_sample = weighted_average(self.answer_shares, later.answer_shares, share)
        return ClassBaseline(
            predicted_shares=predicted[:-1],
            error_rate=weighted_average(self.error_rate, later.error_rate, share),
            # The earlier predictions were an earlier model's, so certainty cannot grow.
            effective_size=min(self.effective_size, size),
            in_sample_shares=in_sample[:-1],
            optimism=weighted_average(self.optimism, later.optimism, share),
            unanswered_share=float(predicted[-1]),
            in_sample_unanswered_share=float(in_sample[-1]),
        )

    def with_classes(self, class_map: np.ndarray, n_classes: int) -> "ClassBaseline":
        """`class_map` gives the new code of each old class."""
        return replace(
            self,
            predicted_shares=np.bincount(class_map, self.predicted_shares, n_classes),
            in_sample_shares=np.bincount(class_map, self.in_sample_shares, n_classes),
        )

    def validate(self, known: Known) -> None:
        require(known.task == "classify", "its baseline is of another kind of target")


@dataclass(frozen=True, eq=False)
class NumberBaseline:
    """Everything is in the target's unit."""

    name: ClassVar[str] = "numbers"

    predictions: NumberHistogram
    in_sample_predictions: NumberHistogram
    # The in-sample predictions again, in the bins of the out-of-fold ones.
    in_sample_shares: Annotated[
        np.ndarray, Array(float, lambda known: len(known.predictions.shares), low=0)
    ]
    errors: NumberHistogram  # of the prediction less the true value
    absolute_errors: NumberHistogram
    error_of_mean: Annotated[float, Between(0)]  # the MAE of always predicting the mean
    effective_size: Positive
    optimism: float  # how much too low the mean absolute error may be

    @classmethod
    def of(
        cls, out_of_fold: OutOfFold[Any], in_sample: np.ndarray, sample_size: float
    ) -> "NumberBaseline":
        y = out_of_fold.target.values
        shares = _weight_shares(out_of_fold)
        predicted = out_of_fold.responses[:, 0]
        predictions = NumberHistogram.of(predicted, shares)
        in_sample_weights = np.full(len(in_sample), 1 / len(in_sample))
        absolute_errors = NumberHistogram.of(np.abs(predicted - y), shares)
        error_of_mean = float(shares @ np.abs(y - shares @ y))
        return cls(
            predictions,
            in_sample_predictions=NumberHistogram.of(in_sample, in_sample_weights),
            in_sample_shares=predictions.count(in_sample, in_sample_weights),
            errors=NumberHistogram.of(predicted - y, shares),
            absolute_errors=absolute_errors,
            error_of_mean=error_of_mean,
            effective_size=min(sample_size, 1 / float(shares @ shares)),
            optimism=_optimism(out_of_fold, absolute_errors.mean, error_of_mean),
        )

    @property
    def rmse(self) -> float:
        return math.hypot(self.errors.mean, self.errors.std)

    @property
    def mae(self) -> float:
        return self.absolute_errors.mean

    @property
    def max_mae(self) -> float:
        return self.mae + self.optimism

    @property
    def bias(self) -> float:
        return self.errors.mean

    def validate(self, known: Known) -> None:
        require(known.task == "regress", "its baseline is of another kind of target")


PredictionBaseline = ClassBaseline | NumberBaseline


def measure_baseline(
    out_of_fold: OutOfFold[Any],
    in_sample_responses: np.ndarray,
    rule: DecisionRule | None,
    sample_size: float,
) -> PredictionBaseline:
    """`in_sample_responses` are the final model's, for a sample of its training rows."""
    if isinstance(out_of_fold.target, NumericTarget):
        return NumberBaseline.of(out_of_fold, in_sample_responses[:, 0], sample_size)
    return ClassBaseline.of(out_of_fold, in_sample_responses, rule, sample_size)


def class_answers(probabilities: np.ndarray, rule: DecisionRule | None) -> np.ndarray:
    """Each row's class code, or the number of classes if the rule leaves the row blank."""
    codes = decide(probabilities, rule)
    answered = rule.answered(probabilities) if rule else None
    return codes if answered is None else np.where(answered, codes, probabilities.shape[1])


def baseline_class(name: str) -> type[PredictionBaseline]:
    """The kind of baseline that a model file names."""
    kinds: tuple[type[PredictionBaseline], ...] = (ClassBaseline, NumberBaseline)
    return {kind.name: kind for kind in kinds}[name]


def weighted_average(first: Any, second: Any, second_share: float) -> Any:
    return (1 - second_share) * first + second_share * second


def pooled_size(first: float, second: float, second_share: float) -> float:
    """The effective size of a weighted average of two independent estimates."""
    return 1 / ((1 - second_share) ** 2 / first + second_share**2 / second)


def _weight_shares(out_of_fold: OutOfFold[Any]) -> np.ndarray:
    weights = np.ones(len(out_of_fold)) if out_of_fold.weights is None else out_of_fold.weights
    return weights / weights.sum()


def _optimism(out_of_fold: OutOfFold[Any], error: float, error_of_constant: float) -> float:
    """Unless rows were held out, the true error may be halfway to that of a constant answer."""
    if out_of_fold.held_out:
        return 0.0
    return max(0.0, float(error_of_constant - error)) / 2
