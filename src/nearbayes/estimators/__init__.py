"""The Python interface: thin scikit-learn estimators over `pipeline`."""

from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.density import KNNDensity
from nearbayes.estimators.evaluation import evaluate
from nearbayes.estimators.knn import KNNClassifier
from nearbayes.estimators.loading import load
from nearbayes.estimators.self_tuning import AutoClassifier, ScorecardClassifier

__all__ = [
    "AutoClassifier",
    "KNNClassifier",
    "KNNDensity",
    "NaiveBayesClassifier",
    "ScorecardClassifier",
    "evaluate",
    "load",
]
