"""What all the charts share: size, type, colours, and how users' text is written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, set_cell_size

from nearbayes.core.messages.layout import clip, printable

WIDTH = 4.6  # inches: two fit side by side in the page, and one is still legible on a phone
INK, MUTED, FAINT = "#1f2933", "#7b8794", "#e4e7eb"
ACCENT, LIGHT_ACCENT, WRONG = "#1f6fb2", "#4fb6e0", "#c8502a"
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}

_PALETTE = [ACCENT, "#e08a1e", "#1b9e77", "#c2418c", "#7a5fc0", "#8c6d31", LIGHT_ACCENT, "#52606d"]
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


def percent_ticks(ruler: Axis) -> None:
    ruler.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ruler.set_major_formatter(lambda share, _: f"{100 * share:g}%" if 0 <= share < 1.001 else "")


def short(names: Sequence[str], width: int = 22) -> list[str]:
    """Long names lose their middle, since those that start alike differ at the end."""
    tail = width // 3
    return [
        name if cell_len(name) <= width else clip(name, width - tail) + _last(name, tail)
        for name in map(printable, names)
    ]


def legend_below(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """In as many columns as fit. The figure grows, so that the chart does not shrink."""
    names = short(names)
    columns = min(len(names), 56 // (max(map(cell_len, names)) + 6))
    figure.legend(handles, names, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(names) // columns) + 0.1)


def _last(text: str, width: int) -> str:
    return set_cell_size(text[::-1], width)[::-1].lstrip()
