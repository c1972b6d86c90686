import numpy as np
import polars as pl
import pytest
from fitting import dataset_of, evaluator_of, fit_table, read_new_rows
from locations import EXAMPLES

from nearbayes import NearbayesWarning, kernels
from nearbayes.evaluation.splits import SplitOptions
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.bayes.settings import BayesSettings
from nearbayes.models.knn.settings import KNNSettings

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

MODELS = {"knn": KNNSettings("auto"), "bayes": BayesSettings(), "auto": AutoSettings()}
ALL = evaluator_of(*MODELS.values())
IRIS = pl.read_csv(EXAMPLES / "iris.csv")


@pytest.fixture(autouse=True)
def one_backend(monkeypatch):
    """Loading the kernels halfway through a test could change the last digit of a result."""
    monkeypatch.setattr(kernels, "LOADING_SECONDS", np.inf)


@pytest.fixture
def read(tmp_path):
    def read(frame, schema=None):
        path = tmp_path / "table.csv"
        pl.DataFrame(frame).write_csv(path)
        if schema:
            return read_new_rows(path, ReadOptions(), schema, labelled=True)
        return read_file(path, ReadOptions())

    return read


def test_each_fold_is_what_fit_would_make_of_the_other_rows_alone(read):
    # An outlier would stretch a shared scale, and "rare" is constant in one fold only.
    lone = pl.int_range(pl.len()) == 7
    table = read(
        IRIS.select(
            pl.when(lone).then(500.0).otherwise("sepal_length").alias("stretched"),
            lone.cast(pl.Int8).alias("rare"),
            "petal_width",
            "species",
        )
    )
    tested = ALL.cross_validate(dataset_of(table), SplitOptions(3)).tested
    for fold in range(3):
        held = tested.folds == fold
        for name, settings in MODELS.items():
            fitted = fit_table(table.take(np.flatnonzero(~held)), settings)
            expected = fitted.responses(table.frame.filter(held))
            assert np.array_equal(tested.by_model[name].probabilities[held], expected)


def test_row_order_changes_no_score(read):
    first, second = (
        ALL.cross_validate(dataset_of(read(frame)), SplitOptions(3)).scores
        for frame in (IRIS, IRIS.reverse())
    )
    for name in first:
        assert np.array_equal(first[name].confusion, second[name].confusion)
        assert first[name].log_loss == pytest.approx(second[name].log_loss)


@pytest.mark.parametrize("seed", range(3))
def test_on_shuffled_labels_no_model_beats_the_baseline(read, seed):
    # Many columns and few rows: any tuning that saw the test rows would find a pattern.
    noise = pl.DataFrame(np.random.default_rng(seed).normal(size=(len(IRIS), 20)))
    shuffled = noise.hstack(IRIS).with_columns(pl.col("species").shuffle(seed))
    result = ALL.cross_validate(dataset_of(read(shuffled)), SplitOptions(seed=seed))
    assert not result.verdict.beats_baseline
    for scores in result.scores.values():
        assert scores.accuracy < 1 / 3 + 3 * (2 / 9 / len(IRIS)) ** 0.5


def test_leaving_one_out_does_not_sink_the_baseline(read):
    table = read({"size": np.linspace(0, 1, 12), "label": list("ab" * 6)})
    result = evaluator_of(BayesSettings()).cross_validate(dataset_of(table), SplitOptions(12))
    assert result.scores["baseline"].accuracy == 0.5


def test_a_fold_that_takes_the_only_row_of_a_class_still_counts(read):
    table = read({"size": [0.1, 0.2, 0.3, 0.4, 0.5, 9.5], "label": list("bbbbba")})
    result = ALL.cross_validate(dataset_of(table), SplitOptions())
    for name in MODELS:
        assert 5 in result.tested.wrong(name)
        np.testing.assert_allclose(result.tested.by_model[name].probabilities.sum(axis=1), 1)


def test_classes_line_up_when_the_test_file_has_others(read):
    training = read({"size": [1.5, 2.5, 8.5, 9.5], "label": ["10", "10", "9", "9"]})
    test = {"label": ["9", "10", "?", "2"], "size": [9, 1, 5, 1]}
    with pytest.warns(NearbayesWarning, match="training rows lack these classes.*'2'"):
        result = evaluator_of(KNNSettings(1)).test_on(
            dataset_of(training), lambda schema, optional: dataset_of(read(test, schema))
        )
    assert result.classes == ("2", "9", "10")
    assert result.scores["knn"].confusion.tolist() == [[0, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert result.tested.row_numbers[result.tested.wrong("knn")].tolist() == [3]
