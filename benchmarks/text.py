"""Text: accuracy and time beside scikit-learn's MultinomialNB and a strong linear SVM.

Prints Markdown. Every model gets one thread, and is timed from strings to test answers.
"""

import time
import warnings

import numpy as np
import pandas as pd
from harness import best_time, data_folder, isolated, print_table, processor
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.svm import LinearSVC

import nearbayes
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


def main():
    if not (folder := data_folder(__doc__)) or not (folder / "text").is_dir():
        print("Skipped: there is no text/ in the data folder.")
        return
    print(*processor())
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


if __name__ == "__main__":
    main()
