"""The result of `review` as one HTML page that needs no other file, no script and no network."""

import numpy as np

from nearbayes import __version__
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.templates import template_environment
from nearbayes.data.decoding import cell_text, cell_values
from nearbayes.evaluation.report.tables import breakable
from nearbayes.pipeline.review.checks import FoldedEntry, Review, problem_titles
from nearbayes.pipeline.review.entries import LIKELY, listed_rows
from nearbayes.pipeline.review.table import ReviewedTable

_MAX_ENTRIES = 300
_MAX_SHOWN_CELLS = 8


def render_review_page(review: Review, title: str) -> str:
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(clip=clip, breakable=breakable, listed_rows=listed_rows)
    folded_entries = review.folded_entries()
    shown = [(folded, _cells(review.table, folded)) for folded in folded_entries[:_MAX_ENTRIES]]
    likely = [item for item in shown if item[0].first.score >= LIKELY]
    return environment.get_template("review_page.html").render(
        say=say,
        language=current_language.get(),
        version=__version__,
        title=title,
        review=review,
        titles=problem_titles(),
        sections=[(say("Likely faults"), likely), (say("Worth a glance"), shown[len(likely) :])],
        n_unlisted=sum(len(folded.rows) for folded in folded_entries[_MAX_ENTRIES:]),
    )


def _cells(table: ReviewedTable, folded: FoldedEntry) -> list[tuple[str, str]]:
    """The texts and first cells of an entry's only row. What the audit left out is withheld."""
    if len(folded.rows) > 1:
        return []
    positions = table.row_numbers.searchsorted(np.array(folded.rows))
    (values,) = cell_values(table.schema, table.rows[positions])
    cells = []
    for column in sorted(table.schema.columns, key=lambda column: column.kind != "text"):
        value = values[column.name]
        if column.kind == "text" and isinstance(value, str):
            from nearbayes.text.placeholders import masked, spelled_out

            cells.append((column.name, spelled_out(masked(value))))
        elif column.kind not in ("sparse", "vector"):
            cells.append((column.name, cell_text(value)))
    return cells[:_MAX_SHOWN_CELLS]
