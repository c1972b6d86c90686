"""How well 90% intervals hold on new rows, beside conformalised quantile LightGBM. Prints Markdown.

The tables are those of numeric/, split 70:30, and the regression tables of arena/ with their own
splits. The interval score is the width plus 20 times any miss (Winkler's), so lower is better. The
peer fits its two quantiles to four fifths of the training rows and calibrates them on the rest.
"""

import argparse
import math
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import print_table
from lightgbm import LGBMRegressor
from sklearn.model_selection import train_test_split

import nearbayes

COVERAGE = 0.9
MODELS = {
    "auto": nearbayes.AutoRegressor,
    "scorecard": nearbayes.ScorecardRegressor,
    "knn": nearbayes.KNNRegressor,
}
PEER = "LightGBM"


class Outcome(NamedTuple):
    coverage: float
    by_fifth: np.ndarray  # the coverage in each fifth of the predictions, from the lowest up
    score: float

    @classmethod
    def of(cls, y, predictions, intervals):
        lower, upper = intervals.T
        misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        fifths = np.array_split(np.argsort(predictions, kind="stable"), 5)
        by_fifth = np.array([np.mean(misses[fifth] == 0) for fifth in fifths])
        score = np.mean(upper - lower + 2 / (1 - COVERAGE) * misses)
        return cls(np.mean(misses == 0), by_fifth, score)


def table_paths(folder):
    sources = pd.read_csv(folder / "arena" / "sources.csv")
    arena = sources["name"][sources["problem_type"] == "regression"]
    paths = sorted(folder.glob("numeric/*.csv.gz"))
    paths += [folder / "arena" / f"{name}.csv.gz" for name in arena]
    return {path.name.partition(".")[0]: path for path in paths}


def split(path, seed):
    """The training rows, the test rows, and the target of each. Seed 0 keeps a table's own."""
    rows = pd.read_csv(path, keep_default_na=False, na_values=[""])
    given = rows.pop("split") if "split" in rows else None
    X = rows.iloc[:, :-1]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X.columns = [f"x{position}" for position in range(X.shape[1])]  # LightGBM refuses some names.
    y = rows.iloc[:, -1].to_numpy(float)
    if given is None or seed:
        return train_test_split(X, y, test_size=0.3, random_state=seed)
    training = (given == "train").to_numpy()
    return X[training], X[~training], y[training], y[~training]


def ours(kind, X, X_test, y, y_test):
    model = kind(coverage=COVERAGE, n_jobs=1).fit(X, y)
    predictions = model.predict(X_test)
    intervals = model.predict_interval(X_test)
    assert (intervals[:, 0] <= predictions).all() and (predictions <= intervals[:, 1]).all()
    return Outcome.of(y_test, predictions, intervals)


def peer(X, X_test, y, y_test):
    """Conformalised quantile regression, as Romano, Patterson and Candès define it."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
    tail = (1 - COVERAGE) / 2
    low, high = (
        LGBMRegressor(objective="quantile", alpha=alpha, n_jobs=1, verbose=-1).fit(X_fit, y_fit)
        for alpha in (tail, 1 - tail)
    )
    scores = np.sort(np.maximum(low.predict(X_held) - y_held, y_held - high.predict(X_held)))
    margin = scores[math.ceil(COVERAGE * (len(scores) + 1)) - 1]
    intervals = np.column_stack([low.predict(X_test) - margin, high.predict(X_test) + margin])
    intervals = np.sort(intervals, axis=1).clip(0 if y.min() >= 0 else -np.inf)
    return Outcome.of(y_test, intervals.mean(axis=1), intervals)


def averaged(outcomes):
    return Outcome(*(np.mean(values, axis=0) for values in zip(*outcomes, strict=True)))


def cell(outcome, baseline):
    ratio = outcome.score / baseline.score
    return f"{outcome.coverage:.1%} / {outcome.by_fifth.min():.0%} / {ratio:.2f}"


def summary(name, results):
    outcomes = [by_model[name] for by_model in results.values()]
    ratios = [by_model[name].score / by_model[PEER].score for by_model in results.values()]
    mean = averaged(outcomes)
    return [
        name,
        f"{mean.coverage:.1%}",
        ", ".join(f"{share:.1%}" for share in mean.by_fifth),
        f"{np.exp(np.log(ratios).mean()):.3f}",
        f"{max(ratios):.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds numeric/")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--splits", type=int, default=1, help="of each table (%(default)s)")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = table_paths(given.data)
    results = {}
    for table in given.tables or paths:
        splits = [split(paths[table], seed) for seed in range(given.splits)]
        results[table] = {
            name: averaged(ours(MODELS[name], *parts) for parts in splits) for name in given.models
        }
        results[table][PEER] = averaged(peer(*parts) for parts in splits)
    names = [*given.models, PEER]
    print_table(
        "Coverage / in the worst fifth of the predictions / interval score over the peer's",
        ["table", *names],
        [
            [table, *(cell(by_model[name], by_model[PEER]) for name in names)]
            for table, by_model in results.items()
        ],
    )
    print_table(
        "Over all the tables",
        ["model", "coverage", "by fifth", "score, geometric mean", "score, worst table"],
        [summary(name, results) for name in names],
    )


if __name__ == "__main__":
    main()
