"""Whether the best score is more than luck, judged on the rows where two models disagree."""

import math
from dataclasses import dataclass

from nearbayes.evaluation.scores import Tally
from nearbayes.messages import say

BASELINE = "baseline"
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Verdict:
    best: str  # fewest errors, then lowest log loss; never the baseline
    p_values: dict[str, float]  # of the best against each other model, the baseline included
    beats_baseline: bool
    as_good: tuple[str, ...]  # the other models that cannot be told from the best

    @property
    def winner(self) -> str | None:
        return self.best if self.beats_baseline and not self.as_good else None

    def __str__(self) -> str:
        if not self.beats_baseline:
            return say(
                "No clear winner: no model is clearly more accurate than the baseline, "
                "which always answers with the commonest class."
            )
        if self.as_good:
            return say(
                "No clear winner: {best} scores best, but its lead over {others} could be chance.",
                best=self.best,
                others=say(" and ").join(self.as_good),
            )
        if len(self.p_values) == 1:
            return say("{best} is clearly more accurate than the baseline.", best=self.best)
        return say("{best} is clearly the most accurate.", best=self.best)


def model_name(name: str) -> str:
    return say("baseline") if name == BASELINE else name


def compare(tally: Tally) -> Verdict:
    scores = tally.scores
    models = [name for name in scores if name != BASELINE]
    best = min(models, key=lambda name: (scores[name].errors, scores[name].log_loss))
    p_values = {
        rival: sign_test(tally.only_right(best, rival), tally.only_right(rival, best))
        for rival in scores
        if rival != best
    }
    # The best was picked after looking, so every model had its chance to be lucky.
    level = SIGNIFICANCE / len(models)
    beaten = {
        rival
        for rival, p_value in p_values.items()
        if p_value < level and scores[best].errors < scores[rival].errors
    }
    as_good = tuple(name for name in models if name != best and name not in beaten)
    return Verdict(best, p_values, BASELINE in beaten, as_good)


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
