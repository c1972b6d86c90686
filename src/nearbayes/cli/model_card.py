"""A model's summary as text for a person."""

import math
from collections.abc import Iterator

from nearbayes.cli.model_summary import Summary
from nearbayes.messages import layout, say
from nearbayes.messages.layout import Bold
from nearbayes.messages.wording import column_kind, member_title, value_range

_MOST_LEVELS = 30
_NAME_CELLS, _VALUES_CELLS = 32, 44


def headline(summary: Summary) -> Iterator[str]:
    """What the model is, and what it chose for itself."""
    yield say(
        "{model} model of {target} (rows: {rows:,}, columns: {columns:,}, classes: {classes:,}).",
        model=summary["model"],
        target=summary["target"] or say("the label"),
        rows=summary["rows"],
        columns=len(summary["columns"]),
        classes=len(summary["classes"]),
    )
    if choice := summary.get("choice"):
        low, high = choice["equally_good"]
        if low == high:
            yield say("Chose k = {k} by leave-one-out; it is clearly the best.", k=choice["best"])
        else:
            yield say(
                "Chose k = {k} by leave-one-out; k from {low} to {high} does equally well.",
                k=choice["best"],
                low=low,
                high=high,
            )


def as_text(summary: Summary, width: int) -> Iterator[str]:
    settings = ", ".join(f"{name}={value}" for name, value in summary["settings"].items())
    for line in (*headline(summary), say("Settings: {settings}", settings=settings)):
        yield from layout.wrap(line, width)
    if summary.get("choice"):
        yield ""
        yield from _errors_by_k(summary["choice"], width)
    if "members" in summary:
        yield ""
        yield from _members(summary["members"])
    yield ""
    yield from _classes(summary)
    if summary["model"] == "bayes":
        for column in summary["columns"]:
            yield ""
            yield from _learned(column, width)
    else:
        yield ""
        yield from _extents(summary["columns"], width)
    if summary["left_out"]:
        yield ""
    for name, reason in summary["left_out"].items():
        yield from layout.wrap(say("Left out {name!r}: {reason}.", name=name, reason=reason), width)


def _errors_by_k(choice: Summary, width: int) -> Iterator[str]:
    errors = [say("error rate"), *map(layout.percent, choice["errors"])]
    return layout.wide_table(["k", *map(str, choice["ks"])], [errors], min(width, 80))


def _members(members: list[Summary]) -> list[str]:
    rows = [
        [
            member_title(member["name"]),
            f"{member['weight']:.2f}",
            str(member["k"] or ""),
            value_range(*member["equally_good"]) if member["k"] else "",
        ]
        for member in members
    ]
    return layout.table([say("member"), say("weight"), "k", say("does equally well")], rows, "<>><")


def _classes(summary: Summary) -> list[str]:
    header = [
        say("class"),
        say("rows"),
        say("prior") if summary["model"] == "bayes" else say("share"),
    ]
    rows = [
        [layout.clip(name, _NAME_CELLS), f"{facts['rows']:,}", layout.percent(facts["prior"])]
        for name, facts in summary["classes"].items()
    ]
    return layout.table(header, rows, "<>")


def _extents(columns: list[Summary], width: int) -> list[str]:
    header = [say("column"), say("kind")]
    rows = [[layout.clip(c["name"], _NAME_CELLS), column_kind(c["kind"])] for c in columns]
    if "bayes_weight" in columns[0]:
        header += [say("in Bayes"), say("in distance")]
        for row, column in zip(rows, columns, strict=True):
            row += [f"{column['bayes_weight']:.2f}", layout.percent(column["distance_share"])]
    room = max(layout.room_after([header, *rows], width), _NAME_CELLS // 2)
    for row, column in zip(rows, columns, strict=True):
        if column.get("range"):
            row.append(value_range(*column["range"]))
        else:
            row.append(layout.clip(", ".join(column.get("levels", ())[:room]), room))
    return layout.table([*header, say("values")], rows, "<<".ljust(len(header), ">") + "<")


def _learned(column: Summary, width: int) -> Iterator[str]:
    """One column's part of naive Bayes, with the classes across."""
    name, family = column["name"], column["family"]
    if family is None:
        yield say("{name}: constant, so it adds nothing", name=name)
        return
    if family == "gaussian":
        yield Bold(say("{name}: a normal distribution in each class", name=name))
        spread = say("spread (days)") if column["kind"] == "date" else say("spread")
        digits = _digits(column["mean"], column["spread"])
        rows = {say("mean"): _figures(column["mean"], digits), spread: _figures(column["spread"])}
        classes = column["mean"]
    elif family == "kde":
        yield Bold(say("{name}: a smoothed density in each class", name=name))
        rows = {
            say("lower quartile"): _figures(column["lower_quartile"], 8),
            say("median"): _figures(column["median"], 8),
            say("upper quartile"): _figures(column["upper_quartile"], 8),
        }
        classes = column["median"]
    else:
        yield Bold(say("{name}: the probability of each value, given the class", name=name))
        levels = list(column["counts"])
        if family == "category" and len(levels) > _MOST_LEVELS:
            yield say("The commonest of {count:,} values (--json has all):", count=len(levels))
            levels.sort(key=lambda level: -sum(column["counts"][level].values()))
            del levels[_MOST_LEVELS:]
        rows = {
            level: list(map(_chance, column["probabilities"][level].values())) for level in levels
        }
        classes = column["counts"][levels[0]]

    header = ["", *(layout.clip(label, _NAME_CELLS) for label in classes)]
    body = [[layout.clip(title, _VALUES_CELLS), *cells] for title, cells in rows.items()]
    yield from map(str, layout.wide_table(header, body, width))


def _digits(means: Summary, spreads: Summary) -> int:
    """Enough that a mean shows differences of a tenth of its spread, as a year's must."""
    ratios = [
        abs(mean) / spreads[label]
        for label, mean in means.items()
        if isinstance(mean, float) and spreads[label] > 0
    ]
    return 2 + math.ceil(math.log10(min(max([100, *ratios]), 1e15)))


def _figures(by_class: Summary, digits: int = 4) -> list[str]:
    return [v if isinstance(v, str) else layout.number(v, digits) for v in by_class.values()]


def _chance(probability: float) -> str:
    return f"{probability:.1e}" if 0 < probability < 0.00005 else f"{probability:.4f}"
