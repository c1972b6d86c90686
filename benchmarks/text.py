"""Text: accuracy and time beside scikit-learn's MultinomialNB, linear SVM and cosine kNN.

Prints Markdown. Every model is timed from strings to test answers, and gets one thread except in
the table of kNN.
"""

import argparse
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import THREAD_COUNTS, best_time, isolated, milliseconds, print_table, processor
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.svm import LinearSVC

import nearbayes
from nearbayes.text.columns import TextColumn
from nearbayes.text.tokenizer import count_tokens, is_word

SETS = ("trec", "banking77", "rotten", "imdb", "zh_waimai", "zh_news", "tweets")
OURS = {
    "auto": lambda: nearbayes.AutoClassifier(n_jobs=1),
    "scorecard": lambda: nearbayes.ScorecardClassifier(n_jobs=1),
    "bayes": lambda: nearbayes.NaiveBayesClassifier(text="text", n_jobs=1),
    "knn": lambda: nearbayes.KNNClassifier("auto", text="text", n_jobs=1),
}
PAIRS = {"ngram_range": (1, 2)}
CHARACTER_PAIRS = {"analyzer": "char", "ngram_range": (1, 2)}
K = 10
N_QUERIES = 1000
MAX_KNN_ROWS = 10_000


def read(folder, name):
    table = pd.read_csv(folder / "text" / f"{name}.csv.gz", keep_default_na=False)
    return table.drop(columns="label"), table["label"].to_numpy()


def svm(name, X):
    """It gets any other columns too: categories one-hot, and numbers in ranks."""
    grams = [PAIRS, {"analyzer": "char_wb", "ngram_range": (2, 5)}]
    steps = [
        (f"text{at}", TfidfVectorizer(sublinear_tf=True, **own), "text")
        for at, own in enumerate([CHARACTER_PAIRS] if name.startswith("zh") else grams)
    ]
    others = X.drop(columns="text")
    few = [column for column in others if others[column].nunique() <= 30]
    steps.append(("levels", OneHotEncoder(handle_unknown="ignore"), few))
    steps.append(("numbers", QuantileTransformer(random_state=0), list(others.drop(columns=few))))
    return make_pipeline(ColumnTransformer(steps), LinearSVC(random_state=0))


def multinomial(name):
    words = CountVectorizer(**CHARACTER_PAIRS if name.startswith("zh") else {})
    return make_pipeline(ColumnTransformer([("text", words, "text")]), MultinomialNB())


def tested(folder):
    """By set and model, the accuracy and the seconds."""
    warnings.simplefilter("ignore")
    nearbayes.compile_kernels()
    found = {}
    for name in SETS:
        X, y = read(folder, name)
        X, new, y, truth = train_test_split(X, y, test_size=0.3, random_state=0, stratify=y)
        models = {kind: make() for kind, make in OURS.items()}
        found[name] = {}
        for kind, model in (
            models | {"SVM": svm(name, X), "MultinomialNB": multinomial(name)}
        ).items():
            started = time.perf_counter()
            answers = model.fit(X, y).predict(new)
            found[name][kind] = np.mean(answers == truth), time.perf_counter() - started
    return found


def check_counts(texts):
    """On plain letters, both cut the same words."""
    plain = [
        " ".join(word for word in text.split() if word.isascii() and word.isalnum())
        for text in texts
    ]
    if any(plain):
        peer = CountVectorizer(token_pattern=r"\w+")
        totals = peer.fit_transform(plain).sum(axis=0).A1
        ours = count_tokens(plain)
        counts = np.bincount(ours.ids, ours.counts)[is_word(ours.keys)]
        expected = dict(zip(peer.get_feature_names_out(), totals, strict=True))
        assert dict(zip(ours.words.split(), counts, strict=True)) == expected


def tokenising(folder):
    nearbayes.compile_kernels()
    rows = []
    for name in SETS:
        texts = read(folder, name)[0]["text"].tolist()
        check_counts(texts)
        peer = CountVectorizer(**CHARACTER_PAIRS if name.startswith("zh") else PAIRS)
        ours, theirs = (
            best_time(lambda f=f, t=texts: f(t), 0.5) for f in (count_tokens, peer.fit_transform)
        )
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        rows.append(
            [name, f"{theirs / ours:.1f}", f"{megabytes / ours:.0f} / {megabytes / theirs:.1f}"]
        )
    return rows


def check_knn(model, X, y, new):
    """Given our tokens and our rounded IDF, scikit-learn finds the same distances and votes."""
    texts = [*X["text"], *new["text"]]
    present = TextColumn.of(np.arange(len(texts)), texts, "text").tokens.binary().matrix
    training = present[: len(X)]
    n_filled = np.count_nonzero(training.sum(axis=1))
    idf = 1 + np.log((1 + n_filled) / (1 + training.sum(axis=0)))
    vectors = present.multiply(np.rint(16 * idf)).tocsr()
    peer = KNeighborsClassifier(K, metric="cosine").fit(vectors[: len(X)], y)
    queries = vectors[len(X) :]
    is_filled = queries.sum(axis=1) > 0  # We skip a blank query's column.
    expected = peer.kneighbors(queries, K + 1)[0]
    distances = model.kneighbors(new)[0]
    np.testing.assert_allclose(distances[is_filled], expected[is_filled, :K], atol=1e-12)
    is_untied = expected[:, K] - expected[:, K - 1] > 1e-8
    votes = model.predict_proba(new)[is_untied]
    np.testing.assert_allclose(votes, peer.predict_proba(queries)[is_untied], atol=1e-12)


def peer_knn(options, texts, y, new, threads):
    """Its answers, and its seconds to fit and to predict with the quickest of several settings."""
    model = make_pipeline(
        TfidfVectorizer(binary=True, dtype=np.float32, **options),
        KNeighborsClassifier(K, metric="cosine"),
    )
    fitting = best_time(partial(model.fit, texts, y), warm=True)
    predicting = []
    for n_jobs, megabytes in product({1, threads}, (4, 1024)):
        model[-1].n_jobs = n_jobs
        with config_context(working_memory=megabytes):
            predicting.append(best_time(partial(model.predict, new), 0.4, warm=True))
    return model.predict(new), fitting, min(predicting)


def knn_rows(folder, name, threads):
    """Beside the peer on words and pairs, which is nearest to our tokens, and on words alone."""
    X, y = read(folder, name)
    X, new, y, truth = train_test_split(X[["text"]], y, test_size=N_QUERIES, random_state=0)
    X = X[:MAX_KNN_ROWS]
    y = y[:MAX_KNN_ROWS]
    model = nearbayes.KNNClassifier(K, metric="cosine", text="text", n_jobs=threads)
    check_knn(model.fit(X, y), X, y, new)
    # The first prediction builds the index, which counts as fitting.
    fitting = best_time(lambda: model.fit(X, y).predict(new[:1]), 0.5)
    predicting = best_time(partial(model.predict, new), 0.5)
    accuracy = np.mean(model.predict(new) == truth)

    unit = {"analyzer": "char"} if name.startswith("zh") else {}
    for tokens, options in (("words and pairs", unit | PAIRS), ("words", unit)):
        answers, peer_fitting, peer_predicting = peer_knn(
            options, X["text"], y, new["text"], threads
        )
        yield [
            f"{name} ({len(X):,})",
            tokens,
            f"{peer_predicting / predicting:.1f}",
            f"{(peer_fitting + peer_predicting) / (fitting + predicting):.1f}",
            f"{milliseconds(fitting)} / {milliseconds(peer_fitting)}",
            f"{milliseconds(predicting)} / {milliseconds(peer_predicting)}",
            f"{accuracy:.3f} / {np.mean(answers == truth):.3f}",
        ]


def searching(folder, threads):
    warnings.simplefilter("ignore")
    nearbayes.compile_kernels()
    return [row for name in SETS for row in knn_rows(folder, name, threads)]


def print_knn(folder):
    header = [
        "set (training rows)",
        "peer's tokens",
        "speed-up of predict",
        "of fit and predict",
        "ms to fit, ours / peer's",
        "ms to predict",
        "accuracy",
    ]
    for threads in THREAD_COUNTS:
        title = f"kNN for {N_QUERIES:,} texts, beside cosine kNN on TF-IDF (threads: {threads})"
        print_table(title, header, isolated(threads, searching, folder, threads))


def print_models(folder):
    found = isolated(1, tested, folder)
    kinds = list(found[SETS[0]])
    figures = np.array([list(own.values()) for own in found.values()])
    accuracy = figures[..., 0]
    seconds = figures[..., 1]
    rows = zip([*SETS, "mean"], [*accuracy, accuracy.mean(axis=0)], strict=True)
    print_table("Accuracy", ["set", *kinds], [[n, *(f"{a:.4f}" for a in own)] for n, own in rows])
    ours = kinds.index("scorecard")
    peer = kinds.index("SVM")
    rows = [
        [name, *(f"{s:.2f}" for s in own), f"{own[peer] / own[ours]:.1f}"]
        for name, own in zip([*SETS, "total"], [*seconds, seconds.sum(axis=0)], strict=True)
    ]
    print_table("Seconds", ["set", *kinds, "scorecard's speed-up over the SVM"], rows)
    header = ["set", "speed-up", "MB a second"]
    print_table(
        "Tokenising and counting, beside CountVectorizer", header, isolated(1, tokenising, folder)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds text/")
    parser.add_argument("--knn", action="store_true", help="only the table of kNN")
    arguments = parser.parse_args()
    folder = arguments.data
    if not folder or not (folder / "text").is_dir():
        print("Skipped: there is no text/ in the data folder.")
        return
    print(*processor())
    if not arguments.knn:
        print_models(folder)
    print_knn(folder)


if __name__ == "__main__":
    main()
