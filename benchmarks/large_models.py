"""The neighbour models on large tables. Prints Markdown."""

import sys
import time
import warnings

import numpy as np
from harness import ALL_THREADS, best_time, print_table
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from workloads import FASHION, fashion

from nearbayes import AutoClassifier, KNNClassifier


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def images():
    X = fashion("train").astype(float)
    y = fashion("train", "labels")
    new = fashion("t10k").astype(float)
    truth = fashion("t10k", "labels")
    KNNClassifier().fit(X[:5000], y[:5000]).predict(new)  # Loads the kernels.
    models = {
        "nearbayes": KNNClassifier(),
        "scikit-learn": make_pipeline(MinMaxScaler(), KNeighborsClassifier(n_jobs=ALL_THREADS)),
    }
    results = {name: timed(lambda m=m: m.fit(X, y).predict(new)) for name, m in models.items()}
    # They break a tied vote differently.
    assert np.mean(results["nearbayes"][0] == results["scikit-learn"][0]) > 0.95
    table = [
        [name, f"{seconds:.1f}", f"{np.mean(answers == truth):.4f}"]
        for name, (answers, seconds) in results.items()
    ]
    header = ["library", "seconds to fit, and predict 10,000 rows", "accuracy"]
    print_table(f"kNN on Fashion-MNIST, {ALL_THREADS} threads", header, table)


def auto(rows=1_000_000, new_rows=10_000):
    """The first call also indexes the training rows."""
    X, y = make_classification(rows + new_rows, 20, n_informative=10, random_state=0)
    model = AutoClassifier().fit(X[:rows], y[:rows])
    accuracy, first = timed(lambda: model.score(X[rows:], y[rows:]))
    later = best_time(lambda: model.predict(X[rows:]), warm=True)
    header = ["first call, s", "later calls, s", "accuracy"]
    title = f"Auto predicting {new_rows:,} rows against {rows:,} x 20, {ALL_THREADS} threads"
    print_table(title, header, [[f"{first:.2f}", f"{later:.2f}", f"{accuracy:.4f}"]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if FASHION.is_dir():
        images()
    else:
        print("Fashion-MNIST is not installed, so it is skipped.", file=sys.stderr)
    auto()
