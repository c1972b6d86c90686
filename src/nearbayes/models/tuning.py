"""The record of how a model chose its number of neighbours."""

from dataclasses import dataclass

from nearbayes.core.state import State


@dataclass(frozen=True)
class KChoice:
    ks: tuple[int, ...]
    errors: tuple[float, ...]  # The held-out error rate of each k, by class weight if any.
    scores: tuple[float, ...]  # Its Brier score, which settles equal errors.
    best: int
    equally_good: tuple[int, int]
    leave_one_out: bool = True  # or else in folds that obey the groups and times

    @classmethod
    def restore(cls, state: State | None) -> "KChoice | None":
        if state is None:
            return None
        ks, errors, scores = (tuple(state[key]) for key in ("ks", "errors", "scores"))
        span = tuple(state["equally_good"])
        return cls(ks, errors, scores, state["best"], span, state["leave_one_out"])
