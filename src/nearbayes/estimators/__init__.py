"""Thin scikit-learn classes over the models."""

from nearbayes.estimators.auto import AutoClassifier
from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.density import KNNDensity
from nearbayes.estimators.evaluation import evaluate
from nearbayes.estimators.knn import KNNClassifier
from nearbayes.estimators.loading import load
from nearbayes.estimators.scorecard import ScorecardClassifier

__all__ = [
    "AutoClassifier",
    "KNNClassifier",
    "KNNDensity",
    "NaiveBayesClassifier",
    "ScorecardClassifier",
    "evaluate",
    "load",
]
