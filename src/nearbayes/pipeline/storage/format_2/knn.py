"""What format 2 lacks."""

from nearbayes.core.state import State


def upgrade(state: State) -> None:
    """Change the state in place."""
