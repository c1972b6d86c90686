"""The first stages of a query, which read each cell as `predict` does, whatever its type.

A number or a date becomes `nb__x`, and a category `nb__level`. A filled cell that gives neither is
unknown: it counts as blank or unseen, and its `nb__flag` is 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from operator import or_

from nearbayes.pipeline.export.model import (
    BLANK_LEVEL,
    MAX_EXACT_INTEGER,
    UNSEEN_LEVEL,
    ExportedModel,
    LevelSpellings,
    unique_code,
)
from nearbayes.pipeline.export.sql.dialect import SPACES, SqlDialect, ascii_lower
from nearbayes.pipeline.export.sql.syntax import PREFIX, Stage, case, coalesce, number, when

_SUFFIX_EXPONENTS = {"%": "e-2", "‰": "e-3", "万": "e4", "亿": "e8", "+": ""}
_INEQUALITY_SIGNS = "<>=≤≥≦≧＜＞"
_DATE_MARKS = {"/": "-", "年": "-", "月": "-", "日": " ", " utc": "", "z": "", "t": " "}
_CLOCK_MARKS = {"  ": " ", " +": "+", " -": "-", " am": "am", " pm": "pm"}
_FIELD_WIDTH = 40  # wider than any date or time
_EXCEL_DAY_OF_1970 = 25_569
_MARCH_DAY_OF_1970 = 719_468  # counted from the first of March in the year 0


class CellStages:
    """Builds each column's stages. `index` is the column's position in the formula."""

    def __init__(self, model: ExportedModel, dialect: SqlDialect, table: Sequence[str]) -> None:
        self._model = model
        self._dialect = dialect
        self._table = table
        self._conventions = model.fitted.schema.conventions

    def stages(self, index: int) -> list[Stage]:
        column = self._model.columns[index]
        header = self._model.header(column.name)
        cell = self._dialect.column(header)
        if column.kind == "number":
            return self._number_stages(index, cell)
        if column.kind == "date":
            cell_text = self._dialect.date_text(cell, self._table, header)
            return self._date_stages(index, cell, cell_text)
        return self._category_stages(index, cell)

    # Numbers

    def _number_stages(self, index: int, cell: str) -> list[Stage]:
        """Take a stored number as it is. Strip a text of its unit and suffix, and parse it."""
        stored, text, bare, plain = _names(index, "stored text bare plain")
        value, has_text, x = _names(index, "value hastext x")
        candidates = [stored, *self._number_parsers(index, plain)]
        if self._may_be_time_of_day(index):
            candidates.append(when(f"{plain} LIKE '%:__'", self._fraction_of_day(plain)))
        # Not every database has a test for NaN, but NaN fails this one in all of them.
        is_finite = f"ABS({value}) < 1e308"
        conditions = [is_finite]
        conditions += [f"{value} <> {number(blank)}" for blank in self._model.blank_numbers]
        flag = _flag(index, f"{has_text} = 1 AND {when(is_finite, 1, 0)} = 0")
        return [
            {stored: self._dialect.stored_number(cell), text: self._dialect.number_text(cell)},
            {bare: when(self._is_filled(text), self._without_unit(index, text))},
            {plain: self._with_exponent(bare)},
            {value: coalesce(candidates), has_text: when(f"{plain} IS NULL", 0, 1)},
            {x: when(" AND ".join(conditions), value)} | flag,
        ]

    def _is_filled(self, text: str) -> str:
        blanks = dict.fromkeys([*self._model.blank_words, "NaN", "nan"])
        listed = ", ".join(map(self._dialect.literal, blanks))
        return f"NOT ({self._dialect.is_in.format(text, listed)})"

    def _without_unit(self, index: int, text: str) -> str:
        """Also without the sign of a bound, as in >5, and without 元, which is no column's unit."""
        literal = self._dialect.literal
        if unit := self._conventions.units.get(self._model.columns[index].name):
            patterns = (f"{unit}%", f"-{unit}%", f"({unit}%", f"%{unit}")
            has_unit = " OR ".join(f"{text} LIKE {literal(pattern)}" for pattern in patterns)
            text = when(has_unit, self._replace_all(text, {unit: ""}), text)
        return self._dialect.trim(text, SPACES + _INEQUALITY_SIGNS + "元")

    def _with_exponent(self, text: str) -> str:
        """7.1% as 7.1e-2, which unlike a division gives the very number that `predict` reads.

        An accountant's (5) becomes -5.
        """
        literal = self._dialect.literal
        endings = [
            (literal(sign), self._replace_all(text, {f" {sign}": sign, sign: power}))
            for sign, power in _SUFFIX_EXPONENTS.items()
        ]
        negative = self._replace_all(text, {"(": "-", ")": ""})
        endings.append(("')'", when(f"{text} LIKE '(%'", negative, text)))
        boolean = case(f"LOWER({text})", [("'true'", "'1'"), ("'false'", "'0'")], text)
        return case(self._dialect.last_character.format(text), endings, boolean)

    def _number_parsers(self, index: int, text: str) -> list[str]:
        """Expressions that each parse the text or give NULL, in the order to try them."""
        parse = self._dialect.try_parse.format
        if self._conventions.notation(self._model.columns[index].name, "number") != ",":
            ungrouped = parse(self._replace_all(text, {",": ""}))
            return [parse(text), when(self._dialect.has_thousands_separators(text), ungrouped)]
        swapped = self._replace_all(text, {".": "#", ",": ".", "#": ","})
        ungrouped = parse(self._replace_all(text, {".": "", ",": "."}))
        is_grouped = f"{text} LIKE '%.%' AND {self._dialect.has_thousands_separators(swapped)}"
        return [when(is_grouped, ungrouped), parse(self._replace_all(text, {",": "."}))]

    def _may_be_time_of_day(self, index: int) -> bool:
        low, high = self._model.training_range(index)
        return 0 <= low <= high < 1

    def _fraction_of_day(self, text: str) -> str:
        hour, minute, second = self._clock_fields(text)
        return f"(3600 * {hour} + 60 * {minute} + {second}) / 86400"

    def _clock_fields(self, text: str) -> tuple[str, str, str]:
        fields = (self._field(text, ":", position) for position in range(3))
        hour, minute, second = map(self._dialect.try_parse.format, fields)
        return hour, minute, when(f"{text} LIKE '%:%:%'", second, 0)

    # Dates

    def _date_stages(self, index: int, cell: str, cell_text: str) -> list[Stage]:
        """Parse by plain arithmetic, since each database's parser has its own zone and guesses."""
        stored, text, tidy, spaced, seconds, x = _names(index, "stored text tidy spaced seconds x")
        first = {text: cell_text}
        if stored_seconds := self._dialect.stored_seconds(cell):
            first[stored] = stored_seconds
        tidied = self._replace_all(f"LOWER({text})", _DATE_MARKS)
        day_stages, days = self._days(index, spaced)
        clock_stages, clock = self._clock(index, spaced)
        parsed = f"{days} * 86400 + {clock}"
        return [
            first,
            {tidy: when(self._is_filled(text), tidied)},
            {spaced: self._replace_all(self._dialect.trim(tidy), _CLOCK_MARKS)},
            *map(or_, day_stages, clock_stages),
            {seconds: coalesce([stored, parsed] if stored_seconds else [parsed])},
            {x: f"{seconds} / {self._dialect.double.format(86400)}"},
            _flag(index, f"{tidy} IS NOT NULL AND {x} IS NULL"),
        ]

    def _days(self, index: int, text: str) -> tuple[list[Stage], str]:
        """Days since 1970, from the text's first word."""
        word, year, month, day, serial = _names(index, "word year month day serial")
        fields = _names(index, "first second third")
        first, second, third = fields
        numbers = {
            name: self._dialect.try_parse.format(self._field(word, "-", position))
            for position, name in enumerate(fields)
        }
        has_three = f"{word} LIKE '%_-_%-_%' AND {word} NOT LIKE '%-%-%-%'"
        # As in Excel, a year of two digits is from 1950 to 2049.
        full_year = "CASE WHEN {0} < 50 THEN {0} + 2000 WHEN {0} < 100 THEN {0} + 1900 ELSE {0} END"
        is_year = f"{first} BETWEEN 1000 AND 9999"
        hundreds = f"FLOOR({first} / 100)"
        ten_thousands = f"FLOOR({first} / 10000)"
        last_two = f"{first} - 100 * {hundreds}"
        # (year, month, day) for 2024-01-31, 2024-01, 20240131 and 202401.
        formats = {
            f"{is_year} AND {has_three}": (first, second, third),
            f"{is_year} AND ({word} LIKE '____-__' OR {word} LIKE '%-')": (first, second, "1"),
            f"{word} LIKE '________' AND {first} BETWEEN 1e7 AND 3e7": (
                ten_thousands,
                f"{hundreds} - 100 * {ten_thousands}",
                last_two,
            ),
            f"{word} LIKE '______' AND {first} BETWEEN 1e5 AND 3e5": (hundreds, last_two, "1"),
        }
        orders = {
            "dmy": (full_year.format(third), second, first),
            "mdy": (full_year.format(third), first, second),
            "ymd": (full_year.format(first), second, third),
        }
        if order := self._conventions.notation(self._model.columns[index].name, "date"):
            formats[has_three] = orders[order]
        parts = {}
        for position, name in enumerate((year, month, day)):
            parts[name] = case("", [(test, ymd[position]) for test, ymd in formats.items()], "NULL")
        # Five digits are one of Excel's serial day numbers.
        parts[serial] = when(
            f"{word} LIKE '_____' AND {first} >= 1e4", f"{first} - {_EXCEL_DAY_OF_1970}"
        )
        stages = [{word: self._replace_all(self._field(text, " ", 0), {".": "-"})}, numbers, parts]
        return stages, coalesce([_day_number(year, month, day), serial])

    def _clock(self, index: int, text: str) -> tuple[list[Stage], str]:
        """Seconds from midnight in UTC, from the text's second word."""
        parse = self._dialect.try_parse.format
        clock, time, zone, seconds, offset = _names(index, "clock time zone since offset")
        word = when(f"{text} LIKE '% %'", self._field(text, " ", 1), "'0:0'")
        unsigned = self._replace_all(clock, {"+": "-", "am": "", "pm": ""})
        hour, minute, second = self._clock_fields(time)
        twelve_hour = [
            (f"{clock} LIKE '%{half}%'", f"COALESCE(NULLIF({hour}, 12), 0) + {hours}")
            for half, hours in (("am", 0), ("pm", 12))
        ]
        zone_hour = parse(f"SUBSTRING({zone}, 1, 2)")
        zone_minute = parse(f"SUBSTRING({zone}, 3, 2)")
        zone_second = parse(f"SUBSTRING({zone}, 5, 2)")
        utc_offset = (
            f"3600 * {zone_hour} + 60 * COALESCE({zone_minute}, 0) + COALESCE({zone_second}, 0)"
        )
        sign = when(f"{clock} LIKE '%-%'", -1, 1)
        stages = [
            {clock: when(f"{text} NOT LIKE '% % %'", word)},
            {
                time: self._field(unsigned, "-", 0),
                zone: self._replace_all(self._field(unsigned, "-", 1), {":": ""}),
            },
            {
                seconds: f"3600 * {case('', twelve_hour, hour)} + 60 * {minute} + {second}",
                offset: when(f"{zone} = ''", 0, f"{sign} * ({utc_offset})"),
            },
        ]
        return stages, f"({seconds} - {offset})"

    def _field(self, text: str, separator: str, position: int) -> str:
        """One field of a delimited text, from 0.

        Few databases can split a text. But once each separator is a wide gap, each field lies in
        a fixed window of its own.
        """
        padded = f"REPLACE({text}, '{separator}', {self._dialect.spaces.format(_FIELD_WIDTH)})"
        return f"TRIM(SUBSTRING({padded}, {1 + position * _FIELD_WIDTH}, {_FIELD_WIDTH}))"

    # Categories

    def _category_stages(self, index: int, cell: str) -> list[Stage]:
        """Look the cell up as a 32-bit float, then as text, then as a double."""
        dialect = self._dialect
        spellings = self._model.spellings(index)
        text, stored, float32 = _names(index, "text stored single")
        trimmed, lower, level = _names(index, "trimmed lower level")
        first_stage = {text: dialect.text.format(cell)}
        candidates = []
        if spellings.by_float32 and dialect.float32_value:
            first_stage[float32] = dialect.float32_value.format(cell)
            code = _code_by_number(float32, spellings.by_float32, UNSEEN_LEVEL)
            candidates.append(when(f"{float32} IS NOT NULL", code))
        for subject, codes in zip((text, lower, trimmed), _text_lookups(spellings), strict=True):
            if codes:
                branches = [(dialect.literal(key), code) for key, code in codes.items()]
                candidates.append(case(dialect.exact_text.format(subject), branches, "NULL"))
        if spellings.by_float64:
            first_stage[stored] = dialect.stored_number(cell)
            is_exact = f"ABS({stored}) < {number(float(MAX_EXACT_INTEGER))}"
            # A double is written with a point or an exponent. Bare digits were matched as text.
            is_double = f"LOWER({text}) LIKE '%e%' OR {text} LIKE '%.%'"
            code = _code_by_number(stored, spellings.by_float64, "NULL")
            candidates.append(when(f"{is_exact} OR {is_double}", code))
        candidates.append(str(UNSEEN_LEVEL))

        is_unknown = f"{level} = {UNSEEN_LEVEL}"
        ambiguous = [x for x in spellings.ambiguous_numbers if abs(x) < MAX_EXACT_INTEGER]
        if ambiguous:
            is_unknown += f" OR {stored} IN ({', '.join(map(number, ambiguous))})"
        return [
            first_stage,
            {trimmed: dialect.trim(text), lower: f"LOWER({dialect.trim(text)})"},
            {level: when(f"{trimmed} IS NULL", BLANK_LEVEL, coalesce(candidates))},
            _flag(index, is_unknown),
        ]

    def _replace_all(self, text: str, changes: dict[str, str]) -> str:
        for old, new in changes.items():
            text = f"REPLACE({text}, {self._dialect.literal(old)}, {self._dialect.literal(new)})"
        return text


def _text_lookups(spellings: LevelSpellings) -> tuple[dict[str, int], ...]:
    """Level codes for the cell as it stands, trimmed and in lower case, and only trimmed.

    The first is for levels whose outer spaces matter, and the last for those whose case does.
    """
    texts = {text: code for text, code in spellings.by_text.items() if "\0" not in text}
    untrimmed = {text: code for text, code in texts.items() if text != text.strip() and code >= 0}

    candidates: dict[str, set[int]] = defaultdict(set)
    for text, code in texts.items():
        for lowered in _lowered(text):
            candidates[lowered] |= {code, spellings.code(lowered)}
    caseless = {
        lowered: unique_code(codes)
        for lowered, codes in candidates.items()
        if unique_code(codes) != UNSEEN_LEVEL
    }

    case_sensitive = {}
    for text, code in texts.items():
        is_covered = all(lowered in caseless for lowered in _lowered(text))
        if code != UNSEEN_LEVEL and not is_covered:
            case_sensitive[text] = code
    return untrimmed, caseless, case_sensitive


def _lowered(text: str) -> tuple[str, ...]:
    """What LOWER may give. Some databases lower only A to Z, and some turn İ into a plain i."""
    return ascii_lower(text), text.lower(), text.replace("İ", "i").lower()


def _flag(index: int, is_unknown: str) -> Stage:
    return {f"nb__flag{index}": when(is_unknown, 1, 0)}


def _code_by_number(value: str, codes: dict[float, int], otherwise: object) -> str:
    return case(value, ((number(key), code) for key, code in codes.items()), otherwise)


def _day_number(year: str, month: str, day: str) -> str:
    """Days since 1970, or NULL for no such date. Years start in March, to end in a leap day."""
    march_year = f"({year} - {when(f'{month} < 3', 1, 0)})"
    march_month = f"({month} + {when(f'{month} < 3', 9, -3)})"
    leap_days = f"FLOOR({march_year} / 4) - FLOOR({march_year} / 100) + FLOOR({march_year} / 400)"
    days = f"365 * {march_year} + {leap_days} + FLOOR((153 * {march_month} + 2) / 5) + {day} - 1"
    is_leap = " OR ".join(
        [
            f"{year} = 400 * FLOOR({year} / 400)",
            f"({year} = 4 * FLOOR({year} / 4) AND {year} <> 100 * FLOOR({year} / 100))",
        ]
    )
    lengths = [(f"{month} = 2", when(is_leap, 29, 28)), (f"{month} IN (4, 6, 9, 11)", 30)]
    exists = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {case('', lengths, 31)}"
    return when(exists, f"{days} - {_MARCH_DAY_OF_1970}")


def _names(index: int, stems: str) -> list[str]:
    """The names of a column's values, one for each word of `stems`."""
    return [f"{PREFIX}{stem}{index}" for stem in stems.split()]
