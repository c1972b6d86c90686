"""`nearbayes compile`"""

from argparse import Namespace

from nearbayes.cli import terminal
from nearbayes.cli.parsing import Parser
from nearbayes.compiling import compile_kernels
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.kernels import cache, jit_is_disabled


def add_options(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS]"


def run(given: Namespace) -> None:
    if jit_is_disabled():
        _show(
            None,
            say("NUMBA_DISABLE_JIT is set, so nothing was compiled. Jobs run in NumPy."),
            given,
        )
        return
    compile_kernels()
    if not (folder := cache.complete_folder()):
        raise InputError(
            say(
                "The compiled kernels could not be stored in {folder}. Set NUMBA_CACHE_DIR to a "
                "folder that has room and can be written to.",
                folder=cache.folders()[0],
            )
        )
    _show(str(folder), say("The compiled kernels are in {folder}.", folder=folder), given)


def _show(folder: str | None, sentence: str, given: Namespace) -> None:
    if given.json:
        terminal.show_json({"folder": folder})
    else:
        terminal.show([sentence])
