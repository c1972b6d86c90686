import math

import numpy as np
import polars as pl
import pytest
from fitting import dataset_of, evaluator_of

from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.report import chart_data
from nearbayes.evaluation.report.information import most_informative_pair, mutual_information
from nearbayes.evaluation.report.score_charts import confidence_reliability
from nearbayes.evaluation.report.summary import summarize
from nearbayes.evaluation.splits import SplitOptions
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.bayes.settings import BayesSettings
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.pipeline.dataset import from_arrays

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


def summary_of(tmp_path, settings):
    """Overlapping classes, and unlabelled rows that shift the others' numbers."""
    generator = np.random.default_rng(1)
    codes = generator.integers(2, size=120)
    labels = [None if row % 7 == 0 else "ab"[code] for row, code in enumerate(codes)]
    frame = pl.DataFrame({"u": generator.normal(codes), "v": generator.normal(codes), "y": labels})
    frame.write_csv(tmp_path / "table.csv")
    dataset = dataset_of(read_file(tmp_path / "table.csv", ReadOptions()))
    evaluator = evaluator_of(settings, keeps_models=True)
    result = evaluator.cross_validate(dataset, SplitOptions())
    return frame, summarize(dataset, frame.drop_nulls("y"), evaluator, result, 1)


@pytest.mark.parametrize("settings", [KNNSettings(), BayesSettings(), AutoSettings()])
def test_a_mistake_is_explained_by_the_model_that_made_it(tmp_path, settings):
    frame, summary = summary_of(tmp_path, settings)
    tested = summary.evaluation.tested
    best = summary.evaluation.verdict.best
    confidence = tested.by_model[best].probabilities[tested.wrong(best)].max(axis=1)
    assert [mistake.probability for mistake in summary.mistakes] == sorted(confidence)[:-9:-1]
    for mistake in summary.mistakes:
        explained = mistake.explanation.to_dict()
        assert frame["y"][mistake.row - 1] == mistake.true != explained["prediction"]
        assert explained["values"]["u"] == frame["u"][mistake.row - 1]
        assert explained["probabilities"][mistake.predicted] == pytest.approx(mistake.probability)


def test_neighbours_are_other_rows_and_have_their_numbers_in_the_file(tmp_path):
    frame, summary = summary_of(tmp_path, KNNSettings(3, scale=None))
    for mistake in summary.mistakes:
        for neighbor in mistake.explanation.to_dict()["neighbors"]:
            row_cells, neighbor_cells = (
                frame.row(row - 1)[:2] for row in (mistake.row, neighbor["row"])
            )
            assert 0 < neighbor["distance"] == pytest.approx(math.dist(row_cells, neighbor_cells))


def test_noise_has_no_information_however_many_levels_it_has():
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=2_000)
    X = pl.DataFrame(
        {
            "levels": generator.integers(700, size=2_000).astype(str),
            "noise": generator.normal(size=2_000),
            "blanks": np.where(y & (generator.random(2_000) < 0.5), np.nan, 1),
            "copy": y * 1e-9,
        }
    )
    information = mutual_information(from_arrays(X, y))
    assert list(information)[:2] == ["copy", "blanks"]
    assert information["copy"] > 0.99
    assert information["blanks"] == pytest.approx(0.311, abs=0.03)  # 1 - 3/4 H(1/3)
    assert information["levels"] == information["noise"] == 0


def test_the_pair_is_the_one_with_most_joint_information():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 1_000))
    training = from_arrays(pl.DataFrame({"a": a, "noise": noise, "b": b}), a * b > 0)
    assert most_informative_pair(training, ["noise", "a", "b"]) == ["a", "b"]


def test_a_far_value_is_counted_at_the_edge_and_squeezes_nothing():
    values = [*np.linspace(0, 1, 98), 1e12, None]
    histograms = chart_data.class_histograms(
        from_arrays(pl.DataFrame({"x": values}), [0] * 50 + [1] * 50), "x"
    )
    assert histograms.axis.edges[-1] < 1.1
    assert histograms.fractions.sum(axis=1) == pytest.approx([1, 0.98])
    assert histograms.blank_fractions.tolist() == [0, 0.02]


def test_reliability_merges_bins_of_few_rows():
    confidence = np.repeat([0.55, 0.65, 0.85, 0.95], [5, 15, 40, 10])
    right = np.r_[np.ones(10), np.zeros(10), np.ones(45), np.zeros(5)].astype(int)
    claimed, achieved = confidence_reliability(
        right, ClassPredictions.of(np.c_[1 - confidence, confidence])
    )
    assert claimed == pytest.approx([0.625, 0.87])
    assert achieved == pytest.approx([0.5, 0.9])
