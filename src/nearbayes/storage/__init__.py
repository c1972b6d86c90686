"""The model file: saving a classifier, and loading one without trusting the file."""

import os

from nearbayes.classifier import Classifier
from nearbayes.storage.archive import damage_reported, read_state, write_state


def save(classifier: Classifier, path: str | os.PathLike[str], threads: int = 1) -> None:
    classifier.limits(threads)  # Learned once here, so that no prediction has to.
    if classifier.sharded:
        from nearbayes.storage import shards

        shards.save(classifier, path)
    else:
        write_state(classifier.state(), path)


def load(path: str | os.PathLike[str]) -> Classifier:
    state = read_state(path)
    if isinstance(state, dict) and "shards" in state:
        from nearbayes.storage import shards

        return shards.load(state, path)
    with damage_reported(path):
        return Classifier.restore(state)
