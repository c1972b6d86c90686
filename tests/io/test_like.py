"""`read_table(like=model)`, and what a frame remembers of its file."""

import copy
import pickle

import polars as pl
import pytest
from commands import run_command
from exports import notices, saved
from locations import CASES, FAULTS
from sklearn.model_selection import train_test_split

from nearbayes import InputError, NaiveBayesClassifier, load, read_table
from nearbayes.data.sources import open_source

UNREADABLE = {"row_too_long.csv", "new_fullwidth_header.csv"}
PAIRS = [
    *((path, path) for path in sorted(CASES.glob("*.*")) if path.name not in UNREADABLE),
    *((CASES / "clean.csv", path) for path in sorted(CASES.glob("same_*"))),
    (CASES / "clean.csv", CASES / "new_fullwidth_header.csv"),
    *((FAULTS / name, FAULTS / name) for name in ("keel.dat", "orange.tab", "ragged.libsvm")),
    *((FAULTS / f"{n}_train.csv", FAULTS / f"{n}_new.csv") for n in ("dashes", "words")),
    (FAULTS / "day_first_train.csv", FAULTS / "day_first_new.csv"),
]


def fitted(path, convert=lambda frame: frame):
    table = read_table(path)
    label = table.columns[-1]
    return NaiveBayesClassifier().fit(convert(table.drop(label)), table[label])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("train", "new"), PAIRS, ids=lambda path: path.name)
def test_both_roads_agree(train, new, tmp_path, capsys):
    path = str(tmp_path / "model")
    used = [word for name in read_table(train).columns[:-1] for word in ("--use", name)]
    run_command(capsys, ["fit", str(train), "--model", "bayes", "-o", path, *used], 0)
    answers = run_command(capsys, ["predict", path, str(new)], 0).records
    for model in (fitted(train), load(path)):
        rows = read_table(new, like=model)
        assert model.predict(rows).tolist() == [row["prediction"] for row in answers]
        expected = [float(row["probability"]) for row in answers]
        assert model.predict_proba(rows).max(axis=1) == pytest.approx(expected)


def test_other_columns_stay_as_written(tmp_path):
    model = fitted(saved(tmp_path, "mass;y\n1,5;a\n2,5;b\n"))
    rows = read_table(saved(tmp_path, "id;Y;MASS\n1.50; 007 ;3,650\n"), like=model)
    assert rows.to_dicts() == [{"id": "1.50", "Y": "007", "mass": 3.65}]


@pytest.mark.parametrize("like", ["model.nb", NaiveBayesClassifier(), pl.DataFrame()])
def test_like_needs_a_fitted_model(like):
    with pytest.raises(InputError, match="like= takes a fitted"):
        read_table(CASES / "clean.csv", like=like)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("convert", [lambda frame: frame, lambda frame: frame.to_pandas()])
def test_another_unit_is_refused_until_it_is_converted(convert):
    model = fitted(FAULTS / "grams_train.csv", convert)
    new = FAULTS / "grams_new.csv"
    with pytest.raises(InputError, match="in kg, but the model learned it in g"):
        read_table(new, like=model)
    rows = read_table(new, target=None)
    with pytest.raises(InputError, match="in kg, but the model learned it in g"):
        model.predict(convert(rows))
    assert model.predict(convert(rows.with_columns(pl.col("w") * 1000))).tolist() == ["heavy"]


def test_a_guess_that_differs_from_the_models_way_gets_a_notice(tmp_path):
    model = fitted(FAULTS / "day_first_train.csv")
    for path, count in (FAULTS / "day_first_new.csv", 1), (saved(tmp_path, "date\n1/31/2024"), 0):
        with notices() as said:
            model.predict(read_table(path, target=None))
        assert sum("like=model" in notice for notice in said) == count


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.select("w").filter(pl.col("w") > 200).sample(3, seed=0),
        lambda frame: frame[2:][["w"]],
        lambda frame: train_test_split(frame, random_state=0)[0],
        lambda frame: pickle.loads(pickle.dumps(frame)),
        copy.deepcopy,
        lambda frame: frame.to_pandas().drop(columns="y").iloc[:5],
    ],
)
def test_a_frame_keeps_its_conventions(change):
    frame = change(read_table(FAULTS / "grams_train.csv"))
    assert open_source(frame).conventions.units == {"w": "g"}
