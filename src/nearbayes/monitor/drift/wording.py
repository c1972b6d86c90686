"""What happened to a column, in words."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import clip, number
from nearbayes.data.decoding import cell_value
from nearbayes.data.schema import Column
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.histograms import (
    BLANK_BIN,
    FIRST_VALUE_BIN,
    UNSEEN_BIN,
    CategoryHistogram,
    NumberHistogram,
)

_MAX_NAME_WIDTH = 40
_MAX_NAMES = 3  # in one sentence


def describe_drift(drift: ColumnDrift) -> str:
    """What happened to a column, as a phrase."""
    reference = drift.reference
    phrases = []
    if drift.has("blanks"):
        shares = before_and_now(reference.shares[BLANK_BIN], drift.shares[BLANK_BIN])
        phrases.append(say("the share of blanks went from {before} to {now}", **shares))
    if isinstance(reference, CategoryHistogram):
        phrases += _category_phrases(drift, reference)
    elif drift.measure:
        phrases += _text_phrases(drift, reference)
    elif drift.has("shift", "spread", "unit"):
        phrases.append(_number_phrase(drift, reference))
    return say("; ").join(phrases)


def format_share(value: float) -> str:
    """As a percentage that a person would round it to, but never to all or none."""
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.995 <= value < 1 - 1e-9:
        return ">99%"
    return f"{value:.1%}".replace(".0%", "%") if value < 0.0995 else f"{value:.0%}"


def _number_phrase(drift: ColumnDrift, reference: NumberHistogram) -> str:
    if drift.has("unit") and (factor := drift.scale_factor):
        two_digits = float(f"{max(factor, 1 / factor):.2g}")
        times = f"{two_digits:,.12g}"
        if factor > 1:
            return say("about {times} times as large, so perhaps in another unit", times=times)
        return say("about {times} times smaller, so perhaps in another unit", times=times)
    if drift.has("spread"):
        before, now = _format_values(drift.column, reference.std, drift.std)
        return say("the standard deviation went from {before} to {now}", before=before, now=now)
    if abs(drift.mean - reference.mean) < 0.05 * reference.std:
        return say("the distribution changed shape, though the mean is about the same")
    before, now = _format_values(drift.column, reference.mean, drift.mean)
    return say("the mean went from {before} to {now}", before=before, now=now)


def _text_phrases(drift: ColumnDrift, reference: NumberHistogram) -> Iterator[str]:
    if drift.has("rare_words"):
        yield say(
            "the share of words that were rare or absent in training went from {before} to {now}",
            **before_and_now(reference.mean / 100, drift.mean / 100),
        )
    if drift.has("distance"):
        before, now = _format_values(drift.column, reference.mean, drift.mean)
        yield say(
            "the mean cosine distance from the centre of the training vectors went from {before} "
            "to {now}",
            before=before,
            now=now,
        )
    if drift.has("length"):
        before, now = _format_values(drift.column, reference.mean, drift.mean)
        yield say(
            "the mean number of different words went from {before} to {now}", before=before, now=now
        )


def _category_phrases(drift: ColumnDrift, reference: CategoryHistogram) -> Iterator[str]:
    if drift.unseen_values:
        shown = [quoted(value) for value in drift.unseen_values[:_MAX_NAMES]]
        if len(drift.unseen_values) > _MAX_NAMES:
            shown.append("…")
        share = format_share(drift.shares[UNSEEN_BIN])
        yield say("new values in {share} of rows: {values}", share=share, values=_commas(shown))
    if drift.has("mix"):
        before = reference.shares_of_filled[1:]
        now = drift.shares[FIRST_VALUE_BIN:] / drift.shares[1:].sum()
        # The level that moved most, and of equals the rarest.
        level = int(np.lexsort((before, -np.abs(now - before).round(9)))[0])
        yield say(
            "{value} went from {before} to {now}",
            value=quoted(drift.column.levels[level]),
            **before_and_now(before[level], now[level]),
        )


def _format_values(column: Column, *values: float) -> list[str]:
    """With just enough digits to tell them apart."""
    if column.kind == "date":
        return [str(cell_value(column, float(np.floor(value)))) for value in values]
    for digits in range(3, 16):
        texts = [number(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def before_and_now(before: float, now: float) -> dict[str, str]:
    return {"before": format_share(before), "now": format_share(now)}


def quoted(name: str) -> str:
    return say("“{name}”", name=clip(name, _MAX_NAME_WIDTH))


def _commas(items: list[str]) -> str:
    return reduce(lambda first, second: say("{first}, {second}", first=first, second=second), items)


def column_names(drifts: list[ColumnDrift]) -> str:
    shown = [quoted(drift.column.name) for drift in drifts[:_MAX_NAMES]]
    n_hidden = len(drifts) - len(shown)
    if n_hidden:
        return say("{names} and {count:,} more", names=_commas(shown), count=n_hidden)
    if len(shown) == 1:
        return shown[0]
    return say("{names} and {last}", names=_commas(shown[:-1]), last=shown[-1])
