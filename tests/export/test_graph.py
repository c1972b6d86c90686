"""The ONNX graph gives the model's answers in onnxruntime."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from export_tables import MODELS, RULES, Example, example, real_example
from numpy.testing import assert_array_equal

from nearbayes import InputError, NaiveBayesClassifier

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def fed(series, port):
    if port.type == "tensor(string)":
        return series.cast(pl.String).fill_null("").to_numpy()
    if series.dtype.is_temporal():
        return series.dt.epoch("us").to_numpy() / 86_400e6
    return series.cast(pl.Float64).to_numpy()


def check(case, folder):
    case.model.export(folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    inputs = {port.name: fed(case.rows[port.name], port) for port in session.get_inputs()}
    predictions, probability, shares = session.run(None, inputs)
    case.check(predictions, shares)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert classes == case.model.classes_.tolist()
    assert_array_equal(
        probability, shares[np.arange(len(shares)), list(map(classes.index, predictions))]
    )


@pytest.mark.parametrize(("name", "n_classes"), [*((name, 3) for name in MODELS), ("scorecard", 2)])
def test_awkward_text_dates_blanks_and_edges(tmp_path, name, n_classes):
    check(example(name, n_classes), tmp_path)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: "-".join(rule))
def test_the_decision_rule(tmp_path, rule):
    case = example("gaussian", **rule)
    assert (case.model.predict(case.rows) != example("gaussian").model.predict(case.rows)).any()
    check(case, tmp_path)


@pytest.mark.parametrize("name", ["scorecard", "gaussian"])
@pytest.mark.parametrize("table", ["tables/penguins.csv", "tables/adult.csv"])
def test_real_tables(shared_data, tmp_path, table, name):
    check(real_example(shared_data / table, name), tmp_path)


@pytest.mark.parametrize("classes", [[1, 2], [False, True], [0.0, 1.0]], ids=str)
def test_ties_labels_and_columns_named_like_its_own_values(tmp_path, classes):
    X = pl.DataFrame({"prediction": list("uuvvvv"), "v0": list("sstttt")})
    model = NaiveBayesClassifier(alpha=0, priors=[0.5, 0.5]).fit(X, np.repeat(classes, [2, 4]))
    rows = pl.DataFrame({"prediction": ["u", "u", None], "v0": ["t", "s", None]})
    check(Example(model, rows), tmp_path)


def test_without_onnx_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "nearbayes.export.graph", raising=False)
    with pytest.raises(InputError, match=r"needs onnx.*\[onnx\]"):
        example("gaussian").model.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
