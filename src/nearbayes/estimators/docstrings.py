"""The entries that several estimators' docstrings share, so that `help()` is complete for each."""

import inspect
from string import Template
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_ENTRIES = {
    "column_kinds": """
        categorical : list of names or positions, boolean mask or "all", default=None
            Columns to treat as categories although they hold numbers or sentences.
        text : list of names or positions, boolean mask or "all", default=None
            Columns to read word by word, in addition to those that are detected as text.
        """,
    "distance": """
        metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
            How the columns' differences make up a distance.
        scale : {"minmax", "standard"} or None, default="minmax"
            Divide a number column's differences by its range, its standard deviation, or nothing.
            A sparse matrix is never scaled.
        """,
    "encoder": """
        encoder : str or path-like, default=None
            A sentence-transformers model that gives each text a vector: its folder, or its name,
            which is downloaded if need be. It needs `nearbayes[encoder]`.
        """,
    "constraints": """
        monotone : dict by column name or position, default=None
            1 if the probability of the positive class, or the predicted number, must never fall as
            the column rises, and -1 if it must never rise. It holds for every possible row.
        max_order : {1, 2, 3}, default=3
            The most columns in a term. 1 has no interactions.
        max_bins : int, default=None
            The most ranges, or groups of levels, in a column. The ranges then have round edges.
        """,
    "id": """
        id : str or int, default=None
            A column of `X`, by name or position, that identifies the rows. It is shown with similar
            rows, and never learned from.
        """,
    "self_tuning": """
        use : list of names or positions, boolean mask or "all", default=None
            Columns to keep although the audit would leave them out.
        random_state : int, default=0
            Seeds the folds and samples used in tuning. None counts as 0, so a fit always repeats.
        """,
    "decision_rule": """
        positive : class label, default=None
            The class that a decision rule is to detect. Of two classes, None is the rarer.
        threshold : float, default=None
            Predict `positive` from this probability up. At most one of `threshold`, `costs`,
            `recall`, `precision`, `top` and `accuracy` may be given. With none, the most probable
            class wins.
        costs : pair of floats or matrix, default=None
            Predict the class of least expected cost. A pair is the cost of a miss and of a false
            alarm. A matrix is by true and predicted class: a dict of dicts, a pandas frame, an
            array in the order of `classes_`, or the path of a file.
        recall : float, default=None
            Tune the threshold, on out-of-fold predictions, to find this share of the positive rows.
        precision : float, default=None
            Tune the threshold so that this share of the positive predictions is right.
        top : float, default=None
            Tune the threshold so that this share of all rows is predicted positive.
        accuracy : float, default=None
            Predict as many rows as can be predicted this accurately, and leave the rest blank.
        coverage : float, default=None
            Make `assess` add a conformal `prediction_set`, which contains the true class for this
            share of each class's rows.
        points : (score, odds, doubling), default=None
            Make `assess` add a `score`. With (600, 50, 20) it is 600 at odds of 50 to 1 against
            `positive`, and 20 more for each doubling of those odds.
        """,
    "interval": """
        coverage : float, default=0.9
            The share of true values that the intervals of `predict_interval` and `assess` hold.
        """,
    "n_jobs": """
        n_jobs : int, default=-1
            The number of threads, where -1 is all cores. It never changes a result.
        """,
    "class_attributes": """
        classes_ : ndarray of shape (n_classes,)
            The sorted class labels.
        threshold_ : float or None
            The decision threshold in use, if the rule has one.
        """,
    "feature_attributes": """
        n_features_in_ : int
            The number of columns seen in `fit`.
        feature_names_in_ : ndarray of shape (n_features_in_,)
            Their names, if `X` had any.
        """,
    "left_out": """
        left_out_ : dict of str to str
            The reason for each column that was left out, by name.
        """,
}


def with_shared_entries(cls: _Class) -> _Class:
    """Replace each `$name` in the class's docstring by the entries of that name."""
    if cls.__doc__:  # `python -OO` strips it.
        entries = {name: inspect.cleandoc(text).rstrip() for name, text in _ENTRIES.items()}
        cls.__doc__ = Template(inspect.cleandoc(cls.__doc__)).substitute(entries)
    return cls
