"""AutoClassifier beside untuned scikit-learn baselines, on the same folds. Prints Markdown."""

import time
import warnings

import numpy as np
import pandas as pd
from harness import ALL_THREADS, data_folder, print_table, processor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from nearbayes import AutoClassifier


def as_numbers():
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        (one_hot, make_column_selector(dtype_include="category")),
    )


MODELS = {
    "auto": AutoClassifier,
    "boosting": lambda: HistGradientBoostingClassifier(random_state=0),
    "kNN": lambda: make_pipeline(as_numbers(), MinMaxScaler(), KNeighborsClassifier()),
    "Gaussian": lambda: make_pipeline(as_numbers(), GaussianNB()),
}
# Each measure's format, how tables are combined, and which value is best.
MEASURES = {
    "Accuracy": (".4f", np.mean, max),
    "Log loss": (".3f", np.mean, min),
    "Calibration error": (".3f", np.mean, min),
    "Seconds to fit and predict": (".2f", np.sum, min),
}


def read(path):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    X = table.iloc[:, :-1]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X, np.unique(table.iloc[:, -1], return_inverse=True)[1]


def calibration_error(confidence, right):
    """The gap between confidence and accuracy, averaged over ten equal bands of confidence."""
    bands = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bands, confidence - right)).sum() / len(right)


def cross_validate(make, X, y):
    """One value for each of MEASURES."""
    probabilities = np.zeros((len(y), y.max() + 1))
    started = time.perf_counter()
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        probabilities[test] = make().fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
    seconds = time.perf_counter() - started
    right = probabilities.argmax(axis=1) == y
    floored = np.maximum(probabilities, 0.001)  # Or one confident mistake would cost infinity.
    log_loss = -np.log(floored[np.arange(len(y)), y] / floored.sum(axis=1)).mean()
    return right.mean(), log_loss, calibration_error(probabilities.max(axis=1), right), seconds


def compare(tables):
    results = np.array(
        [[cross_validate(make, X, y) for make in MODELS.values()] for X, y in tables.values()]
    )
    for at, (title, (form, combine, best)) in enumerate(MEASURES.items()):
        rows = dict(zip(tables, results[:, :, at], strict=True))
        rows["mean" if combine is np.mean else "total"] = combine(results[:, :, at], axis=0)
        lines = [
            [name, *(f"**{v:{form}}**" if v == best(values) else f"{v:{form}}" for v in values)]
            for name, values in rows.items()
        ]
        print_table(title, ["table", *MODELS], lines)


def large_table(rows=1_000_000, new_rows=10_000):
    X, y = make_classification(rows + new_rows, 20, n_informative=10, random_state=0)
    lines = []
    for name in ("auto", "boosting"):
        started = time.perf_counter()
        model = MODELS[name]().fit(X[:rows], y[:rows])
        fitted = time.perf_counter()
        accuracy = model.score(X[rows:], y[rows:])
        seconds = fitted - started, time.perf_counter() - fitted
        lines.append([name, *(f"{value:.2f}" for value in seconds), f"{accuracy:.4f}"])
    header = ["model", "seconds to fit", f"seconds to predict {new_rows:,} rows", "accuracy"]
    print_table(f"A synthetic table of {rows:,} x 20", header, lines)


def main():
    folder = data_folder(__doc__)
    warnings.simplefilter("ignore")
    print(f"{processor()[0]}, {ALL_THREADS} threads. Every model has its default settings.")
    X, y = make_classification(5000, random_state=0)
    for make in MODELS.values():  # Load libraries and compile kernels before timing.
        make().fit(pd.DataFrame(X), y).predict(pd.DataFrame(X))
    if folder:
        compare({path.stem: read(path) for path in sorted(folder.glob("tables/*.csv"))})
    large_table()


if __name__ == "__main__":
    main()
