"""The command line. To add a command, write a module with a function of the same name,
and list it in COMMANDS.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from nearbayes import __version__
from nearbayes.cli import terminal
from nearbayes.cli.help_page import Command
from nearbayes.cli.option_groups import spread
from nearbayes.errors import InputError

COMMANDS = ("inspect", "evaluate", "fit", "predict", "show")

# The last two are what a shell reports for a program ended by Ctrl-C or by a closed pipe.
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    terminal.accept_any_text()
    try:
        # Only the command that runs is imported, so none pays for another's libraries.
        named = [name for name in arguments[:1] if name in COMMANDS]
        application = typer.main.get_command(build(named or COMMANDS))
        application(arguments, prog_name="nearbayes")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except InputError as mistake:
        terminal.error(str(mistake))
    except MemoryError:
        terminal.error("Out of memory. Use fewer rows or columns, or --model bayes.")
    except OSError as failure:
        place = f"{failure.filename}: " if failure.filename else ""
        terminal.error(f"{place}{failure.strerror or failure}.")
    sys.exit(BAD_INPUT)


def build(commands: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        cls=_Commands,
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )
    for name in commands:
        command = getattr(import_module(f"nearbayes.cli.{name}"), name)
        application.command(cls=Command, no_args_is_help=True)(spread(command))
    return application


class _Commands(typer.core.TyperGroup):
    def invoke(self, ctx: typer.Context) -> None:  # type: ignore[override]
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes standard output once more as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(PIPE_CLOSED) from None


def _print_version(asked: bool) -> None:
    if asked:
        terminal.show([f"nearbayes {__version__}"])
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    """Classify the rows of a table with k nearest neighbours, naive Bayes or a blend of both.

    Start with `nearbayes evaluate FILE`. The label is the last column unless --target names it.
    """
