"""A decision rule of format 2 answers every row, and has no scale of points."""

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """Change the state in place."""
    if state["rule"] is not None:
        state["rule"] |= {"min_confidence": None, "points": None}
