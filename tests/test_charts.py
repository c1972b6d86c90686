import io

import matplotlib
import numpy as np
import pytest

from nearbayes import InputError, KNNClassifier, KNNRegressor, NaiveBayesClassifier, charts

pytestmark = pytest.mark.slow

X = [[0.0, "u"], [1.0, "u"], [2.0, "v"], [8.0, "v"], [9.0, "v"], [10.0, None]]
Y = [7, 7, 7, 10, 10, 10]


@pytest.fixture
def knn():
    return KNNClassifier(1).fit(X, Y)


def texts(labels):
    return [label.get_text() for label in labels]


def test_every_chart_draws_and_leaves_matplotlib_as_it_was(knn):
    before = dict(matplotlib.rcParams.copy().items())
    models = {"a": knn, "b": NaiveBayesClassifier().fit(X, Y)}
    figures = [
        charts.comparison(models, X, Y),
        charts.calibration(models, X, Y),
        charts.gains(models, X, Y),
        charts.precision_recall(models, X, Y),
        charts.confusion(knn, X, Y),
        charts.error_by_k(knn),
        charts.distribution(X, [r"$\oops$"] * 3 + ["b"] * 3, "x2"),
        charts.regions(knn, X, Y),
    ]
    assert len(figures) == len(charts.__all__)
    for figure in figures:
        figure.savefig(io.BytesIO(), format="png")
    assert dict(matplotlib.rcParams.copy().items()) == before


def test_confusion_puts_the_truth_down_and_keeps_a_class_that_the_model_lacks(knn):
    (axes,) = charts.confusion(knn, X, [7, 7, 10, 10, 10, 3]).axes
    assert texts(axes.get_yticklabels()) == ["7", "10", "3"]
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "2", (0, 1): "1", (1, 1): "2", (1, 2): "1"}


def test_each_region_has_the_colour_of_its_class():
    points = [[0.1, 0.1], [0.9, 0.1], [0.1, 0.9], [0.9, 0.9]]
    labels = list("abac")
    (axes,) = charts.regions(KNNClassifier(1).fit(points, labels), points, labels).axes
    corners = axes.images[0].get_array()[[0, 0, -1, -1], [0, -1, 0, -1]]
    dots = axes.collections[0]
    in_order = np.lexsort(np.asarray(dots.get_offsets()).T)
    np.testing.assert_allclose(corners, 0.8 + 0.2 * dots.get_facecolors()[in_order, :3])


@pytest.mark.parametrize(
    ("draw", "complaint"),
    [
        (lambda knn: charts.comparison(knn, X, Y), "as a dict"),
        (lambda knn: charts.confusion(knn, X, Y[1:]), "6 rows and y has 5"),
        (lambda knn: charts.confusion(knn, X, [f"{y}!" for y in Y]), "Spell them the same way"),
        (lambda knn: charts.error_by_k(NaiveBayesClassifier().fit(X, Y)), "no k"),
        (lambda knn: charts.distribution(X, Y, "height"), "height"),
        (lambda knn: charts.regions(knn.fit(np.eye(6), Y), np.eye(6), Y), "6 columns"),
    ],
)
def test_a_mistake_is_named(knn, draw, complaint):
    with pytest.raises(InputError, match=complaint):
        draw(knn)


def test_a_number_is_not_drawn_as_classes():
    model = KNNRegressor("auto").fit(X, Y)
    with pytest.raises(InputError, match="use its `report`"):
        charts.error_by_k(model)
    with pytest.raises(InputError, match="use its `report`"):
        charts.confusion(model, X, Y)
    with pytest.raises(InputError, match="look continuous"):
        charts.distribution(X * 5, 1000 + np.arange(30) ** 2, "x1")
