"""`Imputer`: a scikit-learn transformer that fills the blanks of a mixed table."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.state import damage_reported
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.estimators.base import not_fitted, set_feature_attributes
from nearbayes.estimators.parameters import from_json, to_json
from nearbayes.io.overwriting import check_replaceable
from nearbayes.pipeline.fill.filler import Filler
from nearbayes.pipeline.fill.frames import filled_table, fit_filler
from nearbayes.pipeline.storage import rows_disclosure
from nearbayes.pipeline.storage.imputer import load_imputer, save_imputer


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill each blank number and category from the rest of its row.

    Cells that are there do not change. A filled number has its column's precision and lies within
    its range, and a filled category is one that training saw. Text, dates, identifiers and tick
    boxes are left alone.

    Parameters
    ----------
    ignore : names or positions, default=()
        Columns to pass through, neither filled nor used, such as a target.
    use : names or positions, default=()
        Columns to fill and use although they look like identifiers or tick boxes.
    categorical, text : names or positions, default=None
        Columns to read as categories, or as text.
    add_indicator : bool, default=False
        Add a column NAME_filled for each column that can be filled, which is 1 where it was.
    n_jobs : int, default=-1
        The number of threads. -1 uses all the cores.

    Attributes
    ----------
    errors_ : dict
        For each column that can be filled: its `kind`, the `metric` ("rmse" or "error_rate"), the
        `error` on hidden training cells, the `baseline_error` of the mean or the commonest level,
        and the number of `hidden_cells`. They are cross-validated when first asked for.
    left_out_ : dict
        The reason for each column that is never filled.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns have names.

    Examples
    --------
    >>> from nearbayes import Imputer
    >>> flats = [[50, "small"], [90, "large"], [54, "small"], [95, "large"]] * 5
    >>> Imputer().fit(flats).transform([[92, None]]).tolist()
    [[92, 'large']]
    """

    def __init__(
        self,
        *,
        ignore: Any = (),
        use: Any = (),
        categorical: Any = None,
        text: Any = None,
        add_indicator: bool = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.ignore = ignore
        self.use = use
        self.categorical = categorical
        self.text = text
        self.add_indicator = add_indicator
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn to predict each column from the others, whether or not it has blanks now.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas, polars or Arrow table, an array, or a list of rows or dicts.
        y : ignored

        Returns
        -------
        self
        """
        overrides = ColumnOverrides(self.use, self.ignore, self.text, self.categorical)
        filler = fit_filler(X, overrides, thread_count(self.n_jobs))
        filler.arguments = {name: to_json(name, value) for name, value in self.get_params().items()}
        for notice in filler.notices():
            notify(notice)
        return self._set_filler(filler)

    def transform(self, X: Any) -> Any:
        """Fill the blanks, from the training rows alone. `X` is not modified.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        DataFrame or ndarray
            The training table's columns, in its order. A pandas frame gives a pandas frame, a
            polars or Arrow table a polars frame, and anything else an array.
        """
        filler = self._fitted()
        names = self.get_feature_names_out().tolist()
        return filled_table(filler, X, names, thread_count(self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the input's columns. If it had names in `fit`, they must be those.

        Returns
        -------
        ndarray of str
        """
        self._fitted()
        names = super().get_feature_names_out(input_features)
        return np.array([*names, *self._indicator_names(names)], object)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a file that `nearbayes.load` and `nearbayes fill --saved` read.

        It holds the training rows, and a warning says so.

        Parameters
        ----------
        path : str or path-like
        force : bool, default=False
            Overwrite any file. Otherwise only an empty file or an earlier model is replaced.
        """
        check_replaceable(path, force=force, model=True)
        save_imputer(self._fitted(), path, thread_count(self.n_jobs))
        notify(rows_disclosure(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Imputer":
        """Read a file written by `save`, or by `nearbayes fill --save`. It cannot run code.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        Imputer
        """
        filler = load_imputer(path)
        with damage_reported(path):
            return imputer_for(filler)

    @property
    def errors_(self) -> dict[str, dict[str, Any]]:
        return self._fitted().errors(thread_count(self.n_jobs))

    @property
    def left_out_(self) -> dict[str, str]:
        return self._fitted().left_alone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _indicator_names(self, names: np.ndarray) -> list[str]:
        if not self.add_indicator:
            return []
        filler = self._fitted()
        given = dict(zip(filler.schema.inputs, names, strict=True))
        added = [f"{given[column.name]}_filled" for column in filler.fillable]
        if taken := set(added) & set(names):
            raise InputError(
                say(
                    "The table has a column {name!r} already, which add_indicator would add. "
                    "Rename that column.",
                    name=min(taken),
                )
            )
        return added

    def _set_filler(self, filler: Filler) -> Self:
        self._filler = filler
        set_feature_attributes(self, filler.schema)
        return self

    def _fitted(self) -> Filler:
        if not hasattr(self, "_filler"):
            raise not_fitted(self)
        return self._filler


def imputer_for(filler: Filler) -> Imputer:
    parameters = {name: from_json(value) for name, value in filler.arguments.items()}
    return Imputer(**(parameters or _implied_parameters(filler)))._set_filler(filler)


def _implied_parameters(filler: Filler) -> dict[str, Any]:
    """For an imputer from the command line, which records no parameters."""
    schema = filler.schema
    return {
        "ignore": [column.name for column in schema.left_out],
        "use": [column.name for column in schema.columns],
        "categorical": [column.name for column in schema.category_columns] or None,
    }
