"""Format 2 to 3: the decision rule and the naive Bayes model."""

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    rule = state.get("rule")
    if rule:
        rule["arguments"] = rule.pop("asked")
