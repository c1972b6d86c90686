import json
import pickle
from datetime import date, datetime

import numpy as np
import pytest
from fitting import fit_table, read_new_rows
from numpy.testing import assert_array_equal
from sklearn.base import clone

import nearbayes
from nearbayes import InputError, KNNClassifier, ModelFileError, NaiveBayesClassifier
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.bayes.settings import BayesSettings
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.pipeline import storage
from nearbayes.pipeline.storage import archive

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

ROWS = [[1.5, "u"], [2, "v"], [None, "u"], [8, "v"], [9, None], [7, "v"]]
LABELS = [3, 3, 3, 10, 10, 10]


@pytest.fixture
def path(tmp_path):
    KNNClassifier(3).fit(ROWS, LABELS).save(tmp_path / "model.nb")
    return tmp_path / "model.nb"


def rewrite(path, change, write=np.savez):
    with np.load(path) as saved:
        members = dict(saved)
    change(members)
    with path.open("wb") as file:
        write(file, **members)


def change_header(members, **changes):
    header = json.loads(members["nearbayes"].tobytes()) | changes
    members["nearbayes"] = np.frombuffer(json.dumps(header).encode(), np.uint8)


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match="damaged"):
            storage.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole = path.read_bytes()
    refused = 0
    expected = storage.load(path).responses(ROWS)
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert_array_equal(storage.load(path).responses(ROWS), expected)
        except ModelFileError:
            refused += 1
    assert refused > len(whole) / 3 / 2


def test_an_array_rewritten_by_another_program_is_refused(path):
    rewrite(path, lambda members: members.update(array1=members["array1"] + 1))
    with pytest.raises(ModelFileError, match="changed after it was saved"):
        storage.load(path)


def test_a_compressed_file_is_not_unpacked(path):
    rewrite(path, lambda members: None, np.savez_compressed)
    with pytest.raises(ModelFileError, match="repacked"):
        storage.load(path)


def test_a_pickled_array_is_not_unpickled(path, monkeypatch):
    rewrite(path, lambda members: members.update(array1=np.array([{}], object)))
    monkeypatch.setattr(pickle, "load", lambda *args, **options: pytest.fail("unpickled"))
    with pytest.raises(ModelFileError):
        storage.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda members: change_header(members, format=99, written_by="7.0", state=None))
    with pytest.raises(ModelFileError, match=r"newer nearbayes \('7.0'.*Upgrade"):
        storage.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"a,b\n1,2\n"),
        lambda file: pickle.dump({"model": 1}, file),
        lambda file: np.savez(file, weights=np.ones(3)),
    ],
)
def test_a_foreign_file_is_called_that(path, write):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ModelFileError, match="not a nearbayes model file"):
        storage.load(path)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for wrong in (tmp_path / "absent.nb", tmp_path):
        with pytest.raises(InputError, match=f"Cannot read the model file .*{wrong.name}"):
            nearbayes.load(wrong)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state.update(kind="os"),
        lambda state: state.update(classes=state["classes"][::-1]),
        lambda state: state.update(classes=state["classes"][:1]),
        lambda state: state["model"]["examples"].update(row_numbers=np.arange(2)),
        lambda state: state.update(arguments={"colour": 1}),
        lambda state: state["schema"]["columns"][1]["levels"].pop(),
        lambda state: state["schema"]["columns"][0].update(kind="category"),
        lambda state: state["schema"].update(inputs=["x1", "x1"]),
        lambda state: state["settings"].update(metric="chebyshev"),
        lambda state: state["model"]["examples"].pop("target"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused_despite_a_good_digest(path, spoil):
    state = archive.read_state(path)
    spoil(state)
    archive.write_state(state, path)
    with pytest.raises(ModelFileError, match="damaged"):
        nearbayes.load(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def fill_the_disk(file, **members):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(InputError, match="No space"):
        NaiveBayesClassifier().fit(ROWS, LABELS).save(path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_labels_that_a_file_cannot_hold_are_refused(path):
    with pytest.raises(InputError, match="labels of type bytes"):
        KNNClassifier().fit(ROWS, [bytes(label) for label in LABELS]).save(path)


@pytest.mark.parametrize("kind", [date, datetime])
def test_dates_as_labels_come_back(path, kind):
    labels = [kind(2024, 1, day) for day in LABELS]
    KNNClassifier(1).fit(ROWS, labels).save(path)
    assert nearbayes.load(path).predict(ROWS).tolist() == labels


def test_arguments_by_label_and_by_column_come_back(path):
    model = NaiveBayesClassifier(priors={3: 0.25, 10: 0.75}, family={0: "bins"}, categorical=[1])
    model.fit(ROWS, LABELS).save(path)
    loaded = nearbayes.load(path)
    assert loaded.get_params() == model.get_params()
    continued = [m.partial_fit([[4, "w"]], [3]).predict_proba(ROWS) for m in (model, loaded)]
    assert_array_equal(*continued)


@pytest.mark.parametrize("settings", [KNNSettings(3), BayesSettings(alpha=2), AutoSettings()])
def test_a_model_fitted_on_a_file_loads_as_an_estimator(cases, path, settings):
    table = read_file(cases / "id_column.csv", ReadOptions())
    fitted = fit_table(table, settings)
    storage.save(fitted, path)
    model = nearbayes.load(path)
    X = table.frame[:, 1:-1]
    y = table.frame[:, -1]
    assert_array_equal(model.predict_proba(X.to_pandas()), fitted.responses(table.frame))
    assert_array_equal(clone(model).fit(X, y).predict(X), model.predict(X))


def test_a_model_fitted_in_python_answers_for_a_file(path):
    new = path.with_name("new.csv")
    new.write_text("1.6,U\n8.5,v\n")
    fitted = storage.load(path)
    found = fitted.assess(read_new_rows(new, ReadOptions(), fitted.schema).frame)
    assert [fitted.class_names[code] for code in found.predictions] == ["3", "10"]
