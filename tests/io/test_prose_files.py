"""Files of prose, which is full of the marks that a reader goes by."""

import csv

import pytest
from locations import EXAMPLES

from nearbayes import NearbayesWarning, read_table


def example(name):
    with (EXAMPLES / name).open(encoding="utf-8", newline="") as file:
        return [tuple(row) for row in csv.reader(file)]


@pytest.mark.parametrize("name", ["tickets.csv", "reviews.csv"])
@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("rows", [5, 60])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_the_texts_own_commas_separate_nothing(name, separator, rows, quoting, tmp_path):
    header, *written = example(name)[: rows + 1]
    with (tmp_path / "texts").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([header, *written])
    result = read_table(tmp_path / "texts")
    assert (tuple(result.columns), result.rows()) == (header, written)


def test_a_first_sentence_is_no_header_and_quotations_stay(tmp_path):
    written = [
        ("a", "We meet at the station at six"),
        ("b", '"Free entry" to the draw, text now'),
        ("c", '"Are you coming or not'),
        ("d", "I am on my way home"),
    ]
    (tmp_path / "texts").write_text("".join(f"{label}\t{text}\n" for label, text in written))
    with pytest.warns(NearbayesWarning, match="header"):
        assert read_table(tmp_path / "texts", target=0).rows() == written


def test_a_question_still_heads_its_answers(tmp_path):
    lines = [f'"{text}",{team}' for text, team in example("tickets.csv")[1:]]
    (tmp_path / "texts").write_text("\n".join(["What can we help you with?,team", *lines]))
    # It could as well be a ticket for a team that has no other.
    with pytest.warns(NearbayesWarning, match="if it is data, use --no-header"):
        assert read_table(tmp_path / "texts").columns == ["What can we help you with?", "team"]
    assert len(read_table(tmp_path / "texts", header=True)) == len(lines)
