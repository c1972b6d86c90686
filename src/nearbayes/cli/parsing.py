"""From a command's signature to its options, on argparse, which costs nothing to import.

A parameter is either `Annotated[type, Option(...)]`, or a dataclass whose fields are: a group
of options that commands share. One with no default is required.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import is_dataclass
from difflib import get_close_matches
from functools import partial
from inspect import Parameter, signature
from typing import Any, NoReturn

from nearbayes import __version__
from nearbayes.errors import InputError

VERSION = f"nearbayes {__version__}"
GENERAL = "general"

Command = Callable[..., None]


class Option:
    """Arguments for `add_argument`. The flag is made from the parameter's name unless given."""

    def __init__(self, text: str, *flags: str, section: str = "options", **settings: Any) -> None:
        self.flags, self.section, self.settings = flags, section, {"help": text, **settings}

    def add_to(self, group: Any, parameter: Parameter) -> None:
        flags = self.flags or ["--" + parameter.name.replace("_", "-")]
        required = parameter.default is parameter.empty
        default = None if required else parameter.default
        group.add_argument(
            *flags, dest=parameter.name, required=required, default=default, **self.settings
        )


class Argument(Option):
    """A value given by position."""

    def __init__(self, metavar: str, text: str) -> None:
        super().__init__(text, section="arguments", metavar=metavar)

    def add_to(self, group: Any, parameter: Parameter) -> None:
        count = None if parameter.default is parameter.empty else "?"
        group.add_argument(parameter.name, nargs=count, **self.settings)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parser_for(command: Command) -> argparse.ArgumentParser:
    parser = _Parser(
        f"nearbayes {command.__name__}",
        description=command.__doc__,
        formatter_class=partial(argparse.HelpFormatter, max_help_position=28),
        add_help=False,
        allow_abbrev=False,
    )
    sections: dict[str, Any] = {}
    usage = []
    for parameter in _parameters(command):
        (option,) = parameter.annotation.__metadata__
        if option.section not in sections:
            sections[option.section] = parser.add_argument_group(option.section)
        option.add_to(sections[option.section], parameter)
        if parameter.default is parameter.empty:
            usage += [*option.flags[:1], option.settings["metavar"]]
        elif isinstance(option, Argument):
            usage.append(f"[{option.settings['metavar']}]")
    parser.usage = " ".join([parser.prog, *usage, "[OPTIONS]"])
    general = sections[GENERAL]
    general.add_argument("--version", action="version", version=VERSION, help="Print the version.")
    general.add_argument("-h", "--help", action="help", help="Print this page.")
    return parser


def run(command: Command, arguments: list[str]) -> None:
    parser = parser_for(command)
    found, extra = parser.parse_known_intermixed_args(arguments)
    if extra:
        hint = suggestion(extra[0].partition("=")[0], parser._option_string_actions)
        raise InputError(f"{extra[0]!r} was not expected.{hint} See `{parser.prog} --help`.")
    _call(command, vars(found))


def overview(description: str, commands: Iterable[Command]) -> list[str]:
    parser = _Parser(
        "nearbayes",
        usage="nearbayes COMMAND ...",
        description=description,
        epilog="`nearbayes COMMAND --help` lists a command's options.",
        add_help=False,
    )
    listing = parser.add_argument_group("commands")
    for command in commands:
        listing.add_argument(command.__name__, help=command.__doc__)
    return parser.format_help().splitlines()


def suggestion(typed: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(typed, list(known), n=1, cutoff=0.7)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return convert


def _parameters(command: Callable[..., Any]) -> Iterator[Parameter]:
    for parameter in signature(command).parameters.values():
        group: Any = parameter.annotation
        yield from _parameters(group) if is_dataclass(parameter.annotation) else [parameter]


def _call(command: Callable[..., Any], values: dict[str, Any]) -> Any:
    def value(parameter: Parameter) -> Any:
        group: Any = parameter.annotation
        return (
            _call(group, values) if is_dataclass(parameter.annotation) else values[parameter.name]
        )

    return command(**{name: value(p) for name, p in signature(command).parameters.items()})
