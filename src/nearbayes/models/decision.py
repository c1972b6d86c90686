"""From probabilities to an answer. A rule changes the answer, and never the probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.core.state import State, checked_counts, require

# A vote of 1 in 10 must reach a threshold of 0.1, however either was rounded.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Rule:
    """With a threshold, that decides. Otherwise costs do, and with neither the likeliest wins."""

    positive: int | None = None  # the class to find
    threshold: float | None = None  # it is the answer from here up; below, the likeliest other is
    costs: np.ndarray | None = None  # by (true class, answer); the least expected cost wins
    cutoffs: np.ndarray | None = None  # by class: it is in the prediction set from here up
    asked: State = field(default_factory=dict)  # the user's arguments

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is not None:
            others = np.where(self._is_positive(probabilities), -1, probabilities).argmax(axis=-1)
            reached = probabilities[..., self.positive] >= self.threshold - ROUNDING
            return np.where(reached, self.positive or 0, others)
        if self.costs is not None:
            expected = self._expected(probabilities)
            least = expected <= expected.min(axis=-1, keepdims=True) + ROUNDING * self.costs.max()
            return np.where(least, probabilities, -1).argmax(axis=-1)
        return probabilities.argmax(axis=-1)

    def close_calls(self, probabilities: np.ndarray, ratio: float) -> np.ndarray:
        """The rows whose answer would change if the odds moved by this ratio, which is below 1."""
        if self.threshold is not None:
            share, threshold = probabilities[:, self.positive], self.threshold
            found, missed = share * (1 - threshold), (1 - share) * threshold
            near = (np.minimum(found, missed) >= ratio * np.maximum(found, missed)) & (found > 0)
            others = np.where(self._is_positive(probabilities), -1, probabilities)
            return near | ((found < missed) & Rule().close_calls(others, ratio))
        if self.costs is not None:
            expected = self._expected(probabilities)
            return (ratio * expected <= expected.min(axis=1, keepdims=True)).sum(axis=1) > 1
        return (probabilities >= ratio * probabilities.max(axis=1, keepdims=True)).sum(axis=1) > 1

    def sets(self, probabilities: np.ndarray) -> np.ndarray | None:
        """(rows, classes): which are in each row's prediction set. The likeliest always is."""
        if self.cutoffs is None:
            return None
        largest = probabilities.max(axis=1, keepdims=True)
        return probabilities >= np.minimum(self.cutoffs, largest) - ROUNDING

    def in_words(self, classes: list[str]) -> list[str]:
        if self.threshold is not None:
            label, least = classes[self.positive or 0], percent(self.threshold)
            return [
                say(
                    "Rule: answer {label} from a probability of {least} up.",
                    label=label,
                    least=least,
                )
            ]
        return [say("Rule: answer with the class of least expected cost.")] * (
            self.costs is not None
        )

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Rule":
        costs = (
            state["costs"]
            if state["costs"] is None
            else checked_counts(state, "costs", n_classes, n_classes)
        )
        cutoffs = None if state["cutoffs"] is None else checked_counts(state, "cutoffs", n_classes)
        rule = cls(state["positive"], state["threshold"], costs, cutoffs, dict(state["asked"]))
        require(rule.threshold is None or 0 <= rule.threshold <= 2, "its rule is out of range")
        named = rule.positive in range(n_classes)
        require(named or rule.positive is rule.threshold is None, "its rule names no class")
        return rule

    def _is_positive(self, probabilities: np.ndarray) -> np.ndarray:
        return np.arange(probabilities.shape[-1]) == self.positive

    def _expected(self, probabilities: np.ndarray) -> np.ndarray:
        return np.einsum("...t,ta->...a", probabilities, np.asarray(self.costs))


def decide(probabilities: np.ndarray, rule: Rule | None = None) -> np.ndarray:
    """Each row's class code. Models settle their own ties, by a nudge to the winner's share."""
    return (rule or _LIKELIEST).decide(probabilities)


def set_text(labels: Iterable[str]) -> str:
    """A prediction set as one cell: a line of CSV, with semicolons between the labels."""
    return ";".join(map(_quoted_if_ambiguous, labels))


def _quoted_if_ambiguous(label: str) -> str:
    if ";" in label or label.startswith('"'):
        return '"' + label.replace('"', '""') + '"'
    return label


_LIKELIEST = Rule()
