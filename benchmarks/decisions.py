"""Whether prediction sets and chosen thresholds keep their word on new rows, over many splits."""

import warnings

import numpy as np
from harness import data_folder, print_table
from sklearn.model_selection import train_test_split

from nearbayes import AutoClassifier, KNNClassifier, NaiveBayesClassifier, read_table

MODELS = {"knn": KNNClassifier, "bayes": NaiveBayesClassifier, "auto": AutoClassifier}
SPLITS, MOST_ROWS, COVERAGE = 20, 2_000, 0.9
SET_TABLES = ("tables/vehicle.csv", "tables/glass.csv", "large/telecom_churn.csv.gz")
TARGETS = {"recall": 0.7, "precision": 0.6, "top": 0.1}


def halves(path):
    table = read_table(path)
    X, y = table[:, :-1], table[:, -1].cast(str).to_numpy()
    for seed in range(SPLITS):
        size = min(MOST_ROWS, len(y) // 2)
        yield train_test_split(X, y, train_size=size, test_size=size, random_state=seed)


def sets(path, kind):
    held, sizes, labels = [], [], []
    for X, X_test, y, y_test in halves(path):
        found = kind(coverage=COVERAGE).fit(X, y).assess(X_test)["prediction_set"].str.split(";")
        held.append([label in own for label, own in zip(y_test, found.to_list(), strict=True)])
        sizes.append(found.list.len().mean())
        labels.append(y_test)
    held, labels = np.array(held), np.array(labels)
    by_class = [held[labels == label].mean() for label in np.unique(labels)]
    return [
        f"{held.mean():.1%} ± {100 * held.mean(axis=1).std():.1f}",
        f"{min(by_class):.0%} to {max(by_class):.0%}",
        f"{np.mean(sizes):.2f}",
    ]


def attained(path, kind, name):
    reached = []
    for X, X_test, y, y_test in halves(path):
        model = kind(**{name: TARGETS[name]}, positive="yes").fit(X, y)
        picked, hits = model.predict(X_test) == "yes", y_test == "yes"
        reached.append(
            {"recall": picked[hits], "precision": hits[picked], "top": picked}[name].mean()
        )
    return f"{np.mean(reached):.1%} ± {100 * np.std(reached):.1f}"


def main():
    warnings.simplefilter("ignore")
    folder = data_folder(__doc__)
    print_table(
        "Prediction sets",
        ["table", "model", "coverage", "by class", "set size"],
        [
            [(folder / table).name.split(".")[0], name, *sets(folder / table, kind)]
            for table in SET_TABLES
            for name, kind in MODELS.items()
        ],
    )
    print_table(
        "Thresholds",
        ["model", *(f"{name} {target}" for name, target in TARGETS.items())],
        [
            [name, *(attained(folder / SET_TABLES[-1], kind, target) for target in TARGETS)]
            for name, kind in list(MODELS.items())[1:]
        ],
    )


if __name__ == "__main__":
    main()
