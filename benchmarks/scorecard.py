"""The scorecard and auto beside default LightGBM and an explainable boosting machine.

Prints Markdown. Every model gets one thread, unless --threads says otherwise.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from accuracy import cross_validate, read
from harness import best_time, isolated, print_table, processor
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

import nearbayes
from nearbayes import kernels

LARGE = (
    "diamonds",
    "telecom_churn",
    "lending_club",
    "wives_insurance",
    "crashes",
    "storms",
    "email",
    "hotel",
)
FOR_EBM = ("telecom_churn", "email", "crashes")  # It takes minutes on the tables of many classes.
MANY_ROWS = 200_000


def made(name, threads):
    if name == "LightGBM":
        return LGBMClassifier(n_jobs=threads, verbose=-1)
    if name == "EBM":
        return ExplainableBoostingClassifier(outer_bags=2, n_jobs=threads)  # 14 take too long.
    return getattr(nearbayes, f"{name.title()}Classifier")(n_jobs=threads)


def split(folder, table):
    X, y = read(folder / "large" / f"{table}.csv.gz")
    return train_test_split(X, y, test_size=0.3, random_state=0, stratify=y)


def scores(probabilities, y):
    floored = np.maximum(probabilities, 0.001)
    loss = -np.log(floored[np.arange(len(y)), y] / floored.sum(axis=1)).mean()
    return (probabilities.argmax(axis=1) == y).mean(), loss


def print_scores(title, names, found):
    """`found` has, for each table, an accuracy and a log loss for each name."""
    found = found | {"mean": np.mean(list(found.values()), axis=0)}
    rows = [[table, *(f"{a:.4f} / {b:.3f}" for a, b in own)] for table, own in found.items()]
    print_table(f"{title}: accuracy / log loss", ["table", *names], rows)


def tested(name, folder, table, threads):
    X, new, y, truth = split(folder, table)
    return scores(made(name, threads).fit(X, y).predict_proba(new), truth)


def accuracy(folder, threads):
    names = ["scorecard", "auto", "LightGBM"]
    found = {table: [tested(name, folder, table, threads) for name in names] for table in LARGE}
    print_scores("Eight large tables, one 70/30 split", names, found)


def beside_ebm(folder, threads):
    found = {
        t: [tested(name, folder, t, threads) for name in ("scorecard", "EBM")] for t in FOR_EBM
    }
    print_scores("Beside an explainable boosting machine", ["scorecard", "EBM, 2 bags"], found)


def small_tables(folder, threads):
    names = ["scorecard", "auto", "LightGBM"]
    found = {
        path.stem: [cross_validate(lambda n=n: made(n, threads), *read(path))[:2] for n in names]
        for path in sorted(folder.glob("tables/*.csv"))
    }
    print_scores("Fifteen small tables, five folds", names, found)


def timed_fit(name, folder, table, threads):
    """The model and its seconds, once its answers have been seen to beat the prior's."""
    X, new, y, truth = split(folder, table)
    made(name, threads).fit(X[::5], y[::5]).predict_proba(new[:9])  # Load and compile.
    started = time.perf_counter()
    model = made(name, threads).fit(X, y)
    seconds = time.perf_counter() - started
    prior = np.tile(np.bincount(y) / len(y), (len(truth), 1))
    assert scores(model.predict_proba(new), truth)[1] < 1.05 * scores(prior, truth)[1]
    return model, seconds, new


def timed(name, folder, threads):
    """For each table, the seconds to fit, to answer many rows, and to answer one row two ways."""
    warnings.simplefilter("ignore")
    kernels.LOADING_SECONDS = 0  # as in any process that has worked for a second
    found = []
    for table in LARGE:
        model, fitting, new = timed_fit(name, folder, table, threads)
        if name == "auto":
            found.append([fitting])
            continue
        chosen, expected = np.arange(MANY_ROWS) % len(new), model.predict_proba(new)
        many, started = new.iloc[chosen], time.perf_counter()
        answers = model.predict_proba(many)
        seconds = time.perf_counter() - started
        np.testing.assert_allclose(answers, expected[chosen], atol=1e-12)
        if name == "LightGBM":
            codes = {c: new[c].cat.codes for c in new.select_dtypes("category")}
            row = new.assign(**codes)[:1].to_numpy(float)
            calls = [model.predict_proba, lambda r, m=model: m.booster_.predict(r, num_threads=1)]
        else:
            row, calls = new[:1].to_dict("records"), [model.predict_proba]
        np.testing.assert_allclose(model.predict_proba(row), expected[:1], atol=1e-12)
        found.append([fitting, seconds, *(best_time(lambda c=c, r=row: c(r), 0.2) for c in calls)])
    return np.array(found)


def speed(folder, threads):
    ours, auto, theirs = (
        isolated(threads, timed, name, folder, threads)
        for name in ("scorecard", "auto", "LightGBM")
    )

    def show(title, header, *columns):
        rows = [[table, *(f"{own[at]:,.2f}" for own in columns)] for at, table in enumerate(LARGE)]
        print_table(title, ["table", *header], rows)

    header = ["scorecard", "LightGBM", "scorecard / LightGBM", "auto"]
    show("Seconds to fit", header, ours[:, 0], theirs[:, 0], ours[:, 0] / theirs[:, 0], auto[:, 0])
    title, header = f"Seconds for {MANY_ROWS:,} rows", ["scorecard", "LightGBM", "times as fast"]
    show(title, header, ours[:, 1], theirs[:, 1], theirs[:, 1] / ours[:, 1])
    header = ["scorecard, a dict", "LightGBM, a NumPy row", "its bare Booster"]
    show("Microseconds for one row", header, *(1e6 * np.c_[ours[:, 2], theirs[:, 2:]]).T)


def main():
    parts = {"accuracy": accuracy, "ebm": beside_ebm, "small": small_tables, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds large/ and tables/")
    parser.add_argument("--only", choices=parts, action="append", help="default: every part")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{processor()[0]}, threads: {given.threads}.")
    for name in given.only or parts:
        parts[name](given.data, given.threads)


if __name__ == "__main__":
    main()
