"""The report as a reader meets it."""

import numpy as np
import polars as pl
import pytest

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
    assert main(["report", str(folder / "table.csv"), "-o", str(page), "--quiet"]) == 0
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


def test_it_starts_with_the_verdict_and_has_every_section(page):
    assert page.inner_text("h1").startswith("The best model predicts <b>label correctly for")
    assert "identifier" in page.inner_text("#columns")
    for section in ("models", "confusion", "k", "calibration", "distributions", "regions"):
        assert page.locator(f"#{section} svg").first.is_visible()
    assert page.locator("#mistakes .nearbayes-explanation").count() == 8


def test_labels_stay_text(page):
    assert page.locator("script, img").count() == 0
    for label in AWKWARD:
        assert label in page.inner_text("#confusion table")
    for section in ("confusion", "distributions", "regions"):
        drawn = set(page.locator(f"#{section} svg text").all_text_contents())
        assert {"$5-$10", "[bold]", "感冒"} <= drawn
    assert "</svg><img src=x>" in page.locator("#distributions svg text").all_text_contents()


def test_charts_share_no_id(page):
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize("width", [360, 1200])
def test_nothing_is_cut_off(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    outside = """all => all.filter(text => {
        const inner = text.getBoundingClientRect()
        const outer = text.ownerSVGElement.getBoundingClientRect()
        return inner.left < outer.left - 2 || inner.right > outer.right + 2
    }).map(text => text.textContent)"""
    assert page.eval_on_selector_all("svg text", outside) == []
