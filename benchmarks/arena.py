"""Elo ratings on TabArena's tables, beside its published results. Prints Markdown.

Each table has TabArena's own first split. The error is 1 - AUC for two classes, log loss for more,
and RMSE for a number. A rating adds one model to the published methods, fits Bradley-Terry
strengths to the wins of every pair on every table, and puts the default random forest at 1000. The
two tasks are rated separately. Every model gets one thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import isolated, print_table, processor
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import nearbayes

MODELS = {
    "auto": {"classify": nearbayes.AutoClassifier, "regress": nearbayes.AutoRegressor},
    "scorecard": {
        "classify": nearbayes.ScorecardClassifier,
        "regress": nearbayes.ScorecardRegressor,
    },
}
ERRORS = {"classify": "1 - AUC, or log loss", "regress": "RMSE"}
PEERS = {
    "CatBoost": "CAT (default)",
    "CatBoost, tuned": "CAT (tuned + ensemble)",
    "LightGBM": "GBM (default)",
    "EBM": "EBM (default)",
}
ANCHOR = "RF (default)"
ANCHOR_RATING = 1000
ITERATIONS = 2000


def tables_of(folder, task):
    sources = pd.read_csv(folder / "arena" / "sources.csv")
    is_regression = sources["problem_type"] == "regression"
    return list(sources["name"][is_regression == (task == "regress")])


def split(folder, table, task="classify"):
    """The training rows, the test rows, and the target of each."""
    path = folder / "arena" / f"{table}.csv.gz"
    rows = pd.read_csv(path, keep_default_na=False, na_values=[""])
    training = (rows.pop("split") == "train").to_numpy()
    X = rows.iloc[:, :-1]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    y = rows.iloc[:, -1].to_numpy()
    if task == "classify":
        y = np.unique(y, return_inverse=True)[1]
    return X[training], X[~training], y[training], y[~training]


def error(model, X, y):
    if not hasattr(model, "predict_proba"):
        return root_mean_squared_error(y, model.predict(X))
    probabilities = model.predict_proba(X)
    if probabilities.shape[1] == 2:
        return 1 - roc_auc_score(y, probabilities[:, 1])
    return log_loss(y, probabilities, labels=range(probabilities.shape[1]))


def published_errors(folder, tables):
    """A row for each table, and a column for each method that has a result on all of them."""
    results = pd.read_csv(folder / "reference" / "tabarena_fold0.csv")
    errors = results.pivot(index="dataset", columns="method", values="metric_error")
    return errors.loc[tables].dropna(axis=1)


def ratings(errors):
    """The Elo rating of each column, by Zermelo's iteration. A tie is half a win."""
    values = errors.to_numpy()
    wins = (np.sign(values[:, None, :] - values[:, :, None]) + 1).sum(axis=0) / 2
    np.fill_diagonal(wins, 0)
    games = wins + wins.T
    total_wins = np.maximum(wins.sum(axis=1), 0.5)  # With no win, a rating would be infinite.
    strengths = np.ones(len(wins))
    for _ in range(ITERATIONS):
        strengths = total_wins / (games / (strengths[:, None] + strengths)).sum(axis=1)
        strengths /= strengths.mean()
    elo = pd.Series(400 * np.log10(strengths), errors.columns)
    return elo - elo[ANCHOR] + ANCHOR_RATING


def rating(errors, published):
    """Of one model, given its error on each table of `published`."""
    return ratings(published.assign(ours=errors))["ours"]


def measure(name, task, folder, tables):
    """For each table, the error and the CPU seconds to fit."""
    warnings.simplefilter("ignore")
    nearbayes.compile_kernels()
    results = []
    for table in tables:
        X, new, y, truth = split(folder, table, task)
        started = time.process_time()
        model = MODELS[name][task](n_jobs=1).fit(X, y)
        seconds = time.process_time() - started
        results.append([error(model, new, truth), seconds])
    return pd.DataFrame(results, tables, ["error", "seconds"])


def print_errors(results, published, task):
    errors = pd.DataFrame({name: result["error"] for name, result in results.items()})
    elo = [rating(errors[name], published) for name in results]
    elo += list(ratings(published)[list(PEERS.values())])
    errors = errors.join(published[list(PEERS.values())])
    rows = [[table, *(f"{value:.4f}" for value in row)] for table, row in errors.iterrows()]
    rows.append(["**Elo**", *(f"**{value:.0f}**" for value in elo)])
    print_table(f"Error: {ERRORS[task]}", ["table", *results, *PEERS], rows)


def print_seconds(results):
    seconds = pd.DataFrame({name: result["seconds"] for name, result in results.items()})
    seconds.loc["total"] = seconds.sum()
    rows = [[table, *(f"{value:.2f}" for value in row)] for table, row in seconds.iterrows()]
    print_table("CPU seconds to fit", ["table", *results], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds arena/ and reference/")
    parser.add_argument("--task", choices=ERRORS, action="append", help="default: both tasks")
    parser.add_argument("--model", choices=MODELS, action="append", help="default: every model")
    parser.add_argument("--tables", nargs="+", metavar="TABLE", help="default: every table")
    given = parser.parse_args()
    by_task = {task: tables_of(given.data, task) for task in given.task or ERRORS}
    known = [table for tables in by_task.values() for table in tables]
    if not set(given.tables or known) <= set(known):
        parser.error(f"--tables takes any of: {', '.join(known)}")
    print(f"{processor()[0]}, one thread. The peers' errors are TabArena's published ones.")
    for task, of_task in by_task.items():
        tables = [table for table in given.tables or known if table in of_task]
        if not tables:
            continue
        names = given.model or MODELS
        results = {name: isolated(1, measure, name, task, given.data, tables) for name in names}
        print_errors(results, published_errors(given.data, tables), task)
        print_seconds(results)


if __name__ == "__main__":
    main()
