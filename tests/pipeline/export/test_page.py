"""The exported page, as a colleague meets it."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from export_loans import loan_example
from export_random import SEEDS, random_case
from export_tables import (
    MODELS,
    RULES,
    SIZE,
    WORD,
    WORDS,
    Example,
    awkward_table,
    example,
    with_hard_rows,
)
from pages import PHONE, faults_on_a_phone, faults_on_paper

import nearbayes
from nearbayes import ScorecardRegressor
from nearbayes.core.messages.layout import printable
from nearbayes.models.intervals.model import IntervalModel

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

_TYPE = """(cells) => {
  for (const label of document.querySelectorAll("form label")) {
    const [input, text] = [label.control, cells[label.textContent]];
    const option = [...(input.options ?? [])].find((item) => item.textContent === text);
    input.value = text === "" || !input.options ? text : (option?.value ?? "other");
  }
  document.querySelector("form").dispatchEvent(new Event("input", { bubbles: true }));
  const part = (id) => document.getElementById(id);
  const lines = (id) => [...(part(id)?.rows ?? [])].map((row) => ({
    texts: [...row.cells].map((cell) => cell.textContent),
    exact: +row.dataset.exact,
    colour: row.querySelector("i")?.className,
  }));
  return {
    prediction: part("prediction").textContent,
    number: +part("prediction").dataset.exact,
    interval: part("details").dataset.exact?.split(",").map(Number),
    details: part("details").innerText,
    flags: part("flags").dataset.exact,
    probabilities: lines("probabilities"),
    reasons: lines("reasons"),
    changes: lines("changes"),
    swings: lines("swings"),
  };
}"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's page, which must make no request and no complaint."""
    page = browser.new_page(has_touch=True)
    events = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda result: events.append(result))
    page.on("request", lambda request: request.url.startswith("file:") or events.append(request))

    def open_page(model):
        model.export(tmp_path / "model.html")
        page.goto((tmp_path / "model.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not events


@cache
def regression():
    table, _ = awkward_table(0, 600, 2)
    factor = 1 + table["flag"].to_numpy()
    noise = np.random.default_rng(0).normal(size=600) * factor**2
    y = table["select"] * factor + 20 * table[SIZE].fill_null(0) + noise
    model = ScorecardRegressor().fit(table, y.clip(0))
    return with_hard_rows(model, awkward_table(1, 60, 2)[0])


def typed(cell):
    return "" if cell is None else cell.isoformat() if isinstance(cell, date) else str(cell)


def show(page, row):
    return page.evaluate(_TYPE, {printable(name): typed(cell) for name, cell in row.items()})


def not_empty(rows):
    return rows.filter(pl.any_horizontal(pl.all().is_not_null()))


def exact(lines):
    return [line["exact"] for line in lines]


@pytest.mark.parametrize(
    ("name", "rule"), [*((name, {}) for name in MODELS), *(("scorecard", rule) for rule in RULES)]
)
def test_it_gives_the_models_answers_and_flags(opened, name, rule):
    model, rows = example(name, **rule)
    page = opened(model)
    rows = rows[:30] if rule else not_empty(rows[55:])
    shown = [show(page, row) for row in rows.to_dicts()]
    probabilities = [exact(answer["probabilities"]) for answer in shown]
    Example(model, rows).check([answer["prediction"] for answer in shown], probabilities)
    assert [answer["flags"] for answer in shown] == list(model.assess(rows)["flags"])


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_it_agrees_with_predict_on_a_random_table(opened, seed):
    model, rows = random_case(seed, retyped=False)
    page = opened(model)
    for row in not_empty(rows[:12]).iter_slices(1):
        shown = show(page, row.row(0, named=True))
        assert shown["prediction"] == str(model.predict(row)[0])
        assert exact(shown["probabilities"]) == pytest.approx(model.predict_proba(row)[0], abs=1e-9)
        assert shown["flags"] == model.assess(row)["flags"][0]


def test_a_number_comes_with_its_interval_and_flags(opened):
    model, rows = regression()
    page = opened(model)
    rows = not_empty(rows[45:])
    shown = [show(page, row) for row in rows.to_dicts()]
    assert [answer["number"] for answer in shown] == pytest.approx(model.predict(rows))
    intervals = np.array([answer["interval"] for answer in shown])
    assert intervals == pytest.approx(model.predict_interval(rows))
    assert [answer["flags"] for answer in shown] == list(model.assess(rows)["flags"])
    for answer in shown:
        assert sum(exact(answer["reasons"][:-1])) == pytest.approx(answer["number"], abs=1e-9)


def test_an_interval_is_no_wider_than_its_limit(opened, monkeypatch):
    formula = IntervalModel.formula
    monkeypatch.setattr(
        IntervalModel, "formula", lambda *given: formula(*given)._replace(max_width=0.01)
    )
    model, rows = regression()
    shown = show(opened(model), rows.row(0, named=True))
    assert shown["interval"][1] - shown["number"] == pytest.approx(0.01)


def test_it_leaves_unsure_rows_to_a_person_and_gives_points_and_sets(opened):
    model, rows = example("gaussian", 2, accuracy=0.85, points=(600, 50, 20), positive=WORDS[1])
    page = opened(model)
    assessed = model.assess(rows[:20])
    assert 0 < assessed["prediction"].null_count() < 20
    for row, expected in zip(rows.to_dicts(), assessed.to_dicts(), strict=False):
        shown = show(page, row)
        assert shown["prediction"] == (expected["prediction"] or "(no answer)")
        assert f"Score: {expected['score']:.2f}" in shown["details"]
    model, rows = example("gaussian", coverage=0.9)
    page = opened(model)
    for row, explanation in zip(rows.to_dicts(), model.explain(rows[:5]), strict=False):
        assert show(page, row)["details"].splitlines()[-1] in explanation.to_text(width=500)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_reasons_are_those_of_explain_and_a_class_has_one_colour(opened, n_classes):
    model, rows = example("scorecard", n_classes)
    page = opened(model)
    for row, explanation in zip(rows.to_dicts(), model.explain(rows[:12]), strict=False):
        shown = show(page, row)
        result = explanation.to_dict()
        focus, runner_up, *_ = sorted(model.classes_, key=result["probabilities"].get)[::-1]
        colours = {line["texts"][0]: line["colour"] for line in shown["probabilities"]}
        assert len(set(colours.values())) == n_classes
        for line, term in zip(shown["reasons"], result["terms"][:3], strict=False):
            log_odds = term["evidence"][focus] - term["evidence"][runner_up]
            name, values, figure, _ = line["texts"]
            assert name == " × ".join(term["columns"])
            assert figure == f"{log_odds:+.2f}"
            assert all(value in values for value in term["values"] if isinstance(value, str))
            assert line["colour"] == colours[focus if log_odds > 0 else runner_up]
        *parts, total = exact(shown["reasons"])
        assert sum(parts) == pytest.approx(total)


def test_the_points_of_the_lines_add_up_to_the_score(opened):
    model, rows = loan_example("small")
    page = opened(model)
    for row, score in zip(rows[:8].to_dicts(), model.assess(rows)["score"], strict=False):
        *points, total = (float(line["texts"][3]) for line in show(page, row)["reasons"])
        assert [sum(points), total] == pytest.approx([score, score], abs=0.04)


def test_a_date_is_changed_by_no_day_more_than_it_needs(opened):
    model, rows = loan_example("small")
    page = opened(model)
    n_checked = 0
    for row in rows[:20].drop_nulls().iter_slices(1):
        shown = show(page, row.row(0, named=True))
        for name, change, *_ in (line["texts"] for line in shown["changes"]):
            if name == "opened":
                before, after = map(date.fromisoformat, change.split(" → "))
                nearer = after + timedelta(1 if after < before else -1)
                assert model.predict(row.with_columns(opened=nearer))[0] == shown["prediction"]
                n_checked += 1
    assert n_checked


def test_shared_interactions_give_the_reason_codes(opened):
    model, rows = regression()
    page = opened(model)
    show(page, rows.row(0, named=True))
    page.get_by_label("Share each interaction").check()
    codes = model.assess(rows[:10], reasons=2).select("reason_1", "reason_2").rows()
    for row, names in zip(rows.to_dicts(), codes, strict=False):
        assert tuple(line["texts"][0] for line in show(page, row)["reasons"][1:3]) == names


@pytest.mark.parametrize("name", ["scorecard", "gaussian"])
def test_a_suggested_change_alters_the_answer_and_no_smaller_one_does(opened, name):
    model, rows = example(name, 2)
    page = opened(model)
    training = awkward_table(0, 600, 2)[0]
    n_checked = 0
    for row in rows[:8].drop_nulls().iter_slices(1):
        shown = show(page, row.row(0, named=True))
        changes = {line["texts"][0]: line["texts"][1].split(" → ")[1] for line in shown["changes"]}
        for column in (SIZE, "select"):
            values = training[column].drop_nulls().unique()
            varied = row[[0] * len(values)].with_columns(values)
            flipping = values.filter(model.predict(varied) != shown["prediction"])
            if column not in changes:
                assert flipping.is_empty() or len(changes) == 5
                continue
            n_checked += 1
            value = float(changes[column])
            changed = row.with_columns(pl.lit(value).alias(column))
            assert model.predict(changed)[0] != shown["prediction"]
            # It is rounded to two digits of the change, or to a thousandth of a deviation.
            least = (flipping - row[column][0]).abs().min()
            assert abs(value - row[column][0]) <= 1.11 * least + training[column].std() / 1000
        if changes:
            page.get_by_role("button", name="Apply").first.click()
            assert page.text_content("#prediction") != shown["prediction"]
    assert n_checked >= 3


def test_a_number_shows_what_moves_it_most_and_how_to_reach_a_goal(opened):
    model, rows = regression()
    page = opened(model)
    shown = show(page, rows.row(0, named=True))
    values = pl.Series("select", range(-50, 50))
    predictions = model.predict(rows[[0] * 100].with_columns(values))
    assert exact(shown["swings"]) == sorted(exact(shown["swings"]), reverse=True)
    swings = {line["texts"][0]: line["exact"] for line in shown["swings"]}
    assert swings["select"] == pytest.approx(np.ptp(predictions))
    assert not shown["changes"]
    goal = (shown["number"] + predictions.max()) / 2
    page.get_by_label("To reach").fill(str(goal))
    page.get_by_role("button", name="Apply").first.click()
    assert float(page.get_attribute("#prediction", "data-exact")) >= goal


def test_an_empty_form_has_no_prediction_and_a_thin_one_is_flagged(opened):
    page = opened(example("gaussian").model)
    assert page.is_hidden("#prediction") and page.is_hidden("#reasons")
    page.get_by_label(WORD).select_option(label="(another value)")
    assert page.is_visible("#prediction")
    for words in ("most of this row is blank", "which no training row has"):
        assert words in page.inner_text("#warnings")
    page.get_by_role("button", name="Clear").click()
    page.wait_for_selector("#prediction", state="hidden")


def test_pasted_text_is_read_or_said_to_be_unreadable(opened):
    model = example("gaussian").model
    page = opened(model)
    source = page.get_by_label("day")
    field = page.get_by_label("select", exact=True)

    def paste(text):
        source.fill(text)
        source.press("Control+a")
        source.press("Control+x")
        field.press("Control+a")
        field.press("Control+v")
        return page.locator(".reading:visible").inner_text()

    assert paste("−１２,5") == "Read as -12.5."
    row = dict.fromkeys(model.feature_names_in_) | {"select": -12.5}
    assert page.inner_text("#probability") == f"{model.predict_proba([row]).max():.1%}"
    assert "“2-3” cannot be read" in paste("2-3")
    assert page.is_hidden("#prediction")


def test_neither_the_wheel_nor_a_swipe_changes_a_value(opened):
    model, rows = example("gaussian")
    page = opened(model)
    page.set_viewport_size(PHONE | {"height": 500})
    show(page, rows.row(0, named=True))
    read_form = "[...document.forms.row.elements].map((control) => control.value)"
    before = page.evaluate(read_form)
    session = page.context.new_cdp_session(page)
    for selector in ("form input", "form select", "[data-direction]"):
        control = page.locator(selector).first
        control.focus()
        control.hover()
        page.mouse.wheel(0, 30)
        page.wait_for_function("() => scrollY > 0")
        page.evaluate("scrollTo(0, 0)")
        box = control.bounding_box()
        x = box["x"] + box["width"] / 2
        y = box["y"] + box["height"] / 2
        for kind, rise in ("touchStart", 0), ("touchMove", 30), ("touchMove", 60):
            touches = [{"x": x + rise / 9, "y": y - rise}]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function("() => scrollY > 0")
        assert page.evaluate(read_form) == before
    page.locator("[data-direction]").first.click()
    assert page.evaluate(read_form) != before


@pytest.mark.parametrize("language", ["en", "zh"])
def test_text_stays_text_and_fits_a_phone_and_paper(opened, language):
    for model, rows in (example("scorecard"), regression()):
        with nearbayes.language(language):
            page = opened(model)
        show(page, rows.row(0, named=True) | {WORD: WORDS[4], "select": 1e4, "day": "<b>"})
        assert set(WORDS) <= set(page.locator("option").all_text_contents())
        assert page.locator("b, label i, th i").count() == 0
        assert faults_on_a_phone(page) == []
        assert faults_on_paper(page) == []
        assert page.is_visible("#reasons") and not page.locator("button:visible").count()
