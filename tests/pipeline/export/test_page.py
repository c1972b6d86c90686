"""The exported page, as a colleague meets it."""

from datetime import date

import numpy as np
import pytest
from export_random import SEEDS, random_case
from export_tables import MODELS, RULES, SIZE, WORDS, Example, example

from nearbayes.core.messages.layout import printable

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

_TYPE = """(cells) => {
  for (const label of document.querySelectorAll("label")) {
    const [input, text] = [label.control, cells[label.textContent]];
    const option = [...(input.options ?? [])].find((item) => item.textContent === text);
    input.value = text === "" || !input.options ? text : (option?.value ?? "other");
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const shares = [...document.getElementById("probabilities").rows].map((r) => +r.dataset.exact);
  return [document.getElementById("prediction").textContent, shares];
}"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's page, which must make no request and no complaint."""
    page = browser.new_page()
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


def typed(cell):
    return "" if cell is None else cell.isoformat() if isinstance(cell, date) else str(cell)


@pytest.mark.parametrize(
    ("name", "rule"), [*((name, {}) for name in MODELS), *(("scorecard", rule) for rule in RULES)]
)
def test_it_gives_the_models_answers(opened, name, rule):
    model, rows = example(name, **rule)
    page = opened(model)
    rows = rows[:30] if rule else rows[55:]
    cells = ({key: typed(cell) for key, cell in row.items()} for row in rows.to_dicts())
    Example(model, rows).check(*zip(*(page.evaluate(_TYPE, row) for row in cells), strict=True))


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_it_agrees_with_predict_on_a_random_table(opened, seed):
    model, rows = random_case(seed, retyped=False)
    page = opened(model)
    for row in rows[:12].iter_slices(1):
        cells = {printable(name): typed(cell) for name, cell in row.row(0, named=True).items()}
        prediction, shares = page.evaluate(_TYPE, cells)
        assert prediction == str(model.predict(row)[0])
        assert shares == pytest.approx(model.predict_proba(row)[0], abs=1e-9)


def reasons(page):
    return page.eval_on_selector_all(
        "#reasons tr", "(rows) => rows.map((row) => [row.cells[0].textContent, +row.dataset.exact])"
    )


def test_the_reasons_move_add_up_and_are_those_of_explain(opened):
    model, rows = example("scorecard", 2)
    page = opened(model)
    page.get_by_label("select", exact=True).fill("12")
    page.get_by_label(SIZE).fill("0.5")
    before, shown = reasons(page), page.inner_text("#probability")
    row = dict.fromkeys(rows.columns) | {SIZE: 0.5, "select": 12}
    term = model.explain([row])[0].to_dict()["terms"][0]
    assert before[0][0] == " × ".join(term["columns"])
    assert abs(before[0][1]) == pytest.approx(np.ptp(list(term["evidence"].values())))
    assert sum(size for _, size in before[:-1]) == pytest.approx(before[-1][1])
    page.get_by_label(SIZE).fill("-9")
    assert reasons(page) != before and page.inner_text("#probability") != shown
    assert page.locator(".outside:visible").count() == 1


def test_sliders_fill_their_cells_and_clear_empties_them(opened):
    page = opened(example("gaussian").model)
    start = page.inner_text("#probability")
    for slider in page.locator("input[type=range]").all():
        slider.click()
    cells = page.locator("input:not([type=range])").all()
    assert all(cell.input_value() for cell in cells)
    assert page.inner_text("#probability") != start
    page.get_by_role("button").click()
    page.get_by_text(start, exact=True).first.wait_for()
    assert not any(cell.input_value() for cell in cells)


def test_text_stays_text_and_a_phone_needs_no_sideways_scroll(opened):
    page = opened(example("gaussian").model)
    assert set(WORDS) <= set(page.locator("option").all_text_contents())
    assert page.locator("b, label i").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
