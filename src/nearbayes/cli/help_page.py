"""A command's --help: its options in sections, one line each where that fits."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

_FLAG_COLUMN = 26


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [p.metavar for p in self.params if p.param_type_name == "argument"]
        needed = [
            f"{p.opts[-1]} {p.metavar}"
            for p in self.params
            if p.param_type_name == "option" and p.required
        ]
        return [*map(str, arguments), *needed, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.params:
            title, entry = _entry(parameter)
            sections[title].append(entry)
        sections["General"].append(("-h, --help", "Show this page."))
        for title, entries in sections.items():
            with formatter.section(title):
                aligned = [(flags.ljust(_FLAG_COLUMN), text) for flags, text in entries]
                formatter.write_dl(aligned, col_max=_FLAG_COLUMN)


def _entry(parameter: Any) -> tuple[str, tuple[str, str]]:
    if parameter.param_type_name == "argument":
        return "Arguments", (parameter.metavar.strip("[]"), parameter.help)
    flags = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    text = parameter.help
    if isinstance(parameter.show_default, str):
        text += f" Default: {parameter.show_default}."
    return parameter.rich_help_panel or "Options", (f"{flags} {parameter.metavar or ''}", text)
