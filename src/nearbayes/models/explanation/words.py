"""A text's evidence, laid on the words that it came from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.marks import Mark, MarkedText
from nearbayes.core.messages.page import Page
from nearbayes.kernels.text_codes import COMPOUND, PHRASE, ROLE
from nearbayes.models.explanation.base import Instance

TokenContributions = tuple[np.ndarray, np.ndarray]  # some of one row's keys, and (keys, classes)

_MOST_MARKS, _MOST_REPEATS = 12, 3
_FAINT = 0.08  # A span with less than this share of the strongest one's lead is not marked.
_ALIKE = 0.35
_MOST_UNITS, _MOST_IDEOGRAPHS = 3, 6  # in one span


class Span(NamedTuple):
    start: int
    end: int
    evidence: np.ndarray  # by class


class TextContributions(NamedTuple):
    """The spans and the rest add up to the column's evidence."""

    case: Instance
    name: str
    text: str
    spans: list[Span]
    rest: np.ndarray  # of the text as a whole, or of the words that it lacks
    sides: list[int]  # the class explained, then its rival

    def as_json(self, key: str = "evidence") -> dict[str, Any]:
        by_label = self.case.by_label
        words = [
            {"text": self.text[start:end], "start": start, "end": end, key: by_label(evidence)}
            for start, end, evidence in self.spans
        ]
        return {"words": words, "beside_words": by_label(self.rest)}

    def page(self) -> Page:
        winner, rival = self.sides[0], self.sides[-1]
        alike = defaultdict(list)
        for start, end, own in self.spans:
            alike[self.text[start:end].casefold()].append(
                Mark(start, end, float(own[winner] - own[rival]))
            )
        marks = []
        for each in alike.values():  # A word that comes very often is marked once, with its total.
            total = sum(mark.strength for mark in each)
            marks += each if len(each) <= _MOST_REPEATS else [each[0]._replace(strength=total)]
        marks.sort(key=lambda mark: -abs(mark.strength))
        least = max(_FAINT * abs(marks[0].strength), 0.005) if marks else 0
        if not (marks := [mark for mark in marks[:_MOST_MARKS] if abs(mark.strength) >= least]):
            return []
        names = {"winner": self.case.name(winner), "rival": self.case.name(rival)}
        heading = say(
            "The words that counted most in {column} (+ is for {winner}, - for {rival}):",
            column=self.name,
            **names,
        )
        return ["", heading, MarkedText(self.text, sorted(marks))]


def text_contributions(
    case: Instance,
    scores: np.ndarray,
    totals: np.ndarray,
    by_token: Callable[[int], TokenContributions],
) -> list[TextContributions]:
    """For each bag column, whose evidence is a line of `totals`."""
    found, sides = [], case.ranking(scores)[:2]
    for at, (column, total) in enumerate(zip(case.schema.bag_columns, totals, strict=True)):
        text = str(case.values[column.name] or "")
        keys, places = np.unique((tokens := by_token(at))[0], return_inverse=True)
        evidence = np.zeros((len(keys), len(total)))
        np.add.at(evidence, places, tokens[1])
        if column.kind == "text":
            spans = _text_spans(text, keys, evidence, sides, column.placeholders)
        else:
            text, spans = _sparse_spans(text, keys, evidence)
        rest = total - sum(span.evidence for span in spans)
        found.append(TextContributions(case, column.name, text, spans, rest, sides))
    return found


def sparse_entries(cell: str) -> dict[str, str]:
    """By column name, and short enough to read."""
    pairs = (entry.split(":") for entry in cell.split())
    return {f"x{number}": f"x{number}={float(value):.3g}" for number, value in pairs}


def _sparse_spans(cell: str, keys: np.ndarray, evidence: np.ndarray) -> tuple[str, list[Span]]:
    from nearbayes.text.columns import column_names

    known, text, spans = dict(zip(column_names(keys), evidence, strict=True)), "", []
    for name, entry in sparse_entries(cell).items():
        start, text = len(text), f"{text}{entry} "
        spans += [Span(start, len(text) - 1, known[name])] if name in known else []
    return text.rstrip(), spans


def _text_spans(
    text: str, keys: np.ndarray, evidence: np.ndarray, sides: list[int], placeholders: bool
) -> list[Span]:
    """A token's evidence is shared among its occurrences, and a pair's between its units."""
    from nearbayes.text.matrix import find_keys
    from nearbayes.text.tokenizer import locate_tokens

    found, starts, ends, origins = locate_tokens(text, placeholders)
    places = find_keys(keys, found)
    counts = np.bincount(places + 1, minlength=len(keys) + 1)[1:]
    shares = np.vstack([evidence / counts.clip(1)[:, None], np.zeros(evidence.shape[1])])[places]
    unit_starts, unit_ends = np.unique(starts), np.unique(ends)
    firsts, lasts = unit_starts.searchsorted(starts), unit_ends.searchsorted(ends)
    units = np.zeros((len(unit_starts), evidence.shape[1]))
    for side in (firsts, lasts):
        np.add.at(units, side, shares / 2)

    leads, bonds = (each[:, sides[0]] - each[:, sides[-1]] for each in (units, shares))
    pairs = zip(
        firsts.tolist(), lasts.tolist(), bonds.tolist(), (found & ROLE).tolist(), strict=True
    )
    bounds = _joined(leads, [_Pair(*pair) for pair in pairs if pair[3] in (COMPOUND, PHRASE)])
    # A character that folds into several units belongs to each of them, so their spans are joined.
    typed = origins[unit_starts], np.maximum(origins[unit_ends], origins[unit_ends - 1] + 1)
    spans: list[Span] = []
    for a, b in bounds:
        start, end, own = int(typed[0][a]), int(typed[1][b - 1]), units[a:b].sum(axis=0)
        if spans and start < spans[-1].end:
            start, own = spans[-1].start, own + spans.pop().evidence
        spans.append(Span(start, end, own))
    return [span for span in spans if span.evidence.any()]


class _Pair(NamedTuple):
    left: int
    right: int
    lead: float
    role: int


def _joined(leads: np.ndarray, pairs: list[_Pair]) -> Iterator[tuple[int, int]]:
    """Runs of units that pull the same way and about as hard, joined by the strongest pairs first.

    Two ideographs need less, since one alone is seldom a word.
    """
    heads, tails = np.arange(len(leads)), np.arange(len(leads))  # of each unit's run
    least = _FAINT * np.abs(leads).max(initial=0)
    for left, right, lead, role in sorted(pairs, key=lambda pair: -abs(pair.lead)):
        weaker, stronger = sorted(leads[[left, right]] * np.sign(lead))
        strong = abs(lead) >= least and weaker >= _ALIKE * stronger
        most = (_MOST_IDEOGRAPHS if strong else 2) if role == COMPOUND else _MOST_UNITS * strong
        head, tail = heads[left], tails[right]
        if weaker > 0 and tail - head < most:
            heads[head : tail + 1], tails[head : tail + 1] = head, tail
    return pairwise([*np.unique(heads).tolist(), len(leads)])
