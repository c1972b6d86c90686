"""Simplified Chinese for every sentence given to `say`. A test keeps the two in step."""

from nearbayes.messages.chinese import (
    commands,
    evaluation,
    explanations,
    models,
    reading,
    report,
    scale,
    tables,
)

_PARTS = commands, evaluation, explanations, models, reading, report, scale, tables
CHINESE = {english: chinese for part in _PARTS for english, chinese in part.SENTENCES.items()}
