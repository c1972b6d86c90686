"""Format 2 has one cutoff for all classes, and a scorecard's in-sample baseline for `check`."""

import numpy as np

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """Change the state in place."""
    if rule := state["rule"]:
        cutoff = rule.pop("cutoff")
        rule["cutoffs"] = None if cutoff is None else np.full(_n_classes(state), float(cutoff))
    if habits := (state.get("profile") or {}).get("habits"):
        habits["other_mix"] = habits["mix"]
        habits["optimism"] = 0.0
        # Naive Bayes allowed for its optimism in its `size`, and texts were always held out.
        if state["kind"] == "scorecard" and not state["model"].get("reading"):
            _allow_for_optimism(habits, state["model"]["class_counts"])


def _allow_for_optimism(habits: State, class_counts: np.ndarray) -> None:
    """On new rows, the model may be as far as halfway to always answering the commonest class."""
    commonest = np.arange(len(class_counts)) == class_counts.argmax()
    baseline_error = 1 - class_counts.max() / class_counts.sum()
    habits["other_mix"] = (habits["mix"] + commonest) / 2
    habits["optimism"] = max(0.0, float(baseline_error - habits["error_rate"]) / 2)


def _n_classes(state: State) -> int:
    classes = state["classes"]
    if isinstance(classes, dict):  # Dates are listed under the name of their type.
        (classes,) = classes.values()
    return len(classes)
