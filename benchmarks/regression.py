"""The regressors beside default CatBoost and LightGBM on the tables of numeric/. Prints Markdown.

Each table is split 70:30. An RMSE is given as a multiple of CatBoost's in reference/, so a run
without CatBoost has the same ratios. Every model gets one thread. The last table races KNNRegressor
against a scikit-learn pipeline that measures the same distance, with the same threads.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import THREAD_COUNTS, best_time, isolated, milliseconds, print_table, processor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

import nearbayes

K = 5
MIN_AGREEMENT = 0.99  # among the rows that have no tie for last place
RACE_SECONDS = 0.2


def catboost(X):
    from catboost import CatBoostRegressor

    categories = list(X.select_dtypes("category"))
    return CatBoostRegressor(
        cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False
    )


def lightgbm(X):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_jobs=1, verbose=-1)


MODELS = {
    "auto": lambda X: nearbayes.AutoRegressor(n_jobs=1),
    "scorecard": lambda X: nearbayes.ScorecardRegressor(n_jobs=1),
    "kNN": lambda X: nearbayes.KNNRegressor("auto", n_jobs=1),
    "CatBoost": catboost,
    "LightGBM": lightgbm,
}


def reference_errors(folder):
    """Default CatBoost's RMSE, by table."""
    results = pd.read_csv(folder / "reference" / "numeric_baselines.csv")
    return results[results["model"] == "catboost"].set_index("table")["rmse"]


def split(folder, table):
    """The training rows, the test rows, and the target of each."""
    rows = pd.read_csv(
        folder / "numeric" / f"{table}.csv.gz", keep_default_na=False, na_values=[""]
    )
    X = rows.iloc[:, :-1]
    categories = list(X.select_dtypes(exclude="number"))
    X = X.fillna(dict.fromkeys(categories, "(blank)"))  # CatBoost takes no blank category.
    X = X.astype(dict.fromkeys(categories, "category"))
    return train_test_split(X, rows.iloc[:, -1].to_numpy(float), test_size=0.3, random_state=0)


def measure(name, folder, tables):
    """For each table, the RMSE and the CPU seconds to fit."""
    warnings.simplefilter("ignore")
    nearbayes.compile_kernels()
    results = []
    for table in tables:
        X, new, y, truth = split(folder, table)
        model = MODELS[name](X)
        started = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - started
        results.append([root_mean_squared_error(truth, model.predict(new)), seconds])
    return pd.DataFrame(results, tables, ["rmse", "seconds"])


def print_accuracy(results, reference):
    ratios = pd.DataFrame({name: result["rmse"] / reference for name, result in results.items()})
    summary = {"**geometric mean**": np.exp(np.log(ratios).mean()), "**largest**": ratios.max()}
    lines = [*ratios.loc[reference.index].iterrows(), *summary.items()]
    rows = [[table, *(f"{value:.3f}" for value in row)] for table, row in lines]
    print_table("RMSE over default CatBoost's", ["table", *results], rows)

    seconds = pd.DataFrame({name: result["seconds"] for name, result in results.items()})
    seconds.loc["**total**"] = seconds.sum()
    rows = [[table, *(f"{value:.2f}" for value in row)] for table, row in seconds.iterrows()]
    print_table("CPU seconds to fit", ["table", *results], rows)


def peer_pipeline(threads):
    """Two levels differ in two indicators, which are weighted so that they add 1 between them."""
    categories = make_column_selector(dtype_include="category")
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((one_hot, categories), remainder=MinMaxScaler())
    encoder.set_params(transformer_weights={"onehotencoder": 0.5**0.5})
    return make_pipeline(encoder, KNeighborsRegressor(K, n_jobs=threads))


def check_agreement(table, X, new, y):
    """The pipeline breaks a tie for last place by row order, where KNNRegressor shares it."""
    peer = peer_pipeline(1).fit(X, y)
    distances, _ = peer[-1].kneighbors(peer[0].transform(new), K + 1)
    is_untied = distances[:, K] - distances[:, K - 1] > 1e-6
    predicted = nearbayes.KNNRegressor(K).fit(X, y).predict(new)
    agreement = np.isclose(predicted, peer.predict(new))[is_untied].mean()
    if agreement < MIN_AGREEMENT:
        raise SystemExit(f"On {table}, only {agreement:.1%} of the predictions agree.")


def race(folder, tables, threads):
    """For each table, the seconds to fit and predict: ours, and then the pipeline's."""
    warnings.simplefilter("ignore")
    nearbayes.compile_kernels()

    def seconds(model, X, new, y):
        return best_time(lambda: model.fit(X, y).predict(new), RACE_SECONDS)

    times = []
    for table in tables:
        X, new, y, _ = split(folder, table)
        # The pipeline has no distance for a blank.
        medians = X.select_dtypes("number").median()
        X = X.fillna(medians)
        new = new.fillna(medians)
        check_agreement(table, X, new, y)
        models = nearbayes.KNNRegressor(K, n_jobs=threads), peer_pipeline(threads)
        times.append([seconds(model, X, new, y) for model in models])
    return pd.DataFrame(times, tables, ["ours", "peer"])


def print_race(times, threads):
    times.loc["**total**"] = times.sum()
    rows = [
        [table, milliseconds(ours), milliseconds(peer), f"{peer / ours:.1f}"]
        for table, (ours, peer) in times.iterrows()
    ]
    header = ["table", "KNNRegressor", "scikit-learn", "times as fast"]
    print_table(f"Milliseconds to fit and predict with k={K}, threads: {threads}", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds numeric/ and reference/")
    parser.add_argument("--only", choices=["accuracy", "race"], help="default: both parts")
    parser.add_argument("--model", choices=MODELS, action="append", help="default: every model")
    parser.add_argument("--tables", nargs="+", metavar="TABLE", help="default: every table")
    given = parser.parse_args()
    reference = reference_errors(given.data)
    tables = given.tables or list(reference.index)
    if not set(tables) <= set(reference.index):
        parser.error(f"--tables takes any of: {', '.join(reference.index)}")
    print(processor()[0])
    if given.only != "race":
        names = given.model or MODELS
        results = {name: isolated(1, measure, name, given.data, tables) for name in names}
        print_accuracy(results, reference[tables])
    if given.only != "accuracy":
        for threads in THREAD_COUNTS:
            print_race(isolated(threads, race, given.data, tables, threads), threads)


if __name__ == "__main__":
    main()
