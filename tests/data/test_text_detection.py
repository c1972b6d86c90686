import numpy as np
import polars as pl
import pytest
from text_tables import WORDS, texts

from nearbayes import InputError
from nearbayes.data.audit.report import audit

N = 240
RANDOM = np.random.default_rng(0)
LABELS = np.arange(N) % 2


def drawn(pool, count, glue=" "):
    return [glue.join(RANDOM.choice(list(pool), count)) for _ in range(N)]


NAMES = [word.title() for word in WORDS[:150]]
HAN = "王李张刘陈杨赵黄周吴伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚"
TEXT = {
    "sentences": ("x", texts(LABELS)),
    "each five times": ("x", texts(LABELS)[:120] * 2),
    "mostly stock": ("x", texts(LABELS)[:40] + ["no comment"] * (N - 40)),
    "queries": ("x", drawn(WORDS[:80], 2)),
    "mostly blank": ("x", texts(LABELS)[:30] + [None] * (N - 30)),
    "shouted": ("x", [text.upper() for text in texts(LABELS, length=5)]),
    "titles": ("Product Title", drawn(NAMES, 3)),
    "chinese": ("x", drawn(HAN, 12, "")),
    "russian": ("x", drawn(["очень", "плохо", "хорошо", "быстро", "еда", "курьер"], 6)),
}
NOT_TEXT = {
    "names": ("x", drawn(NAMES, 2)),
    "full names": (
        "x",
        [f"{a}, Mr. {b}" for a, b in zip(drawn(NAMES, 1), drawn(NAMES, 2), strict=True)],
    ),
    "small names": ("customer name", drawn(WORDS[:80], 2)),
    "chinese names": ("x", drawn(HAN, 3, "")),
    "chinese names that recur": ("x", drawn(HAN[:9], 3, "")),
    "chinese addresses": ("地址", drawn(HAN, 16, "")),
    "codes": ("x", [f"AB-{n:04}-XY-Z{n % 7}" for n in range(N)]),
    "spaced codes": ("x", [f"GB{n:02} WEST 1234 {n * 37:04} 32" for n in range(N)]),
    "emails": ("x", [f"{name}@example.org" for name in drawn(WORDS, 2, ".")]),
    "links": ("x", [f"https://example.org/{path}" for path in drawn(WORDS, 4, "/")]),
    "survey": (
        "x",
        ["I do not agree with this at all", "I agree with all of it", "I cannot say"] * 80,
    ),
}


def kind(name, cells, **options):
    return audit(pl.DataFrame({name: cells}), LABELS, **options).columns[0].kind


@pytest.mark.parametrize("case", [*TEXT, *NOT_TEXT])
def test_text_is_told_from_categories_names_and_codes(case):
    name, cells = (TEXT | NOT_TEXT)[case]
    assert kind(name, cells) == kind(name, cells[::-1]) == ("text" if case in TEXT else "category")


def test_the_user_has_the_last_word():
    assert kind(*NOT_TEXT["names"], text="x") == "text"
    assert kind(*TEXT["sentences"], categorical="x") == "category"
    with pytest.raises(InputError, match="both categorical and text"):
        kind(*TEXT["sentences"], categorical="x", text="x")
