"""argparse, which costs nothing to import, with mistakes raised as the package's own."""

import argparse
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import NoReturn

from nearbayes import __version__
from nearbayes.errors import InputError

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

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        given, extra = self.parse_known_intermixed_args(arguments)
        if extra:
            flags = re.findall(r"--[\w-]+", self.format_help())
            hint = suggestion(extra[0].partition("=")[0], flags)
            raise InputError(f"{extra[0]!r} was not expected.{hint} See `{self.prog} --help`.")
        return given

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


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
    return f" Did you mean {nearest[0]}?" if nearest else ""


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return convert
