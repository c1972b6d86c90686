"""What the blend learns, and the tables that it must survive."""

import copy
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from auto_tables import accuracy, as_rows, decoded, fit, held_out, log_loss, mixed
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.errors import InputError, ModelFileError
from nearbayes.core.fields import encode
from nearbayes.data.rows import Rows
from nearbayes.models.auto.settings import AutoSettings

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_finds_an_interaction_among_irrelevant_columns(random):
    numbers = random.normal(size=(1600, 15))
    rows, labels = as_rows(numbers), (numbers[:, 3] * numbers[:, 7] > 0).astype(int)
    model = fit(rows[:800], labels[:800])
    assert accuracy(model.responses(rows[800:], 1), labels[800:]) > 0.92
    assert set(model.column_facts["distance_share"].argsort()[-2:]) == {3, 7}


def test_finds_a_difference_between_correlated_columns(random):
    labels = random.integers(2, size=400)
    numbers = 10 * random.normal(size=(400, 1)) + 0.3 * random.normal(size=(400, 4))
    numbers[:, 0] += 3 * labels
    assert accuracy(*held_out(as_rows(numbers), labels)) > 0.93


def test_skew_and_outliers_do_no_harm(random):
    numbers = random.normal(size=(600, 3))
    labels = (numbers[:, 0] > numbers[:, 1]).astype(int)
    numbers = np.exp(3 * numbers)
    numbers[::100] = 1e300
    assert accuracy(*held_out(as_rows(numbers), labels)) > 0.93


@pytest.mark.parametrize("shape", [(60, 400), (300, 20)])
def test_is_not_confident_about_shuffled_labels(random, shape):
    rows, labels = as_rows(random.normal(size=shape)), np.arange(shape[0]) % 2
    probabilities = fit(rows, labels).responses(as_rows(random.normal(size=(300, shape[1]))), 1)
    assert probabilities.max(axis=1).mean() < 0.65


def test_probabilities_are_calibrated():
    probabilities, labels = held_out(*mixed(3000))
    assert probabilities.max(axis=1).mean() == pytest.approx(
        accuracy(probabilities, labels), abs=0.03
    )


@pytest.mark.parametrize(
    ("numbers", "labels"),
    [
        ([1, 9], [0, 1]),
        ([1, 2, 3, 7, 8, 9], [0, 0, 0, 1, 1, 1]),
        ([1, 2, 3, 7, 8, 9, 30], [0, 0, 0, 1, 1, 1, 2]),
        ([-1.7e308, -1e308, 1e308, 1.7e308], [0, 0, 1, 1]),
        ([0, 5e-323, 5e-322, 6e-322], [0, 0, 1, 1]),
    ],
)
def test_a_few_rows(numbers, labels):
    rows = as_rows(numbers)
    assert_array_equal(fit(rows, labels).responses(rows, 1).argmax(axis=1), labels)


def test_one_percent_positives(random):
    labels = (np.arange(3000) % 100 == 0).astype(int)
    numbers = random.normal(size=(3000, 5)) + np.outer(labels, [3, 3, 0, 0, 0])
    probabilities, labels = held_out(as_rows(numbers), labels)
    assert log_loss(probabilities, labels) < 0.02  # The prior alone scores 0.056.


def test_more_columns_than_rows(random):
    labels = np.arange(120) % 2
    numbers = random.normal(size=(120, 600))
    numbers[:, :5] += 2 * labels[:, None]
    assert accuracy(*held_out(as_rows(numbers), labels)) > 0.9


def test_a_category_of_50_000_levels():
    codes = np.arange(150_000) % 50_000
    rows, labels = as_rows(codes=codes), codes % 2
    assert accuracy(fit(rows, labels).responses(rows[:1000], 1), labels[:1000]) == 1


@pytest.mark.parametrize("kind", ["category", "number"])
def test_a_yes_or_blank_column(random, kind):
    labels, noise = random.integers(2, size=60), random.normal(size=60)
    if kind == "category":
        rows = as_rows(noise, np.where(labels, 0, BLANK))
    else:
        rows = as_rows(np.c_[noise, np.where(labels, 1, np.nan)])
    assert accuracy(*held_out(rows, labels)) == 1


@pytest.mark.parametrize("value", [7.0, np.nan])
def test_with_nothing_to_go_on_the_answer_is_the_commonest_class(value):
    rows = as_rows([value] * 30, [0] * 30)
    probabilities = fit(rows, [0] * 10 + [1] * 20).responses(as_rows([1e9], [0]), 1)
    assert_allclose(probabilities, [[1 / 3, 2 / 3]], atol=0.02)


def test_strange_queries_get_probabilities():
    rows, labels = mixed(100)
    numbers = np.repeat([[np.nan], [1.7e308], [-1.7e308]], 4, axis=1)
    queries = Rows(numbers, np.full((3, 2), UNSEEN, np.int32), rows.levels)
    model = fit(rows, labels)
    assert_allclose(model.responses(queries, 1).sum(axis=1), 1)


def test_disagreement_is_the_weight_of_the_members_that_would_answer_otherwise():
    rows, labels = mixed(300)
    model, queries = fit(rows[:200], labels[:200]), rows[200:]
    probabilities, disagreement = model.disagreement(queries, 1)
    assert_array_equal(probabilities, model.responses(queries, 1))
    parts = model.breakdown(queries, 1)
    weights = parts.weights
    alone = model.baseline + parts.by_member / weights.clip(1e-300)[..., None]
    against = alone.argmax(axis=2) != probabilities.argmax(axis=1)[:, None]
    assert disagreement.any()
    assert_allclose(disagreement, (against * weights).sum(axis=1) / weights.sum(axis=1))


def test_a_blank_that_training_never_had_is_not_read_as_an_average(random):
    labels = random.integers(2, size=600)
    numbers = 3 * random.normal(size=(600, 1)) + 0.3 * random.normal(size=(600, 6))
    numbers[:, :3] += labels[:, None]
    model = fit(as_rows(numbers[:300]), labels[:300])
    numbers[:, 0] = np.nan
    assert accuracy(model.responses(as_rows(numbers[300:]), 1), labels[300:]) > 0.9


def test_the_breakdown_names_the_informative_column_and_the_similar_rows(random):
    numbers = random.normal(size=(100, 3))
    numbers[[20, 50, 70], :] = 0, 2, 0
    rows, labels = as_rows(numbers), (numbers[:, 1] > 0).astype(int)
    parts = fit(rows, labels).breakdown(rows[50:51], 1)
    assert (parts.by_column[0, :, 1] - parts.by_column[0, :, 0]).argmax() == 1
    assert parts.similar_rows[0][0][:4] == (20, 3, 1, 0.0)


def test_noisy_labels_widen_the_vote(random):
    numbers = random.normal(size=(600, 2))
    clean = (np.sin(4 * numbers[:, 0]) > numbers[:, 1]).astype(int)
    sharp, wide = (
        fit(as_rows(numbers), labels).members[2]
        for labels in (clean, clean ^ (random.random(600) < 0.3))
    )
    assert sharp.k < wide.equally_good[0] <= wide.k <= wide.equally_good[1]


@pytest.mark.parametrize("seed", [-1, 1.5, "0", None, True, 2**64])
def test_a_bad_seed(seed):
    with pytest.raises(InputError, match="random_state"):
        AutoSettings(seed)


def array_paths(node, path=()):
    if isinstance(node, np.ndarray):
        yield path
    elif isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from array_paths(node[key], (*path, key))


def damaged_versions(array, name):
    if name == "blank_patterns":  # Any table of truth values is sound, if it has the right width.
        return [array[:, 1:]]
    versions = []
    if array.dtype != bool:
        too_large = np.inf if array.dtype.kind == "f" else np.iinfo(array.dtype).max
        versions.append(np.full_like(array, too_large))
    return [*versions, array[1:]] if array.size else []


def test_any_damaged_array_is_refused():
    rows, labels = mixed(100)
    state = encode(fit(rows, labels))
    paths = list(array_paths(state))
    assert len(paths) > 30
    for *parents, name in paths:
        for damaged in damaged_versions(reduce(getitem, parents, state)[name], name):
            altered = copy.deepcopy(state)
            reduce(getitem, parents, altered)[name] = damaged
            with pytest.raises(ModelFileError):
                decoded(altered, rows, 3)


def test_a_rule_gets_the_out_of_fold_predictions_with_their_positions():
    rows, labels = mixed(200)
    record = fit(rows, labels).out_of_bag
    assert_array_equal(np.sort(record.positions), np.arange(200))
    assert_array_equal(record.labels, labels[record.positions])
    assert accuracy(record.responses, record.labels) > 0.6
