"""From a model file back to an estimator."""

import os
from dataclasses import asdict

from nearbayes import storage
from nearbayes.classifier import Classifier
from nearbayes.estimators.arguments import from_json
from nearbayes.estimators.auto import AutoClassifier
from nearbayes.estimators.base import TableClassifier
from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.knn import KNNClassifier
from nearbayes.storage.archive import damage_reported

_ESTIMATORS: dict[str, type[TableClassifier]] = {
    "knn": KNNClassifier,
    "bayes": NaiveBayesClassifier,
    "auto": AutoClassifier,
}


def load(path: str | os.PathLike[str]) -> TableClassifier:
    """The fitted estimator in a file written by `save` or by `nearbayes fit`. It runs no code."""
    classifier = storage.load(path)
    with damage_reported(path):
        return estimator_for(classifier)


def estimator_for(classifier: Classifier) -> TableClassifier:
    arguments = {name: from_json(value) for name, value in classifier.arguments.items()}
    if not arguments:  # The command line fitted it.
        categorical = [column.name for column in classifier.schema.category_columns]
        arguments = {**asdict(classifier.settings), "categorical": categorical or None}
    return _ESTIMATORS[classifier.kind](**arguments)._adopt(classifier)
