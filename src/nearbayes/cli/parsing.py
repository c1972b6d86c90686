"""argparse, which is quick to import, with its errors translated and raised as `InputError`."""

import argparse
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import NoReturn

from nearbayes import __version__
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

VERSION = f"nearbayes {__version__}"


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            f"nearbayes {command}".strip(),
            description=description,
            formatter_class=partial(argparse.HelpFormatter, max_help_position=28),
            add_help=False,
            allow_abbrev=False,
        )
        self.color = False  # Python 3.14 adds escape codes, which `terminal.show` would spell out.

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        args, extra = self.parse_known_intermixed_args(arguments)
        if extra:
            flags = re.findall(r"--[\w-]+", self.format_help())
            hint = suggestion(extra[0].partition("=")[0], flags)
            raise InputError(
                say(
                    "{value!r} was not expected.{hint} See `{prog} --help`.",
                    value=extra[0],
                    hint=hint,
                    prog=self.prog,
                )
            )
        return args

    def error(self, message: str) -> NoReturn:
        raise InputError(
            say(
                "{problem}. See `{command} --help`.", problem=_translate(message), command=self.prog
            )
        )


def _translate(message: str) -> str:
    """argparse's commonest errors, in the user's language."""
    if match := re.fullmatch(r"the following arguments are required: (.*)", message):
        return say("These are required: {names}", names=match[1])
    if match := re.fullmatch(r"argument (\S+): expected one argument", message):
        return say("{option} needs a value", option=match[1])
    if match := re.match(r"argument (\S+): invalid (?:choice|\w+ value): ('.*?')", message):
        return say("{option} cannot be {value}", option=match[1], value=match[2])
    if match := re.match(r"argument (\S+): ignored explicit argument", message):
        return say("{option} takes no value", option=match[1])
    return message.removeprefix("argument ")


def overview(description: str, commands: Mapping[str, str]) -> list[str]:
    parser = Parser("", description)
    parser.usage = "nearbayes COMMAND ..."
    parser.epilog = "`nearbayes COMMAND --help` lists a command's options."
    listing = parser.add_argument_group("commands")
    for name, text in commands.items():
        listing.add_argument(name, help=text)
    return parser.format_help().splitlines()


def suggestion(typed: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(typed, list(known), n=1, cutoff=0.7)
    return " " + say("Did you mean {name}?", name=nearest[0]) if nearest else ""


def integer_from(minimum: int) -> Callable[[str], int]:
    """An argparse type for a whole number of at least `minimum`."""

    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(
                say("{value!r} is not a whole number from {least} up", value=text, least=minimum)
            )
        return int(text)

    return convert
