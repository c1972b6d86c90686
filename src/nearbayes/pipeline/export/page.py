"""The model as one HTML page, which works out a typed row and needs no network."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

import numpy as np
from markupsafe import Markup

from nearbayes import __version__
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import printable
from nearbayes.core.messages.page import as_json_types
from nearbayes.core.messages.templates import template_environment
from nearbayes.core.messages.wording import value_range
from nearbayes.data.decoding import cell_text, cell_value
from nearbayes.models.formula import LOG_ZERO
from nearbayes.models.losses import SCORE_TIE
from nearbayes.pipeline.export.portable import Portable


def page(portable: Portable) -> str:
    environment = template_environment("nearbayes.pipeline.export")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    classifier, script = (
        portable.classifier,
        files(__package__).joinpath("page.js").read_text("utf-8"),
    )
    fields = {column.name: _field(portable, at) for at, column in enumerate(portable.columns)}
    return environment.get_template("page.html").render(
        say=say,
        language=current_language.get(),
        version=__version__,
        target=classifier.schema.target or say("the label"),
        kind=classifier.model.settings.name,
        rule=" ".join(classifier.rule.in_words(classifier.class_names)) if classifier.rule else "",
        fields=[fields[column.name] for column in classifier.schema.columns],
        model=as_json_types(_model(portable)),
        script=Markup(script),
        digest=Markup(b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _field(portable: Portable, at: int) -> dict[str, Any]:
    column, seen = portable.columns[at], portable.classifier.domain().statistics.pooled
    field: dict[str, Any] = {"at": at, "column": column, "ends": None}
    if column.kind != "category" and seen.low[at] < seen.high[at]:
        ends = float(seen.low[at]), float(seen.high[at])
        whole = ends[0] % 1 == ends[1] % 1 == 0
        step = 10.0 ** np.floor(np.log10(ends[1] / 2 - ends[0] / 2) - 1.7)
        shown = (cell_text(cell_value(column, end)) for end in ends)
        field |= {
            "ends": ends,
            "step": max(step, 1) if whole else step,
            "range": value_range(*shown),
            "timed": not whole,
        }
    return field


def _model(portable: Portable) -> dict[str, Any]:
    formula, names = portable.formula, portable.classifier.class_names
    return {
        "names": [printable(column.name) for column in portable.columns],
        "classes": list(map(printable, names)),
        "logPrior": formula.log_prior,
        "cuts": list(formula.cuts),
        "blanks": formula.blanks,
        "fading": formula.fading,
        "blankNumbers": portable.blank_numbers,
        "blankPatterns": formula.blank_patterns,
        "marginals": formula.marginals
        and [
            [[curve.columns[0], curve.lines] for curve in formula.marginals.curves],
            formula.marginals.redundancies,
        ],
        "points": formula.points,
        "tables": [
            [own.columns, list(map(_runs, own.offsets)), own.lines] for own in formula.tables
        ],
        "bells": formula.gaussian_terms,
        "ramps": formula.piecewise_terms,
        "precedence": formula.precedence,
        "threshold": portable.threshold,
        "costs": portable.costs,
        "ruledOut": LOG_ZERO / 2,
        "tie": SCORE_TIE,
    }


def _runs(offsets: np.ndarray) -> list[np.ndarray]:
    """The last bin of each run but the final one, and each run's offset."""
    ends = np.flatnonzero(np.diff(offsets))
    return [ends, offsets[np.r_[ends, -1]]]
