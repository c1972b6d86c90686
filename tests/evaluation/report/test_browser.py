"""The report as a reader meets it."""

import re

import numpy as np
import polars as pl
import pytest
from pages import PHONE, faults_on_a_phone, faults_on_paper, layout_faults

from nearbayes.cli import main

pytestmark = pytest.mark.slow

AWKWARD = ["<script>alert(1)</script>", "$5-$10", "[bold]", "感冒"]


@pytest.fixture(scope="module")
def awkward_report(tmp_path_factory):
    """The report on a table of every kind of column, whose text a page or a chart might obey."""
    generator = np.random.default_rng(0)
    codes = np.arange(200) % 4
    noisy = (codes + (generator.random(200) < 0.3)) % 4
    folder = tmp_path_factory.mktemp("report")
    pl.DataFrame(
        {
            "id": np.arange(200),
            "</svg><img src=x>": generator.normal(codes),
            "$a$ " + "long " * 40: np.array(AWKWARD)[noisy],
            "day": (18_000 + generator.normal(codes * 200, 200)).astype(int).astype("M8[D]"),
            "<b>label": np.array(AWKWARD)[codes],
        }
    ).write_csv(folder / "table.csv")
    page = folder / "report.html"
    assert main(["report", str(folder / "table.csv"), "-o", str(page), "--folds", "2"]) == 0
    return page


@pytest.fixture
def page(browser, awkward_report):
    opened = browser.new_page()
    opened.goto(awkward_report.as_uri())
    yield opened
    opened.close()


def test_it_opens_with_no_error_and_no_request(page, awkward_report):
    complaints = []
    requests = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(str(complaint)))
    page.on("request", lambda request: requests.append(request.url))
    page.reload(wait_until="networkidle")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [awkward_report.as_uri()]


def test_it_starts_with_the_verdict_and_lists_every_section(page):
    assert page.inner_text("h1").startswith("The model predicts “<b>label” correctly for")
    assert "identifier" in page.inner_text("#columns")
    links = page.eval_on_selector_all("nav a", "all => all.map(link => link.hash.slice(1))")
    assert links == page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert {"confusion", "importance", "curves", "mistakes", "calibration", "models"} <= set(links)
    assert page.locator("#mistakes h3").count() == 5


def test_labels_stay_text(page):
    assert page.locator("script, img").count() == 0
    for label in AWKWARD:
        assert label in page.inner_text("#confusion table")
    for section in ("confusion", "curves"):
        drawn = set(page.locator(f"#{section} svg text").all_text_contents())
        assert {"$5-$10", "[bold]", "感冒"} <= drawn
    assert "</svg><img src=x>" in page.locator("#curves strong").all_text_contents()


def test_charts_share_no_id(page):
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
    assert len(ids) == len(set(ids))


def test_nothing_is_cut_off_on_a_desk_a_phone_or_paper(page):
    assert layout_faults(page) == []
    assert faults_on_a_phone(page) == []
    assert faults_on_paper(page) == []


@pytest.mark.parametrize("language", ["en", "zh"])
def test_long_names_and_many_columns_are_whole_in_a_report_of_a_number(browser, tmp_path, language):
    names = ["number_of_calls_to_customer_service", "W" * 45, "过去十二个月的平均月消费金额"]
    cells = np.random.default_rng(0).normal(5e6, 1e6, (9, 80))
    table = {f"{names[index % 3]}{index}": column for index, column in enumerate(cells)}
    pl.DataFrame(table | {"total " + names[0]: cells.sum(axis=0)}).write_csv(tmp_path / "t.csv")
    options = f"--model knn --folds 2 --lang {language} --quiet".split()
    assert main(["report", str(tmp_path / "t.csv"), "-o", str(tmp_path / "t.html"), *options]) == 0
    with browser.new_page() as page:
        page.goto((tmp_path / "t.html").as_uri())
        assert "。 " not in page.inner_text("body")
        assert faults_on_a_phone(page) == []
        assert faults_on_paper(page) == []


def test_a_phone_opens_on_the_figures_and_scrolls_to_any_section(page):
    page.set_viewport_size(PHONE)
    tiles = page.locator("header dl").bounding_box()
    assert tiles["y"] + tiles["height"] < PHONE["height"]
    page.click("nav a[href='#mistakes']")
    assert abs(page.locator("#mistakes h2").bounding_box()["y"]) < 50
    page.mouse.move(200, 400)
    before = page.evaluate("scrollY")
    page.mouse.wheel(300, 300)
    page.wait_for_function("before => scrollY > before", arg=before)
    assert page.evaluate("scrollX") == 0


def test_every_chart_has_a_text_alternative(page):
    assert page.get_by_role("img", name=re.compile(r"\w{4}")).count() == page.locator("svg").count()
    assert page.locator("svg").count() >= 4


def test_the_dark_theme_reaches_the_charts_and_not_the_paper(page):
    def brightness(selector, style):
        color = page.eval_on_selector(selector, f"element => getComputedStyle(element).{style}")
        return np.mean([int(part) for part in re.findall(r"\d+", color)[:3]])

    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 50
    assert brightness("svg text", "fill") > 200
    page.emulate_media(media="print")
    assert brightness("body", "backgroundColor") == 255
    assert brightness("svg text", "fill") < 60
