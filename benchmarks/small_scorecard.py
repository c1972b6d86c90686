"""A small scorecard beside optbinning's, on TabArena's two-class tables. Prints Markdown.

Both have no interactions, at most six bins in a column, and at least 5% of the rows in each bin.
optbinning chooses a trend for every column itself. Our constraints are those that `show` suggests
for a free card of the same training rows. That free fit is not counted in the constrained card's
time, since a user would state the constraints. Every model gets one thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from arena import split
from harness import isolated, print_table, processor
from sklearn.metrics import roc_auc_score

from nearbayes import ScorecardClassifier

MAX_BINS = 6
MIN_BIN_SHARE = 0.05
SMALL = {"max_order": 1, "max_bins": MAX_BINS}


def two_class_tables(folder):
    sources = pd.read_csv(folder / "arena" / "sources.csv")
    return list(sources["name"][sources["problem_type"] == "binary"])


def fit_and_score(model, table, **fit_options):
    """The AUC, and the CPU seconds to fit."""
    X, new, y, truth = table
    started = time.process_time()
    model.fit(X, y, **fit_options)
    seconds = time.process_time() - started
    return {"auc": roc_auc_score(truth, model.predict_proba(new)[:, 1]), "seconds": seconds}


def optbinning_card(table):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    X = table[0]
    process = BinningProcess(
        list(X.columns),
        categorical_variables=list(X.select_dtypes(exclude="number")),
        max_n_bins=MAX_BINS,
        min_bin_size=MIN_BIN_SHARE,
    )
    card = Scorecard(process, LogisticRegression(max_iter=1000))
    # Otherwise a blank would get no weight of evidence.
    return fit_and_score(card, table, metric_missing="empirical")


def suggestions(model):
    fitted = model._fitted()
    trends = fitted.model.clear_trends(positive=1)
    return {fitted.schema.number_columns[column].name: sign for column, sign in trends.items()}


def check_constraints(model, X):
    """No test row moves the wrong way when one of its cells is raised to the next quartile."""
    for name, sign in model.monotone.items():
        quartiles = X[name].quantile(np.linspace(0, 1, 5))
        risks = [model.predict_proba(X.assign(**{name: value}))[:, 1] for value in quartiles]
        assert (sign * np.diff(risks, axis=0)).min() >= 0, name


def our_cards(table, limits):
    """A free card, and one with the constraints that it suggests."""
    free = ScorecardClassifier(positive=1, n_jobs=1, **limits)
    result = {f"free_{name}": value for name, value in fit_and_score(free, table).items()}
    monotone = suggestions(free)
    constrained = ScorecardClassifier(monotone=monotone, positive=1, n_jobs=1, **limits)
    result |= fit_and_score(constrained, table)
    check_constraints(constrained, table[1][:500])
    return result | {"constraints": len(monotone)}


def measure(function, folder, tables, *arguments):
    warnings.simplefilter("ignore")
    function(split(folder, "churn"), *arguments)  # Load and compile.
    return pd.DataFrame([function(split(folder, table), *arguments) for table in tables], tables)


def print_columns(title, columns, summary):
    """`columns` has the figures and their format, by header."""
    figures = pd.DataFrame({header: values for header, (values, _) in columns.items()})
    figures = figures.astype(float)
    figures.loc[summary] = figures.sum() if summary == "total" else figures.mean()
    rows = [
        [table, *(format(row[header], spec) for header, (_, spec) in columns.items())]
        for table, row in figures.iterrows()
    ]
    print_table(title, ["table", *columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds arena/")
    parser.add_argument("--small-only", action="store_true", help="skip the full scorecards")
    given = parser.parse_args()
    tables = two_class_tables(given.data)
    print(f"{processor()[0]}, one thread.")
    small = isolated(1, measure, our_cards, given.data, tables, SMALL)
    peer = isolated(1, measure, optbinning_card, given.data, tables)
    aucs = {
        "constraints": (small["constraints"], ".0f"),
        "constrained": (small["auc"], ".4f"),
        "free": (small["free_auc"], ".4f"),
        "optbinning": (peer["auc"], ".4f"),
    }
    print_columns("AUC of small cards", aucs, "mean")
    seconds = {"constrained": (small["seconds"], ".3f"), "optbinning": (peer["seconds"], ".3f")}
    print_columns("CPU seconds to fit a small card", seconds, "total")
    print(f"\nIn all, ours took {small['seconds'].sum() / peer['seconds'].sum():.0%} of its time.")
    if given.small_only:
        return
    full = isolated(1, measure, our_cards, given.data, tables, {})
    aucs = {
        "constraints": (full["constraints"], ".0f"),
        "constrained": (full["auc"], ".4f"),
        "free": (full["free_auc"], ".4f"),
    }
    print_columns("AUC of full scorecards, with interactions", aucs, "mean")


if __name__ == "__main__":
    main()
