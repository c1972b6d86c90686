"""The model as one HTML page, which predicts a typed row and needs no network."""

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
from nearbayes.pipeline.export.model import ExportedModel


def render_page(model: ExportedModel) -> str:
    classifier = model.classifier
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fields = {column.name: _form_field(model, index) for index, column in enumerate(model.columns)}
    rule = classifier.rule.in_words(classifier.class_names) if classifier.rule else []
    environment = template_environment("nearbayes.pipeline.export")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        say=say,
        language=current_language.get(),
        version=__version__,
        target=classifier.schema.target or say("the label"),
        kind=classifier.model.settings.name,
        rule=" ".join(rule),
        fields=[fields[column.name] for column in classifier.schema.columns],
        model=as_json_types(_script_data(model)),
        script=Markup(script),
        script_hash=Markup(script_hash),
    )


def _form_field(model: ExportedModel, index: int) -> dict[str, Any]:
    """One input. A number or date that varied in training also gets a slider."""
    column = model.columns[index]
    field = {"index": index, "column": column, "slider": None, "has_time": False}
    if column.kind == "category":
        return field
    low, high = model.training_range(index)
    if low < high:
        is_integral = low.is_integer() and high.is_integer()
        # A power of ten that gives 100 to 1,000 steps. Halving first avoids an overflow.
        step = 10.0 ** np.floor(np.log10(high / 2 - low / 2) - 1.7)
        field["has_time"] = not is_integral
        field["slider"] = {
            "min": low,
            "max": high,
            "step": max(step, 1) if is_integral else step,
            "caption": value_range(*(cell_text(cell_value(column, end)) for end in (low, high))),
        }
    return field


def _script_data(model: ExportedModel) -> dict[str, Any]:
    """The formula and the decision rule, as page.js reads them."""
    formula = model.formula
    tables = [
        [table.columns, [_run_lengths(offsets) for offsets in table.offsets], table.flat_values]
        for table in formula.tables
    ]
    marginals = None
    if formula.marginals:
        curves = [[curve.columns[0], curve.flat_values] for curve in formula.marginals.curves]
        marginals = [curves, formula.marginals.redundancies]
    return {
        "names": [printable(column.name) for column in model.columns],
        "classes": [printable(name) for name in model.classifier.class_names],
        "logPrior": formula.baseline,
        "edges": list(formula.cuts),
        "blankBins": formula.blanks,
        "logShrinkage": formula.log_shrinkage,
        "blankNumbers": model.blank_numbers,
        "blankPatterns": formula.blank_patterns,
        "marginals": marginals,
        "points": formula.points_per_unit,
        "tables": tables,
        "gaussianTerms": formula.gaussian_terms,
        "piecewiseLinearTerms": formula.piecewise_terms,
        "tieOrder": formula.precedence,
        "threshold": model.threshold,
        "costs": model.costs,
        "ruledOut": LOG_ZERO / 2,
        "tieTolerance": SCORE_TIE,
    }


def _run_lengths(offsets: np.ndarray) -> list[np.ndarray]:
    """Run-length encoding: the last bin of each run but the final one, and each run's offset."""
    run_ends = np.flatnonzero(np.diff(offsets))
    return [run_ends, offsets[np.r_[run_ends, -1]]]
