"""Jinja templates for HTML pages. Users' text is escaped in them."""

import jinja2

from nearbayes.core.messages.layout import printable


def template_environment(package: str) -> jinja2.Environment:
    """The templates of `package`, and the `head.html` that all pages share."""
    loaders = [jinja2.PackageLoader(name, "") for name in (package, "nearbayes.core.messages")]
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
