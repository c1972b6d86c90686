"""The step from format 2 to format 3, with a module for each part of a model."""

from nearbayes.core.state import State
from nearbayes.pipeline.storage.format_2 import bayes, boosting, data, knn, monitor, rules


def upgrade(state: State) -> None:
    """Change the state in place. Each part relies on the changes of those before it."""
    for part in (data, knn, bayes, boosting, monitor, rules):
        part.upgrade(state)
