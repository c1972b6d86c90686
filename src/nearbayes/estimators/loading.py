"""From a model file back to an estimator."""

import os
from dataclasses import asdict

from nearbayes.core.state import damage_reported
from nearbayes.estimators.arguments import from_json
from nearbayes.estimators.auto import AutoClassifier
from nearbayes.estimators.base import TableClassifier
from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.knn import KNNClassifier
from nearbayes.estimators.scorecard import ScorecardClassifier
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitted import FittedModel

_CLASSES = KNNClassifier, NaiveBayesClassifier, ScorecardClassifier, AutoClassifier
_ESTIMATORS = {estimator._kind.name: estimator for estimator in _CLASSES}


def load(path: str | os.PathLike[str]) -> TableClassifier:
    """The fitted estimator in a file written by `save` or by `nearbayes fit`. It runs no code."""
    classifier = storage.load(path)
    with damage_reported(path):
        return estimator_for(classifier)


def estimator_for(classifier: FittedModel) -> TableClassifier:
    arguments = {name: from_json(value) for name, value in classifier.arguments.items()}
    if not arguments:  # The command line fitted it.
        categorical = [column.name for column in classifier.schema.category_columns]
        arguments = {**asdict(classifier.model.settings), "categorical": categorical or None}
        arguments["text"] = [c.name for c in classifier.schema.columns if c.kind == "text"] or None
        arguments |= classifier.rule.asked if classifier.rule else {}
    return _ESTIMATORS[classifier.model.settings.name](**arguments)._adopt(classifier)
