import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from nearbayes.cli import display
from nearbayes.core import messages, progress

LABELS = ["[bold]", "<script>$5-$10", "\x1b[31mred\x9b"]


@pytest.mark.parametrize(
    "command",
    ["inspect odd.csv", "evaluate odd.csv -k 1", "show model", "predict model odd.csv"],
)
def test_users_text_stays_text(run, command):
    rows = [f"{code + step / 9},{label}" for code, label in enumerate(LABELS) for step in range(3)]
    Path("odd.csv").write_text("\n".join(["size,\x1b[2Jlabel", *rows]), encoding="utf-8")
    run("fit odd.csv --model bayes -o model")

    result = run(command, columns=120)
    assert all(text in result.out for text in ("[bold]", "<script>$5-$10", r"\x1b[31mred\x9b"))
    as_json = run(f"{command} --json")
    assert repr(LABELS[2]) in repr(as_json.json)
    assert not {"\x1b", "\x9b"} & set(result.out + result.err + as_json.out)


def test_the_language_applies_to_one_command_and_may_come_first(run, monkeypatch):
    monkeypatch.setitem(messages.catalogue("zh"), "blanks", "空白")
    assert "空白" in run("--lang zh inspect iris.csv --threads 1").out
    assert "空白" not in run("inspect iris.csv").out


def wait_for(text, capsys):
    printed = ""
    deadline = time.monotonic() + 20
    while text not in printed:
        assert time.monotonic() < deadline, printed
        printed += capsys.readouterr().err
        time.sleep(0.001)
    return printed


@contextmanager
def shown():
    with display.StderrDisplay().running() as running, progress.shown_on(running):
        yield


def test_short_work_is_silent_and_compiling_is_announced_once(capsys):
    with shown(), progress.task("Fitting", 2):
        progress.remark("Compiling")
        progress.remark("Compiling")
    (line,) = capsys.readouterr().err.splitlines()
    assert "Compiling" in line


def test_long_work_writes_whole_lines_to_a_log(capsys, monkeypatch):
    monkeypatch.setattr(display, "LOG_INTERVALS", (0, 0.001))
    with shown(), progress.task("Evaluating", 4) as advance:
        advance(1)
        with progress.task("Reading rows") as count:
            count(1500)
            assert "\r" not in wait_for("Evaluating 25% · Reading rows 1,500\n", capsys)


def test_a_terminal_gets_one_line_that_is_wiped(capsys, monkeypatch):
    monkeypatch.setattr(display, "TERMINAL_INTERVALS", (0, 0.001))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with shown(), progress.task("Predicting", 2) as advance:
        advance(1)
        printed = wait_for("Predicting 50%", capsys)
    printed += capsys.readouterr().err
    # The cursor goes back up over the one line that was drawn, and erases it.
    assert printed.count("\n") == 1
    assert printed.endswith("\x1b[1A\x1b[2K")
