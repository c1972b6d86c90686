"""Whether the best model's lead is more than chance, by paired tests on the same rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.wording import join_with_and
from nearbayes.evaluation.metrics import PairedMetrics
from nearbayes.evaluation.number_metrics import NumberPredictions, NumberTotals, unit_of
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.tested_rows import TestedRows
from nearbayes.evaluation.uncertainty import Estimate

BASELINE = "baseline"
SIGNIFICANCE = 0.05
MIN_GAP = 0.01  # that matters: in accuracy or AUC, or as a share of the RMSE or the largest cost

Basis = Literal["accuracy", "ranking", "cost", "rmse"]


class _Advantage(NamedTuple):
    """Of one model over another."""

    size: float
    p_value: float

    @classmethod
    def of(cls, difference: Estimate) -> "_Advantage":
        return cls(difference.value, difference.p_value)

    def is_significant(self, level: float) -> bool:
        return self.size > 0 and self.p_value < level


@dataclass(frozen=True)
class Verdict:
    best: str  # never the baseline
    p_values: dict[str, float]  # of the best against each other model, the baseline included
    beats_baseline: bool
    as_good: tuple[str, ...]  # the other models that cannot be told from the best
    basis: Basis

    @property
    def winner(self) -> str | None:
        return self.best if self.beats_baseline and not self.as_good else None

    def __str__(self) -> str:
        if not self.beats_baseline:
            return self._no_model_beats_the_baseline()
        if self.as_good:
            return say(
                "No clear winner: {best} scores best, but its lead over {others} could be chance.",
                best=self.best,
                others=join_with_and(self.as_good),
            )
        is_only_model = len(self.p_values) == 1
        return self._beats_the_baseline() if is_only_model else self._beats_every_model()

    def _no_model_beats_the_baseline(self) -> str:
        if self.basis == "rmse":
            return say(
                "No clear winner: no model has clearly smaller errors than the baseline, which "
                "always answers with the mean."
            )
        if self.basis == "ranking":
            return say("No clear winner: no model ranks the rows clearly better than chance.")
        if self.basis == "cost":
            return say(
                "No clear winner: no model clearly costs less than the baseline, which gives "
                "every row the one cheapest answer."
            )
        return say(
            "No clear winner: no model is clearly more accurate than the baseline, which "
            "always answers with the commonest class."
        )

    def _beats_the_baseline(self) -> str:
        if self.basis == "rmse":
            return say("{best} has clearly smaller errors than the baseline.", best=self.best)
        if self.basis == "ranking":
            return say("{best} ranks the rows clearly better than chance.", best=self.best)
        if self.basis == "cost":
            return say("{best} clearly costs less than the baseline.", best=self.best)
        return say("{best} is clearly more accurate than the baseline.", best=self.best)

    def _beats_every_model(self) -> str:
        if self.basis == "rmse":
            return say("{best} clearly has the smallest errors.", best=self.best)
        if self.basis == "ranking":
            return say("{best} clearly gives the best probabilities.", best=self.best)
        if self.basis == "cost":
            return say("{best} clearly costs least.", best=self.best)
        return say("{best} is clearly the most accurate.", best=self.best)


def model_name(name: str) -> str:
    return say("baseline") if name == BASELINE else name


def by_accuracy(metrics: PairedMetrics, dependent_rows: TestedRows | None = None) -> Verdict:
    """By McNemar's test. Weighted or grouped rows need a paired t-test, as costs do."""
    if dependent_rows:
        zero_one_costs = 1 - np.eye(len(metrics.scores[BASELINE].confusion))
        return replace(by_cost(metrics, dependent_rows, zero_one_costs), basis="accuracy")

    def advantage(best: str, rival: str) -> _Advantage:
        wins = metrics.only_right(best, rival)
        losses = metrics.only_right(rival, best)
        return _Advantage(wins - losses, sign_test(wins, losses))

    badness = _then_log_loss(metrics, lambda name: metrics.scores[name].errors)
    return _verdict("accuracy", badness, advantage)


def by_cost(metrics: PairedMetrics, rows: TestedRows, costs: np.ndarray) -> Verdict:
    def row_costs(model: str) -> np.ndarray:
        return costs[rows.y, rows.by_model[model].predictions]

    def advantage(best: str, rival: str) -> _Advantage:
        return _Advantage.of(rows.mean(row_costs(rival) - row_costs(best)))

    def mean_cost(model: str) -> float:
        return round(metrics.scores[model].cost(costs) / costs.max(), 12)

    return _verdict("cost", _then_log_loss(metrics, mean_cost), advantage)


def by_ranking(metrics: PairedMetrics, rows: TestedRows, rankings: dict[str, Ranking]) -> Verdict:
    """Of the models whose AUC beats chance, the lowest log loss. It must not rank clearly worse."""
    level = SIGNIFICANCE / (len(rankings) - 1)

    def log_losses(model: str) -> np.ndarray:
        return rows.by_model[model].log_losses(rows.y)

    def advantage(best: str, rival: str) -> _Advantage:
        in_auc = _Advantage.of(rankings[best].auc - rankings[rival].auc)
        if rival == BASELINE:
            # A row or two that rank first by luck show no variance, so few rows prove little.
            return in_auc._replace(p_value=max(in_auc.p_value, 0.25 ** rankings[best].n_minority))
        if in_auc.size < 0 and in_auc.p_value < level:
            return in_auc
        return _Advantage.of(rows.mean(log_losses(rival) - log_losses(best)))

    def is_no_better_than_chance(model: str) -> bool:
        return not advantage(model, BASELINE).is_significant(level)

    return _verdict("ranking", _then_log_loss(metrics, is_no_better_than_chance), advantage)


def by_rmse(totals: NumberTotals, rows: TestedRows[NumberPredictions]) -> Verdict:
    """By a paired t-test of the squared errors."""
    errors = {name: model.errors(rows.y) for name, model in rows.by_model.items()}

    def advantage(best: str, rival: str) -> _Advantage:
        unit = unit_of(errors[best], errors[rival])
        gains = np.square(errors[rival] / unit) - np.square(errors[best] / unit)
        return _Advantage.of(rows.mean(gains))

    # Rounded, so that the target's unit cannot decide between models that tie.
    largest = max(metrics.rmse for metrics in totals.scores.values()) or 1.0
    badness = {name: (round(scores.rmse / largest, 9),) for name, scores in totals.scores.items()}
    return _verdict("rmse", badness, advantage)


def is_clearly_lower(score: Estimate, reference: Estimate, level: float) -> bool:
    """By a z-test for two independent samples."""
    gap = reference.value - score.value
    standard_error = math.sqrt(reference.variance + score.variance) + 1e-12
    return gap >= MIN_GAP and math.erfc(gap / standard_error / math.sqrt(2)) < level


def _then_log_loss(
    metrics: PairedMetrics, badness: Callable[[str], float]
) -> dict[str, tuple[float, float]]:
    return {name: (badness(name), scores.log_loss) for name, scores in metrics.scores.items()}


def _verdict(
    basis: Basis,
    badness: Mapping[str, tuple[float, ...]],
    advantage: Callable[[str, str], _Advantage],
) -> Verdict:
    models = [name for name in badness if name != BASELINE]
    best = min(models, key=lambda name: badness[name])
    advantages = {rival: advantage(best, rival) for rival in badness if rival != best}
    # Bonferroni's correction, since every model had its chance to come first by luck.
    level = SIGNIFICANCE / len(models)
    beaten = {rival for rival in advantages if advantages[rival].is_significant(level)}
    as_good = tuple(name for name in models if name != best and name not in beaten)
    p_values = {rival: advantages[rival].p_value for rival in advantages}
    return Verdict(best, p_values, BASELINE in beaten, as_good, basis)


def sign_test(wins: int, losses: int) -> float:
    """The chance that a fair coin splits at least this unevenly: McNemar's exact test."""
    n = wins + losses
    k = min(wins, losses)
    log_binomial = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    probability = math.exp(log_binomial - n * math.log(2))
    tail = 0.0
    while tail + probability > tail:
        tail += probability
        probability *= k / (n - k + 1)
        k -= 1
    return min(1.0, 2 * tail)
