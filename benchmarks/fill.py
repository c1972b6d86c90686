"""`Imputer` against missForest's method and `KNNImputer`, with a fifth of the cells hidden.

A column's error is its RMSE or its error rate, as a share of that of the mean or the commonest
level. A table's error is the mean over its columns. Times are CPU seconds on one thread.
"""

import time
import warnings

import numpy as np
import pandas as pd
from harness import data_folder, isolated, print_table

import nearbayes

TABLES = (
    "tables/penguins.csv",
    "tables/soybean.csv",
    "tables/adult.csv",
    "large/diamonds.csv.gz",
    "large/telecom_churn.csv.gz",
    "numeric/auto_mpg.csv.gz",
    "numeric/hitters.csv.gz",
    "numeric/sacramento.csv.gz",
)
MAX_ROWS = 2000
LARGE_TABLES = ("tables/adult.csv", "large/diamonds.csv.gz")  # These have ten times as many.
HIDDEN_SHARE = 0.2
N_TREES = 50
N_ROUNDS = 3


def tables(path, n_rows):
    """The table, and a copy with cells hidden."""
    whole = pd.read_csv(path)
    whole = whole.sample(min(n_rows, len(whole)), random_state=0).reset_index(drop=True)
    whole = whole.loc[:, whole.nunique() > 1]
    return whole, whole.mask(np.random.default_rng(0).random(whole.shape) < HIDDEN_SHARE)


def is_number(cells):
    return pd.api.types.is_numeric_dtype(cells)


def by_mean(table):
    usual = {name: c.mean() if is_number(c) else c.mode()[0] for name, c in table.items()}
    return table.fillna(usual)


def encoded(cells):
    """Scaled, or one-hot, with NaN for a blank."""
    if is_number(cells):
        return ((cells - cells.mean()) / (cells.std() or 1)).to_frame()
    return pd.get_dummies(cells, dtype=float).mask(cells.isna(), axis=0)


def by_miss_forest(table):
    """As in missForest, a split chooses among the square root of the number of columns."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    filled = by_mean(table)
    features = {name: encoded(cells) for name, cells in filled.items()}
    n_blanks = table.isna().sum().sort_values()
    share = (table.shape[1] - 1) ** -0.5
    for name in N_ROUNDS * list(n_blanks.index[n_blanks > 0]):
        blank = table[name].isna().to_numpy()
        X = np.hstack([block for other, block in features.items() if other != name])
        kind = RandomForestRegressor if is_number(table[name]) else RandomForestClassifier
        forest = kind(N_TREES, max_features=share, random_state=0)
        filled.loc[blank, name] = forest.fit(X[~blank], table[name][~blank]).predict(X[blank])
        features[name] = encoded(filled[name])
    return filled


def by_knn_imputer(table):
    """With 15 neighbours, which do better than its default of 5."""
    from sklearn.impute import KNNImputer

    blocks = {name: encoded(cells) for name, cells in table.items()}
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    values = KNNImputer(n_neighbors=15).fit_transform(np.hstack(list(blocks.values())))
    filled = {}
    for (name, cells), part in zip(table.items(), np.hsplit(values, ends[:-1]), strict=True):
        if is_number(cells):
            filled[name] = part[:, 0] * cells.std() + cells.mean()
        else:
            filled[name] = blocks[name].columns[part.argmax(axis=1)]
    return table.fillna(pd.DataFrame(filled))


def by_imputer(table):
    return nearbayes.Imputer(n_jobs=1).fit_transform(table)


def by_imputer_with_errors(table):
    imputer = nearbayes.Imputer(n_jobs=1).fit(table)
    assert imputer.errors_
    return imputer.transform(table)


METHODS = {
    "Imputer": by_imputer,
    "Imputer, with its report": by_imputer_with_errors,
    "missForest": by_miss_forest,
    "KNNImputer": by_knn_imputer,
}


def relative_error(whole, table, filled):
    assert not filled.isna().any(axis=None)
    assert ((filled == table) | table.isna()).all(axis=None)
    baseline = by_mean(table)
    shares = []
    for name, cells in whole.items():
        hidden = table[name].isna() & cells.notna()
        guesses = [guess[name][hidden] for guess in (filled, baseline)]
        if is_number(cells):
            error, usual = (np.sqrt(np.mean((guess - cells[hidden]) ** 2)) for guess in guesses)
        else:
            error, usual = (np.mean(guess != cells[hidden]) for guess in guesses)
        if usual:
            shares.append(error / usual)
    return np.mean(shares)


def measure(method, paths, n_rows):
    """The error and the time for each table. A first small call loads the libraries."""
    fill = METHODS[method]
    fill(tables(paths[0], 100)[1].iloc[:, :3])
    results = []
    for path in paths:
        whole, table = tables(path, n_rows)
        started = time.process_time()
        filled = fill(table)
        seconds = time.process_time() - started
        results.append((relative_error(whole, table, filled), seconds))
    return np.array(results)


def compare(title, folder, names, n_rows, methods):
    paths = [folder / name for name in names]
    results = np.stack([isolated(1, measure, method, paths, n_rows) for method in methods], axis=1)
    labels = [path.name.partition(".")[0] for path in paths]
    rows = [
        (label, *(f"{error:.3f} in {seconds:.2f} s" for error, seconds in by_method))
        for label, by_method in zip([*labels, "mean"], [*results, results.mean(0)], strict=True)
    ]
    print_table(title, ["table", *methods], rows)


warnings.simplefilter("ignore")

if __name__ == "__main__":
    data = data_folder(__doc__)
    nearbayes.compile_kernels()
    compare(f"Up to {MAX_ROWS:,} rows", data, TABLES, MAX_ROWS, list(METHODS))
    # At this size the peers take minutes.
    compare("Ten times the rows", data, LARGE_TABLES, 10 * MAX_ROWS, list(METHODS)[:2])
