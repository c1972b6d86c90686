"""Learn from real tables with k nearest neighbours, naive Bayes, a scorecard or a blend of them.

The names in `__all__` are public, as are the modules `textbook`, `charts` and `dask`.
Every other module is internal.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearbayes.core.errors import InputError, ModelFileError, NearbayesWarning
from nearbayes.core.messages import language

if TYPE_CHECKING:
    from nearbayes.compiling import compile_kernels
    from nearbayes.estimators import (
        AutoClassifier,
        AutoRegressor,
        Imputer,
        KNNClassifier,
        KNNDensity,
        KNNRegressor,
        NaiveBayesClassifier,
        ScorecardClassifier,
        ScorecardRegressor,
        evaluate,
        load,
    )
    from nearbayes.io.reading import read_table
    from nearbayes.pipeline.review.frames import review
    from nearbayes.pipeline.similar.frames import similar
    from nearbayes.search.neighbor_index import NeighborIndex

__version__ = "0.3.0"
__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Imputer",
    "InputError",
    "KNNClassifier",
    "KNNDensity",
    "KNNRegressor",
    "ModelFileError",
    "NaiveBayesClassifier",
    "NearbayesWarning",
    "NeighborIndex",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "compile_kernels",
    "evaluate",
    "language",
    "load",
    "read_table",
    "review",
    "similar",
]

# joblib gives each worker its share of the cores in this way, which polars alone would ignore.
if os.environ.get("OMP_NUM_THREADS", "").lstrip("0").isdecimal():
    os.environ.setdefault("POLARS_MAX_THREADS", os.environ["OMP_NUM_THREADS"])

# The other public names are in `estimators`.
_MODULES = {
    "compile_kernels": "compiling",
    "NeighborIndex": "search.neighbor_index",
    "read_table": "io.reading",
    "review": "pipeline.review.frames",
    "similar": "pipeline.similar.frames",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: scikit-learn alone takes longer to load than a small command runs.
    if name not in __all__:
        raise AttributeError(f"module 'nearbayes' has no attribute {name!r}")
    return getattr(import_module(f"nearbayes.{_MODULES.get(name, 'estimators')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
