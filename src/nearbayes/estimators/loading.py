"""From a model file back to an estimator."""

import os
from dataclasses import asdict
from typing import Any

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import damage_reported
from nearbayes.data.target import Task
from nearbayes.estimators.auto import AutoClassifier, AutoRegressor
from nearbayes.estimators.base import TableEstimator
from nearbayes.estimators.bayes import NaiveBayesClassifier
from nearbayes.estimators.imputer import Imputer, imputer_for
from nearbayes.estimators.knn import KNNClassifier, KNNRegressor
from nearbayes.estimators.parameters import from_json
from nearbayes.estimators.scorecard import ScorecardClassifier, ScorecardRegressor
from nearbayes.pipeline import storage
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.storage.archive import read_state
from nearbayes.pipeline.storage.imputer import imputer_from_state

_CLASSIFIERS = (KNNClassifier, NaiveBayesClassifier, ScorecardClassifier, AutoClassifier)
_REGRESSORS = (KNNRegressor, ScorecardRegressor, AutoRegressor)
ESTIMATORS: dict[tuple[str, Task], type[TableEstimator]] = {
    (estimator._kind.name, estimator._task): estimator
    for estimator in (*_CLASSIFIERS, *_REGRESSORS)
}


def load(
    path: str | os.PathLike[str], *, encoder: str | os.PathLike[str] | None = None
) -> TableEstimator | Imputer:
    """Read a model file. Unlike a pickle, it cannot run code.

    Parameters
    ----------
    path : str or path-like
        A file written by an estimator's `save`, or by `nearbayes fit` or `fill --save`.
    encoder : str or path-like, default=None
        For a model with an encoder: its folder, or its name, to download it. By default it is
        looked for on this computer when the first text is read.

    Returns
    -------
    estimator
        The fitted classifier, regressor or imputer, with the parameters that it was fitted with.

    Raises
    ------
    ModelFileError
        If the file is damaged, or is not a model file.
    """
    state = read_state(path)
    if storage.holds_imputer(state, path):
        if encoder is not None:
            raise InputError(
                say("{path} is an imputer, which has no encoder. Drop `encoder`.", path=path)
            )
        with damage_reported(path):
            return imputer_for(imputer_from_state(state))
    fitted = storage.model_from(state, path).with_encoder_at(encoder)
    with damage_reported(path):
        return estimator_for(fitted)


def estimator_for(fitted: FittedModel) -> TableEstimator:
    parameters = {name: from_json(value) for name, value in fitted.arguments.items()}
    estimator_class = ESTIMATORS[fitted.model.settings.name, fitted.schema.task]
    parameters = parameters or _implied_parameters(fitted)
    if fitted.schema.encoder:
        parameters["encoder"] = fitted.schema.encoder.name
    return estimator_class(**parameters)._set_fitted(fitted)


def _implied_parameters(fitted: FittedModel) -> dict[str, Any]:
    """For a model from the command line, which records no estimator's parameters."""
    categorical = [column.name for column in fitted.schema.category_columns]
    text = [column.name for column in fitted.schema.columns if column.kind == "text"]
    parameters = asdict(fitted.model.settings)
    parameters["categorical"] = categorical or None
    parameters["text"] = text or None
    if fitted.schema.id:
        parameters["id"] = fitted.schema.id.name
    if fitted.rule:
        parameters |= fitted.rule.arguments
    if fitted.schema.is_regression:
        parameters.pop("class_weight", None)
        parameters["coverage"] = fitted.coverage
    return parameters
