"""The model as one HTML page, which predicts a typed row and needs no network.

`data` gathers what the page's script reads. The script is the files of `_SCRIPTS`, in that order.
"""

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from nearbayes import __version__
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.page import as_json_types
from nearbayes.core.messages.templates import template_environment
from nearbayes.core.messages.wording import value_range
from nearbayes.data.decoding import cell_text, cell_value
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.page.data import script_data

_SCRIPTS = ("cells.js", "model.js", "format.js", "flags.js", "changes.js", "view.js")
_PREAMBLE = (
    '"use strict";\nconst model = JSON.parse(document.getElementById("model").textContent);\n'
)


def render_page(model: ExportedModel) -> str:
    fitted = model.fitted
    schema = fitted.schema
    sources = [files(__package__).joinpath(name).read_text("utf-8") for name in _SCRIPTS]
    script = "\n".join([_PREAMBLE, *sources])
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fields = {column.name: _form_field(model, index) for index, column in enumerate(model.columns)}
    environment = template_environment(__package__)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    unnamed = say("the target") if schema.is_regression else say("the label")
    return environment.get_template("page.html").render(
        say=say,
        language=current_language.get(),
        version=__version__,
        target=schema.target or unnamed,
        kind=fitted.model.settings.name,
        has_points=model.has_points_by_term,
        rules=_rules_in_words(model),
        is_regression=schema.is_regression,
        has_interactions=any(len(table.columns) > 1 for table in model.formula.tables),
        fields=[fields[column.name] for column in schema.columns],
        model=as_json_types(script_data(model)),
        script=Markup(script),
        script_hash=Markup(script_hash),
    )


def _rules_in_words(model: ExportedModel) -> list[str]:
    rule = model.fitted.rule
    names = model.fitted.class_names
    return [*rule.in_words(names), *rule.points_in_words(names)] if rule else []


def _form_field(model: ExportedModel, index: int) -> dict[str, Any]:
    """One input. A number or date that varied in training also gets its range and two buttons."""
    column = model.columns[index]
    field = {"index": index, "column": column, "caption": "", "has_steps": False}
    if column.kind == "category":
        return field
    low, high = model.training_range(index)
    # A phone's keyboard for decimals has no minus sign.
    field["keyboard"] = "decimal" if column.kind == "number" and low >= 0 else "text"
    if low < high:
        conventions = model.fitted.schema.conventions
        ends = [cell_text(cell_value(column, end)) for end in (low, high)]
        if conventions.notation(column.name, column.read_as) == ",":
            ends = [end.replace(".", ",") for end in ends]
        unit = conventions.units.get(column.name)
        field["caption"] = value_range(*ends) + (f" ({unit})" if unit else "")
        field["has_steps"] = True
    return field
