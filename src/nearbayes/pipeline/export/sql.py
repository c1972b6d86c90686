"""The model as one SQL query.

Its stages go from cells to values (`sql_cells`), bins, raw scores, probabilities and the predicted
class. A name such as `nb__bin3` or `nb__p1` ends in the index of its column or class.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from nearbayes import __version__
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.schema import Schema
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
from nearbayes.pipeline.export.dialects import SqlDialect, dialect_named, split_table_name
from nearbayes.pipeline.export.model import (
    BLANK_LEVEL,
    FORBIDDEN_SCORE,
    UNKNOWN_CELLS,
    UNSEEN_LEVEL,
    ExportedModel,
)
from nearbayes.pipeline.export.sql_cells import CellStages
from nearbayes.pipeline.export.sql_syntax import (
    FAN_OUT,
    QueryPlan,
    Stage,
    case,
    number,
    reduce_as_tree,
    total,
    when,
)

_MIN_EXPONENT = -300  # PostgreSQL takes an underflow in EXP for an error.
_MAX_PACKED_LENGTH = 4000


def build_query(model: ExportedModel, dialect_name: str, table: str) -> str:
    dialect = dialect_named(dialect_name)
    table_parts = split_table_name(table)
    outputs = _outputs(model, dialect)
    _check_names(dialect, model, list(outputs))
    stages = [
        *_binning_stages(model, dialect, table_parts),
        *_blank_pattern_stages(model.formula),
        *_score_stages(model.formula, dialect),
        *_softmax_stages(model.formula, dialect),
        *_decision_stages(model, dialect),
    ]
    plan = QueryPlan(
        table=dialect.table(table_parts),
        stages=[stage for stage in stages if stage],
        outputs={dialect.identifier(name): value for name, value in outputs.items()},
    )
    kind = model.classifier.model.settings.name
    query = f"-- A {kind} model, written by nearbayes {__version__}.\n{dialect.query(plan)}\n"
    _check_size(dialect, model.classifier.schema, plan, query)
    return query


def _outputs(model: ExportedModel, dialect: SqlDialect) -> dict[str, str]:
    labels = [_label_literal(label, dialect) for label in model.labels]
    probabilities = {
        f"p_{name}": f"nb__p{code}" for code, name in enumerate(model.classifier.class_names)
    }
    return {
        "prediction": case("nb__answer", enumerate(labels), "NULL"),
        "probability": case("nb__answer", enumerate(probabilities.values())),
        **probabilities,
        UNKNOWN_CELLS: when("nb__unknown <> ''", "SUBSTRING(nb__unknown, 3, 100000)"),
    }


def _label_literal(label: object, dialect: SqlDialect) -> str:
    if isinstance(label, bool):
        return "TRUE" if label else "FALSE"
    return dialect.literal(label) if isinstance(label, str) else repr(label)


# Bins


def _binning_stages(model: ExportedModel, dialect: SqlDialect, table: Sequence[str]) -> list[Stage]:
    """From the cells to each column's bin, and the names of the unknown cells."""
    formula = model.formula
    cells = CellStages(model, dialect, table)
    stages_by_column = [cells.stages(column) for column in range(len(model.columns))]
    stages = []
    for parallel in zip_longest(*stages_by_column, fillvalue={}):
        stages.append({name: value for stage in parallel for name, value in stage.items()})

    bins = {}
    unknown_names = []
    for index, column in enumerate(model.columns):
        bin_of = _number_bin if index < len(formula.cuts) else _category_bin
        bins[_raw_bin_name(index, formula)] = bin_of(index, formula)
        list_item = dialect.literal(f", {column.name}")
        unknown_names.append(when(f"nb__flag{index} = 1", list_item, "''"))
    bins["nb__unknown"] = reduce_as_tree(unknown_names, dialect.concatenate)
    return [*stages, bins]


def _raw_bin_name(column: int, formula: Formula) -> str:
    """The name of a column's bin before `_blank_pattern_stages`, which may change the bin."""
    patterns = formula.blank_patterns
    may_change = patterns is not None and patterns.weights[column]
    return f"nb__rawbin{column}" if may_change else f"nb__bin{column}"


def _category_bin(column: int, formula: Formula) -> str:
    special = [(BLANK_LEVEL, formula.blanks[column]), (UNSEEN_LEVEL, UNKNOWN_BIN)]
    return case(f"nb__level{column}", special, f"nb__level{column} + {FIRST_VALUE_BIN}")


def _number_bin(column: int, formula: Formula) -> str:
    """A search of the bin edges, as nested CASEs of at most FAN_OUT branches."""
    edges = formula.cuts[column]

    def search(first: int, last: int) -> str:
        if first == last:
            return str(FIRST_VALUE_BIN + first)
        step = -(-(last + 1 - first) // FAN_OUT)
        ends = range(first + step - 1, last, step)
        branches = [
            (f"nb__x{column} <= {number(edges[end])}", search(end + 1 - step, end)) for end in ends
        ]
        return case("", branches, search(ends[-1] + 1, last))

    return when(f"nb__x{column} IS NULL", formula.blanks[column], search(0, len(edges)))


def _blank_pattern_stages(formula: Formula) -> list[Stage]:
    """Blank cells count as unknown, unless training had rows with just those blanks."""
    patterns = formula.blank_patterns
    if patterns is None or not patterns.weights.any():
        return []
    weights = []
    bins = {}
    for column in np.flatnonzero(patterns.weights):
        raw_bin = f"nb__rawbin{column}"
        is_blank = f"{raw_bin} = {BLANK_BIN}"
        weights.append(when(is_blank, patterns.weights[column], 0))
        bins[f"nb__bin{column}"] = when(f"{is_blank} AND nb__usual = 0", UNKNOWN_BIN, raw_bin)
    usual = ", ".join(map(str, patterns.usual))
    return [
        {"nb__pattern": total(weights)},
        {"nb__usual": when(f"nb__pattern IN ({usual})", 1, 0)},
        bins,
    ]


# Raw scores


class _TableLookup:
    """One of the formula's tables, as an expression for each class.

    Integer points are packed into a string at a fixed width, since a CASE over every cell would
    swamp the planner. They are written relative to the first class, which then needs no lookup.
    """

    def __init__(self, name: str, table: LookupTable) -> None:
        self.name = name
        self._table = table
        self._values = table.flat_values  # (cells, classes)
        self._width = 0
        if table.values.dtype.kind == "i":
            self._values = table.flat_values - table.flat_values[:, :1]
            self._width = max(len(str(self._values.min())), len(str(self._values.max())))
        is_short = self._width * len(self._values) <= _MAX_PACKED_LENGTH
        self.is_packed = self._width > 0 and (is_short or len(table.columns) > 1)

    def position(self) -> str:
        """Where the row's points start in the packed string."""
        columns = self._table.columns
        if len(columns) == 1:
            return f"1 + {self._width} * nb__bin{columns[0]}"
        offsets = [by_bin * self._width for by_bin in self._table.offsets]
        return " + ".join(["1", *map(_value_by_bin, columns, offsets)])

    def value(self, code: int, dialect: SqlDialect) -> str | None:
        """The row's entry for one class, or None if every entry is 0."""
        values = self._values[:, code]
        if not values.any():
            return None
        if not self.is_packed:
            branches = [(index, number(value)) for index, value in enumerate(values) if value]
            return case(f"nb__bin{self._table.columns[0]}", branches)
        packed = "".join(f"{value:0{self._width}d}" for value in values.tolist())
        return dialect.integer.format(f"SUBSTRING('{packed}', {self.name}, {self._width})")


def _value_by_bin(column: int, values: np.ndarray) -> str:
    """`values[bin]`, by ranges of bins if those are few, and otherwise by lists of bins."""
    name = f"nb__bin{column}"
    run_ends = np.flatnonzero(np.diff(values))
    distinct = np.unique(values)
    if len(run_ends) <= len(distinct) + 1:
        return case("", [(f"{name} <= {end}", values[end]) for end in run_ends], str(values[-1]))
    commonest = np.bincount(values).argmax()
    branches = []
    for value in distinct[distinct != commonest]:
        bins = ", ".join(map(str, np.flatnonzero(values == value)))
        branches.append((f"{name} IN ({bins})", value))
    return case("", branches, str(commonest))


def _score_stages(formula: Formula, dialect: SqlDialect) -> list[Stage]:
    curves = formula.marginals.curves if formula.marginals else ()
    tables = [_TableLookup(f"nb__cell{index}", table) for index, table in enumerate(formula.tables)]
    marginals = [_TableLookup(f"nb__alone{index}", curve) for index, curve in enumerate(curves)]
    positions = {table.name: table.position() for table in tables + marginals if table.is_packed}
    scores = {}
    for code in range(len(formula.baseline)):
        score = _raw_score(formula, dialect, tables, code)
        scores[f"nb__sum{code}"] = score + _backoff_term(formula, dialect, marginals, code)
    return [positions | _shared_by_classes(formula, dialect), scores]


def _shared_by_classes(formula: Formula, dialect: SqlDialect) -> Stage:
    """The shrinkage for unknown cells, and how far each value lies between its two knots."""
    log_shrinkage = [
        when(f"nb__bin{column} = {UNKNOWN_BIN}", number(amount), 0)
        for column, amount in enumerate(formula.log_shrinkage)
        if amount
    ]
    stage = {"nb__shrinkage": f"EXP({dialect.double.format(total(log_shrinkage))})"}
    if formula.marginals:
        redundancies = [
            when(f"nb__bin{column} = {UNKNOWN_BIN}", 0, number(float(redundancy)))
            for column, redundancy in enumerate(formula.marginals.redundancies)
        ]
        stage["nb__redundancy"] = total(redundancies)
    for column, knots, _ in formula.piecewise_terms:
        x = f"nb__x{column}"
        fractions = [
            (FIRST_VALUE_BIN + segment, f"({x} - {number(knots[segment])}) / {number(width)}")
            for segment, width in enumerate(np.diff(knots))
        ]
        outside = [(f"{x} <= {number(knots[0])}", 0), (f"{x} >= {number(knots[-1])}", 1)]
        stage[f"nb__fraction{column}"] = case("", outside, case(f"nb__bin{column}", fractions))
    return stage


def _lookups(tables: list[_TableLookup], code: int, dialect: SqlDialect) -> list[str]:
    values = [table.value(code, dialect) for table in tables]
    return [value for value in values if value]


def _raw_score(formula: Formula, dialect: SqlDialect, tables: list[_TableLookup], code: int) -> str:
    terms = _lookups(tables, code, dialect)
    terms += [_gaussian_term(term, code) for term in formula.gaussian_terms]
    terms += [_piecewise_linear_term(term, code) for term in formula.piecewise_terms]
    contributions = dialect.double.format(total(terms))
    log_prior = number(formula.baseline[code])
    return f"{log_prior} + nb__shrinkage / {formula.points_per_unit} * {contributions}"


def _backoff_term(
    formula: Formula, dialect: SqlDialect, marginals: list[_TableLookup], code: int
) -> str:
    """What the columns' marginal effects add in a row with unknown cells. It may be empty."""
    terms = _lookups(marginals, code, dialect)
    if not terms:
        return ""
    weight = f"(1 - nb__shrinkage) / (1 + nb__redundancy) / {formula.points_per_unit}"
    return "\n    + " + when("nb__shrinkage = 1", 0, f"{weight} * {total(terms)}")


def _gaussian_term(term: GaussianTerm, code: int) -> str:
    column, means, stds = term
    z_score = f"(nb__x{column} - {number(means[code])}) / {number(stds[code])}"
    return f"COALESCE({number(-np.log(stds[code]))} - POWER({z_score}, 2) / 2, 0)"


def _piecewise_linear_term(term: PiecewiseLinearTerm, code: int) -> str:
    column, _, densities = term
    heights = densities[:, code]
    segments = [
        (
            FIRST_VALUE_BIN + segment,
            f"{number(heights[segment])} + {number(rise)} * nb__fraction{column}",
        )
        for segment, rise in enumerate(np.diff(heights))
    ]
    return f"LN({case(f'nb__bin{column}', segments, otherwise='1')})"


# Probabilities and the prediction


def _softmax_stages(formula: Formula, dialect: SqlDialect) -> list[Stage]:
    """A softmax shifted by the best score. If every class is ruled out, it gives the prior."""
    shifted_prior = formula.baseline - formula.baseline.max()
    codes = range(len(shifted_prior))
    all_ruled_out = f"nb__best < {number(LOG_ZERO / 2)}"
    scores = {}
    odds = {}
    for code in codes:
        score = f"nb__score{code}"
        shifted = f"nb__sum{code} - nb__best"
        scores[score] = when(all_ruled_out, number(shifted_prior[code]), shifted)
        odds[f"nb__odds{code}"] = when(f"{score} < {_MIN_EXPONENT}", 0, f"EXP({score})")
    return [
        {"nb__best": _greatest([f"nb__sum{code}" for code in codes], dialect)},
        scores,
        odds,
        {"nb__total": total(list(odds))},
        {f"nb__p{code}": f"nb__odds{code} / nb__total" for code in codes},
    ]


def _decision_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    """The best-scoring class among those that the rule allows, with ties in order of precedence."""
    tie_order = model.formula.precedence.tolist()
    scores = {code: f"nb__score{code}" for code in tie_order}
    stages: list[Stage] = []
    if model.threshold:
        positive, threshold = model.threshold
        # Shifted scores are at most 0, so 1 beats them all.
        scores[positive] = when(f"nb__p{positive} >= {number(threshold)}", 1, FORBIDDEN_SCORE)
    elif model.costs:
        costs, tolerance = model.costs
        expected_costs = {}
        for code, by_true_class in enumerate(costs.T):
            terms = [f"{number(c)} * nb__p{true}" for true, c in enumerate(by_true_class) if c]
            expected_costs[f"nb__cost{code}"] = total(terms)
        negated_minimum = _greatest([f"(-{name})" for name in expected_costs], dialect)
        stages.append(expected_costs)
        stages.append({"nb__cheap": f"{number(tolerance)} - {negated_minimum}"})
        for code in tie_order:
            scores[code] = when(f"nb__cost{code} <= nb__cheap", scores[code], FORBIDDEN_SCORE)
    stages.append({"nb__enough": f"{_greatest(list(scores.values()), dialect)} - {SCORE_TIE}"})
    winners = [(f"{score} >= nb__enough", code) for code, score in scores.items()]
    stages.append({"nb__answer": case("", winners, "NULL")})
    return stages


def _greatest(terms: Sequence[str], dialect: SqlDialect) -> str:
    return reduce_as_tree(terms, lambda group: f"{dialect.greatest}({', '.join(group)})")


# Refuse now what the database would refuse later, or would silently get wrong.


def _check_names(dialect: SqlDialect, model: ExportedModel, outputs: Sequence[str]) -> None:
    """Each name that the query reads or writes must be allowed, and must mean one column."""
    schema = model.classifier.schema
    needed = [*(model.header(column.name) for column in schema.columns), *outputs]
    if invalid := [name for name in needed if not dialect.allows_name(name)]:
        raise InputError(
            say(
                "In {dialect}, a column cannot be named {names}. Rename the column or the label, "
                "and fit again.",
                dialect=dialect.name,
                names=", ".join(map(repr, invalid)),
            )
        )
    spellings = defaultdict(list)
    for name in (*map(model.header, schema.inputs), *outputs):
        spellings[dialect.normalize_name(name)].append(name)
    for name in needed:
        clashing = spellings[dialect.normalize_name(name)]
        if len(clashing) > 1:
            raise InputError(
                say(
                    "In {dialect}, the columns {names} would have one name. Rename a column or a "
                    "label, and fit again.",
                    dialect=dialect.name,
                    names=", ".join(map(repr, clashing)),
                )
            )
    if schema.target and dialect.normalize_name(schema.target) in spellings:
        notify(
            say(
                "In {dialect}, the label's column {target!r} and {name!r} have one name. Run the "
                "query on a table without the label's column.",
                dialect=dialect.name,
                target=schema.target,
                name=spellings[dialect.normalize_name(schema.target)][0],
            )
        )


def _check_size(dialect: SqlDialect, schema: Schema, plan: QueryPlan, query: str) -> None:
    n_returned = len(schema.inputs) + len(plan.outputs) + 1  # with the label
    n_columns = max(n_returned, *map(len, plan.select_lists()))
    if 0 < dialect.max_columns < n_columns:
        raise InputError(
            say(
                "The query needs {count:,} columns at once, and {dialect} allows {most:,}. Fit to "
                "fewer columns, or export to DuckDB or ONNX.",
                count=n_columns,
                dialect=dialect.name,
                most=dialect.max_columns,
            )
        )
    n_bytes = len(query.encode())
    if 0 < dialect.max_bytes < n_bytes:
        raise InputError(
            say(
                "The query has {count:,} bytes, and {dialect} allows {most:,}. Fit to fewer "
                "columns, or export to DuckDB or ONNX.",
                count=n_bytes,
                dialect=dialect.name,
                most=dialect.max_bytes,
            )
        )
