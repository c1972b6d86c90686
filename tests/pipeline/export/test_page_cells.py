"""The exported page reads a cell as `predict` reads it in a table of one row."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from nearbayes import InputError, NaiveBayesClassifier
from nearbayes.cells.conventions import Conventions
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import row_from_pairs
from nearbayes.pipeline.export import export

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

NUMBERS = """39.5|39,5|1.234,5|1,234.5|1,234|1.234|0,234|1 234,5|1'234.5|12,34,567|1,23,4|1.2.3
−5|–5|－５|+5|5-|(5)|($1,200)|-$5|$-5|５０|３９．５|39。5|３９，５|.5|,5|5.|1e3|1,5E-2|1e|0x10|1_000
7.1%|7,1 %|５％|3‰|1.5万|2亿|$5|5 €|USD 5|5元|¥5|5kg|5 kg|5 g|5公斤|5 parsecs|10²|'7
>5|≤5|5+|5以上|大于5|Over 5|5 or more|true|FALSE|yes|2-3|1/2|--5|abc|inf|∞|1e999
|  |?|NA|n/a|nan|-999|-999.0| 8 |12:30
1:02:03.5|2:30 PM|下午 2:30|-0:30|2 days, 1:00|PT1H30M|12:75"""
DATES = """2024-03-04|2024/3/4|2024.03.04|2024年3月4日|２０２４－０３－０４
20240304|45355|45355.5|5|2024
03/04/2024|13/04/2024|04/13/2024|3-4-24|03.04.2024|03.04.24|1.2.10|24年3月4日|2024-02-30|2023-02-29
4 March 2024|4th Sept 2024|Mar 4, 2024|04-Mar-99|March 2024|Mar-24|2024-03|2024年3月|2024.3|2024-13
Monday, 4 March 2024|2024年3月4日 星期一|2024-03-04 14:30|2024-03-04T14:30:15.5Z|2024-03-04 24:00:00
2024-03-04T14:30+08:00|2024-03-04 14:30-03:30|3/4/2024 2:30 pm|2024年3月4日 下午2点30分|1965-01-02
2024Q2|Q3 2024|2Q24|2024年第三季度|2024-W10|2024-W10-3|2020-W53|2021-W53|2024M03|soon|?"""
CONVENTIONS = {
    "none": Conventions(),
    "comma": Conventions(",", "dmy", missing=("-999", "?"), units={"amount": "kg"}),
    "point": Conventions(".", "ymd", units={"amount": "$"}),
}
_READ = """([at, texts]) => texts.map((text) => {
  const cell = readCell(model.columns[at], text);
  return cell.value ?? cell.kind;
})"""


def as_predict_reads(schema, name, text):
    try:
        table = row_from_pairs({"amount": "?", "day": "?", name: text}, ReadOptions(), schema)
    except InputError:
        return "unreadable"
    cells = table.values[name]
    if cells.dtype.is_temporal():
        cells = cells.dt.epoch("us") / 86_400e6
    return "blank" if cells[0] is None else pytest.approx(cells[0], rel=1e-14)


@pytest.mark.parametrize("conventions", CONVENTIONS)
def test_many_spellings_are_read_alike(browser, tmp_path, conventions):
    days = np.arange(19_000, 19_040).astype("M8[D]")
    table = pl.DataFrame({"amount": np.arange(40) % 7 / 3, "day": days[np.arange(40) % 9]})
    fitted = NaiveBayesClassifier().fit(table, np.arange(40) % 2)._fitted()
    schema = replace(fitted.schema, conventions=CONVENTIONS[conventions])
    export(replace(fitted, schema=schema), tmp_path / "model.html")
    with browser.new_page() as page:
        page.goto((tmp_path / "model.html").as_uri())
        for position, (name, spellings) in enumerate({"amount": NUMBERS, "day": DATES}.items()):
            texts = spellings.replace("\n", "|").split("|")
            read = dict(zip(texts, page.evaluate(_READ, [position, texts]), strict=True))
            assert read == {text: as_predict_reads(schema, name, text) for text in texts}
            if name == "amount":
                meant = [read[text] for text in ("39,5", "1.234,5", "−5", "39。5", "2-3")]
                assert meant == [39.5, 1234.5, -5, 39.5, "unreadable"]
