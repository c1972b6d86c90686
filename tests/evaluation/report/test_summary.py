import math

import numpy as np
import polars as pl
import pytest
from fitting import dataset_of, evaluator_of

from nearbayes import NaiveBayesClassifier
from nearbayes.charts import column_data
from nearbayes.data.encoder import encode
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.report.partial_dependence import partial_dependence, spread_sample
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
    predicted = tested.by_model[best]
    positions = [mistake.position for mistake in summary.mistakes]
    wrong = predicted.probabilities[tested.wrong(best)].max(axis=1)
    assert predicted.confidence[positions].tolist() == sorted(wrong)[:-6:-1]
    for mistake in summary.mistakes:
        explained = mistake.explanation.to_dict()
        label = summary.evaluation.classes[tested.y[mistake.position]]
        assert frame["y"][mistake.row - 1] == label != explained["prediction"]
        assert explained["values"]["u"] == frame["u"][mistake.row - 1]
        probability = explained["probabilities"][explained["prediction"]]
        assert probability == pytest.approx(predicted.confidence[mistake.position])


def test_neighbours_are_other_rows_and_have_their_numbers_in_the_file(tmp_path):
    frame, summary = summary_of(tmp_path, KNNSettings(3, scale=None))
    for mistake in summary.mistakes:
        for neighbor in mistake.explanation.to_dict()["neighbors"]:
            row_cells, neighbor_cells = (
                frame.row(row - 1)[:2] for row in (mistake.row, neighbor["row"])
            )
            assert 0 < neighbor["distance"] == pytest.approx(math.dist(row_cells, neighbor_cells))


def test_partial_dependence_is_the_mean_answer_with_the_column_set():
    generator = np.random.default_rng(0)
    size = generator.normal(size=100)
    X = pl.DataFrame({"size": size, "kind": generator.choice(["p", "q"], 100)})
    X[list(range(0, 100, 9)), "size"] = None
    model = NaiveBayesClassifier().fit(X, size + generator.normal(size=100) > 0)
    fitted = model._fitted()
    rows = encode(X, fitted.schema)

    def mean_with(**cell):
        return model.predict_proba(X.with_columns(**cell)).mean(axis=0)

    of_size = partial_dependence(fitted, rows, np.arange(100), "size", 1)
    for value, responses in zip(of_size.numbers[::8], of_size.responses[::8], strict=True):
        assert responses == pytest.approx(mean_with(size=value))
    assert of_size.blank == pytest.approx(mean_with(size=pl.lit(None, pl.Float64)))
    of_kind = partial_dependence(fitted, rows, np.arange(100), "kind", 1)
    assert sorted(of_kind.levels) == ["p", "q"]
    for level, responses in zip(of_kind.levels, of_kind.responses, strict=True):
        assert responses == pytest.approx(mean_with(kind=pl.lit(level)))


def test_the_sample_of_rows_follows_their_weights():
    responses = np.arange(1_000.0)[::-1, None]
    weights = np.where(responses[:, 0] < 500, 1, 3)
    sampled = responses[spread_sample(responses, weights)]
    assert sampled.mean() == pytest.approx(np.average(responses[:, 0], weights=weights), rel=0.005)


def test_a_far_value_is_counted_at_the_edge_and_squeezes_nothing():
    values = [*np.linspace(0, 1, 98), 1e12, None]
    histograms = column_data.class_histograms(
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
