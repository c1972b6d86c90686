"""A text column's contribution, split among the words and phrases that it came from."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount
from nearbayes.core.messages.page import Highlight, HighlightedText, Page
from nearbayes.data.schema import Column
from nearbayes.kernels.text_codes import COMPOUND, PHRASE, ROLE
from nearbayes.models.explanation.base import Instance, effect, precision_for

# The keys of some of one row's tokens, and their contributions in an array of (keys, outputs).
TokenContributions = tuple[np.ndarray, np.ndarray]
VECTOR_KEY = np.uint64(2**64 - 1)  # among those, it stands for the row's whole vector

_MAX_MARKS = 12
_MAX_REPEATS = 3  # A word that occurs more often is marked once, with its total.
_MIN_SHARE = 0.08  # of the strongest span's effect, for a span to be marked
_MIN_LOG_ODDS = 0.005
_MIN_SHARE_OF_PREDICTION = 1e-9  # Less is only rounding.
_MIN_BALANCE = 0.35  # the weaker word's effect over the stronger's, for the two to be joined
_MAX_SPAN_WORDS = 3
_MAX_SPAN_IDEOGRAPHS = 6


class Span(NamedTuple):
    start: int
    end: int
    contribution: np.ndarray  # by output


class TextContributions(NamedTuple):
    """The spans, the vector and the remainder add up to the column's contribution."""

    instance: Instance
    name: str
    text: str
    spans: list[Span]
    remainder: np.ndarray  # from the text as a whole, or from the words that it lacks
    compared: list[int]  # the class explained and the runner-up, or a regressor's one output
    vector: np.ndarray | None = None  # the contribution of its vector, if it has one

    def as_json(self, key: str = "evidence") -> dict[str, Any]:
        by_label = self.instance.by_label
        words = [
            {"text": self.text[start:end], "start": start, "end": end, key: by_label(contribution)}
            for start, end, contribution in self.spans
        ]
        parts = {"words": words, "beside_words": by_label(self.remainder)}
        return parts if self.vector is None else parts | {"vector": by_label(self.vector)}

    def page(self) -> Page:
        return [*self._marked_words(), *self._vector_remark()]

    def _vector_remark(self) -> Page:
        """Of an encoded text. The vector of a vector column has a line in the table already."""
        if self.vector is None or not self.text:
            return []
        of_words = sum((span.contribution for span in self.spans), self.remainder)
        if self.instance.is_regression:
            remark = say(
                "Of the contribution of {column}, {vector} comes from the encoder's vector of the "
                "whole text, and {words} from its words.",
                column=self.name,
                vector=amount(float(self.vector[0]), signed=True),
                words=amount(float(of_words[0]), signed=True),
            )
            return ["", remark]
        remark = say(
            "Of the log odds of {column}, {vector} comes from the encoder's vector of the whole "
            "text, and {words} from its words.",
            column=self.name,
            vector=f"{effect(self.vector, self.compared):+.2f}",
            words=f"{effect(of_words, self.compared):+.2f}",
        )
        return ["", remark]

    def _marked_words(self) -> Page:
        marks = self._strongest_marks()
        if not marks:
            return []
        if self.instance.is_regression:
            heading = say("The words in {column} that moved the prediction most:", column=self.name)
            like = precision_for(self.instance.number, abs(marks[0].strength))
            return ["", heading, HighlightedText(self.text, sorted(marks), like)]
        heading = say(
            "The words that counted most in {column} (+ is for {label}, - for {runner_up}):",
            column=self.name,
            label=self.instance.name(self.compared[0]),
            runner_up=self.instance.name(self.compared[-1]),
        )
        return ["", heading, HighlightedText(self.text, sorted(marks))]

    def _strongest_marks(self) -> list[Highlight]:
        by_word = defaultdict(list)
        for start, end, contribution in self.spans:
            strength = float(effect(contribution, self.compared))
            by_word[self.text[start:end].casefold()].append(Highlight(start, end, strength))
        marks = []
        for occurrences in by_word.values():
            if len(occurrences) <= _MAX_REPEATS:
                marks += occurrences
            else:
                total = sum(mark.strength for mark in occurrences)
                marks.append(occurrences[0]._replace(strength=total))
        if not marks:
            return []
        marks.sort(key=lambda mark: -abs(mark.strength))
        negligible = _MIN_LOG_ODDS
        if self.instance.is_regression:
            negligible = _MIN_SHARE_OF_PREDICTION * abs(self.instance.number)
        threshold = max(_MIN_SHARE * abs(marks[0].strength), negligible)
        return [mark for mark in marks[:_MAX_MARKS] if abs(mark.strength) >= threshold]


def split_among_words(
    instance: Instance,
    column: Column,
    tokens: TokenContributions,
    total: np.ndarray,
    compared: list[int],
) -> TextContributions:
    """`total` is the contribution of the whole column, which is text, sparse or vectors."""
    token_keys, by_token = tokens
    vector = None
    if column.vector_width:
        is_vector = token_keys == VECTOR_KEY
        vector = by_token[is_vector].sum(axis=0)
        token_keys = token_keys[~is_vector]
        by_token = by_token[~is_vector]
    keys, key_indices = np.unique(token_keys, return_inverse=True)
    by_key = np.zeros((len(keys), len(total)))
    np.add.at(by_key, key_indices, by_token)
    text = str(instance.values[column.name] or "")
    if column.kind == "text":
        spans = _text_spans(text, keys, by_key, compared, column.placeholders)
    elif column.kind == "sparse":
        text, spans = _sparse_spans(text, keys, by_key)
    else:
        text = ""
        spans = []
    remainder = total - sum(span.contribution for span in spans)
    if vector is not None:
        remainder = remainder - vector
    return TextContributions(instance, column.name, text, spans, remainder, compared, vector)


def sparse_entries(cell: str) -> dict[str, str]:
    """The entries of a libsvm line by column name, each short enough to read."""
    pairs = (entry.split(":") for entry in cell.split())
    return {f"x{number}": f"x{number}={float(value):.3g}" for number, value in pairs}


def _sparse_spans(cell: str, keys: np.ndarray, by_key: np.ndarray) -> tuple[str, list[Span]]:
    from nearbayes.text.columns import column_names

    by_name = dict(zip(column_names(keys), by_key, strict=True))
    entries = sparse_entries(cell)
    spans = []
    start = 0
    for name, entry in entries.items():
        if name in by_name:
            spans.append(Span(start, start + len(entry), by_name[name]))
        start += len(entry) + 1
    return " ".join(entries.values()), spans


def _text_spans(
    text: str, keys: np.ndarray, by_key: np.ndarray, compared: list[int], placeholders: bool
) -> list[Span]:
    """A token's contribution is shared among its occurrences, and a bigram's between its units.

    A unit is a word, or one ideograph.
    """
    from nearbayes.text.matrix import find_keys
    from nearbayes.text.tokenizer import locate_tokens

    n_outputs = by_key.shape[1]
    # Starts and ends are in the case-folded text, and `origins` leads back to the text as typed.
    token_keys, starts, ends, origins = locate_tokens(text, placeholders)
    key_indices = find_keys(keys, token_keys)  # -1 for an unknown token, which gets the zeros
    occurrences = np.bincount(key_indices + 1, minlength=len(keys) + 1)[1:]
    per_occurrence = by_key / occurrences.clip(1)[:, None]
    by_token = np.vstack([per_occurrence, np.zeros(n_outputs)])[key_indices]

    unit_starts = np.unique(starts)
    unit_ends = np.unique(ends)
    first_units = unit_starts.searchsorted(starts)
    last_units = unit_ends.searchsorted(ends)
    by_unit = np.zeros((len(unit_starts), n_outputs))
    np.add.at(by_unit, first_units, by_token / 2)
    np.add.at(by_unit, last_units, by_token / 2)

    roles = token_keys & ROLE
    token_effects = effect(by_token, compared)
    bigrams = [
        _Bigram(first_units[i], last_units[i], token_effects[i], roles[i] == COMPOUND)
        for i in np.flatnonzero((roles == COMPOUND) | (roles == PHRASE))
    ]
    typed_starts = origins[unit_starts]
    typed_ends = np.maximum(origins[unit_ends], origins[unit_ends - 1] + 1)
    spans: list[Span] = []
    for first, stop in _phrases(effect(by_unit, compared), bigrams):
        start = int(typed_starts[first])
        contribution = by_unit[first:stop].sum(axis=0)
        # A character that folds into several units belongs to each, so their spans are joined.
        if spans and start < spans[-1].end:
            previous = spans.pop()
            start = previous.start
            contribution = contribution + previous.contribution
        spans.append(Span(start, int(typed_ends[stop - 1]), contribution))
    return [span for span in spans if span.contribution.any()]


class _Bigram(NamedTuple):
    left: int
    right: int
    strength: float
    of_ideographs: bool


def _phrases(unit_effects: np.ndarray, bigrams: list[_Bigram]) -> Iterator[tuple[int, int]]:
    """Ranges of adjacent units that favour the same class about equally.

    The strongest bigrams are joined first. Two ideographs need only favour the same class, since
    one alone is seldom a word.
    """
    n_units = len(unit_effects)
    phrase_first = np.arange(n_units)
    phrase_last = np.arange(n_units)
    threshold = _MIN_SHARE * np.abs(unit_effects).max(initial=0)
    for bigram in sorted(bigrams, key=lambda bigram: -abs(bigram.strength)):
        support = unit_effects[[bigram.left, bigram.right]] * np.sign(bigram.strength)
        weaker, stronger = sorted(support)
        is_strong = abs(bigram.strength) >= threshold and weaker >= _MIN_BALANCE * stronger
        if bigram.of_ideographs:
            max_units = _MAX_SPAN_IDEOGRAPHS if is_strong else 2
        else:
            max_units = _MAX_SPAN_WORDS if is_strong else 0
        first = phrase_first[bigram.left]
        last = phrase_last[bigram.right]
        if weaker > 0 and last - first < max_units:
            phrase_first[first : last + 1] = first
            phrase_last[first : last + 1] = last
    return pairwise([*np.unique(phrase_first).tolist(), n_units])
