"""Parts, batches and saved states give the model of the whole."""

import pickle
from functools import reduce

import numpy as np
import pytest
from bayes_tables import MIXED, examples_of, fit, random_table, rows_of
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes.core.errors import NearbayesWarning
from nearbayes.core.fields import decode, encode
from nearbayes.data.rows import Shape
from nearbayes.models.bayes import quantiles
from nearbayes.models.bayes.model import BayesModel
from nearbayes.models.bayes.quantiles import QuantileSearch, merge_histograms
from nearbayes.models.bayes.settings import BayesSettings

pytestmark = pytest.mark.filterwarnings("error")


def searched(settings, numbers, weights, parts):
    """The cut points, and how many passes over the parts they took."""
    search = QuantileSearch.start(settings, numbers.shape[1])
    n_passes = 0
    while not search.finished:
        by_part = [search.histograms(numbers[part], weights[part]) for part in parts]
        whole = reduce(merge_histograms, by_part)
        assert all(len(histogram.low) <= histogram.max_buckets for histogram in whole.values())
        search = search.narrowed(whole)
        n_passes += 1
    return search.cut_points, n_passes


@pytest.mark.parametrize("family", ["bins", "kde"])
@pytest.mark.parametrize("seed", range(3))
def test_a_search_with_few_buckets_finds_the_exact_cut_points(monkeypatch, family, seed):
    monkeypatch.setattr(quantiles, "_MAX_BUCKETS", 0)
    rng = np.random.default_rng(seed)
    x = rng.normal(size=30_000)
    outlier = np.r_[1e300, -1e300, 1e9 + x[2:]]
    ties = np.where(np.abs(x) < 1, x * 0, x)
    numbers = np.c_[x, np.exp(60 * x), outlier, ties, x.round(), np.where(x > 9, x, np.nan)]
    weights = rng.choice([0, 0.1, 2.5], len(x)) if seed else np.ones(len(x))
    order = np.argsort(x) if seed == 1 else rng.permutation(len(x))
    settings = BayesSettings(family=family, n_bins=[10, 1000, 7][seed])
    cuts, n_passes = searched(settings, numbers, weights, np.split(order, [0, 1, 900, 17_000]))
    expected = fit(rows_of(numbers), [0] * len(x), weights, **vars(settings)).cut_points
    assert n_passes > 1
    for grid, wanted in zip(cuts, expected, strict=True):
        assert_array_equal(grid, wanted)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e300, 0), (1e-300, 0), (1, 2.0**42)])
def test_parts_with_their_own_classes_and_levels_merge_into_the_whole(backend, unit, offset):
    rows, labels = random_table(0, n=300)
    rows = rows_of(rows.numbers * unit + offset, rows.codes, rows.levels)
    weights = np.random.default_rng(0).choice([0, 0.3, 2], len(rows))
    parts = np.split(np.argsort(-labels), [1, 3, 100, 290])
    settings = BayesSettings(family=MIXED)
    cuts, _ = searched(settings, rows.numbers, weights, parts)

    def model_of(part):
        classes, part_labels = np.unique(labels[part], return_inverse=True)
        seen = [np.unique(column[column >= 0]) for column in rows.codes[part].T]
        codes = np.transpose(list(map(np.searchsorted, seen, rows.codes[part].T)))
        codes[rows.codes[part] < 0] = -1
        part_rows = rows_of(rows.numbers[part], codes, tuple(map(len, seen)))
        model = BayesModel.of_part(
            examples_of(part_rows, part_labels, len(classes), weights[part]), settings, cuts
        )
        return model.recoded(classes, 3, seen, rows.levels)

    nothing = BayesModel.of_part(examples_of(rows[:0], labels[:0], 3), settings, cuts)
    merged = reduce(BayesModel.merged, map(model_of, parts), nothing)
    expected = fit(rows, labels, weights, family=MIXED).responses(rows)
    assert_allclose(merged.responses(rows), expected, rtol=1e-10)


def test_a_row_at_a_time_with_a_late_class(backend):
    rows = rows_of([1, 1, 7, 9])
    labels = np.int32([0, 0, 1, 1])
    model = (
        fit(rows[:1], labels[:1])
        .updated(examples_of(rows[1:2], labels[1:2], 1))
        .recoded([0], 2, [], ())
    )
    model = model.updated(examples_of(rows[2:3], labels[2:3], 2)).updated(
        examples_of(rows[3:], labels[3:], 2)
    )
    query = rows_of([8, 3])
    assert_allclose(model.responses(query), fit(rows, labels).responses(query))


def test_a_first_batch_too_small_for_edges_is_reported():
    rows = rows_of([1, 2])
    with pytest.warns(NearbayesWarning, match="first batch"):
        fit(rows[:1], [0], family="bins").updated(examples_of(rows[1:], np.int32([0]), 1))


def test_models_on_other_cuts_or_codes_are_refused():
    rows, labels = random_table(0)
    model = fit(rows[:30], labels[:30], family="bins")
    with pytest.raises(ValueError, match="same settings, codes and cuts"):
        model.merged(fit(rows[30:], labels[30:], family="bins"))
    with pytest.raises(ValueError, match="not encoded for this model"):
        model.responses(rows_of(rows.numbers, rows.codes, (40, 6)))


def decoded(state, model):
    shape = Shape(model.n_numbers, model.levels, model.n_classes)
    return decode(BayesModel, state, shape.dimensions() | {"settings": model.settings})


def test_a_saved_or_pickled_model_gives_the_same_bits(backend):
    rows, labels = random_table(1)
    model = fit(rows, labels, family=MIXED, priors=(0.2, 0.3, 0.5))
    expected = model.responses(rows)
    for copy in decoded(encode(model), model), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.responses(rows), expected)


def array_places(node):
    """The container and the key of every array in a state."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, np.ndarray):
            yield node, key
        elif isinstance(value, dict | list):
            yield from array_places(value)


@pytest.mark.parametrize("damage", [lambda a: a[..., 1:], np.float32, lambda a: a * np.nan])
def test_damage_to_any_saved_array_is_found(damage):
    model = fit(*random_table(1), family=MIXED)
    state = encode(model)
    places = list(array_places(state))
    assert len(places) == 18
    for container, key in places:
        intact = container[key]
        container[key] = damage(intact)
        with pytest.raises(ValueError, match="its "):
            decoded(state, model)
        container[key] = intact
