"""A person with a pencil, who has only the points table and the manual's instructions for it."""

import csv
import math
import re
from datetime import date, datetime
from functools import cache
from itertools import groupby

RANGE = re.compile(r"(?:> (?P<low>.+?))?(?: and )?(?:≤ (?P<high>.+))?")
ALTERNATIVE = re.compile(r'"(?:[^"]|"")*"|[^; ][^;]*')
UNUSUAL = object()


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def total(lines, row, figure):
    """The sum of one column of figures for a row, which is a dict with None for a blank."""
    base, *lines = lines
    notes = {line["term"]: line["bin"] for line in lines if line["term"].startswith("(")}
    lines = [line for line in lines if line["term"] not in notes]
    terms = {name: list(group) for name, group in groupby(lines, lambda line: line["term"])}
    if "(usual blanks)" in notes:
        row = with_unusual_blanks(terms, row, notes["(usual blanks)"].split("; "))

    met = [line for name in terms if (line := line_met(terms, name, row))]
    points = sum(float(line[figure]) for line in met)
    shrinkage = math.prod(float(line.get("shrinkage") or 1) for line in met)
    known = [line for line in met if line.get("redundancy") and not line["shrinkage"]]
    redundancy = sum(float(line["redundancy"]) for line in known)
    marginals = sum(float(line.get(f"marginal_{figure}") or 0) for line in met)
    backoff = (1 - shrinkage) / (1 + redundancy)
    result = float(base[figure]) + shrinkage * points + backoff * marginals
    return max(result, 0) if "(minimum)" in notes else result


def with_unusual_blanks(terms, row, usual):
    weights = {
        name: sum(int(line["blank_weight"] or 0) for line in terms[name])
        for name, cell in row.items()
        if cell is None
    }
    if str(sum(weights.values())) in usual:
        return row
    return row | {name: UNUSUAL for name, weight in weights.items() if weight}


def line_met(terms, name, row):
    columns = re.sub(r" \(\d+\)$", "", name).split(" × ")
    met = terms[name]
    for column, header in zip(columns, ("bin", "bin_2", "bin_3"), strict=False):
        cell = row[column]
        is_listed = any(holds(line["bin"], cell) for line in terms[column])
        met = [
            line
            for line in met
            if (holds(line[header], cell) if is_listed else "(any other)" in parts(line[header]))
        ]
    assert len(met) == 1 or (not met and len(columns) > 1)
    return met[0] if met else None


@cache
def parts(text):
    return ALTERNATIVE.findall(text)


@cache
def holds(text, cell):
    if cell is None:
        return "(blank)" in parts(text)
    if cell is UNUSUAL:
        return "(unusual blank)" in parts(text)
    if isinstance(cell, str):
        levels = [part for part in parts(text) if not part.startswith("(")]
        return cell in [
            level[1:-1].replace('""', '"') if level[0] == '"' else level for level in levels
        ]
    return any(is_within(part, cell) for part in parts(text) if not part.startswith("("))


def is_within(text, cell):
    if text == "any value":
        return True
    parse = float
    if isinstance(cell, date):
        cell = datetime.fromisoformat(cell.isoformat())
        parse = datetime.fromisoformat
    low, high = RANGE.fullmatch(text).groups()
    return (low is None or cell > parse(low)) and (high is None or cell <= parse(high))
