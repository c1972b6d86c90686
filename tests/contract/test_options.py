"""Every option of every command, with each model and task, has an effect or is refused by name.

The options come from the parsers, so a new one fails here until `USES` says what it is for. The
table is in Chinese, as are the messages, so that any English sentence stands out.
"""

import re
import shlex
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from nearbayes import cli, kernels
from nearbayes.cli import options, parsing
from nearbayes.models.kinds import KINDS

TASKS = ("classes", "numbers")
PAIRS = [pair for pair in product(KINDS, TASKS) if pair != ("bayes", "numbers")]
QUICK_PAIRS = [("bayes", "classes"), ("knn", "numbers")]
ADDITIVE = ("bayes", "scorecard", "auto")
ENGLISH_SENTENCE = re.compile(r"[A-Za-z]{2,} [a-z]{2,} [a-z]{2,}")


class Use(NamedTuple):
    """An option works with these tasks and models, and is refused with the others."""

    arguments: str = ""
    tasks: tuple[str, ...] = TASKS
    models: tuple[str, ...] = tuple(KINDS)
    confirms: bool = False  # It says what would be assumed anyway, and so may change nothing.


def for_classes(arguments=""):
    return Use(arguments, tasks=("classes",))


def refused(arguments=""):
    return Use(arguments, tasks=())


CONFIRMS = Use(confirms=True)

# A key of the form "command --option" overrides the plain one.
USES = {
    "--json": Use(),
    "--output": Use("out.csv"),
    "check --output": Use("out.html"),
    "--raw": refused(),
    "--force": refused(),
    "fit --force": CONFIRMS,
    "export --force": CONFIRMS,
    "--encoder": refused("."),
    "--target": Use("丁"),
    "--task": Use("{task}", confirms=True),
    "review --task": refused("classify"),
    "--ignore": Use("甲"),
    "--use": Use("丁", confirms=True),
    "--categorical": Use("乙"),
    "--text": Use("丙"),
    "--numeric": Use("甲", confirms=True),
    "--group": Use("乙"),
    "--time": Use("乙"),
    "--no-group": CONFIRMS,
    "--no-time": CONFIRMS,
    "--row-weight": Use("乙"),
    "--seed": Use("3"),
    "fit --seed": Use("3", confirms=True),
    "--id": Use("乙", models=("knn", "auto")),
    "-k": Use("2", models=("knn",)),
    "--metric": Use("manhattan", models=("knn",)),
    "--scale": Use("none", models=("knn",)),
    "--weights": Use("distance", models=("knn",)),
    "--class-weight": Use("balanced", ("classes",), ("knn",)),
    "--alpha": Use("9", models=("bayes",)),
    "--family": Use("kde", models=("bayes",)),
    "--bins": Use("3", models=("bayes",)),
    "--monotone": Use("甲=down", models=("scorecard",)),
    "--max-order": Use("1", models=("scorecard",)),
    "--max-bins": Use("3", models=("scorecard",)),
    "--positive": for_classes("否 --threshold 0.9"),
    "predict --positive": for_classes("否 --points 600:50:20"),
    "--threshold": for_classes("0.1"),
    "--costs": for_classes("9:1"),
    "--recall": for_classes("0.8"),
    "--precision": for_classes("0.7"),
    "--top": for_classes("0.4"),
    "--accuracy": for_classes("0.7"),
    "--points": for_classes("600:50:20"),
    "--coverage": Use("0.6"),
    "predict --coverage": Use("0.6", tasks=("numbers",)),
    "explain --coverage": Use("0.6", tasks=("numbers",)),
    "export --coverage": Use("0.6", tasks=("numbers",)),
    "explain --positive": for_classes("否 --points 600:50:20"),
    "export --positive": for_classes("否 --points 600:50:20"),
    "--folds": refused("3"),  # beside --holdout
    "--test": refused("numbers.csv"),
    "--saved": refused("knn-classes"),
    "--holdout": Use("0.4"),
    "--shuffle": CONFIRMS,
    "--no-shuffle": Use(),
    "--importance": Use(),
    "--predictions": Use("out.csv"),
    "--segment": Use("丙"),
    "--probabilities": for_classes(),
    "--reasons": Use("2", models=ADDITIVE),
    "--novelty": Use(),
    "--abstain": Use(),
    "--set": refused("甲=1"),  # beside a file
    "--row": Use("2"),
    "--class": Use("是", ("classes",), confirms=True),
    "--steps": Use(),
    "--dialect": Use("sqlite"),
    "--table": Use("t"),
    "similar -k": Use("2"),
    "similar --set": Use("甲=1"),
    "--mark": Use("-o -"),
    "--save": Use("out.imputer"),
    "fill --saved": Use("imputer"),
    "--min-score": Use("0.99"),
    "--separator": Use("comma", confirms=True),
    "--encoding": Use("utf-8", confirms=True),
    "--header": CONFIRMS,
    "--names": Use("甲,乙,丙,丁,果", confirms=True),
    "--skip": Use("0", confirms=True),
    "--header-rows": Use("1", confirms=True),
    "--quote": Use("none", confirms=True),
    "--decimal": Use(".", confirms=True),
    "--date-order": Use("dmy", confirms=True),
    "--missing": Use("东", confirms=True),
    "--keep-case": CONFIRMS,
    "--sheet": Use("1"),  # A notice says that a CSV file has none.
    "similar --text": Use("丙", confirms=True),
}
# These need processes, or a table of another form or with faults in those columns.
ELSEWHERE = {"--workers", "--scheduler", "--threads", "--quiet", "--version", "--help"}
ELSEWHERE |= {"--no-header", "review --group", "review --time", "review --row-weight"}
ELSEWHERE |= {"review --ignore", "review --categorical", "review --text"}
IN_EVERY_CASE = {"--lang", "--model", "fit --output", "export --output", "report --output"}

# Each command line, with the models and tasks to try it on. Only the quick models are refitted.
COMMAND_LINES = {
    "inspect {table}": QUICK_PAIRS,
    "review {table}": QUICK_PAIRS[:1],
    "fill {table}": QUICK_PAIRS[:1],
    "similar {table}": QUICK_PAIRS[:1],
    "fit {table} --model {model} -o out.model": QUICK_PAIRS,
    "evaluate {table} --model {model} --holdout 0.3": QUICK_PAIRS,
    "predict {saved} {new}": PAIRS,
    "explain {saved} {new} --row 1": PAIRS,
    "check {saved} {new}": PAIRS,
    "show {saved}": PAIRS,
    "export {saved} -o out.sql": [pair for pair in PAIRS if pair[0] in ("bayes", "scorecard")],
}
CASES = [(line, *pair) for line, pairs in COMMAND_LINES.items() for pair in pairs]


def flags_of(parser):
    for action in parser._actions:
        yield from [
            flag for flag in action.option_strings if flag[1] == "-"
        ] or action.option_strings


def uses_of(command):
    flags = flags_of(cli.parser_for(command))
    skipped = ELSEWHERE | IN_EVERY_CASE
    tried = [flag for flag in flags if skipped.isdisjoint([flag, f"{command} {flag}"])]
    return {flag: USES.get(f"{command} {flag}") or USES[flag] for flag in tried}


def flags_added_by(add_options):
    parser = parsing.Parser("", "")
    add_options(parser)
    return set(flags_of(parser))


def uses_to_try(command, is_first):
    """How a table is read does not depend on the model."""
    skipped = set() if is_first else flags_added_by(options.add_table)
    return {flag: use for flag, use in uses_of(command).items() if flag not in skipped}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("options")
    random = np.random.default_rng(0)
    amounts = random.normal(size=50).round(2)
    signal = amounts + random.normal(size=50) / 3
    features = pl.DataFrame(
        {
            "甲": amounts,
            "乙": random.integers(1, 12, 50),
            "丙": random.choice(["东", "西", "南"], 50),
            "丁": random.integers(0, 2, 50),
        }
    )
    features[3, "甲"] = None
    targets = {"classes": np.where(signal > 0.2, "是", "否"), "numbers": (50 + signal).round(2)}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(kernels, "LOADING_SECONDS", float("inf"))  # As in a short process.
        for task, target in targets.items():
            table = features.with_columns(果=target)
            pl.concat([table, table[:1]]).write_csv(f"{task}.csv")  # with a copy to review
            table[9, "甲"] = 99.0  # to be flagged
            table[:10].write_csv(f"new-{task}.csv")
        for model, task in PAIRS:
            assert not cli.main(shlex.split(f"fit {task}.csv --model {model} -o {model}-{task}"))
        assert not cli.main(["fill", "numbers.csv", "--ignore", "果", "--save", "imputer"])
        yield folder


@pytest.fixture
def run(folder, capsys):
    def run(line):
        """The exit status, and all that was printed and written."""
        status = cli.main([*shlex.split(line), "--lang", "zh", "--threads", "1"])
        out, err = capsys.readouterr()
        written = [path.read_bytes() for path in Path().glob("out.*")]
        for path in Path().glob("out.*"):
            path.unlink()
        assert not ENGLISH_SENTENCE.search(out + err), line
        return status, err, out, written

    capsys.readouterr()
    return run


@pytest.mark.parametrize(("line", "model", "task"), CASES)
def test_each_option_has_an_effect_or_is_refused_by_name(run, line, model, task):
    command = line.split()[0]
    uses = uses_to_try(command, is_first=(model, task) == COMMAND_LINES[line][0])
    names = {"table": f"{task}.csv", "new": f"new-{task}.csv", "saved": f"{model}-{task}"}
    line = line.format(model=model, **names)
    plain = run(line)
    assert plain[0] in (0, 1), plain[1]
    faults = []
    confirming = ""
    for flag, use in uses.items():
        arguments = use.arguments.format(task="classify" if task == "classes" else "regress")
        applies = task in use.tasks and model in use.models
        if applies and use.confirms:
            confirming += f" {flag} {arguments}"
            continue
        outcome = run(f"{line} {flag} {arguments}")
        status, err, *_ = outcome
        if applies:
            is_right = status in (0, 1) and outcome != plain
        else:
            is_right = status == cli.BAD_INPUT and flag in err
        if not is_right:
            faults.append((flag, status, err))
    assert not faults
    if confirming:
        status, err, *_ = run(line + confirming)
        assert status in (0, 1), err


def test_no_command_is_forgotten():
    """`report` runs the code of `evaluate`, and `compile` has only the general options."""
    tried = {line.split()[0] for line in COMMAND_LINES}
    assert cli.COMMANDS.keys() - tried == {"report", "compile"}
    assert uses_of("report").keys() <= uses_of("evaluate").keys()
    assert uses_of("compile").keys() == {"--json"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("inspect classes.csv --ignore 果", "是标签列，不能再用 --ignore"),
        ("fit numbers.csv -o out.model --text 果", "是标签列，不能再用 --text"),
        ("evaluate classes.csv --use 果", "是标签列，不能再用 --use"),
        ("fill classes.csv --target 果 --use 果", "是标签列，不能再用 --use"),
        ("evaluate numbers.csv --class-weight balanced", "错误：--class-weight"),
        ("evaluate numbers.csv --monotone 丙=up", "错误：--monotone"),
        ("fit classes.csv -o out.model --text 丙 --numeric 丙", "文本和数值"),
        ("fit classes.csv -o out.model --monotone 果=up", "是标签列，不能再用 --monotone"),
        ("inspect absent.csv", "文件或文件夹不存在"),
        ("inspect classes.csv --separator ;", "--separator"),
        ("predict knn-classes --set 甲=1 --sheet 1", "--sheet 只用于读取文件"),
        ("similar knn-classes --set 甲=1 --no-header", "--no-header 只用于读取文件"),
        ("predict knn-classes classes.csv --raw -o out.xlsx", "--raw"),
        ("fit numbers.csv --model bayes -o out.model", "--task classify"),
        ("export auto-numbers -o out.sql", "--model scorecard"),
        ("similar scorecard-classes", "不保存训练行"),
        ("show absent", "文件或文件夹不存在"),
        ("show knn-classes --json=1", "--json 不需要取值"),
    ],
)
def test_a_refusal_names_its_cause(run, line, expected):
    status, err, *_ = run(line)
    assert status == cli.BAD_INPUT
    assert expected in err
