import pickle
from dataclasses import replace

import numpy as np
import pytest
from oracles import knn as oracle

from nearbayes import InputError, ModelFileError
from nearbayes.core.codes import UNSEEN
from nearbayes.core.fields import decode, encode
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.target import ClassTarget
from nearbayes.models.knn import selection
from nearbayes.models.knn.index import MixedIndex
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.model import KNNModel
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.pipeline.quantile_mapping import mapped_out_of_fold

LEVELS = (3, 5)
COLUMNS = {
    "ties": lambda random, size: random.integers(0, 3, size).astype(float),
    "offset": lambda random, size: 2.0**40 + random.integers(0, 9, size),
    "smooth": lambda random, size: random.normal(size=size),
    "outlier": lambda random, size: np.r_[1e12, random.normal(size=size - 1)],
    "constant": lambda random, size: np.full(size, 7.0),
    "huge": lambda random, size: random.integers(-4, 5, size) * 2.0**1021,
    "tiny": lambda random, size: random.integers(0, 5, size) * 2.0**-1070,
}


def random_rows(random, size, kinds, blanks):
    numbers = np.column_stack([COLUMNS[kind](random, size) for kind in kinds])
    codes = random.integers(0, LEVELS, (size, len(LEVELS)), np.int32)
    numbers[random.random(numbers.shape) < blanks] = np.nan
    codes[random.random(codes.shape) < blanks] = -1
    return Rows(numbers, codes, LEVELS)


def cells(rows):
    return [
        [None if np.isnan(x) else x for x in numbers] + [None if c == -1 else str(c) for c in codes]
        for numbers, codes in zip(rows.numbers.tolist(), rows.codes.tolist(), strict=True)
    ]


def random_problem(seed, n_neighbors=None):
    random = np.random.default_rng(seed)
    scale = ["minmax", "standard", None][seed % 3]
    kinds = random.choice(list(COLUMNS)[: 7 if scale else 5], random.integers(1, 5))
    blanks = 0 if "tiny" in kinds else random.choice([0, 0.2])
    rows = random_rows(random, 60, kinds, blanks)
    train = rows[:48]
    queries = rows[48:]
    queries.codes[0, 0] = UNSEEN
    labels = np.r_[0, 1, 2, random.integers(0, 3, 45)].astype(np.int32)
    settings = KNNSettings(
        n_neighbors or int(random.integers(1, 9)),
        weights=str(random.choice(["uniform", "distance"])),
        metric=str(random.choice(["euclidean", "manhattan"])),
        scale=scale,
        class_weight=[None, (1, 2, 0.5)][random.integers(2)],
    )
    return KNNModel.fit(Examples(train, ClassTarget(labels, 3)), settings, 1), queries


def oracle_distances(model, queries):
    return oracle.distances(
        cells(model.examples.rows), cells(queries), model.settings.scale, model.settings.metric
    )


@pytest.mark.parametrize("seed", range(60))
def test_probabilities_neighbors_and_voters_match_the_oracle(backend, seed):
    model, queries = random_problem(seed)
    settings = model.settings
    labels = model.examples.labels.tolist()
    probabilities = model.responses(queries, 1)
    nearest, _ = model.kneighbors(queries, model.k, 1)
    voters = model.voters(queries, 1)
    for query, distances in enumerate(oracle_distances(model, queries)):
        winner, shares = oracle.vote(
            distances, labels, model.k, settings.weights, settings.class_weight
        )
        assert probabilities[query].argmax() == winner
        assert probabilities[query] == pytest.approx(list(shares.values()), abs=1e-11)
        assert nearest[query] == pytest.approx(sorted(distances)[: model.k], rel=1e-12)
        votes = np.bincount([n.target for n in voters[query]], [n.vote for n in voters[query]], 3)
        assert votes / votes.sum() == pytest.approx(probabilities[query], abs=1e-11)
        positions = np.array([neighbor.row for neighbor in voters[query]])
        all_costs = model.index.column_costs(queries[query : query + 1], positions[None])[0]
        for neighbor, costs in zip(voters[query], all_costs, strict=True):
            power = 1 if settings.metric == "manhattan" else 2
            assert costs.sum() == pytest.approx(distances[neighbor.row] ** power)


@pytest.mark.parametrize("seed", range(12))
def test_the_scores_of_every_k_equal_a_brute_force_leave_one_out(backend, seed):
    model, _ = random_problem(seed, "auto")
    labels = model.examples.labels.tolist()
    weights = model.settings.class_weight
    row_weights = np.array(weights or (1, 1, 1))[labels]
    matrix = oracle_distances(model, model.examples.rows)
    for k, error, score in zip(
        model.choice.ks, model.choice.errors, model.choice.scores, strict=True
    ):
        wrong = []
        brier = []
        for row, distances in enumerate(matrix):
            others = distances[:row] + distances[row + 1 :], labels[:row] + labels[row + 1 :]
            winner, shares = oracle.vote(*others, k, model.settings.weights, weights)
            wrong.append(winner != labels[row])
            brier.append(sum((p - (label == labels[row])) ** 2 for label, p in shares.items()))
        assert error == pytest.approx(np.average(wrong, weights=row_weights), abs=1e-11)
        assert score == pytest.approx(np.average(brier, weights=row_weights), abs=1e-11)
    assert model.choice.errors[model.choice.ks.index(model.k)] == min(model.choice.errors)
    assert model.choice.equally_good[0] <= model.k <= model.choice.equally_good[1]


def test_k_is_chosen_on_a_sample_that_row_order_does_not_change(monkeypatch):
    monkeypatch.setattr(selection, "MAX_VALIDATION_ROWS", 100)
    random = np.random.default_rng(0)
    rows = random_rows(random, 400, ["smooth", "ties"], 0.1)
    labels = random.integers(0, 2, 400, np.int32)
    order = random.permutation(400)
    first = KNNModel.fit(Examples(rows, ClassTarget(labels, 2)), KNNSettings("auto"), 1)
    second = KNNModel.fit(
        Examples(rows[order], ClassTarget(labels[order], 2)), KNNSettings("auto"), 1
    )
    assert first.choice == second.choice
    monkeypatch.undo()
    assert KNNModel.fit(first.examples, KNNSettings("auto"), 1).choice != first.choice


def test_a_large_tie_group_is_summarised_by_label(backend):
    rows = Rows(np.r_[0.0, np.full(900, 2.0)][:, None], np.zeros((901, 0), np.int32), ())
    labels = np.r_[0, np.tile([1, 1, 0], 300)].astype(np.int32)
    (voters,) = KNNModel.fit(Examples(rows, ClassTarget(labels, 2)), KNNSettings(4), 1).voters(
        rows[:1], 1
    )
    assert [(n.row, n.count, n.target) for n in voters] == [(0, 1, 0), (1, 600, 1), (3, 300, 0)]
    assert [n.vote for n in voters] == pytest.approx([1, 2, 1])


def test_rows_whose_columns_are_all_constant_vote_by_their_classes_shares(backend):
    rows = Rows(np.ones((4, 1)), np.zeros((4, 1), np.int32), (1,))
    model = KNNModel.fit(
        Examples(rows, ClassTarget(np.array([0, 1, 1, 1], np.int32), 2)), KNNSettings(1), 1
    )
    assert model.responses(rows[:1], 1).tolist() == [[0.25, 0.75]]


def test_state_and_pickle_give_the_same_answers_and_damage_is_refused():
    model, queries = random_problem(1, "auto")
    shape = Shape(model.examples.rows.numbers.shape[1], LEVELS, 3)
    known = {**shape.dimensions(), "settings": model.settings}
    expected = model.responses(queries, 1)
    for copy in decode(KNNModel, encode(model), known), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.responses(queries, 1), expected)
    for record, name in ("rows", "codes"), ("target", "values"):
        state = encode(model)
        state["examples"][record][name] = state["examples"][record][name] + 9
        with pytest.raises(ModelFileError, match="out of range"):
            decode(KNNModel, state, known)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_needs_no_target(seed):
    model, queries = random_problem(seed)
    rows = model.examples.rows
    metric = Metric.fit(rows, model.settings.metric, model.settings.scale)
    distances, _ = MixedIndex(metric, Examples(rows)).nearest(queries, 5, 1)
    assert distances == pytest.approx(np.sort(oracle_distances(model, queries))[:, :5], rel=1e-12)


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"n_neighbors": True},
        {"weights": "near"},
        {"metric": "hamming"},
        {"scale": "none"},
        {"class_weight": (1, -1)},
        {"class_weight": "even"},
    ],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        KNNSettings(**wrong)


def test_near_ties_do_not_chain(backend):
    values = 1 + 0.7e-9 * np.arange(9)
    labels = [0, 0, 0, 1, 1, 0, 1, 1, 1]
    rows = Rows(np.r_[0, values][:, None], np.zeros((10, 0), np.int32), ())
    for k in range(1, 10):
        model = KNNModel.fit(
            Examples(rows[1:], ClassTarget(np.array(labels, np.int32), 2)),
            KNNSettings(k, scale=None),
            1,
        )
        expected = list(oracle.vote(values.tolist(), labels, k)[1].values())
        assert model.responses(rows[:1], 1)[0] == pytest.approx(expected)


def test_a_rule_is_tuned_on_the_votes_of_the_other_rows():
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 2))
    labels = (points[:, 0] + random.normal(size=200) > 0).astype(np.int32)
    examples = Examples(Rows(points, np.zeros((200, 0), np.int32), ()), ClassTarget(labels, 2))
    model = KNNSettings(7, scale=None).fit(examples, 1)
    record = mapped_out_of_fold(model, examples, 1, for_sets=False)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    expected = labels[distances.argsort(axis=1)[:, 1:8]].mean(axis=1)
    assert sorted(record.positions) == list(range(200))
    np.testing.assert_array_equal(record.labels, labels[record.positions])
    np.testing.assert_allclose(record.responses[:, 1], expected[record.positions], atol=1e-11)

    grouped = replace(examples, groups=np.arange(200) // 2)
    oversampled = examples[np.r_[:200, np.flatnonzero(labels)]]
    for dependent in (grouped, oversampled):
        assert KNNSettings(7).fit(dependent, 1).leave_one_out_predictions(1) is None


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_scoring_a_few_values_of_k_at_a_time_changes_no_score(weights, monkeypatch):
    random = np.random.default_rng(0)
    rows = Rows(random.integers(0, 9, (300, 2)).astype(float), np.zeros((300, 0), np.int32), ())
    examples = Examples(rows, ClassTarget(random.integers(0, 12, 300, np.int32), 12))
    settings = KNNSettings("auto", weights)
    together = settings.fit(examples, 1).choice
    monkeypatch.setattr(selection, "_MAX_RESPONSES_AT_ONCE", 1)
    assert settings.fit(examples, 1).choice == together
