"""Whether prediction sets, thresholds and accuracies keep their word on new rows, over splits."""

import logging
import warnings

import numpy as np
from four_models import MODELS, arguments
from harness import print_table
from sklearn.model_selection import train_test_split

from nearbayes import InputError, read_table

MAX_ROWS = 1_000
MAX_TEST_ROWS = 2_000
COVERAGE = 0.9
TABLES = ("vehicle", "glass", "telecom_churn", "card_default")
ACCURACIES = {"vehicle": 0.9, "glass": 0.8, "telecom_churn": 0.96, "card_default": 0.99}
RULE_TABLE = "telecom_churn"
TARGETS = {"recall": 0.7, "precision": 0.6, "top": 0.1}


def samples(path, splits):
    table = read_table(path)
    X = table[:, :-1]
    y = table[:, -1].cast(str).to_numpy()
    size = min(MAX_ROWS, len(y) // 2)
    tested = min(MAX_TEST_ROWS, len(y) - size)
    for seed in range(splits):
        yield train_test_split(X, y, train_size=size, test_size=tested, random_state=seed)


def sets(path, kind, splits):
    held = []
    sizes = []
    labels = []
    for X, X_test, y, y_test in samples(path, splits):
        model = kind(coverage=COVERAGE, n_jobs=1).fit(X, y)
        found = model.assess(X_test)["prediction_set"].str.split(";")
        pairs = zip(y_test, found.to_list(), strict=True)
        held.append([label in members for label, members in pairs])
        sizes.append(found.list.len().mean())
        labels.append(y_test)
    held = np.array(held)
    labels = np.array(labels)
    by_class = [f"{label} {held[labels == label].mean():.0%}" for label in np.unique(labels)]
    return [
        f"{held.mean():.1%} ± {100 * held.mean(axis=1).std():.1f}",
        ", ".join(by_class),
        f"{np.mean(sizes):.2f}",
    ]


def attained(path, kind, name, splits):
    reached = []
    for X, X_test, y, y_test in samples(path, splits):
        try:
            model = kind(**{name: TARGETS[name]}, positive="yes", n_jobs=1).fit(X, y)
        except InputError:  # The target is out of this model's reach.
            continue
        picked = model.predict(X_test) == "yes"
        hits = y_test == "yes"
        outcomes = {"recall": picked[hits], "precision": hits[picked], "top": picked}
        reached.append(outcomes[name].mean())
    if not reached:
        return "refused"
    refused = f" ({splits - len(reached)} refused)" if len(reached) < splits else ""
    return f"{np.mean(reached):.1%} ± {100 * np.std(reached):.1f}{refused}"


def answered(path, kind, target, splits):
    """The answers' accuracy, and the share answered beside the most that hindsight would allow."""
    outcomes = []
    for X, X_test, y, y_test in samples(path, splits):
        try:
            model = kind(accuracy=target, n_jobs=1).fit(X, y)
        except InputError:
            continue
        table = model.assess(X_test)
        is_answered = table["prediction"].is_not_null().to_numpy()
        is_right = model.classes_[model.predict_proba(X_test).argmax(axis=1)] == y_test
        surest_first = np.argsort(-table["probability"].to_numpy(), kind="stable")
        counts = np.arange(1, len(y_test) + 1)
        most = counts[is_right[surest_first].cumsum() >= target * counts].max(initial=0)
        if is_answered.any():
            outcomes.append([is_right[is_answered].mean(), is_answered.mean(), most / len(y_test)])
    if not outcomes:
        return ["", "", "", splits]
    accuracy, share, most = np.array(outcomes).T
    return [
        f"{accuracy.mean():.1%} ± {100 * accuracy.std():.1f}",
        f"{share.mean():.0%}",
        f"{most.mean():.0%}",
        splits - len(outcomes),
    ]


def main():
    paths, splits = arguments(__doc__, splits=10, tables=TABLES)
    logging.disable()
    warnings.simplefilter("ignore")
    print_table(
        "Prediction sets",
        ["table", "model", "coverage", "by class", "set size"],
        [
            [table, name, *sets(path, kind, splits)]
            for table, path in paths.items()
            for name, kind in MODELS.items()
        ],
    )
    print_table(
        "Accuracy",
        ["table", "model", "asked for", "accuracy", "answered", "with hindsight", "refused"],
        [
            [table, name, f"{target:.0%}", *answered(paths[table], kind, target, splits)]
            for table, target in ACCURACIES.items()
            if table in paths
            for name, kind in MODELS.items()
        ],
    )
    if path := paths.get(RULE_TABLE):
        print_table(
            "Thresholds",
            ["model", *(f"{name} {target}" for name, target in TARGETS.items())],
            [
                [name, *(attained(path, kind, target, splits) for target in TARGETS)]
                for name, kind in MODELS.items()
            ],
        )


if __name__ == "__main__":
    main()
