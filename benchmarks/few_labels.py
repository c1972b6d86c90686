"""Few labelled texts: the accuracy of auto on words, on a sentence encoder's vectors, and on both.

Prints Markdown. It downloads the two encoders below, and encodes 3,000 texts of each set once.
"""

import warnings

import numpy as np
import pandas as pd
from harness import data_folder, print_table

from nearbayes import AutoClassifier
from nearbayes.text.columns import TextColumn
from nearbayes.text.sentence_encoder import SentenceEncoder

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODERS = {
    **dict.fromkeys(["trec", "banking77", "rotten", "airline", "sms"], ENGLISH),
    **dict.fromkeys(["zh_news", "zh_waimai"], MULTILINGUAL),
}
N_TESTED = 1000
N_POOL = 2000  # that the training texts are drawn from
DRAWS = {100: 5, 300: 5, 2000: 1}  # by the number of labels; no two draws share a row


def read(folder, name):
    """A random sample of the set, with the vectors that a model with the encoder would make."""
    table = pd.read_csv(folder / "text" / f"{name}.csv.gz", keep_default_na=False)
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[: N_TESTED + N_POOL]]
    column = TextColumn.of(np.arange(len(table)), table["text"].tolist(), "text")
    vectors = column.encoded(SentenceEncoder.named(ENCODERS[name]), threads=1).vectors
    return table.assign(vector=list(vectors.to_array()))


def accuracies(name, training, test):
    """On words, on vectors and on both."""
    models = [
        ("text", AutoClassifier(text="text", n_jobs=1)),
        ("vector", AutoClassifier(n_jobs=1)),
        ("text", AutoClassifier(text="text", encoder=ENCODERS[name], n_jobs=1)),
    ]
    return [
        model.fit(training[[column]], training["label"]).score(test[[column]], test["label"])
        for column, model in models
    ]


def mean_accuracies(name, table, n_labels):
    starts = N_TESTED + n_labels * np.arange(DRAWS[n_labels])
    draws = [table[start : start + n_labels] for start in starts]
    return np.mean([accuracies(name, draw, table[:N_TESTED]) for draw in draws], axis=0)


def main():
    if not (folder := data_folder(__doc__)) or not (folder / "text").is_dir():
        print("Skipped: there is no text/ in the data folder.")
        return
    warnings.simplefilter("ignore")
    tables = {name: read(folder, name) for name in ENCODERS}
    for n_labels in DRAWS:
        by_set = {name: mean_accuracies(name, table, n_labels) for name, table in tables.items()}
        by_set["mean"] = np.mean(list(by_set.values()), axis=0)
        rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in by_set.items()]
        print_table(f"Accuracy with {n_labels:,} labels", ["set", "words", "vectors", "both"], rows)


if __name__ == "__main__":
    main()
