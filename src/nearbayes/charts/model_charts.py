"""Charts that compare models, or the settings of one."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.evaluation.metrics import ClassMetrics
from nearbayes.evaluation.report.style import (
    ACCENT,
    MUTED,
    WRONG,
    chart,
    legend_below,
    percent_ticks,
    shorten_all,
)
from nearbayes.models.protocol import KChoice


def accuracy(scores: Mapping[str, ClassMetrics]) -> Figure:
    best = max(score.accuracy for score in scores.values())
    with chart(0.7 + 0.4 * len(scores)) as (figure, axes):
        for line, score in enumerate(scores.values()):
            color = ACCENT if score.accuracy == best else MUTED
            axes.plot(score.accuracy_interval, [line, line], color=color, linewidth=2.5, alpha=0.5)
            axes.plot(score.accuracy, line, "o", color=color, markersize=5)
            axes.text(score.accuracy, line - 0.2, percent(score.accuracy), ha="center")
        axes.set_yticks(range(len(scores)), shorten_all(scores))
        axes.set(ylim=(len(scores) - 0.5, -0.7), xlabel=say("accuracy, with its 95% interval"))
        axes.margins(x=0.1)
        percent_ticks(axes.xaxis)
        axes.grid(axis="x")
    return figure


def error_by_k(choice: KChoice) -> Figure:
    low, high = choice.equally_good
    with chart(2.9) as (figure, axes):
        band = axes.axvspan(low - 0.5, high + 0.5, color=ACCENT, alpha=0.1, linewidth=0)
        axes.plot(choice.ks, choice.errors, ".-", color=ACCENT, linewidth=1.2)
        (best,) = axes.plot(
            choice.most_accurate, min(choice.errors), "o", color=WRONG, clip_on=False
        )
        axes.set(xlabel=say("neighbours (k)"), ylabel=say("error rate"))
        axes.set_ylim(0, max(1.15 * max(choice.errors), 0.01))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        percent_ticks(axes.yaxis)
        axes.grid(axis="y")
        names = [say("best: k = {k}", k=choice.most_accurate), say("not clearly worse")]
        legend_below(figure, [best, band], names)
    return figure
