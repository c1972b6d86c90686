"""`check` stays quiet on unchanged rows, where a model flatters itself or levels are rare."""

import numpy as np
import polars as pl
import pytest
from locations import FAULTS

import nearbayes
from nearbayes import NaiveBayesClassifier, ScorecardClassifier, read_table
from nearbayes.evaluation.check import NewBatch, check

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]
CLASSIFIERS = [getattr(nearbayes, n) for n in nearbayes.__all__ if n.endswith("Classifier")]
every_kind = pytest.mark.parametrize("kind", CLASSIFIERS, ids=lambda kind: kind.__name__)


def alarms(kind, table, training_rows, splits):
    count = 0
    for seed in range(splits):
        rows = table[np.random.default_rng(seed).permutation(len(table))]
        training = rows[:training_rows]
        batch = rows[training_rows:]
        model = kind(n_jobs=1).fit(training[:, :-1], training[:, -1])
        count += model.check(batch[:, :-1], batch[:, -1]).matters
    return count


def levels(seed, rows, count, columns=1):
    """Equally common levels, which say nothing about the label."""
    random = np.random.default_rng(seed)
    cells = {f"c{position}": random.integers(count, size=rows) for position in range(columns)}
    table = pl.DataFrame(cells).select(("level " + pl.all().cast(str)).name.keep())
    return table.with_columns(y=random.random(rows) < 0.35)


def test_a_scorecard_expects_its_out_of_fold_errors(shared_data):
    table = read_table(shared_data / "large/telecom_churn.csv.gz")
    assert alarms(ScorecardClassifier, table, len(table) // 2, splits=2) == 0


@every_kind
def test_a_shop_with_many_branches_raises_no_alarm(kind, cases):
    table = read_table(FAULTS / "many_levels_train.csv")
    assert alarms(kind, table, 360, splits=20 if kind is NaiveBayesClassifier else 4) <= 1
    model = kind(n_jobs=1).fit(table[:, :-1], table[:, -1])
    assert not model.check(read_table(FAULTS / "many_levels_batch.csv")).matters


@pytest.mark.parametrize(
    ("training_rows", "batch_rows", "count"),
    [(600, 400, 120), (150, 3000, 40), (1000, 60, 250), (400, 4000, 100)],
)
def test_rare_levels_alarm_in_at_most_one_split_of_twenty(training_rows, batch_rows, count):
    table = levels(0, training_rows + batch_rows, count)
    assert alarms(NaiveBayesClassifier, table, training_rows, splits=40) <= 2


@pytest.mark.parametrize("kind", [NaiveBayesClassifier, ScorecardClassifier])
@pytest.mark.parametrize("change", ["level 7", "new branch"])
def test_a_change_among_rare_levels_is_caught(kind, change):
    table = levels(0, 600, 120)
    model = kind(n_jobs=1).fit(table[:, :-1], table["y"])
    batch = levels(1, 400, 120).drop("y")
    batch[list(range(80)), "c0"] = change
    assert model.check(batch).changed == ["c0"]


@pytest.mark.parametrize("batches", [1, 4])
@pytest.mark.parametrize("sample_rows", [1 << 15, 400], ids=["whole", "sampled"])
def test_naive_bayes_is_not_flattered_by_its_levels(batches, sample_rows, monkeypatch):
    monkeypatch.setattr("nearbayes.monitor.drift.sample.MAX_ROWS", sample_rows)
    batch = levels(1, 3000, 300, columns=8)
    biases = []
    # One estimate from 400 rows has a standard error of 0.025, so several are averaged.
    for seed in (0, 2, 3, 4):
        model = NaiveBayesClassifier()
        for part in levels(seed, 2000, 300, columns=8).iter_slices(2000 // batches):
            model.partial_fit(part[:, :-1], part["y"])
        error_rate = 1 - model.score(batch[:, :-1], batch["y"])
        biases.append(model._fitted().drift_reference().baseline.error_rate - error_rate)
        assert not model.check(batch[:, :-1], batch["y"]).matters
    assert abs(np.mean(biases)) < 0.05


@every_kind
def test_new_subjects_may_bring_levels_of_their_own(kind):
    def subjects(seed):
        table = levels(seed, 150, 200).with_row_index("who")
        return table[np.arange(150).repeat(6)].with_columns(pl.col("who") + 1000 * seed)

    training, batch = map(subjects, range(2))
    model = kind(n_jobs=1).fit(training[:, :-1], training["y"], groups="who")
    assert not model.check(batch[:, :-1], batch["y"]).matters


def test_groups_count_the_same_however_a_batch_is_divided():
    def visits(seed, people):
        random = np.random.default_rng(seed)
        traits = pl.DataFrame({"who": np.arange(people), "x": random.normal(size=people)})
        return [traits.with_columns(pl.col("x") + visit / 1000) for visit in range(12)]

    training = pl.concat(visits(0, 2000))
    model = NaiveBayesClassifier().fit(training, training["x"] > 0, groups="who")
    for seed in range(1, 6):
        parts = [NewBatch(part, None, part) for part in visits(seed, 60)]
        assert not check(model._fitted(), parts, threads=1).matters


@every_kind
def test_labels_that_no_longer_fit_are_caught(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 2))
    y = X[:, 0] > random.normal(0, 0.3, 1000)
    model = kind(n_jobs=1).fit(X[:600], y[:600])
    noisy = y[600:] != (random.random(400) < 0.25)
    assert "The error rate rose" in model.check(X[600:], noisy).to_dict()["verdict"]
