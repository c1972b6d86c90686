"""A message agrees with its counts."""

import numpy as np
import pytest

from nearbayes.core.messages import language, say


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{rows:,} rows, {n:,} columns", "1 row, 1,200 columns"),
        ("{n:,} rows, {rows} classes", "1,200 rows, 1 class"),
        ("({rows} more terms)", "(1 more term)"),
        ("on the {rows} rows that have a value", "on the 1 row that has a value"),
        ("on these {rows} rows", "on this 1 row"),
        ("there are only {rows} training rows", "there is only 1 training row"),
        ("in {rows} of rows, {rows} averages", "in 1 of rows, 1 averages"),
    ],
)
def test_a_count_of_one_takes_the_singular(template, expected):
    assert say(template, rows=np.int64(1), n=1200) == expected


def test_the_plural_is_still_the_key_of_the_translation():
    assert say("{count} parts", count=1) == "1 part"
    with language("zh"):
        assert "part" not in say("{count} parts", count=1)
