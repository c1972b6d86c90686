"""How often flags are raised on held-out rows, what they catch, and how much they tell."""

import logging
import warnings

import numpy as np
import polars as pl
from four_models import MODELS, arguments
from harness import print_table
from sklearn.model_selection import StratifiedKFold

from nearbayes import read_table

UNFAMILIAR = "out_of_range|far_from_training"
HEADLINE = "`out_of_range` or `far_from_training`"
OTHERS = ("unseen_category", "mostly_blank", "close_call", "models_disagree")
MAX_ROWS = 2_000
ALTERED_ROWS = 200  # in each fold


def in_wrong_unit(numbers, factor):
    """The rows that have a number other than 0, each with one such number multiplied."""
    values = numbers.to_numpy().copy()
    usable = np.nan_to_num(values) != 0
    chosen = (np.random.default_rng(0).random(values.shape) * usable).argmax(axis=1)
    values[np.arange(len(values)), chosen] *= factor
    return pl.DataFrame(values, numbers.columns, orient="row"), usable.any(axis=1)


def contradiction(numbers):
    """Values at the 5th and 95th percentiles that defy the strongest correlation, if above 0.8."""
    with np.errstate(invalid="ignore"):
        correlations = np.triu(np.nan_to_num(numbers.drop_nulls().corr().to_numpy()), 1)
    first, second = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
    if abs(correlations[first, second]) <= 0.8:
        return None
    shares = {first: 0.05, second: 0.95 if correlations[first, second] > 0 else 0.05}
    return {numbers.columns[at]: numbers[:, int(at)].quantile(q) for at, q in shares.items()}


def outcomes(model, X, y, train, test):
    """For one fold, each measure's name and its yes or no for the rows it applies to."""
    found = model.fit(X[train], y[train]).assess(X[test])
    flags = found["flags"]
    wrong = found["prediction"] != y[test]
    yield HEADLINE, flags.str.contains(UNFAMILIAR)
    for name in OTHERS:
        yield f"`{name}`", flags.str.contains(name)
    yield "any flag", flags != ""
    yield "error rate, flagged rows", wrong.filter(flags != "")
    yield "error rate, unflagged rows", wrong.filter(flags == "")

    def caught(rows):
        return model.assess(rows)["flags"].str.contains(UNFAMILIAR)

    rows = X[np.random.default_rng(0).permutation(test)[:ALTERED_ROWS]]
    numbers = rows.select(pl.col(pl.Float64))
    for name, factor in ("times", 1000), ("divided by", 0.001):
        if numbers.width:
            altered, usable = in_wrong_unit(numbers, factor)
            yield (
                f"caught: a number {name} 1,000",
                caught(rows.with_columns(altered).filter(usable)),
            )
    if numbers.width > 1 and (cells := contradiction(X[train].select(numbers.columns))):
        yield "caught: an impossible combination", caught(rows.with_columns(**cells))


def measured(path, model, splits):
    table = read_table(path)
    table = table.sample(min(len(table), MAX_ROWS), seed=0)
    X = table[:, :-1]
    y = table[:, -1]
    answers = {}
    for train, test in StratifiedKFold(splits, shuffle=True, random_state=0).split(X, y):
        for name, yes in outcomes(model, X, y, train, test):
            answers.setdefault(name, []).extend(yes)
    return {name: np.mean(yes) for name, yes in answers.items() if yes}


def main():
    paths, splits = arguments(__doc__, splits=3, folders=["tables"])
    logging.disable()
    warnings.simplefilter("ignore")
    results = [
        [measured(path, model(n_jobs=1), splits) for path in paths.values()]
        for model in MODELS.values()
    ]

    by_table = [
        [table, *(f"{tables[at][HEADLINE]:.1%}" for tables in results)]
        for at, table in enumerate(paths)
    ]
    print_table(HEADLINE, ["table", *MODELS], by_table)
    means = []
    for name in dict.fromkeys(name for shares in results[0] for name in shares):
        columns = [[shares[name] for shares in tables if name in shares] for tables in results]
        means.append([name, len(columns[0]), *(f"{np.mean(column):.1%}" for column in columns)])
    print_table("Mean over tables", ["measure", "tables", *MODELS], means)


if __name__ == "__main__":
    main()
