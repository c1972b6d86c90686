"""What all the charts share: size, font, colours, and how users' text is written."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, set_cell_size

from nearbayes.core.messages.layout import clip, printable

MAX_CLASSES = 30
WIDTH = 4.3  # inches: two fit side by side in the page, and one is still legible on a phone
INK = "#1f2933"
MUTED = "#7b8794"
FAINT = "#e4e7eb"
ACCENT = "#1f6fb2"
LIGHT_ACCENT = "#4fb6e0"
WRONG = "#c8502a"
# The variables of base.css that stand for these colours in a page.
THEME_VARIABLES = {
    INK: "--ink",
    MUTED: "--muted",
    FAINT: "--faint",
    ACCENT: "--accent",
    WRONG: "--against",
}
MAX_DRAWN = 1e300  # so that the length of an axis is finite
DATE_RANGE = (-719_162, 2_932_896.9)  # years 1 to 9999, in days since 1970
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}

_LEGEND_WIDTH = 52
_PALETTE = [ACCENT, "#e08a1e", "#1b9e77", "#c2418c", "#7a5fc0", "#8c6d31", LIGHT_ACCENT, "#8a9a5b"]
_CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # Or the label $5-$10 would be set as a formula.
    "text.usetex": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.handlelength": 1.0,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
}


@contextmanager
def chart(height: float, width: float = WIDTH) -> Iterator[tuple[Figure, Axes]]:
    fonts = ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in get_font_names())]
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}):
        figure = Figure((width, height), layout="constrained")
        yield figure, figure.add_subplot()


def colors(count: int) -> list[Any]:
    if count <= len(_PALETTE):
        return _PALETTE[:count]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def percent_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if 0 <= value < 1 + 1e-9 else "")


def number_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))  # Long numbers need room.
    axis.set_major_formatter(tick_text)


def tick_text(value: float, _position: object) -> str:
    return number_text(value).replace("-", "−")


def number_text(value: float) -> str:
    """A year has no comma, but a longer number does."""
    return f"{value:z,.10g}" if abs(value) >= 10_000 else f"{value:z.10g}"


def date_ticks(axis: Axis) -> None:
    """Call it once the data are drawn."""
    low, high = np.clip(axis.get_view_interval(), *DATE_RANGE)
    axis.set_view_interval(low, high, ignore=True)
    axis.axes.autoscale(False)
    locator = AutoDateLocator(minticks=2, maxticks=4)  # Like us, it counts days from 1970.
    axis.set_major_locator(locator)
    axis.set_major_formatter(AutoDateFormatter(locator))


def largest(values: np.ndarray, n: int) -> np.ndarray:
    """The indices of the n largest values, in ascending order of index."""
    return np.sort(np.argsort(-values, kind="stable")[:n])


def shorten(name: str, width: int = 22) -> str:
    """A long name loses its middle, since names that start alike differ at the end."""
    name = printable(name)
    if cell_len(name) <= width:
        return name
    tail_width = width // 3
    tail = set_cell_size(name[::-1], tail_width)[::-1].lstrip()
    return clip(name, width - tail_width) + tail


def shorten_all(names: Iterable[str], width: int = 22) -> list[str]:
    return [shorten(name, width) for name in names]


def legend_below(
    figure: Figure, handles: Sequence[Any], names: Sequence[str], title: str = ""
) -> None:
    """In as many columns as fit. The figure grows, so that the chart does not shrink."""
    names = shorten_all(names, 30)
    widths = [cell_len(name) + 6 for name in names]  # in characters, with the marker and the gap
    n_columns = len(names) if sum(widths) <= _LEGEND_WIDTH else _LEGEND_WIDTH // max(widths)
    n_lines = math.ceil(len(names) / n_columns) + bool(title)
    heading = shorten(title, 44) or None
    figure.legend(handles, names, title=heading, loc="outside lower center", ncols=n_columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * n_lines + 0.1)
