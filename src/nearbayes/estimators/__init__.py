"""Thin scikit-learn classes over the models."""

from nearbayes.estimators.auto import AutoClassifier
from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.density import KNNDensity
from nearbayes.estimators.evaluation import evaluate
from nearbayes.estimators.knn import KNNClassifier
from nearbayes.estimators.loading import load

__all__ = [
    "AutoClassifier",
    "KNNClassifier",
    "KNNDensity",
    "NaiveBayesClassifier",
    "evaluate",
    "load",
]
