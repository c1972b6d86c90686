"""The Python interface: thin scikit-learn estimators over `pipeline`."""

from nearbayes.estimators.auto import AutoClassifier, AutoRegressor
from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.density import KNNDensity
from nearbayes.estimators.evaluation import evaluate
from nearbayes.estimators.imputer import Imputer
from nearbayes.estimators.knn import KNNClassifier, KNNRegressor
from nearbayes.estimators.loading import load
from nearbayes.estimators.scorecard import ScorecardClassifier, ScorecardRegressor

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Imputer",
    "KNNClassifier",
    "KNNDensity",
    "KNNRegressor",
    "NaiveBayesClassifier",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "evaluate",
    "load",
]
