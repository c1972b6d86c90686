"""The audit's steps in their order. Fitting applies the result, and `inspect` shows it."""

from dataclasses import dataclass, replace
from functools import cached_property

from nearbayes.data.audit.dependence import Dependence, find_dependence
from nearbayes.data.audit.screening import ColumnOverrides, Summaries, screen
from nearbayes.data.audit.target import TargetCounts
from nearbayes.data.audit.warnings import (
    numeric_category_warnings,
    training_warnings,
    trend_warnings,
)
from nearbayes.data.design import Design
from nearbayes.data.encoder import leave_out
from nearbayes.data.examples import Examples
from nearbayes.data.schema import LeftOut, Schema


@dataclass(frozen=True, eq=False)
class AuditResult:
    """What the audit decides about a table whose text columns have been found."""

    schema: Schema  # with the columns that are left out
    examples: Examples
    design: Design  # as the user gave it
    dependence: Dependence
    left_out: list[LeftOut]

    @classmethod
    def of(
        cls,
        schema: Schema,
        examples: Examples,
        overrides: ColumnOverrides,
        design: Design,
        *,
        blank_is_level: bool,
        summaries: Summaries | None = None,
    ) -> "AuditResult":
        """If the examples are a sample, `summaries` are those of the whole table."""
        rows = examples.rows
        dependence = find_dependence(schema, rows, examples.target_codes, design, summaries)
        left_out = screen(
            schema,
            rows,
            use=overrides.use,
            ignore=overrides.ignore,
            design=dependence.applied_to(design),
            blank_is_level=blank_is_level,
            summaries=summaries,
        )
        return cls(schema, examples, design, dependence, left_out)

    @cached_property
    def kept(self) -> tuple[Schema, Examples]:
        """Without the columns that are left out."""
        schema, rows = leave_out(self.schema, self.examples.rows, self.left_out)
        return schema, replace(self.examples, rows=rows)

    def warnings(self, target_counts: TargetCounts | None, advises_on_splits: bool) -> list[str]:
        """`target_counts` is None if there is no target to learn."""
        warnings = numeric_category_warnings(self.schema)
        if target_counts is not None:
            schema, examples = self.kept
            assert examples.target is not None
            warnings += training_warnings(schema, examples.rows, examples.target, target_counts)
            warnings += trend_warnings(schema, examples)
        if advises_on_splits:
            warnings += self.dependence.notices(self.design)
        return warnings
