"""Every example in the manual runs and prints what the page shows, and every link leads somewhere.

A `text` block that directly follows a `sh` or `python` block is that example's output. It may leave
lines out, but those that it has must be printed, in that order. "..." stands for any text.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from nearbayes.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)


def examples(page):
    """The language, the code and the shown output of each."""
    return EXAMPLE.findall(page.read_text("utf-8"))


def run_example(language, code, names):
    if language == "python":
        exec(code, names)
        return
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("nearbayes "):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line


def unprinted(shown, printed):
    """The first shown line that does not occur in its turn, or None."""
    remaining = iter(printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        if line.strip() == "...":
            continue
        pattern = ".*".join(map(re.escape, line.rstrip().split("...")))
        if not any(re.fullmatch(pattern, candidate.rstrip()) for candidate in remaining):
            return line
    return None


def page_name(page):
    return str(page.relative_to(ROOT))


def test_shown_output_must_be_printed_in_order():
    assert unprinted("a 1\n...\n\nc ... 3", "a 1\nb 2\nc and 3") is None
    assert unprinted("a 1\nb 3", "a 1\nb 2") == "b 3"
    assert unprinted("b 2\na 1", "a 1\nb 2") == "a 1"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=page_name)
def test_the_examples_print_what_is_shown(page, tmp_path, monkeypatch, capsys, caplog):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    names = {"__name__": "__main__"}
    for language, code, shown in examples(page):
        run_example(language, code, names)
        output = capsys.readouterr()
        # Notices come first, as in a terminal. Under pytest, those of the log are kept apart.
        printed = "\n".join([*caplog.messages, output.err, output.out])
        caplog.clear()
        assert unprinted(shown, printed) is None, f"{code}\nprinted:\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    for target, anchor in links:
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            anchors = [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, f"{target}#{anchor}"
