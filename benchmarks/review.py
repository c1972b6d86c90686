"""`review` on tables with planted faults, against cleanlab and an isolation forest.

A row that `review` does not list has the score 0, whereas the peers rank every row.
"""

import time
import warnings

import numpy as np
import pandas as pd
from harness import data_folder, print_table
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_union

import nearbayes
from nearbayes.pipeline.review.entries import LIKELY, MIN_SCORE

MAX_ROWS = 1000
WRONG_LABELS = 0.05
ODD_ROWS = 0.03
TEXTS = ("trec", "rotten", "sms", "airline", "zh_waimai", "zh_news")
PROBLEMS = ("label", "duplicate", "conflict", "cell", "spelling")


def read(path):
    table = pd.read_csv(path)
    table = table.sample(min(len(table), MAX_ROWS), random_state=0).reset_index(drop=True)
    return table.iloc[:, :-1], table.iloc[:, -1].astype(str)


def with_wrong_labels(y, rng):
    """Half become any other class, and half the class that theirs is always confused with."""
    codes, classes = pd.factorize(y, sort=True)
    is_wrong = np.zeros(len(y), bool)
    is_wrong[rng.choice(len(y), round(WRONG_LABELS * len(y)), replace=False)] = True
    shifts = np.where(rng.random(len(y)) < 0.5, 1, rng.integers(1, len(classes), len(y)))
    return pd.Series(classes[(codes + is_wrong * shifts) % len(classes)], name=y.name), is_wrong


def odd_number(value, column, rng):
    """`review` has rules for the first two kinds of fault, and none for the other four."""
    kinds = (
        lambda: rng.choice([-999, 9999, -1]),
        lambda: value * rng.choice([10, 100, 1000, 0.1, 0.01, 2.54]),
        lambda: value * rng.uniform(3, 8),
        lambda: value + rng.choice([-1, 1]) * rng.uniform(3, 6) * column.std(),
        lambda: column.quantile(0.97 if value < column.median() else 0.03),
        lambda: rng.choice(column.to_numpy()),
    )
    return kinds[rng.integers(len(kinds))]()


def with_odd_cells(X, rng):
    """One cell in each of some rows. A category gets another row's level."""
    dirty = X.astype(dict.fromkeys(X.select_dtypes("number"), float))
    is_odd = np.zeros(len(X), bool)
    while is_odd.sum() < round(ODD_ROWS * len(X)):
        row = rng.integers(len(X))
        name = rng.choice(X.columns)
        column = X[name].dropna()
        if is_odd[row] or row not in column.index:
            continue
        if dirty[name].dtype == float:
            dirty.loc[row, name] = odd_number(column[row], column, rng)
        else:
            dirty.loc[row, name] = rng.choice(column.to_numpy())
        is_odd[row] = dirty.loc[row, name] != column[row]
    return dirty, is_odd


def cleanlab_scores(X, y, is_text):
    """By each of cleanlab's three rankings. The best of them counts."""
    from cleanlab.rank import get_label_quality_scores

    codes = pd.factorize(y)[0]
    if is_text:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), sublinear_tf=True)
        features = make_union(words, characters).fit_transform(X["text"].fillna(""))
        model = LogisticRegression(C=10, max_iter=200)
    else:
        features = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        model = HistGradientBoostingClassifier(random_state=0)
    folds = KFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(model, features, codes, cv=folds, method="predict_proba")
    methods = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    return [-get_label_quality_scores(codes, probabilities, method=method) for method in methods]


def forest_scores(X):
    features = pd.get_dummies(X).astype(float)
    features = features.fillna(features.median())
    return -IsolationForest(n_estimators=200, random_state=0).fit(features).score_samples(features)


def row_scores(entries, problem, n_rows):
    scores = entries[entries["problem"] == problem].groupby("row")["score"].max()
    return scores.reindex(range(n_rows), fill_value=0).to_numpy()


def label_precisions(X, y, is_text):
    noisy, is_wrong = with_wrong_labels(y, np.random.default_rng(3))
    entries = nearbayes.review(X, noisy, min_score=0)
    scores = row_scores(entries, "label", len(X))
    listed = np.where(scores >= MIN_SCORE, scores, 0)
    peers = [average_precision_score(is_wrong, peer) for peer in cleanlab_scores(X, noisy, is_text)]
    return [*(average_precision_score(is_wrong, own) for own in (listed, scores)), max(peers)]


def cell_precisions(X):
    dirty, is_odd = with_odd_cells(X, np.random.default_rng(4))
    scores = row_scores(nearbayes.review(dirty), "cell", len(X))
    return [average_precision_score(is_odd, each) for each in (scores, forest_scores(dirty))]


def false_alarms(X, y):
    started = time.perf_counter()
    entries = nearbayes.review(X, y)
    seconds = time.perf_counter() - started
    counts = entries["problem"].value_counts().reindex(PROBLEMS, fill_value=0)
    return [len(X), *counts, (entries["score"] >= LIKELY).sum(), f"{seconds:.1f}"]


def print_precisions(title, header, by_table):
    by_table["mean"] = np.mean(list(by_table.values()), axis=0)
    rows = [[name, *(f"{figure:.3f}" for figure in row)] for name, row in by_table.items()]
    print_table(title, ["table", *header], rows)


def main():
    folder = data_folder(__doc__)
    if folder is None:
        raise SystemExit("Give --data, the folder that holds tables/ and text/.")
    warnings.simplefilter("ignore")
    tables = {path.stem: read(path) for path in sorted(folder.glob("tables/*.csv"))}
    texts = {name: read(folder / "text" / f"{name}.csv.gz") for name in TEXTS}
    for title, data in (("tables", tables), ("texts", texts)):
        print_precisions(
            f"Average precision for wrong labels in {title}",
            ["review", "with min_score=0", "cleanlab"],
            {name: label_precisions(X, y, data is texts) for name, (X, y) in data.items()},
        )
    print_precisions(
        "Average precision for rows with an odd cell",
        ["review", "isolation forest"],
        {name: cell_precisions(X) for name, (X, _) in tables.items()},
    )
    print_table(
        "Entries for the untouched tables",
        ["table", "rows", *PROBLEMS, f"scoring {LIKELY} or more", "seconds"],
        [[name, *false_alarms(X, y)] for name, (X, y) in (tables | texts).items()],
    )


if __name__ == "__main__":
    main()
