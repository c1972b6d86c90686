"""The model as one SQL query.

Its stages go from cells to values, bins, raw scores, the prediction and its reasons. A name such as
`nb__bin3` or `nb__p1` ends in the index of its column or class.
"""

from collections.abc import Sequence
from itertools import zip_longest

from nearbayes import __version__
from nearbayes.pipeline.export.model import UNKNOWN_CELLS, ExportedModel
from nearbayes.pipeline.export.points_table import PointsTable
from nearbayes.pipeline.export.sql.amounts import amount_outputs, amount_stages
from nearbayes.pipeline.export.sql.bins import bin_stages
from nearbayes.pipeline.export.sql.cells import CellStages
from nearbayes.pipeline.export.sql.classes import class_outputs, class_stages
from nearbayes.pipeline.export.sql.dialect import SqlDialect, split_table_name
from nearbayes.pipeline.export.sql.dialects import dialect_named
from nearbayes.pipeline.export.sql.limits import check_names, check_size
from nearbayes.pipeline.export.sql.lookups import Lookup, PackedLookup
from nearbayes.pipeline.export.sql.reasons import reason_outputs, reason_stages
from nearbayes.pipeline.export.sql.scores import ScoreStages
from nearbayes.pipeline.export.sql.small_card import SmallCard
from nearbayes.pipeline.export.sql.syntax import QueryPlan, Stage, reduce_as_tree, when


def build_query(model: ExportedModel, dialect_name: str, table: str) -> str:
    dialect = dialect_named(dialect_name)
    table_parts = split_table_name(table)
    points_table = PointsTable.if_small(model)
    card = SmallCard(points_table, dialect) if points_table else None

    outputs = amount_outputs(model) if model.is_regression else class_outputs(model, dialect)
    outputs[UNKNOWN_CELLS] = when("nb__unknown <> ''", "SUBSTRING(nb__unknown, 3, 100000)")
    outputs |= reason_outputs(model, dialect)
    outputs |= card.outputs() if card else {}
    check_names(dialect, model, list(outputs))

    first, *later = [card.value_stage()] if card else bin_stages(model.formula)
    lookups = card.lookups() if card else _packed_lookups(model, dialect)
    scores = ScoreStages(model.formula, dialect, lookups)
    stages = [
        *_cell_stages(model, dialect, table_parts),
        first | {"nb__unknown": _unknown_names(model, dialect)},
        *later,
        *scores.stages(),
        *(amount_stages if model.is_regression else class_stages)(model, dialect),
        *reason_stages(model, dialect, scores),
    ]
    plan = QueryPlan(
        table=dialect.table(table_parts),
        stages=[stage for stage in stages if stage],
        outputs={dialect.identifier(name): value for name, value in outputs.items()},
    )
    kind = model.fitted.model.settings.name
    heading = f"-- A {kind} model, written by nearbayes {__version__}.\n"
    query = f"{heading}{card.comment() if card else ''}{dialect.query(plan)}\n"
    check_size(dialect, model.fitted.schema, plan, query)
    return query


def _cell_stages(model: ExportedModel, dialect: SqlDialect, table: Sequence[str]) -> list[Stage]:
    """The stages of all the columns, side by side."""
    cells = CellStages(model, dialect, table)
    stages_by_column = [cells.stages(column) for column in range(len(model.columns))]
    return [
        {name: value for stage in parallel for name, value in stage.items()}
        for parallel in zip_longest(*stages_by_column, fillvalue={})
    ]


def _unknown_names(model: ExportedModel, dialect: SqlDialect) -> str:
    """Those of the cells that could not be read, each after a comma."""
    items = [
        when(f"nb__flag{index} = 1", dialect.literal(f", {column.name}"), "''")
        for index, column in enumerate(model.columns)
    ]
    return reduce_as_tree(items, dialect.concatenate)


def _packed_lookups(model: ExportedModel, dialect: SqlDialect) -> list[Lookup]:
    return [
        PackedLookup(f"nb__cell{index}", table, dialect)
        for index, table in enumerate(model.formula.tables)
    ]
