"""The pages in Firefox, in a frame as narrow as a phone, since its window cannot be."""

import shutil

import numpy as np
import polars as pl
import pytest
from firefox import launched
from pages import BROKEN_WORDS, LAYOUT_FAULTS, PHONE

from nearbayes import NaiveBayesClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

NAME = "number_of_calls_to_customer_service"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("neither firefox-esr nor firefox is on the PATH")
    with launched(program, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def example():
    generator = np.random.default_rng(0)
    X = pl.DataFrame({NAME: generator.normal(40, 2, 200)})
    y = pl.Series("churn", np.where(generator.normal(X[NAME]) > 41, "yes", "no"))
    return NaiveBayesClassifier().fit(X[:100], y[:100]), X[100:], y[100:]


def open_narrow(firefox, page):
    frame = page.with_name("frame.html")
    frame.write_text(f'<iframe src="{page.name}" width="{PHONE["width"]}" height="800"></iframe>')
    firefox.send("Navigate", url=frame.as_uri())
    firefox.send("SwitchToFrame", id=0)


def test_the_report_is_whole(firefox, example, tmp_path):
    model, X, y = example
    model.report(X, y, tmp_path / "report.html")
    open_narrow(firefox, tmp_path / "report.html")
    assert firefox.evaluate("() => document.querySelectorAll('figure svg').length") >= 4
    assert firefox.evaluate(LAYOUT_FAULTS) + firefox.evaluate(BROKEN_WORDS) == []


def test_the_what_if_page_answers_as_the_model_does(firefox, example, tmp_path):
    model, _, _ = example
    model.export(tmp_path / "model.html")
    open_narrow(firefox, tmp_path / "model.html")
    (field,) = firefox.evaluate("() => document.querySelector('form label').control").values()
    firefox.send("ElementClear", id=field)
    firefox.send("ElementSendKeys", id=field, text="41.5")
    shown = firefox.evaluate(
        "() => [...document.getElementById('probabilities').rows].map((row) => +row.dataset.exact)"
    )
    assert shown == pytest.approx(model.predict_proba(pl.DataFrame({NAME: [41.5]}))[0])
    assert firefox.evaluate(LAYOUT_FAULTS) == []
