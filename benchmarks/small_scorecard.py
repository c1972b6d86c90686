"""A small scorecard beside optbinning's, on TabArena's two-class tables. Prints Markdown.

Both have no interactions, at most six bins in a column, and at least 5% of the rows in each bin.
The constraints of our card are the trends that `show` suggests for a free card of the same training
rows. optbinning chooses a trend for every column itself, which is its default. The time of the
suggested card leaves out the free fit, since a user would state the constraints. One thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd
from arena import split
from harness import isolated, print_table, processor
from sklearn.metrics import roc_auc_score

MAX_BINS = 6
MIN_BIN_SHARE = 0.05
SMALL = {"max_order": 1, "max_bins": MAX_BINS}


def two_class_tables(folder):
    sources = pd.read_csv(folder / "arena" / "sources.csv")
    return list(sources["name"][sources["problem_type"] == "binary"])


def timed(model, X, new, y, truth):
    """The AUC, and the CPU seconds to fit."""
    started = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - started
    return roc_auc_score(truth, model.predict_proba(new)[:, 1]), seconds


def optbinning_card(X):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    process = BinningProcess(
        list(X.columns),
        categorical_variables=list(X.select_dtypes(exclude="number")),
        max_n_bins=MAX_BINS,
        min_bin_size=MIN_BIN_SHARE,
    )
    return Scorecard(process, LogisticRegression(max_iter=1000))


class WithEmpiricalBlanks:
    """optbinning gives a blank no weight of evidence unless it is asked to."""

    def fit(self, X, y):
        self._card = optbinning_card(X).fit(X, y, metric_missing="empirical")

    def predict_proba(self, X):
        return self._card.predict_proba(X)


def measure_optbinning(folder, tables):
    warnings.simplefilter("ignore")
    timed(WithEmpiricalBlanks(), *split(folder, "diabetes"))  # Load.
    return {table: timed(WithEmpiricalBlanks(), *split(folder, table)) for table in tables}
