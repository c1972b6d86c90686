"""Whether the best score is more than luck. Models are compared row by row, or group by group."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.wording import join_with_and
from nearbayes.evaluation.held_out import HeldOut
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.scores import Tally

BASELINE = "baseline"
SIGNIFICANCE = 0.05

Basis = Literal["accuracy", "ranking", "cost"]
Lead = tuple[float, float]  # of one model over another, and its p-value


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
        best = self.best
        if self.beats_baseline and self.as_good:
            return say(
                "No clear winner: {best} scores best, but its lead over {others} could be chance.",
                best=best,
                others=join_with_and(self.as_good),
            )
        none, alone, of_all = {
            "accuracy": (
                say(
                    "No clear winner: no model is clearly more accurate than the baseline, which "
                    "always answers with the commonest class."
                ),
                say("{best} is clearly more accurate than the baseline.", best=best),
                say("{best} is clearly the most accurate.", best=best),
            ),
            "ranking": (
                say("No clear winner: no model ranks the rows clearly better than chance."),
                say("{best} ranks the rows clearly better than chance.", best=best),
                say("{best} clearly gives the best probabilities.", best=best),
            ),
            "cost": (
                say(
                    "No clear winner: no model clearly costs less than the baseline, which gives "
                    "every row the one cheapest answer."
                ),
                say("{best} clearly costs less than the baseline.", best=best),
                say("{best} clearly costs least.", best=best),
            ),
        }[self.basis]
        return none if not self.beats_baseline else alone if len(self.p_values) == 1 else of_all


def model_name(name: str) -> str:
    return say("baseline") if name == BASELINE else name


def by_accuracy(tally: Tally, dependent: HeldOut | None = None) -> Verdict:
    """Rows that are weighted or grouped are no coin tosses, and are compared as costs are."""
    scores = tally.scores
    if dependent:
        wrong = 1 - np.eye(len(scores[BASELINE].confusion))
        return replace(by_cost(tally, dependent, wrong), basis="accuracy")

    def lead(best: str, rival: str) -> Lead:
        wins, losses = tally.only_right(best, rival), tally.only_right(rival, best)
        return wins - losses, sign_test(wins, losses)

    return _verdict("accuracy", tally, lambda name: scores[name].errors, lead)


def by_cost(tally: Tally, rows: HeldOut, costs: np.ndarray) -> Verdict:
    def lead(best: str, rival: str) -> Lead:
        own, other = (costs[rows.labels, rows.answers[name].predictions] for name in (best, rival))
        saved = rows.mean(other - own)
        return saved.value, saved.p_value

    unit = costs.max()
    return _verdict(
        "cost", tally, lambda name: round(tally.scores[name].cost(costs) / unit, 12), lead
    )


def by_ranking(tally: Tally, rows: HeldOut, rankings: dict[str, Ranking]) -> Verdict:
    """Of the models whose AUC beats chance, the lowest log loss. It must not rank clearly worse."""
    level = SIGNIFICANCE / (len(rankings) - 1)

    def lead(best: str, rival: str) -> Lead:
        ranked = rankings[best].auc - rankings[rival].auc
        if rival == BASELINE:
            # A row or two that rank first by luck show no spread, so few rows prove little.
            return ranked.value, max(ranked.p_value, 0.25 ** rankings[best].fewest)
        if ranked.value < 0 and ranked.p_value < level:
            return ranked.value, ranked.p_value
        own, other = (rows.answers[name].losses(rows.labels) for name in (best, rival))
        saved = rows.mean(other - own)
        return saved.value, saved.p_value

    return _verdict("ranking", tally, lambda name: not _clear(lead(name, BASELINE), level), lead)


def _verdict(
    basis: Basis, tally: Tally, fault: Callable[[str], float], lead: Callable[[str, str], Lead]
) -> Verdict:
    models = [name for name in tally.scores if name != BASELINE]
    best = min(models, key=lambda name: (fault(name), tally.scores[name].log_loss))
    leads = {rival: lead(best, rival) for rival in tally.scores if rival != best}
    # The best was picked after looking, so every model had its chance to be lucky.
    beaten = {rival for rival in leads if _clear(leads[rival], SIGNIFICANCE / len(models))}
    as_good = tuple(name for name in models if name != best and name not in beaten)
    p_values = {rival: p_value for rival, (_, p_value) in leads.items()}
    return Verdict(best, p_values, BASELINE in beaten, as_good, basis)


def _clear(lead: Lead, level: float) -> bool:
    return lead[0] > 0 and lead[1] < level


def sign_test(wins: int, losses: int) -> float:
    """The chance that a fair coin splits at least this unevenly: McNemar's exact test."""
    tosses, fewer = wins + losses, min(wins, losses)
    log_ways = math.lgamma(tosses + 1) - math.lgamma(fewer + 1) - math.lgamma(tosses - fewer + 1)
    chance, tail = math.exp(log_ways - tosses * math.log(2)), 0.0
    while tail + chance > tail:
        tail += chance
        chance *= fewer / (tosses - fewer + 1)
        fewer -= 1
    return min(1.0, 2 * tail)
