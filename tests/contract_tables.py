"""The tables on which every kind of model is held to the same promises."""

import numpy as np
import pandas as pd


def random_table(random, n_rows):
    """Mixed columns with blanks. Coarse values make ties, and stay exact in other units."""
    labels = random.permutation(np.arange(n_rows) % 3)
    frame = pd.DataFrame(
        {
            "coarse": random.integers(3, size=n_rows) + labels * 1.0,
            "colour": np.array(["red", "green", "blue", "灰"])[
                random.integers(2, size=n_rows) + labels
            ],
            "fine": np.round(random.normal(labels, 1.5) * 64) / 64,
            "skewed": np.round(random.lognormal(labels / 2) * 4),
            "ripe": random.choice(["yes", "no"], n_rows),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.08), np.array(["x", "y", "z"])[labels]


def joint_table(random, n_rows):
    """With two columns that matter only together, and a category with many rare levels."""
    frame, labels = random_table(random, n_rows)
    frame["left"] = np.round(random.normal(size=n_rows) * 64) / 64
    frame["right"] = np.sign(frame.left) * (labels == "x") + random.integers(-4, 5, n_rows) / 8
    frame["shop"] = [f"shop {code}" for code in random.geometric(0.05, n_rows)]
    return frame, labels


def text_table(random, n_rows):
    """With a note in English and Chinese, in which a few words lean towards each class."""
    frame, labels = random_table(random, n_rows)
    words = ["ripe", "sweet", "sour", "firm", "soft", "bruised", "late", "fresh"]
    words += ["the", "was", "very", "and", "新鲜", "太酸", "好吃", "很软"]
    leanings = {"x": words[0::5], "y": words[1::5], "z": words[2::5]}
    notes = [" ".join(random.choice(words + leanings[label], 9)) for label in labels]
    frame["note"] = pd.Series(notes).mask(random.random(n_rows) < 0.05)
    return frame, labels


def amounts(random, labels):
    """A skewed numeric target that follows the labels, and has ties."""
    ranks = np.unique(labels, return_inverse=True)[1]
    return np.round(random.lognormal(ranks, 0.5) * 16) / 4
