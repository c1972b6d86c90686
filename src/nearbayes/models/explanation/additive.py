"""Additive scores, as evidence for one class against its strongest rival."""

from typing import NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, clip
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.values import cell_text
from nearbayes.models.explanation.base import Instance

_MOST_COLUMNS = 12
_LONGEST_BAR = 8
_TEXT_CELLS = 18


class Contribution(NamedTuple):
    name: str
    value: str
    scores: np.ndarray  # by class


def contribution_table(
    case: Instance, scores: np.ndarray, columns: np.ndarray, others: list[Contribution]
) -> Page:
    """`columns` is (columns, classes). With the `others`, which are always listed, it adds up."""
    if len(scores) < 2:
        return [say("The model has seen only one class.")]
    winner, rival = case.ranking(scores)[:2]

    def lead(part: Contribution) -> float:
        """NaN if the part rules out both."""
        return float(part.scores[winner]) - float(part.scores[rival])

    cells = zip(case.values.items(), columns, strict=True)
    parts = [Contribution(name, cell_text(value), terms) for (name, value), terms in cells]
    for at in range(case.row.n_dense, len(parts)):  # A text is set out in full below.
        parts[at] = parts[at]._replace(value=clip(parts[at].value, _TEXT_CELLS))
    parts.sort(key=lambda part: -abs(np.nan_to_num(lead(part), nan=np.inf)))
    if len(rest := parts[_MOST_COLUMNS:]) > 1:
        name = say("({count:,} more columns)", count=len(rest))
        parts[_MOST_COLUMNS:] = [
            Contribution(name, "", np.sum([part.scores for part in rest], axis=0))
        ]
    parts = [*parts, *others, Contribution(say("(total)"), "", scores)]

    leads = [lead(part) for part in parts]
    longest = max((abs(size) for size in leads[:-1] if np.isfinite(size)), default=0) or 1
    rows = []
    for part, size in zip(parts, leads, strict=True):
        favoured = case.name(winner if size > 0 else rival) if abs(size) > 1e-9 else ""
        bar = round(min(abs(size) / longest, 1) * _LONGEST_BAR) if favoured else 0
        sides = "■" * bar * (size < 0), "│" + "■" * bar * (size > 0)
        rows.append([part.name, part.value, signed(size), favoured, *sides])
    rows[-1][-2:] = "", ""
    return [
        say(
            "Evidence for {winner} against {rival} (each +0.7 doubles the odds):",
            winner=case.name(winner),
            rival=case.name(rival),
        ),
        TextTable(
            [say("column"), say("value"), say("evidence"), say("favours"), "", ""], rows, "<<><><"
        ),
    ]


def signed(score: float) -> str:
    if np.isnan(score):
        return NOTHING
    return f"{score:+z.2f}" if abs(score) < 1e6 else f"{score:+.2e}"
