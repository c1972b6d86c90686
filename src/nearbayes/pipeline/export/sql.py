"""The model as one SQL query: values, bins, cells, scores, probabilities and then the answer."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from nearbayes import __version__
from nearbayes.models.formula import (
    BLANK_BIN,
    FIRST_VALUE_BIN,
    LOG_ZERO,
    UNKNOWN_BIN,
    Formula,
    GaussianTerm,
    LookupTable,
    PiecewiseLinearTerm,
)
from nearbayes.models.losses import SCORE_TIE
from nearbayes.pipeline.export.dialects import Dialect, dialect_named, table_parts
from nearbayes.pipeline.export.expressions import FAN, case, number, total, tree, when
from nearbayes.pipeline.export.layouts import Stage, Steps
from nearbayes.pipeline.export.portable import BARRED, UNKNOWN_CELLS, Portable
from nearbayes.pipeline.export.spellings import BLANK, UNSEEN
from nearbayes.pipeline.export.sql_cells import CellReader
from nearbayes.pipeline.export.sql_limits import check_names, check_size

_FAINTEST = -300  # PostgreSQL takes an underflow for an error.
_LONGEST_TEXT = 4000


def query(portable: Portable, dialect_name: str, table: str) -> str:
    dialect = dialect_named(dialect_name)
    parts = table_parts(table)
    schema = portable.classifier.schema
    outputs = _outputs(portable, dialect)
    check_names(dialect, portable, list(outputs))
    stages = [
        *_reading(portable, dialect, parts),
        *_unusual_blanks(portable.formula),
        *_scoring(portable.formula, dialect),
        *_softmax(portable.formula, dialect),
        *_decision(portable, dialect),
    ]
    named = {dialect.identifier(name): value for name, value in outputs.items()}
    steps = Steps(dialect.table(parts), list(filter(None, stages)), named)
    kind = portable.classifier.model.settings.name
    text = f"-- A {kind} model, written by nearbayes {__version__}.\n{dialect.query(steps)}\n"
    check_size(dialect, schema, steps, text)
    return text


def _outputs(portable: Portable, dialect: Dialect) -> dict[str, str]:
    labels = [_label(label, dialect) for label in portable.labels]
    shares = {f"p_{name}": f"nb__p{at}" for at, name in enumerate(portable.classifier.class_names)}
    return {
        "prediction": case("nb__answer", enumerate(labels), "NULL"),
        "probability": case("nb__answer", enumerate(shares.values())),
        **shares,
        UNKNOWN_CELLS: when("nb__unknown <> ''", "SUBSTRING(nb__unknown, 3, 100000)"),
    }


def _reading(portable: Portable, dialect: Dialect, table: Sequence[str]) -> list[Stage]:
    """From the cells to each column's bin, and the names of the unknown cells."""
    reader = CellReader(portable, dialect, table)
    names = [column.name for column in portable.columns]
    by_column = map(reader.read, range(len(names)))
    stages = [
        {name: value for stage in together for name, value in stage.items()}
        for together in zip_longest(*by_column, fillvalue={})
    ]
    mentions = [
        when(f"nb__flag{at} = 1", dialect.literal(f", {name}"), "''")
        for at, name in enumerate(names)
    ]
    formula = portable.formula
    bins = {
        _first_bin(at, formula): _range(at, formula)
        if at < len(formula.cuts)
        else _level(at, formula)
        for at in range(len(names))
    }
    return [*stages, bins | {"nb__unknown": tree(mentions, dialect.concatenated)}]


def _first_bin(at: int, formula: Formula) -> str:
    """The name of a column's bin, before an unusual pattern of blanks has changed it."""
    patterns = formula.blank_patterns
    return f"nb__found{at}" if patterns and patterns.weights[at] else f"nb__bin{at}"


def _level(at: int, formula: Formula) -> str:
    others = [(BLANK, formula.blanks[at]), (UNSEEN, UNKNOWN_BIN)]
    return case(f"nb__level{at}", others, f"nb__level{at} + {FIRST_VALUE_BIN}")


def _range(at: int, formula: Formula) -> str:
    cuts = formula.cuts[at]

    def among(first: int, last: int) -> str:
        """Of the ranges from `first` to `last`."""
        if first == last:
            return str(FIRST_VALUE_BIN + first)
        size = -(-(last + 1 - first) // FAN)
        ends = range(first + size - 1, last, size)
        tests = (
            f"WHEN nb__x{at} <= {number(cuts[end])} THEN {among(end + 1 - size, end)}"
            for end in ends
        )
        return f"CASE {' '.join(tests)} ELSE {among(ends[-1] + 1, last)} END"

    return f"CASE WHEN nb__x{at} IS NULL THEN {formula.blanks[at]} ELSE {among(0, len(cuts))} END"


def _unusual_blanks(formula: Formula) -> list[Stage]:
    """Blank cells are unknown, unless training had rows with just those blanks."""
    if not (patterns := formula.blank_patterns) or not patterns.weights.any():
        return []
    weighted = np.flatnonzero(patterns.weights)
    pattern = total(
        [when(f"nb__found{at} = {BLANK_BIN}", patterns.weights[at], 0) for at in weighted]
    )
    usual = ", ".join(map(str, patterns.usual))
    bins = {
        f"nb__bin{at}": when(
            f"nb__found{at} = {BLANK_BIN} AND nb__usual = 0", UNKNOWN_BIN, f"nb__found{at}"
        )
        for at in weighted
    }
    return [{"nb__pattern": pattern}, {"nb__usual": when(f"nb__pattern IN ({usual})", 1, 0)}, bins]


def _scoring(formula: Formula, dialect: Dialect) -> list[Stage]:
    curves = formula.marginals.curves if formula.marginals else ()
    lookups = [_Lookup(f"nb__cell{at}", table) for at, table in enumerate(formula.tables)]
    marginals = [_Lookup(f"nb__alone{at}", table) for at, table in enumerate(curves)]
    places = {lookup.name: lookup.place() for lookup in (*lookups, *marginals) if lookup.is_packed}
    scores = {
        f"nb__sum{code}": _score(formula, dialect, lookups, code)
        + _backed_off(formula, dialect, marginals, code)
        for code in range(len(formula.log_prior))
    }
    return [places | _shared(formula, dialect), scores]


class _Lookup:
    """Whole points are packed in a text, since a CASE of every cell would swamp the planner.

    They are written as leads over the first class, which saves that class its lookups.
    """

    def __init__(self, name: str, table: LookupTable) -> None:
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
            return f"1 + {self._width} * nb__bin{columns[0]}"
        offsets = (own * self._width for own in self._table.offsets)
        return " + ".join(["1", *map(_by_bin, columns, offsets)])

    def value(self, code: int, dialect: Dialect) -> str | None:
        values = self._lines[:, code]
        if not values.any():
            return None
        if not self.is_packed:
            pairs = ((at, number(value)) for at, value in enumerate(values) if value)
            return case(f"nb__bin{self._table.columns[0]}", pairs)
        packed = "".join(f"{value:0{self._width}d}" for value in values.tolist())
        return dialect.integer.format(f"SUBSTRING('{packed}', {self.name}, {self._width})")


def _by_bin(column: int, values: np.ndarray) -> str:
    """By runs of bins, as a number column has, or else by lists of them."""
    name, ends, distinct = f"nb__bin{column}", np.flatnonzero(np.diff(values)), np.unique(values)
    if len(ends) <= len(distinct) + 1:
        tests, rest = [f"{name} <= {end} THEN {values[end]}" for end in ends], values[-1]
    else:
        rest = np.bincount(values).argmax()
        tests = [
            f"{name} IN ({', '.join(map(str, np.flatnonzero(values == own)))}) THEN {own}"
            for own in distinct[distinct != rest]
        ]
    return f"CASE WHEN {' WHEN '.join(tests)} ELSE {rest} END" if tests else str(rest)


def _shared(formula: Formula, dialect: Dialect) -> Stage:
    """What every class's score needs: the trust, and how far a value is between its knots."""
    fades = [
        f"CASE WHEN nb__bin{at} = {UNKNOWN_BIN} THEN {number(own)} ELSE 0 END"
        for at, own in enumerate(formula.fading)
        if own
    ]
    shared = {"nb__trust": f"EXP({dialect.double.format(total(fades))})"}
    if formula.marginals:
        redundancies = [
            when(f"nb__bin{at} = {UNKNOWN_BIN}", 0, number(float(redundancy)))
            for at, redundancy in enumerate(formula.marginals.redundancies)
        ]
        shared["nb__redundancy"] = total(redundancies)
    for at, knots, _ in formula.piecewise_terms:
        x, (low, high) = f"nb__x{at}", map(number, knots[[0, -1]])
        along = (
            (FIRST_VALUE_BIN + left, f"({x} - {number(knot)}) / {number(gap)}")
            for left, (knot, gap) in enumerate(zip(knots, np.diff(knots), strict=False))
        )
        inside = case(f"nb__bin{at}", along)
        shared[f"nb__along{at}"] = (
            f"CASE WHEN {x} <= {low} THEN 0 WHEN {x} >= {high} THEN 1 ELSE {inside} END"
        )
    return shared


def _score(formula: Formula, dialect: Dialect, lookups: list[_Lookup], code: int) -> str:
    terms = [
        *filter(None, (lookup.value(code, dialect) for lookup in lookups)),
        *(_bell(bell, code) for bell in formula.gaussian_terms),
        *(f"{dialect.log}({_ramp(ramp, code)})" for ramp in formula.piecewise_terms),
    ]
    evidence = dialect.double.format(total(terms))
    return f"{number(formula.log_prior[code])} + nb__trust / {formula.points} * {evidence}"


def _backed_off(formula: Formula, dialect: Dialect, marginals: list[_Lookup], code: int) -> str:
    """What the columns add alone, in a row with unknown cells."""
    if not (terms := list(filter(None, (lookup.value(code, dialect) for lookup in marginals)))):
        return ""
    backoff = f"(1 - nb__trust) / (1 + nb__redundancy) / {formula.points}"
    return f"\n    + {when('nb__trust = 1', 0, f'{backoff} * {total(terms)}')}"


def _bell(bell: GaussianTerm, code: int) -> str:
    mean, spread = bell.means[code], bell.spreads[code]
    spreads = f"(nb__x{bell.column} - {number(mean)}) / {number(spread)}"
    return f"COALESCE({number(-np.log(spread))} - POWER({spreads}, 2) / 2, 0)"


def _ramp(ramp: PiecewiseLinearTerm, code: int) -> str:
    heights = ramp.heights[:, code]
    lines = (
        (FIRST_VALUE_BIN + left, f"{number(height)} + {number(rise)} * nb__along{ramp.column}")
        for left, (height, rise) in enumerate(zip(heights, np.diff(heights), strict=False))
    )
    return case(f"nb__bin{ramp.column}", lines, otherwise="1")


def _softmax(formula: Formula, dialect: Dialect) -> list[Stage]:
    codes, prior = range(len(formula.log_prior)), formula.log_prior
    return [
        {"nb__best": _greatest([f"nb__sum{code}" for code in codes], dialect)},
        {
            f"nb__score{code}": f"CASE WHEN nb__best < {number(LOG_ZERO / 2)} "
            f"THEN {number(prior[code] - prior.max())} ELSE nb__sum{code} - nb__best END"
            for code in codes
        },
        {
            f"nb__odds{code}": f"CASE WHEN nb__score{code} < {_FAINTEST} THEN 0 "
            f"ELSE EXP(nb__score{code}) END"
            for code in codes
        },
        {"nb__total": total([f"nb__odds{code}" for code in codes])},
        {f"nb__p{code}": f"nb__odds{code} / nb__total" for code in codes},
    ]


def _decision(portable: Portable, dialect: Dialect) -> list[Stage]:
    """The answer's code: the first class with the most merit, which is its score unless barred."""
    order = portable.formula.precedence.tolist()
    merits = {code: f"nb__score{code}" for code in order}
    stages: list[Stage] = []
    if portable.threshold:
        positive, least = portable.threshold
        merits[positive] = f"CASE WHEN nb__p{positive} >= {number(least)} THEN 1 ELSE {BARRED} END"
    elif portable.costs:
        costs, slack = portable.costs
        expected = {
            f"nb__cost{code}": total(
                [f"{number(c)} * nb__p{true}" for true, c in enumerate(own) if c]
            )
            for code, own in enumerate(costs.T)
        }
        least_cost = _greatest([f"(-{name})" for name in expected], dialect)
        stages += [expected, {"nb__cheap": f"{number(slack)} - {least_cost}"}]
        for code in order:
            merits[code] = (
                f"CASE WHEN nb__cost{code} <= nb__cheap THEN nb__score{code} ELSE {BARRED} END"
            )
    tests = " ".join(f"WHEN {merit} >= nb__enough THEN {code}" for code, merit in merits.items())
    enough = f"{_greatest(list(merits.values()), dialect)} - {SCORE_TIE}"
    return [*stages, {"nb__enough": enough}, {"nb__answer": f"CASE {tests} END"}]


def _greatest(terms: Sequence[str], dialect: Dialect) -> str:
    return tree(terms, lambda few: f"{dialect.greatest}({', '.join(few)})")


def _label(label: object, dialect: Dialect) -> str:
    if isinstance(label, bool):
        return dialect.truths[label]
    if not isinstance(label, str):
        return repr(label)
    return dialect.literal(label)
