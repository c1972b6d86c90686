"""Rules, groups, times and weights where they meet the other options, and `check`."""

import json

import numpy as np
import pandas as pd
import pytest

import nearbayes
from nearbayes import KNNClassifier, NaiveBayesClassifier
from nearbayes.cli import main
from nearbayes.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.core.errors.NearbayesWarning")


def survey(rows=400, seed=0):
    """Rows with a low `a` were sampled an eighth as often, and weigh eight times as much."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows)).round(3)
    who = [f"p{seed}-{at // 4}" for at in range(rows)]
    columns = {"a": a, "b": b, "who": who, "w": np.where(a > 0, 1, 8), "t": np.arange(rows)}
    return pd.DataFrame(columns | {"y": np.where(a + b + noise > 0, "yes", "no")})


def people(count, seed):
    """Ten rows of each person, who keeps one label and hardly changes."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(count, 4)).repeat(10, axis=0)
    X = pd.DataFrame(traits[:, :3] + random.normal(0, 0.01, (count * 10, 3)), columns=[*"abc"])
    return X.assign(who=np.arange(count).repeat(10)), traits[:, 0] + traits[:, 3] > 0


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    survey().to_csv("old.csv", index=False)
    survey(seed=1).to_csv("new.csv", index=False)

    def command(line):
        status = main([*line.split(), "--threads", "1"])
        return status, *capsys.readouterr()

    return command


def test_a_test_file_is_weighted_and_grouped(run):
    options = "--model bayes --group who --time t --row-weight w --test new.csv --json"
    told = json.loads(run(f"evaluate old.csv {options}")[1])["models"]["bayes"]
    old = survey()
    new = survey(seed=1)
    X = old.drop(columns="y")
    design = {"groups": "who", "times": "t", "sample_weight": "w"}
    test = new.drop(columns=["y", "t"]), new.y
    found = nearbayes.evaluate(X, old.y, model="bayes", test=test, **design).to_dict()
    expected = NaiveBayesClassifier().fit(X, old.y, **design).score(new, new.y, new.w)
    assert told["accuracy"] == pytest.approx(expected)
    assert told["accuracy_interval"] == pytest.approx(found["models"]["bayes"]["accuracy_interval"])


def test_unweighted_test_rows_are_not_called_weighted():
    X = survey()[["a", "b"]]
    y = survey().y
    w = survey().w
    assert "weights" not in str(
        nearbayes.evaluate(X, y, model="bayes", test=(X, y), sample_weight=w)
    )


def test_an_ignored_column_splits_alike_in_python(run):
    told = json.loads(run("evaluate old.csv --model bayes --ignore t --ignore who --json")[1])
    X = survey().drop(columns="y")
    y = survey().y
    found = nearbayes.evaluate(X, y, model="bayes", ignore=["t", "who"]).to_dict()
    assert told["models"]["bayes"]["log_loss"] == pytest.approx(
        found["models"]["bayes"]["log_loss"]
    )


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%Y年%m月%d日"])
def test_times_may_be_dates_in_text(form):
    rows = survey()
    days = pd.Series(pd.date_range("2020-01-01", periods=400))
    models = [
        NaiveBayesClassifier(recall=0.8).fit(rows[["a", "b"]], rows.y, times=times)
        for times in (days, days.dt.strftime(form))
    ]
    assert models[0].threshold_ == models[1].threshold_


@pytest.mark.parametrize(
    ("times", "message"),
    [(["2020-01-01", "soon"], "is neither"), (["2020-01-01", None], "no time")],
)
def test_times_in_text_must_all_be_there(times, message):
    with pytest.raises(InputError, match=message):
        NaiveBayesClassifier().fit([[0], [1]], [0, 1], times=times)


def test_a_blank_cost_is_not_free(run, tmp_path):
    fit = "fit old.csv --model bayes --costs costs.csv -o model.nb"
    (tmp_path / "costs.csv").write_text(",no,yes\nno,,1\nyes,9,\n")
    assert run(fit)[0] == 0
    (tmp_path / "costs.csv").write_text(",no,yes\nno,0,\nyes,9,0\n")
    assert "no entry for answering 'yes' when the truth is 'no'" in run(fit)[2]


def test_the_costs_are_not_overwritten(run, tmp_path):
    (tmp_path / "costs.csv").write_text(",no,yes\nno,0,1\nyes,9,0\n")
    assert "overwrite" in run("evaluate old.csv --costs costs.csv --predictions costs.csv")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit old.csv --costs 9:0", "are '9:0'"),
        ("fit old.csv --group y", "is the label column"),
        ("fit none.csv --row-weight w", "weight of zero"),
    ],
)
def test_mistakes_are_named(run, line, message):
    survey().assign(w=0).to_csv("none.csv", index=False)
    assert message in run(f"{line} -o model.nb")[2]


def test_weighted_rows_are_rounded(run):
    survey().assign(w=0.0123456).to_csv("old.csv", index=False)
    assert "rows: 4.94," in run("fit old.csv --model bayes --row-weight w -o model.nb")[1]


@pytest.mark.parametrize(
    "design", [{"groups": np.arange(400) % 3}, {"sample_weight": np.r_[1e6, np.ones(399)]}]
)
def test_a_few_groups_or_one_heavy_row_narrow_no_interval(design):
    rows = survey()

    def width(**more):
        found = nearbayes.evaluate(rows[["a", "b"]], rows.y, model="bayes", **more).to_dict()
        return np.ptp(found["models"]["bayes"]["accuracy_interval"])

    assert width(**design) > width()


@pytest.mark.parametrize("kind", [KNNClassifier, NaiveBayesClassifier])
def test_new_people_raise_no_alarm(kind, tmp_path):
    kind(n_jobs=1).fit(*people(150, 0), groups="who").save(tmp_path / "model.nb")
    model = nearbayes.load(tmp_path / "model.nb")
    batches = [people(40, s) for s in range(1, 11)]
    assert sum(model.check(X, y).matters for X, y in batches) <= 1
    assert sum(model.check(X.drop(columns="who")).matters for X, _ in batches) <= 1
    X = batches[0][0]
    assert model.check(X.assign(a=X.a + 2)).changed == ["a"]
    assert model.check(X.assign(b=np.nan)).changed == ["b"]


def test_knn_expects_the_errors_of_new_people():
    model = KNNClassifier(3, n_jobs=1).fit(*people(150, 0), groups="who")
    assert not model.check(*people(300, 1)).matters


def test_a_streamed_model_knows_its_groups(run, monkeypatch):
    monkeypatch.setattr("nearbayes.pipeline.resources.STREAMED_CELLS", 0)
    X, y = people(150, 0)
    X.assign(y=y).to_csv("old.csv", index=False)
    run("fit old.csv --model bayes --group who -o model.nb")
    assert (
        nearbayes.load("model.nb")._fitted().drift_reference().intraclass_correlation.n_peers == 9
    )


def test_the_next_survey_is_weighted_as_the_first_was(run):
    run("fit old.csv --model bayes --group who --time t --row-weight w -o model.nb")
    status, out, _ = run("check model.nb new.csv --json")
    model = nearbayes.load("model.nb")
    new = survey(seed=1)
    assert status == 0
    assert json.loads(out)["scores"]["accuracy"] == pytest.approx(model.score(new, new.y, new.w))
    bare = new[["a", "b"]]
    assert model.check(bare).changed == ["a"] == model.check(new.assign(w=None)).changed
    for scale in (1e-6, 1e6):
        assert not model.check(bare, new.y, new.w * scale).matters
    assert model.check(bare, new.y, new.w * (new.t < 100)).to_dict()["scores"]["rows"] == 100
    with pytest.raises(InputError, match="weight of zero"):
        model.check(bare, new.y, 0)


def test_a_year_that_has_moved_on_is_no_news():
    old, new = (survey(seed=s).assign(year=lambda d, s=s: 2000 + 8 * s + d.t % 8) for s in (0, 1))
    model = NaiveBayesClassifier().fit(old[["a", "b", "year"]], old.y)
    assert not model.check(new, new.y).matters
    assert model.novelty(new) == pytest.approx(model.novelty(new.assign(year=2007)))
    assert model.check(new.assign(year=new.year * 1000)).changed == ["year"]
    assert model.check(new.assign(year=new.year - 30)).changed == ["year"]
