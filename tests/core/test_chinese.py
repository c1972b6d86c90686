"""The catalogue holds exactly the sentences that the package says."""

import ast
import re
from pathlib import Path
from string import Formatter

import jinja2

import nearbayes
from nearbayes.core.messages import catalogue

CHINESE = catalogue("zh")
PACKAGE = Path(nearbayes.__file__).parent


def templates():
    """The first argument of every `say`. One that is not a literal raises."""
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "say":
                yield ast.literal_eval(node.args[0])
    for path in PACKAGE.rglob("*.html"):
        for call in jinja2.Environment().parse(path.read_text("utf-8")).find_all(jinja2.nodes.Call):
            if getattr(call.node, "name", None) == "say":
                yield call.args[0].value


def placeholders(template):
    return {field[1:] for field in Formatter().parse(template) if field[1] is not None}


def options(template):
    return set(re.findall(r"--[a-z-]+", template))


def test_no_entry_is_missing_or_unused():
    said = set(templates())
    assert said - CHINESE.keys() == set()
    assert CHINESE.keys() - said == set()


def test_each_entry_keeps_its_placeholders_and_options():
    for english, chinese in CHINESE.items():
        assert placeholders(chinese) == placeholders(english), english
        assert options(chinese) == options(english), english
