import numpy as np
import pytest

from nearbayes import AutoClassifier, InputError, NearbayesWarning, read_table

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


@pytest.fixture
def table(cases):
    return read_table(cases / "id_column.csv")


def test_an_identifier_is_left_out_and_not_needed_later(table):
    with pytest.warns(NearbayesWarning, match="Left out '编号'.*identifier.*`use`"):
        model = AutoClassifier().fit(table[:, :-1], table[:, -1])
    assert list(model.left_out_) == ["编号"]
    expected = AutoClassifier().fit(table[:, 1:-1], table[:, -1]).predict_proba(table)
    assert (model.predict_proba(table.drop("编号")) == expected).all()
    assert (model.predict_proba(table[:, :-1].rows()) == expected).all()


def test_a_number_column_that_a_stray_word_made_text_is_pointed_out(table):
    spoiled = table[:, 1:-1].cast({"体重(g)": str})
    spoiled[3, "体重(g)"] = "未测"
    with pytest.warns(NearbayesWarning, match="numbers except '未测'"):
        AutoClassifier().fit(spoiled, table[:, -1])


def test_use_keeps_it(table):
    assert AutoClassifier(use=["编号"]).fit(table[:, :-1], table[:, -1]).left_out_ == {}


def test_nothing_but_an_identifier_is_an_error(table):
    with pytest.raises(InputError, match=r"No column is left.*编号.*--use"):
        AutoClassifier().fit(table[:, :1], table[:, -1])


def test_a_yes_or_blank_column_is_learned_from():
    labels = np.arange(60) % 2
    noise = np.random.default_rng(0).normal(size=60)
    rows = [["yes" if label else None, value] for label, value in zip(labels, noise, strict=True)]
    assert AutoClassifier().fit(rows, labels).predict([["yes", 0], [None, 0]]).tolist() == [1, 0]
