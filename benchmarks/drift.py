"""How often `check` raises a false alarm, what it catches, and how `novelty` ranks odd rows."""

import logging
import warnings
from collections import defaultdict

import numpy as np
import polars as pl
from four_models import MODELS, arguments
from harness import print_table
from sklearn.base import is_regressor
from sklearn.metrics import roc_auc_score

from nearbayes import (
    AutoRegressor,
    KNNRegressor,
    NaiveBayesClassifier,
    ScorecardRegressor,
    read_table,
)

REGRESSORS = {"knn": KNNRegressor, "scorecard": ScorecardRegressor, "auto": AutoRegressor}
MAX_TRAINING_ROWS = 2_500
# The tests on columns are the same for every model, so the quickest takes more splits.
QUICKEST = (NaiveBayesClassifier, KNNRegressor)
QUICKEST_SPLITS = 3
SIZES = (200, 10_000)
FEW_TRAINING_ROWS = 300
ODD_ROWS = 500


def batch(rows, size, random):
    """Distinct rows if there are enough, and otherwise drawn with replacement."""
    return rows[random.choice(len(rows), size, replace=size > len(rows))]


def most_important(model, X, random):
    """The number column whose shuffling moves the answers most, if there is one."""
    X = X.head(300)
    respond = model.predict if is_regressor(model) else model.predict_proba
    answers = respond(X)

    def moved(name):
        shuffled = X.with_columns(X[name].gather(random.permutation(len(X))))
        return np.abs(respond(shuffled) - answers).sum()

    return max(X.select(pl.col(pl.Float64)).columns, key=moved, default=None)


def faults(training, important, random):
    """Each fault's name, its column, and what the column becomes."""
    filled = [c.name for c in training[:, :-1] if c.null_count() < len(c) / 2 and c.n_unique() > 1]
    name = str(random.choice(filled))
    yield "any column gone blank", name, pl.lit(None, training[name].dtype)
    if important:
        name = str(random.choice([n for n in filled if training[n].dtype == pl.Float64]))
        yield "any number times 1,000", name, pl.col(name) * 1000
        yield "any number divided by 1,000", name, pl.col(name) / 1000
        known = training[important]
        column = pl.col(important)
        yield "important number times 2.2", important, column * 2.2
        yield "important number times 1.2", important, column * 1.2
        yield "plus 20% of its range", important, column + (known.max() - known.min()) / 5
        yield "plus 20% of its standard deviation", important, column + known.std() / 5


def faults_of_true_values(y, errors, random):
    """Each fault's name, and what the true values become. `errors` are the model's own."""
    yield "true values plus the MAE", y + np.abs(errors).mean()
    yield "true values with as much noise again", y + random.permutation(errors)


def oddities(X, random):
    """Copies of ordinary rows, each spoiled in one way."""
    names = [column.name for column in X if column.n_unique() > 1]
    numbers = [name for name in names if X[name].dtype == pl.Float64]
    words = [name for name in names if X[name].dtype == pl.String]

    def one_cell(names, spoiled):
        chosen = pl.Series(random.choice(names, len(X)))
        return X.with_columns(
            pl.when(chosen == name).then(spoiled(X[name])).otherwise(name).alias(name)
            for name in names
        )

    yield "every cell from another row", X.select(c.gather(random.permutation(len(X))) for c in X)
    if numbers:
        yield "one number 4 deviations up", one_cell(numbers, lambda c: c + 4 * c.std())
        yield "one number times 10", one_cell(numbers, lambda c: c * 10)
    if words:
        yield "one new category", one_cell(words, lambda c: pl.lit("never seen"))


def outcomes(table, kind, seed):
    """For one split: (measure, batch size, result)."""
    random = np.random.default_rng(seed)
    table = table[random.permutation(len(table))]
    training = table[: min(MAX_TRAINING_ROWS, len(table) // 2)]
    held_out = table[len(training) :]
    model = kind(n_jobs=1).fit(training[:, :-1], training[:, -1])

    def check(model, rows):
        return model.check(rows[:, :-1], rows[:, -1])

    for size in SIZES:
        for _ in range(min(5, max(1, len(held_out) // size))):
            yield "false alarm", size, check(model, batch(held_out, size, random)).matters
    if len(table) > FEW_TRAINING_ROWS + SIZES[1]:
        few = table[:FEW_TRAINING_ROWS]
        rest = table[FEW_TRAINING_ROWS:]
        found = check(kind(n_jobs=1).fit(few[:, :-1], few[:, -1]), batch(rest, SIZES[1], random))
        yield f"false alarm, {FEW_TRAINING_ROWS} training rows", SIZES[1], found.matters
    if is_regressor(model):
        rows = batch(held_out, SIZES[0], random)
        X = rows[:, :-1]
        y = rows[:, -1].to_numpy()
        for fault, altered in faults_of_true_values(y, model.predict(X) - y, random):
            yield fault, SIZES[0], model.check(X, altered).matters
    if seed < (4 if kind in QUICKEST else 1):
        important = most_important(model, held_out[:, :-1], random)
        for fault, name, cells in faults(training, important, random):
            for size in SIZES if kind in QUICKEST else SIZES[:1]:
                rows = batch(held_out, size, random).with_columns(cells.alias(name))
                yield fault, size, name in check(model, rows).changed
    if seed == 0 and kind in QUICKEST:
        X = held_out[:ODD_ROWS, :-1]
        for name, odd in oddities(X, random):
            scores = np.append(model.novelty(X), model.novelty(odd))
            yield name, None, roc_auc_score(np.arange(len(scores)) >= len(X), scores)


def summary(by_table):
    """The mean over the tables, and how many batches it rests on."""
    if not by_table:
        return ""
    mean = np.mean([np.mean(results) for results in by_table.values()])
    return f"{mean:.1%} ({sum(map(len, by_table.values()))})"


def measure_and_print(paths, task, models, splits):
    found = defaultdict(lambda: defaultdict(list))
    sizes = {}
    for name, path in paths.items():
        table = read_table(path, task=task)
        sizes[name] = len(table)
        for model, kind in models.items():
            for seed in range(splits * (QUICKEST_SPLITS if kind in QUICKEST else 1)):
                for measure, size, result in outcomes(table, kind, seed):
                    found[measure, size, model][name].append(result)

    cells = [(size, model) for size in SIZES for model in models]
    heading = [f"{model}, {size:,}" for size, model in cells]
    measures = list(dict.fromkeys(measure for measure, size, _ in found if size))
    for title, keep in ("All tables", 0), ("Tables of over 3,000 rows", 3000):
        lines = [
            [measure]
            + [
                summary({t: r for t, r in found[measure, *cell].items() if sizes[t] > keep})
                for cell in cells
            ]
            for measure in measures
        ]
        print_table(title, ["measure", *heading], lines)
    alarms = [
        [name]
        + [
            f"{sum(results)} of {len(results)}"
            for size in SIZES
            for results in [[r for m in models for r in found["false alarm", size, m][name]]]
        ]
        for name in sizes
    ]
    print_table("False alarms by table", ["table", *map("{:,}".format, SIZES)], alarms)
    ranked = [
        (measure, [*tables.values()]) for (measure, size, _), tables in found.items() if not size
    ]
    lines = [
        [name, len(aucs), f"{np.mean(aucs):.3f}", f"{np.min(aucs):.3f}"] for name, aucs in ranked
    ]
    print_table("AUC of novelty", ["oddity", "tables", "mean", "lowest"], lines)


def main():
    paths, splits = arguments(__doc__, splits=1, folders=("tables", "large", "numeric"))
    logging.disable()
    warnings.simplefilter("ignore")
    of_numbers = {name: path for name, path in paths.items() if path.parent.name == "numeric"}
    of_classes = {name: path for name, path in paths.items() if name not in of_numbers}
    for task, chosen, models in (
        ("classify", of_classes, MODELS),
        ("regress", of_numbers, REGRESSORS),
    ):
        if chosen:
            print(f"# Task: {task}\n")
            measure_and_print(chosen, task, models, splits)


if __name__ == "__main__":
    main()
