"""Models of a small table of loans, and new rows with blanks, unseen categories and ties."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from export_tables import with_hard_rows

from nearbayes import NaiveBayesClassifier, ScorecardClassifier, ScorecardRegressor

HOMES = ["rent", "it's; mine", "(any other)", "合租", 'a "flat"']
SMALL = {"max_order": 1, "max_bins": 5}
POINTS = (500, 20, 30)
# Each is the estimator, and the number of classes or 0 for a number.
CASES = {
    "small": (ScorecardClassifier(points=POINTS, **SMALL), 2),
    "interactions": (ScorecardClassifier(max_bins=4, accuracy=0.85), 2),
    "large": (ScorecardClassifier(points=POINTS, positive="c0"), 2),
    "three classes": (ScorecardClassifier(**SMALL), 3),
    "small amounts": (ScorecardRegressor(**SMALL), 0),
    "large amounts": (ScorecardRegressor(coverage=0.8, max_order=2), 0),
    "bayes": (NaiveBayesClassifier(points=POINTS, positive="c1", accuracy=0.6), 3),
    "bayes bins": (NaiveBayesClassifier(family="bins", n_bins=4, alpha=0), 3),
}


def loans(seed, n_rows, n_classes):
    """`twin` is a copy of `home`, so naive Bayes ties the two."""
    random = np.random.default_rng(seed)
    income, debt, days, noise = random.normal(size=(4, n_rows))
    home = random.integers(len(HOMES), size=n_rows)
    is_blank = random.random(n_rows) < 0.1
    risk = 2 * income * debt - income + days + (home % 2) + is_blank + noise * (0.2 + home / 4)
    frame = pl.DataFrame(
        {
            "收入 (¥)": np.where(is_blank, np.nan, (40 + 9 * income).round(1)),
            "twin": np.array(HOMES)[home],
            "debt": debt / 1000,
            "opened": (19000 + 300 * days).astype(int).astype("M8[D]"),
            "home": np.array(HOMES)[home],
        },
        nan_to_null=True,
    )
    if not n_classes:
        return frame, 1000 * risk.clip(0)
    codes = np.searchsorted(np.linspace(1, 2, n_classes - 1), risk)
    return frame, np.array(["c0", "c1", "c2"])[codes]


@cache
def loan_example(name):
    model, n_classes = CASES[name]
    X, y = loans(0, 500, n_classes)
    # Duplicate columns multiply the tables of interactions.
    has_interactions = getattr(model, "max_order", 1) > 1
    model.set_params(n_jobs=1).fit(X.drop("twin") if has_interactions else X, y)
    if has_interactions:
        keep_few_interactions(model)
    return with_hard_rows(model, loans(1, 40, n_classes)[0].select(model.feature_names_in_))


def keep_few_interactions(estimator):
    """Any sum of tables is a scorecard, and a short one is quick to export."""
    fitted = estimator._fitted()
    interactions = fitted.model.card.interactions
    card = replace(fitted.model.card, interactions=interactions[:: len(interactions) // 6 + 1])
    estimator._fitted_model = replace(fitted, model=replace(fitted.model, card=card))
