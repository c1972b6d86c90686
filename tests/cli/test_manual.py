import re

import pytest
from locations import ROOT

import nearbayes
from nearbayes.cli import COMMANDS, parser_for

MANUAL = (ROOT / "docs" / "reference" / "command-line.md").read_text(encoding="utf-8")


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def flags_of(name):
    return {flag for action in parser_for(name)._actions for flag in action.option_strings}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(run, capsys, name):
    assert f"\n## {name}\n" in MANUAL
    assert flags_of(name) - flags_in(MANUAL) == set()
    assert COMMANDS[name].summary in run("--help").out
    with pytest.raises(SystemExit, match="0"):
        run(f"{name} --help")
    assert flags_of(name) - flags_in(capsys.readouterr().out) == set()


def test_the_manual_invents_no_option():
    assert flags_in(MANUAL.replace("python -m", "")) <= set().union(*map(flags_of, COMMANDS))


def test_version(run):
    assert run("--version").out == f"nearbayes {nearbayes.__version__}\n"
