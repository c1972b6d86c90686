"""The model as one SQL query: values, bins, cells, scores, probabilities and then the answer."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from nearbayes import __version__
from nearbayes.errors import InputError
from nearbayes.export.dialects import Dialect, Stage, Steps, dialect_named, quoted, table_named
from nearbayes.export.portable import BARRED, Portable
from nearbayes.messages import say
from nearbayes.model.formula import FIRST, RULED_OUT, TIE, UNKNOWN, Bell, Formula, Ramp, Table

_FAN = 16  # Databases limit the depth of an expression, so long ones are trees this wide.
_FAINTEST = -300  # PostgreSQL takes an underflow for an error.
_LONGEST_TEXT = 4000


def query(portable: Portable, dialect_name: str, table: str) -> str:
    dialect, formula = dialect_named(dialect_name), portable.formula
    codes = range(len(formula.log_prior))
    lookups = [_Lookup(f"nb_cell{at}", own) for at, own in enumerate(formula.tables)]
    stages = [
        dict(_read(portable, at, dialect) for at in range(len(portable.columns))),
        {f"nb_bin{at}": _bin(at, formula) for at in range(len(formula.cuts))},
        {own.name: own.place() for own in lookups if own.is_packed} | _shared(formula),
        {f"nb_sum{code}": _score(formula, lookups, code) for code in codes},
        *_softmax(formula, dialect),
        *_decision(portable, dialect),
    ]
    shares = [f"nb_p{code}" for code in codes]
    names = [quoted(f"p_{name}", '"') for name in portable.classifier.class_names]
    outputs = [
        (_case("nb_answer", enumerate(map(_label, portable.labels)), "NULL"), "prediction"),
        (_case("nb_answer", enumerate(shares)), "probability"),
        *zip(shares, names, strict=True),
    ]
    body = dialect.query(Steps(table_named(table), list(filter(None, stages)), outputs))
    kind = portable.classifier.model.settings.name
    return f"-- A {kind} model, written by nearbayes {__version__}.\n{dialect.advice}{body}\n"


def _read(portable: Portable, at: int, dialect: Dialect) -> tuple[str, str]:
    """A number's value, or a category's bin."""
    column = portable.columns[at]
    cell = "source." + quoted(column.name, '"')
    if column.kind == "date" and not dialect.seconds:
        raise InputError(
            say(
                "Column {name!r} is a date, which this dialect's query cannot read. Give it as a "
                "number when you fit, or choose another --dialect.",
                name=column.name,
            )
        )
    if column.kind == "date":
        return f"nb_x{at}", f"{dialect.seconds.format(cell)} / {_double('86400')}"
    if column.kind == "number":
        return f"nb_x{at}", dialect.number.format(cell)
    bins, text = portable.spellings(at), dialect.text.format(cell)
    if all(level == level.strip(" ") for level in bins):
        text = f"TRIM({text})"
    found = _case(text, ((quoted(level), own) for level, own in bins.items() if "\0" not in level))
    return (
        f"nb_bin{at}",
        f"CASE WHEN {cell} IS NULL THEN {portable.formula.blanks[at]} ELSE {found} END",
    )


def _bin(at: int, formula: Formula) -> str:
    cuts = formula.cuts[at]

    def among(first: int, last: int) -> str:
        """Of the ranges from `first` to `last`."""
        if first == last:
            return str(FIRST + first)
        size = -(-(last + 1 - first) // _FAN)
        ends = range(first + size - 1, last, size)
        tests = (
            f"WHEN nb_x{at} <= {_number(cuts[end])} THEN {among(end + 1 - size, end)}"
            for end in ends
        )
        return f"CASE {' '.join(tests)} ELSE {among(ends[-1] + 1, last)} END"

    return f"CASE WHEN nb_x{at} IS NULL THEN {formula.blanks[at]} ELSE {among(0, len(cuts))} END"


class _Lookup:
    """Whole points are packed in a text, since a CASE of every cell would swamp the planner.

    They are written as leads over the first class, which saves that class its lookups.
    """

    def __init__(self, name: str, table: Table) -> None:
        self.name, self._table, self._lines = name, table, table.lines
        self._width = 0
        if table.values.dtype.kind == "i":
            self._lines = table.lines - table.lines[:, :1]
            self._width = max(len(str(self._lines.min())), len(str(self._lines.max())))
        fits = self._width * len(self._lines) <= _LONGEST_TEXT or len(table.columns) > 1
        self.is_packed = bool(self._width and fits)

    def place(self) -> str:
        """Where the row's points start in the text."""
        columns = self._table.columns
        if len(columns) == 1:
            return f"1 + {self._width} * nb_bin{columns[0]}"
        offsets = (own * self._width for own in self._table.offsets)
        return " + ".join(["1", *map(_by_bin, columns, offsets)])

    def value(self, code: int) -> str | None:
        values = self._lines[:, code]
        if not values.any():
            return None
        if not self.is_packed:
            pairs = ((at, _number(value)) for at, value in enumerate(values) if value)
            return _case(f"nb_bin{self._table.columns[0]}", pairs)
        packed = "".join(f"{value:0{self._width}d}" for value in values.tolist())
        return f"CAST(SUBSTRING('{packed}', {self.name}, {self._width}) AS INTEGER)"


def _by_bin(column: int, values: np.ndarray) -> str:
    """By runs of bins, as a number column has, or else by lists of them."""
    name, ends, distinct = f"nb_bin{column}", np.flatnonzero(np.diff(values)), np.unique(values)
    if len(ends) <= len(distinct) + 1:
        tests, rest = [f"{name} <= {end} THEN {values[end]}" for end in ends], values[-1]
    else:
        rest = np.bincount(values).argmax()
        tests = [
            f"{name} IN ({', '.join(map(str, np.flatnonzero(values == own)))}) THEN {own}"
            for own in distinct[distinct != rest]
        ]
    return f"CASE WHEN {' WHEN '.join(tests)} ELSE {rest} END" if tests else str(rest)


def _shared(formula: Formula) -> Stage:
    """What every class's score needs: the trust, and how far a value is between its knots."""
    fades = [
        f"CASE WHEN nb_bin{at} = {UNKNOWN} THEN {_number(own)} ELSE 0 END"
        for at, own in enumerate(formula.fading)
        if own
    ]
    shared = {"nb_worth": f"EXP({_double(_sum(fades))}) / {formula.points}"}
    for at, knots, _ in formula.ramps:
        x, (low, high) = f"nb_x{at}", map(_number, knots[[0, -1]])
        along = (
            (FIRST + left, f"({x} - {_number(knot)}) / {_number(gap)}")
            for left, (knot, gap) in enumerate(zip(knots, np.diff(knots), strict=False))
        )
        inside = _case(f"nb_bin{at}", along)
        shared[f"nb_along{at}"] = (
            f"CASE WHEN {x} <= {low} THEN 0 WHEN {x} >= {high} THEN 1 ELSE {inside} END"
        )
    return shared


def _score(formula: Formula, lookups: list[_Lookup], code: int) -> str:
    terms = [
        *filter(None, (lookup.value(code) for lookup in lookups)),
        *(_bell(bell, code) for bell in formula.bells),
        *(_ramp(ramp, code) for ramp in formula.ramps),
    ]
    return f"{_number(formula.log_prior[code])} + nb_worth * {_double(_sum(terms))}"


def _bell(bell: Bell, code: int) -> str:
    mean, spread = bell.means[code], bell.spreads[code]
    spreads = f"(nb_x{bell.column} - {_number(mean)}) / {_number(spread)}"
    return f"COALESCE({_number(-np.log(spread))} - POWER({spreads}, 2) / 2, 0)"


def _ramp(ramp: Ramp, code: int) -> str:
    heights = ramp.heights[:, code]
    lines = (
        (FIRST + left, f"{_number(height)} + {_number(rise)} * nb_along{ramp.column}")
        for left, (height, rise) in enumerate(zip(heights, np.diff(heights), strict=False))
    )
    height = _case(f"nb_bin{ramp.column}", lines, otherwise="1")
    return f"LN({height})"


def _softmax(formula: Formula, dialect: Dialect) -> list[Stage]:
    codes, prior = range(len(formula.log_prior)), formula.log_prior
    return [
        {"nb_best": _greatest([f"nb_sum{code}" for code in codes], dialect)},
        {
            f"nb_score{code}": f"CASE WHEN nb_best < {_number(RULED_OUT / 2)} "
            f"THEN {_number(prior[code] - prior.max())} ELSE nb_sum{code} - nb_best END"
            for code in codes
        },
        {
            f"nb_odds{code}": f"CASE WHEN nb_score{code} < {_FAINTEST} THEN 0 "
            f"ELSE EXP(nb_score{code}) END"
            for code in codes
        },
        {"nb_total": _sum([f"nb_odds{code}" for code in codes])},
        {f"nb_p{code}": f"nb_odds{code} / nb_total" for code in codes},
    ]


def _decision(portable: Portable, dialect: Dialect) -> list[Stage]:
    """The answer's code: the first class with the most merit, which is its score unless barred."""
    order = portable.formula.precedence.tolist()
    merits = {code: f"nb_score{code}" for code in order}
    stages: list[Stage] = []
    if portable.threshold:
        positive, least = portable.threshold
        merits[positive] = f"CASE WHEN nb_p{positive} >= {_number(least)} THEN 1 ELSE {BARRED} END"
    elif portable.costs:
        costs, slack = portable.costs
        expected = {
            f"nb_cost{code}": _sum(
                [f"{_number(c)} * nb_p{true}" for true, c in enumerate(own) if c]
            )
            for code, own in enumerate(costs.T)
        }
        least_cost = _greatest([f"-{name}" for name in expected], dialect)
        stages += [expected, {"nb_cheap": f"{_number(slack)} - {least_cost}"}]
        for code in order:
            merits[code] = (
                f"CASE WHEN nb_cost{code} <= nb_cheap THEN nb_score{code} ELSE {BARRED} END"
            )
    tests = " ".join(f"WHEN {merit} >= nb_enough THEN {code}" for code, merit in merits.items())
    enough = f"{_greatest(list(merits.values()), dialect)} - {TIE}"
    return [*stages, {"nb_enough": enough}, {"nb_answer": f"CASE {tests} END"}]


def _case(subject: str, pairs: Iterable[tuple[object, object]], otherwise: str = "0") -> str:
    tests = " ".join(f"WHEN {key} THEN {value}" for key, value in pairs)
    return f"CASE {subject} {tests} ELSE {otherwise} END" if tests else otherwise


def _sum(terms: Sequence[str]) -> str:
    return _tree(terms or ["0"], lambda few: "(" + "\n    + ".join(few) + ")")


def _greatest(terms: Sequence[str], dialect: Dialect) -> str:
    return _tree(terms, lambda few: f"{dialect.greatest}({', '.join(few)})")


def _tree(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = (terms[at : at + _FAN] for at in range(0, len(terms), _FAN))
        terms = [combine(few) if len(few) > 1 else few[0] for few in groups]
    return terms[0]


def _double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _number(value: Any) -> str:
    """An exponent marks a float, and the spare digit outweighs a parser's own rounding."""
    if isinstance(value, np.integer):
        return str(value)
    mantissa, exponent = f"{value:.17e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def _label(label: object) -> str:
    return quoted(label) if isinstance(label, str) else repr(label).upper()
