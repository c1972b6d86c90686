from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from oracles import knn as oracle
from sklearn.neighbors import KNeighborsRegressor

from nearbayes.cli import main
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import NumericTarget
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.models.knn.shapley import column_contributions

N_ROWS = 30


def number_rows(numbers):
    return Rows(np.array(numbers, float), np.zeros((len(numbers), 0), np.int32), ())


def problem(seed, k=None):
    """A model of a table that has ties, copies and blanks, and that table's cells."""
    random = np.random.default_rng(seed)
    numbers = random.integers(0, 4, (N_ROWS, 3)).astype(float)
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    y = random.integers(-2, 4, N_ROWS) * 0.1
    weights = random.choice([0.5, 1.0, 4.0], N_ROWS) if seed % 3 else None
    settings = KNNSettings(k or seed % 7 + 1, weights=["uniform", "distance"][seed % 2])
    model = settings.fit(Examples(number_rows(numbers), NumericTarget(y), weights), 1)
    return model, [[None if np.isnan(x) else x for x in row] for row in numbers.tolist()]


def left_out_means(model, cells, k):
    examples = model.examples
    results = []
    for row, distances in enumerate(oracle.distances(cells, cells)):
        others = np.arange(N_ROWS) != row
        weights = None if examples.weights is None else examples.weights[others]
        distances = np.array(distances)[others].tolist()
        results.append(
            oracle.mean(distances, examples.y[others], k, model.settings.weights, weights)
        )
    return np.array(results).T


@pytest.mark.parametrize("seed", range(6))
def test_means_and_spreads_match_the_oracle(backend, seed):
    model, cells = problem(seed)
    examples = model.examples
    expected = [
        oracle.mean(distances, examples.y, model.k, model.settings.weights, examples.weights)
        for distances in oracle.distances(cells, cells)
    ]
    predictions = model.predict(examples.rows, None, 1)
    found = np.column_stack([predictions.responses, predictions.spreads])
    assert found == pytest.approx(np.array(expected), abs=1e-12)
    assert np.array_equal(predictions.responses, model.responses(examples.rows, 1))

    means, spreads = left_out_means(model, cells, model.k)
    record = model.out_of_fold(examples, 1)
    assert record.responses[:, 0] == pytest.approx(means, abs=1e-12)
    assert record.spreads == pytest.approx(spreads, abs=1e-12)


@pytest.mark.parametrize("seed", range(2))
def test_k_has_the_lowest_leave_one_out_rmse(seed):
    model, cells = problem(seed, "auto")
    choice = model.choice
    for position in (0, 4, -1):
        errors = left_out_means(model, cells, choice.ks[position])[0] - model.examples.y
        weights = model.examples.weights
        assert choice.errors[position] == pytest.approx(
            np.average(errors**2, weights=weights) ** 0.5
        )
        assert choice.scores[position] == pytest.approx(np.average(abs(errors), weights=weights))
    assert choice.errors[choice.ks.index(model.k)] == min(choice.errors)
    assert choice.equally_good[0] <= model.k <= choice.equally_good[1]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_it_equals_scikit_learn_where_there_are_no_ties(metric, weights):
    random = np.random.default_rng(0)
    X, queries = np.split(random.normal(size=(120, 4)), [100])
    y = random.lognormal(size=100)
    settings = KNNSettings(5, weights, metric, scale=None)
    model = settings.fit(Examples(number_rows(X), NumericTarget(y)), 1)
    expected = KNeighborsRegressor(5, weights=weights, metric=metric).fit(X, y).predict(queries)
    assert model.responses(number_rows(queries), 1)[:, 0] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_row_order_changes_no_bit(backend, seed):
    model, _ = problem(seed, "auto")
    examples = model.examples
    shuffled = model.settings.fit(examples[np.random.default_rng(0).permutation(N_ROWS)], 1)
    assert shuffled.choice == model.choice
    assert np.array_equal(shuffled.responses(examples.rows, 1), model.responses(examples.rows, 1))


@pytest.mark.parametrize("unit", [1e-300, 0.37, 1e308])
def test_the_unit_of_the_target_only_rescales(unit):
    model, _ = problem(1, "auto")
    examples = model.examples
    scaled = model.settings.fit(replace(examples, target=NumericTarget(examples.y * unit)), 1)
    assert (scaled.k, scaled.choice.equally_good) == (model.k, model.choice.equally_good)
    expected = model.predict(examples.rows, None, 1)
    found = scaled.predict(examples.rows, None, 1)
    assert found.responses / unit == pytest.approx(expected.responses, abs=1e-12)
    assert found.spreads / unit == pytest.approx(expected.spreads, abs=1e-12)


@pytest.mark.parametrize("value", [0.0, 0.1, -7e200])
def test_a_constant_target_is_predicted_exactly(value):
    rows = problem(0)[0].examples.rows
    examples = Examples(rows, NumericTarget(np.full(N_ROWS, value)))
    for k in (3, "auto"):
        predictions = KNNSettings(k, "distance").fit(examples, 1).predict(rows, None, 1)
        assert (predictions.responses == value).all()
        assert not predictions.spreads.any()


def test_a_row_is_not_predicted_from_its_own_group():
    random = np.random.default_rng(0)
    groups = np.arange(200) // 5
    X = random.normal(size=(40, 3))[groups] + random.normal(size=(200, 3)) / 1000
    y = random.normal(size=40)[groups]
    examples = Examples(number_rows(X), NumericTarget(y), groups=groups)
    model = KNNSettings("auto").fit(examples, 1)
    record = model.out_of_fold(model.examples, 1)
    assert model.k > 5
    assert np.std(record.responses[:, 0] - record.target.values) > 0.8 * y.std()
    assert len(record.spreads) == len(record)


def test_class_weights_are_refused(tmp_path, capsys):
    table = tmp_path / "table.csv"
    table.write_text("x,y\n" + "".join(f"{n % 7},{n / 3}\n" for n in range(N_ROWS)))
    options = ["--model", "knn", "--class-weight", "balanced", "--task", "regress"]
    assert main(["fit", str(table), "-o", str(tmp_path / "model"), *options]) == 2
    assert "needs classes" in capsys.readouterr().err


@pytest.mark.parametrize("seed", [1, 2])
def test_contributions_are_the_mean_change_over_all_orders_of_the_columns(seed):
    model, cells = problem(seed)
    examples = model.examples

    def prediction(columns):
        query = [cell if column in columns else None for column, cell in enumerate(cells[0])]
        (distances,) = oracle.distances(cells, [query])
        weighting = model.settings.weights
        return oracle.mean(distances, examples.y, model.k, weighting, examples.weights)[0]

    expected = np.zeros(3)
    for order in permutations(range(3)):
        expected[list(order)] += np.diff([prediction(order[:size]) for size in range(4)]) / 6
    found = column_contributions(
        model.index, model.neighbor_rule, model.k, examples.rows[:1], prediction(range(3))
    )
    assert found.is_exact
    assert found.base_value == pytest.approx(prediction(()))
    assert found.by_column == pytest.approx(expected, abs=1e-12)


def test_estimated_contributions_add_up_and_ignore_the_order_of_the_columns():
    X = np.random.default_rng(0).normal(size=(300, 12))
    X[0, 4] = 2.5

    def contributions(table):
        model = KNNSettings(10).fit(Examples(number_rows(table), NumericTarget(X[:, 4])), 1)
        row = model.examples.rows[:1]
        prediction = model.responses(row, 1).item()
        found = column_contributions(model.index, model.neighbor_rule, 10, row, prediction)
        assert not found.is_exact
        assert found.base_value + found.by_column.sum() == pytest.approx(prediction, abs=1e-12)
        return found.by_column

    by_column = contributions(X)
    assert by_column.argmax() == 4
    assert contributions(X[:, ::-1])[::-1] == pytest.approx(by_column, abs=1e-12)


@pytest.mark.parametrize("k", [1, 4])
def test_the_neighbours_weights_times_their_targets_give_the_prediction(backend, k):
    X = np.r_[0.0, np.full(50, 2.0)][:, None]
    y = np.arange(51.0)
    model = KNNSettings(k).fit(Examples(number_rows(X), NumericTarget(y), 1 + y % 3), 1)
    rows = model.examples.rows[:2]
    for neighbors, (prediction,) in zip(
        model.voters(rows, 1), model.responses(rows, 1), strict=True
    ):
        assert len(neighbors) <= 2
        assert sum(neighbor.vote for neighbor in neighbors) == pytest.approx(1)
        assert sum(n.vote * n.target for n in neighbors) == pytest.approx(prediction)
