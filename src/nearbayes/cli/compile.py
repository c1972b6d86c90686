"""The command `compile`."""

from argparse import Namespace

from nearbayes.cli import terminal
from nearbayes.cli.parsing import Parser
from nearbayes.compiling import compile_kernels
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.kernels import cache, jit_is_disabled


def add_compile_options(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS]"


def run_compile(args: Namespace) -> None:
    if jit_is_disabled():
        folder = None
        message = say("NUMBA_DISABLE_JIT is set, so nothing was compiled. Jobs run in NumPy.")
    else:
        folder = _compile()
        message = say("The compiled kernels are in {folder}.", folder=folder)
    if args.json:
        terminal.show_json({"folder": folder})
    else:
        terminal.show([message])


def _compile() -> str:
    """Compile every kernel, and return the folder that holds them."""
    compile_kernels()
    folder = cache.complete_folder()
    if not folder:
        raise InputError(
            say(
                "The compiled kernels could not be stored in {folder}. Set NUMBA_CACHE_DIR to a "
                "folder that has room and can be written to.",
                folder=cache.folders()[0],
            )
        )
    return str(folder)
