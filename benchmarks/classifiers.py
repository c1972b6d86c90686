"""The classifiers against scikit-learn, from a table to an answer. Prints Markdown."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import THREAD_COUNTS, best_time, isolated, milliseconds, print_table
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

import nearbayes
from nearbayes import KNNClassifier, NaiveBayesClassifier, kernels
from nearbayes.models.knn.selection import CANDIDATES

SCRIPT = """
import pickle, sys
import pandas as pd
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
rows = pd.read_csv(sys.argv[2])
rows.assign(prediction=model.predict(rows)).to_csv(sys.stdout, index=False)
"""


def read(data, name):
    if name != "digits":
        frame = pd.read_csv(data / "tables" / f"{name}.csv")
        return frame.iloc[:, :-1], frame.iloc[:, -1]
    with zipfile.ZipFile(data / "book" / "digits.zip") as archive:
        files = [file for file in archive.namelist() if file.endswith(".txt")]
        pixels = [list(b"".join(archive.read(file).split())) for file in files]
    frame = pd.DataFrame(np.array(pixels) - ord("0")).add_prefix("p")
    return frame, pd.Series([int(Path(file).name[0]) for file in files])


def pipeline(X, threads):
    """Scaled numbers and dense one-hot categories. Sparse ones are slower."""
    knn = KNeighborsClassifier(n_jobs=threads)
    words = list(X.select_dtypes(exclude="number"))
    if not words:
        return make_pipeline(MinMaxScaler(), knn)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((one_hot, words), remainder=MinMaxScaler()), knn)


def race(ours, theirs, agree):
    """Both best times, once the answers have been seen to agree."""
    assert agree(ours(), theirs())
    return best_time(ours, warm=True), best_time(theirs, warm=True)


def mostly_equal(ours, theirs):
    # Ties and the cost of a category differ by design.
    return np.mean(ours == theirs) > 0.93


def from_frame(threads, data, name):
    X, y = read(data, name)
    train, test, labels, _ = train_test_split(X, y, test_size=0.2, random_state=0)
    return {
        f"kNN fit and predict, {name}": race(
            lambda: KNNClassifier(n_jobs=threads).fit(train, labels).predict(test),
            lambda: pipeline(X, threads).fit(train, labels).predict(test),
            mostly_equal,
        )
    }


def choosing_k(threads, data):
    X, y = read(data, "letter")
    grid = {"n_neighbors": list(CANDIDATES)}
    started = time.perf_counter()
    search = GridSearchCV(KNeighborsClassifier(n_jobs=threads), grid)
    search.fit(MinMaxScaler().fit_transform(X), y)
    theirs = time.perf_counter() - started
    ours = KNNClassifier("auto", n_jobs=threads)
    # Under the same folds, our k must score as well as the peer's. Each breaks ties its own way.
    chosen = KNNClassifier(ours.fit(X, y).n_neighbors_, n_jobs=threads)
    assert cross_val_score(chosen, X, y).mean() > search.best_score_ - 0.002
    return {"Choosing among 25 values of k, letter": (best_time(lambda: ours.fit(X, y)), theirs)}


def one_row(threads):
    random = np.random.default_rng(0)
    X = random.random((900, 3))
    y = random.integers(0, 3, 900)
    row = random.random((1, 3))
    with tempfile.TemporaryDirectory() as folder:
        KNNClassifier(3, scale=None, n_jobs=threads).fit(X, y).save(f"{folder}/model")
        ours = nearbayes.load(f"{folder}/model")
    theirs = KNeighborsClassifier(3).fit(X, y)
    assert np.allclose(ours.predict_proba(X), theirs.predict_proba(X))
    times = best_time(lambda: ours.predict(row)), best_time(lambda: theirs.predict(row))
    return {"kNN, one row against 900 x 3": times}


def naive_bayes(threads, family):
    random = np.random.default_rng(0)
    y = random.integers(0, 10, 1_000_000)
    if family == "Gaussian":
        X = random.standard_normal((len(y), 32)) + y[:, None] / 10
        ours = NaiveBayesClassifier(ddof=0, n_jobs=threads)
        theirs = GaussianNB(var_smoothing=0)
    else:
        X = random.integers(0, 20, (len(y), 32))
        ours = NaiveBayesClassifier(categorical="all", n_jobs=threads)
        theirs = CategoricalNB()
    fits = best_time(lambda: ours.fit(X, y)), best_time(lambda: theirs.fit(X, y))
    return {
        f"{family} naive Bayes fit, 1,000,000 x 32": fits,
        f"{family} naive Bayes probabilities": race(
            lambda: ours.predict_proba(X), lambda: theirs.predict_proba(X), np.allclose
        ),
    }


def training_table(rows, columns):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((rows, columns)).round(4)).add_prefix("x")
    return X, np.where(X.iloc[:, 0] + X.iloc[:, 1] > 1, "yes", "no")


def run(*command, **environment):
    # Without bytecode, which some installers leave out, start-up would be mostly compiling it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    return subprocess.run(
        [sys.executable, *command], check=True, capture_output=True, env=environment
    )


def whole_process(threads):
    X, y = training_table(2000, 3)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        X[1000:].to_csv("new.csv", index=False)
        X[:1000].assign(label=y[:1000]).to_csv("train.csv", index=False)
        pd.to_pickle(pipeline(X, threads).fit(X[:1000], y[:1000]), "theirs")
        times = {}
        for model in ("knn", "auto"):
            run("-m", "nearbayes", "fit", "train.csv", "-o", "ours", "--model", model)
            times[f"`nearbayes predict`, 1,000 rows, whole process, {model}"] = race(
                lambda: run("-m", "nearbayes", "predict", "ours", "new.csv").stdout,
                lambda: run("-c", SCRIPT, "theirs", "new.csv").stdout,
                lambda *outputs: mostly_equal(
                    *(np.array([line.split(b",")[3] for line in out.split()]) for out in outputs)
                ),
            )
    return times


def first_run():
    """What an empty cache adds to a command."""
    X, y = training_table(30_000, 16)
    table = []
    for model in ("bayes", "knn", "auto"):
        with tempfile.TemporaryDirectory() as folder:
            X.assign(label=y).to_csv(f"{folder}/rows.csv", index=False)
            command = "-m", "nearbayes", "evaluate", f"{folder}/rows.csv", "--holdout", "0.2"
            times = []
            for _ in range(2):
                started = time.perf_counter()
                run(*command, "--model", model, NUMBA_CACHE_DIR=folder)
                times.append(time.perf_counter() - started)
                # This waits for the compiler that the first run left in the background.
                run("-m", "nearbayes", "compile", NUMBA_CACHE_DIR=folder)
        table.append([model, f"{times[0]:.1f}", f"{times[1]:.1f}"])
    header = ["model", "first run, s", "once compiled, s"]
    print_table("`evaluate --holdout 0.2` on 30,000 x 16", header, table)


def measure(threads, data, only):
    warnings.simplefilter("ignore")
    kernels.LOADING_SECONDS = 0  # Warm, as after the first second of any real use.
    bayes_times = naive_bayes(threads, "Gaussian") | naive_bayes(threads, "Categorical")
    if only == "bayes":
        return bayes_times
    times = one_row(threads) | bayes_times
    if data and data.is_dir():
        for name in ("adult", "letter", "digits"):
            times |= from_frame(threads, data, name)
        times |= choosing_k(threads, data)
    return times | whole_process(threads)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds tables/ and book/")
    parser.add_argument("--only", choices=["bayes"], help="naive Bayes in memory")
    given = parser.parse_args()
    data = given.data
    if not given.only and not (data and data.is_dir()):
        print("No data folder, so the real tables are skipped.", file=sys.stderr)
    results = [isolated(threads, measure, threads, data, given.only) for threads in THREAD_COUNTS]
    table = [
        [job]
        + [
            f"**{b / a:.1f}** ({milliseconds(a)} / {milliseconds(b)})"
            for a, b in (r[job] for r in results)
        ]
        for job in results[0]
    ]
    header = ["job", *(f"threads: {threads}" for threads in THREAD_COUNTS)]
    print_table("Speed-up over scikit-learn (nearbayes ms / scikit-learn ms)", header, table)
    if not given.only:
        first_run()
