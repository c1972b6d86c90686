"""On seeded random tables, every export agrees with `predict` or is refused."""

import numpy as np
import onnxruntime
import pytest
from export_random import SEEDS, random_case
from export_tables import fed

from nearbayes import InputError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


@pytest.mark.parametrize("seed", SEEDS)
def test_sql(database, tmp_path, seed):
    case = random_case(seed)
    outputs = [f"p_{label}" for label in case.model.classes_]
    try:
        case.model.export(tmp_path / "model.sql", dialect=database.dialect)
    except InputError as refusal:
        names = [name.lower() for name in (*case.rows.columns, *outputs, "probability")]
        assert len(set(names)) < len(names) and "one name" in str(refusal)
        return
    result = database.answers((tmp_path / "model.sql").read_text("utf-8"), case.rows)
    case.check(result["prediction"], np.transpose([result[name] for name in outputs]))


@pytest.mark.parametrize("seed", SEEDS)
def test_onnx(tmp_path, seed):
    case = random_case(seed)
    case.model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = {port.name: fed(case.rows[port.name], port) for port in session.get_inputs()}
    case.check(*session.run(["prediction", "probabilities"], inputs))
