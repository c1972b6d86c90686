"""The first stages of a query, which read each cell as `predict` does, whatever its type.

A number or a date becomes `nb__x`, and a category `nb__level`. A filled cell that gives neither is
unknown: it counts as blank or unseen, and its `nb__flag` is 1.
"""

from collections import defaultdict
from collections.abc import Sequence

from nearbayes.pipeline.export.dialects import SPACES, Dialect, ascii_lower
from nearbayes.pipeline.export.expressions import case, coalesce, number, when
from nearbayes.pipeline.export.layouts import Stage
from nearbayes.pipeline.export.portable import Portable
from nearbayes.pipeline.export.spellings import BLANK, EXACT_WHOLE, UNSEEN, Spellings

_ENDINGS = {"%": "e-2", "‰": "e-3", "万": "e4", "亿": "e8", "+": ""}
_BOUNDS = "<>=≤≥≦≧＜＞"
_DATE_MARKS = {"/": "-", "年": "-", "月": "-", "日": " ", " utc": "", "z": "", "t": " "}
_CLOCK_MARKS = {"  ": " ", " +": "+", " -": "-", " am": "am", " pm": "pm"}
_FIELD = 40  # wider than any date or time
_EXCEL_DAY_OF_1970 = 25_569
_MARCH_DAY_OF_1970 = 719_468  # counted from the first of March in the year 0


class CellReader:
    def __init__(self, portable: Portable, dialect: Dialect, table: Sequence[str]) -> None:
        self._portable = portable
        self._dialect = dialect
        self._table = table
        self._conventions = portable.classifier.schema.conventions

    def read(self, at: int) -> list[Stage]:
        name = self._portable.header(self._portable.columns[at].name)
        cell = self._dialect.column(name)
        kind = self._portable.columns[at].kind
        if kind == "number":
            return self._number(at, cell)
        if kind == "date":
            return self._date(at, cell, self._dialect.date_text(cell, self._table, name))
        return self._category(at, cell)

    def _number(self, at: int, cell: str) -> list[Stage]:
        dialect = self._dialect
        stored, text, bare, plain, x = _names(at, "stored text bare plain x")
        stages = [
            {stored: dialect.stored_number(cell), text: dialect.number_text(cell)},
            {bare: when(self._is_filled(text), self._without_unit(at, text))},
            {plain: self._with_exponent(bare)},
        ]
        value, unread = _names(at, "value unread")
        ways = [stored, *self._parsed_numbers(at, plain)]
        if self._may_be_time_of_day(at):
            ways.append(when(f"{plain} LIKE '%:__'", self._share_of_day(plain)))
        stages.append(
            {
                value: coalesce(ways),
                unread: when(f"{plain} IS NULL", 0, 1),
            }
        )
        # Not every database has a test for NaN, but each fails it in this one.
        is_finite = f"ABS({value}) < 1e308"
        tests = [is_finite]
        tests += [f"{value} <> {number(blank)}" for blank in self._portable.blank_numbers]
        flag = _flag(at, f"{unread} = 1 AND {when(is_finite, 1, 0)} = 0")
        return [*stages, {x: when(" AND ".join(tests), value)} | flag]

    def _is_filled(self, text: str) -> str:
        blanks = dict.fromkeys([*self._portable.blank_words, "NaN", "nan"])
        listed = ", ".join(map(self._dialect.literal, blanks))
        return f"NOT ({self._dialect.is_among.format(text, listed)})"

    def _without_unit(self, at: int, text: str) -> str:
        """Also without the sign of a bound, as in >5."""
        literal = self._dialect.literal
        if unit := self._conventions.units.get(self._portable.columns[at].name):
            patterns = (f"{unit}%", f"-{unit}%", f"%{unit}")
            has_unit = " OR ".join(f"{text} LIKE {literal(pattern)}" for pattern in patterns)
            text = when(has_unit, self._replaced(text, {unit: ""}), text)
        return self._dialect.trim(text, SPACES + _BOUNDS)

    def _with_exponent(self, text: str) -> str:
        """7.1% as 7.1e-2, which unlike a division gives the very number that `predict` reads."""
        literal = self._dialect.literal
        powers = [
            (literal(sign), self._replaced(text, {sign: power})) for sign, power in _ENDINGS.items()
        ]
        truth = case(f"LOWER({text})", [("'true'", "'1'"), ("'false'", "'0'")], text)
        return case(self._dialect.last_character.format(text), powers, truth)

    def _parsed_numbers(self, at: int, text: str) -> list[str]:
        """The ways to read it, in the order to try them."""
        parsed = self._dialect.parsed.format
        if self._conventions.notation(self._portable.columns[at].name, "number") != ",":
            ungrouped = parsed(self._replaced(text, {",": ""}))
            return [parsed(text), when(self._dialect.groups_thousands(text), ungrouped)]
        swapped = self._replaced(text, {".": "#", ",": ".", "#": ","})
        ungrouped = parsed(self._replaced(text, {".": "", ",": "."}))
        is_grouped = f"{text} LIKE '%.%' AND {self._dialect.groups_thousands(swapped)}"
        return [when(is_grouped, ungrouped), parsed(self._replaced(text, {",": "."}))]

    def _may_be_time_of_day(self, at: int) -> bool:
        seen = self._portable.classifier.domain().statistics.pooled
        return bool(0 <= seen.low[at] <= seen.high[at] < 1)

    def _share_of_day(self, text: str) -> str:
        hour, minute, second = self._clock_fields(text)
        return f"(3600 * {hour} + 60 * {minute} + {second}) / 86400"

    def _clock_fields(self, text: str) -> tuple[str, str, str]:
        fields = (self._field(text, ":", place) for place in range(3))
        hour, minute, second = map(self._dialect.parsed.format, fields)
        return hour, minute, when(f"{text} LIKE '%:%:%'", second, 0)

    def _date(self, at: int, cell: str, cell_text: str) -> list[Stage]:
        """Calendar arithmetic, since each database's own parser has its zone and its guesses."""
        stored, text, tidy, seconds, x = _names(at, "stored text tidy seconds x")
        first = {text: cell_text}
        if stored_seconds := self._dialect.stored_seconds(cell):
            first[stored] = stored_seconds
        tidied = self._replaced(f"LOWER({text})", _DATE_MARKS)
        [spaced] = _names(at, "spaced")
        day_stages, days = self._days(at, spaced)
        clock_stages, clock = self._clock(at, spaced)
        parsed = f"{days} * 86400 + {clock}"
        return [
            first,
            {tidy: when(self._is_filled(text), tidied)},
            {spaced: self._replaced(self._dialect.trim(tidy), _CLOCK_MARKS)},
            *(one | other for one, other in zip(day_stages, clock_stages, strict=True)),
            {seconds: coalesce([stored, parsed] if stored_seconds else [parsed])},
            {x: f"{seconds} / {self._dialect.double.format(86400)}"},
            _flag(at, f"{tidy} IS NOT NULL AND {x} IS NULL"),
        ]

    def _days(self, at: int, text: str) -> tuple[list[Stage], str]:
        """Days since 1970, from the text's first word."""
        word, year, month, day, serial = _names(at, "word year month day serial")
        fields = first, second, third = _names(at, "first second third")
        numbers = {
            name: self._dialect.parsed.format(self._field(word, "-", place))
            for place, name in enumerate(fields)
        }
        has_three = f"{word} LIKE '%_-_%-_%' AND {word} NOT LIKE '%-%-%-%'"
        # As in Excel, a year of two digits is from 1950 to 2049.
        full = "CASE WHEN {0} < 50 THEN {0} + 2000 WHEN {0} < 100 THEN {0} + 1900 ELSE {0} END"
        is_year = f"{first} BETWEEN 1000 AND 9999"
        hundreds, ten_thousands = (f"FLOOR({first} / {size})" for size in (100, 10_000))
        last_two = f"{first} - 100 * {hundreds}"
        ways = {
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
            "dmy": (full.format(third), second, first),
            "mdy": (full.format(third), first, second),
            "ymd": (full.format(first), second, third),
        }
        if order := self._conventions.notation(self._portable.columns[at].name, "date"):
            ways[has_three] = orders[order]
        parts = {
            name: case("", ((test, way[place]) for test, way in ways.items()), "NULL")
            for place, name in enumerate((year, month, day))
        }
        parts[serial] = when(
            f"{word} LIKE '_____' AND {first} >= 1e4", f"{first} - {_EXCEL_DAY_OF_1970}"
        )
        stages = [{word: self._replaced(self._field(text, " ", 0), {".": "-"})}, numbers, parts]
        return stages, coalesce([_day_number(year, month, day), serial])

    def _clock(self, at: int, text: str) -> tuple[list[Stage], str]:
        """Seconds from midnight in UTC, from the text's second word."""
        parsed = self._dialect.parsed.format
        clock, time, zone, seconds, offset = _names(at, "clock time zone since offset")
        word = when(f"{text} LIKE '% %'", self._field(text, " ", 1), "'0:0'")
        unsigned = self._replaced(clock, {"+": "-", "am": "", "pm": ""})
        hour, minute, second = self._clock_fields(time)
        halves = [
            (f"{clock} LIKE '%{half}%'", f"COALESCE(NULLIF({hour}, 12), 0) + {hours}")
            for half, hours in (("am", 0), ("pm", 12))
        ]
        zone_hour, zone_minute = (parsed(f"SUBSTRING({zone}, {place}, 2)") for place in (1, 3))
        zone_second = parsed(f"SUBSTRING({zone}, 5, 2)")
        east = f"3600 * {zone_hour} + 60 * COALESCE({zone_minute}, 0) + COALESCE({zone_second}, 0)"
        sign = case("", [(f"{clock} LIKE '%-%'", -1)], 1)
        stages = [
            {clock: when(f"{text} NOT LIKE '% % %'", word)},
            {
                time: self._field(unsigned, "-", 0),
                zone: self._replaced(self._field(unsigned, "-", 1), {":": ""}),
            },
            {
                seconds: f"3600 * {case('', halves, hour)} + 60 * {minute} + {second}",
                offset: when(f"{zone} = ''", 0, f"{sign} * ({east})"),
            },
        ]
        return stages, f"({seconds} - {offset})"

    def _field(self, text: str, separator: str, place: int) -> str:
        """Few databases can split a text, but wide gaps put each field in a window of its own."""
        spread = f"REPLACE({text}, '{separator}', {self._dialect.spaces.format(_FIELD)})"
        return f"TRIM(SUBSTRING({spread}, {1 + place * _FIELD}, {_FIELD}))"

    def _category(self, at: int, cell: str) -> list[Stage]:
        dialect = self._dialect
        spellings = self._portable.spellings(at)
        text, stored, single, trimmed, level = _names(at, "text stored single trimmed level")
        first = {text: dialect.text.format(cell)}
        ways = []
        if spellings.singles and dialect.single:
            first[single] = dialect.single.format(cell)
            ways.append(
                when(f"{single} IS NOT NULL", _by_number(single, spellings.singles, UNSEEN))
            )
        tidied, lookups = self._by_text(at, text, spellings)
        ways += lookups
        is_unknown = f"{level} = {UNSEEN}"
        if spellings.numbers:
            first[stored] = dialect.stored_number(cell)
            # A double is written with a point or an exponent. Bare digits were matched as text.
            is_rounded = f"LOWER({text}) LIKE '%e%' OR {text} LIKE '%.%'"
            found = _by_number(stored, spellings.numbers, "NULL")
            ways.append(
                when(f"ABS({stored}) < {number(float(EXACT_WHOLE))} OR {is_rounded}", found)
            )
        if shared := [value for value in spellings.shared_numbers if abs(value) < EXACT_WHOLE]:
            is_unknown += f" OR {stored} IN ({', '.join(map(number, shared))})"
        found = when(f"{trimmed} IS NULL", BLANK, coalesce([*ways, str(UNSEEN)]))
        return [first, tidied, {level: found}, _flag(at, is_unknown)]

    def _by_text(self, at: int, text: str, spellings: Spellings) -> tuple[Stage, list[str]]:
        """In lower case, or as it stands where letter case or outer spaces matter."""
        dialect = self._dialect
        texts = {key: code for key, code in spellings.texts.items() if "\0" not in key}
        lowered: dict[str, set[int]] = defaultdict(set)
        for key, code in texts.items():
            for form in (ascii_lower(key), key.lower()):
                lowered[form] |= {code, spellings.code(form)}
        folded = {
            key: min(codes) for key, codes in lowered.items() if len(codes) == 1 and min(codes) >= 0
        }
        exact = {
            key: code
            for key, code in texts.items()
            if code != UNSEEN and not {ascii_lower(key), key.lower()} <= folded.keys()
        }
        padded = {key: code for key, code in texts.items() if key != key.strip() and code >= 0}
        trimmed, lower = _names(at, "trimmed lower")
        tidied = {trimmed: dialect.trim(text), lower: f"LOWER({dialect.trim(text)})"}
        lookups = ((text, padded), (lower, folded), (trimmed, exact))
        return tidied, [
            case(
                dialect.compared.format(subject),
                ((dialect.literal(key), code) for key, code in codes.items()),
                "NULL",
            )
            for subject, codes in lookups
            if codes
        ]

    def _replaced(self, text: str, changes: dict[str, str]) -> str:
        for old, new in changes.items():
            text = f"REPLACE({text}, {self._dialect.literal(old)}, {self._dialect.literal(new)})"
        return text


def _flag(at: int, is_unknown: str) -> Stage:
    return {f"nb__flag{at}": when(is_unknown, 1, 0)}


def _by_number(value: str, codes: dict[float, int], otherwise: object) -> str:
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


def _names(at: int, stems: str) -> list[str]:
    return [f"nb__{stem}{at}" for stem in stems.split()]
