"""The ONNX graph gives the model's answers in onnxruntime."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from export_tables import MODELS, RULES, Example, example, fed, real_example
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes import InputError, NaiveBayesClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


def check(case, folder):
    case.model.export(folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    inputs = {port.name: fed(case.rows[port.name], port) for port in session.get_inputs()}
    predictions, probability, shares = session.run(None, inputs)[:3]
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
    monkeypatch.delitem(sys.modules, "nearbayes.pipeline.export.graph", raising=False)
    with pytest.raises(InputError, match=r"needs onnx.*\[onnx\]"):
        example("gaussian").model.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_variants_of_a_level_match_and_other_cells_are_named(tmp_path):
    codes = pl.Series([0.1, 0.7, 123456789], dtype=pl.Float32)
    X = pl.DataFrame({"city": ["Leeds", "École", "York"], "code": codes})
    model = NaiveBayesClassifier(categorical="all").fit(pl.concat([X] * 3), [0, 1, 1] * 3)
    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    cells = {"city": ["LEEDS", "ÉCOLE", "york", "Hull"], "code": ["0.1", "0.7", "123456792.0", ""]}
    shares, unknown = session.run(["probabilities", "unknown_cells"], cells)
    assert_allclose(shares[:3], model.predict_proba(X))
    assert unknown.tolist() == [["", ""]] * 3 + [["city", ""]]
