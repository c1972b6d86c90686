"""The section on how the answer moves with each column, in order of importance."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, percent
from nearbayes.core.messages.wording import join_sentences
from nearbayes.data.decoding import date_text
from nearbayes.evaluation.report.blocks import Block, Chart, Note, Section, short
from nearbayes.evaluation.report.curve_charts import Curve, CurveScale, curve_chart
from nearbayes.evaluation.report.style import largest, number_text, number_ticks, percent_ticks
from nearbayes.evaluation.report.summary import ReportSummary
from nearbayes.evaluation.results import ClassificationResult
from nearbayes.models.description import TermPlots
from nearbayes.models.explanation.additive import signed
from nearbayes.pipeline.fitted import FittedModel

_MAX_CURVES = 12
_MAX_LINES = 6
_MAX_NAMED_INTERACTIONS = 3
_MAX_DAYS_WITH_TIMES = 30  # A longer curve is described in whole days.


def curves(summary: ReportSummary) -> Section | None:
    if summary.term_plots:
        blocks = _scorecard_blocks(summary, summary.term_plots)
    else:
        blocks = _dependence_blocks(summary)
    if not blocks:
        return None
    caution = say("The charts show how the model uses a column, and not cause and effect.")
    title = say("How each column moves its answer")
    notes = [caution, say("Each has a scale of its own.")]
    if len(summary.evaluation.fold_models) > 1:
        notes.append(say("They are of the model that was fitted in the test's last fold."))
    return Section("curves", title, [*blocks, Note(join_sentences(notes))])


def _dependence_blocks(summary: ReportSummary) -> list[Block]:
    if not summary.dependences:
        return []
    result = summary.evaluation
    outputs = (
        _drawn_classes(summary.fitted, result) if isinstance(result, ClassificationResult) else [0]
    )
    drawn = [
        Curve(
            name=dependence.column.name,
            is_date=dependence.column.kind == "date",
            numbers=dependence.numbers,
            levels=dependence.levels,
            values=dependence.responses[:, outputs],
            blank=None if dependence.blank is None else dependence.blank[outputs],
        )
        for dependence in summary.dependences
    ]
    as_text: Callable[[float], str] = percent
    if result.is_regression:
        scale = CurveScale.of(drawn, short(result.target), number_ticks, [])
        as_text = partial(amount, like=result.scores[result.verdict.best].rmse)
    elif len(outputs) == 1:
        label = say("probability of “{label}”", label=short(summary.fitted.class_names[outputs[0]]))
        scale = CurveScale.of(drawn, label, percent_ticks, [])
    else:
        names = [summary.fitted.class_names[code] for code in outputs]
        scale = CurveScale.of(drawn, say("probability"), percent_ticks, names)
    introduction = say(
        "Each chart sets one column to a value in every row, leaves the others as they are, and "
        "shows the model's average answer (partial dependence)."
    )
    return [introduction, _charts(drawn, scale, as_text)]


def _drawn_classes(fitted: FittedModel, result: ClassificationResult) -> list[int]:
    """As the model codes them: the positive class, or else the commonest."""
    names = fitted.class_names
    positive = result.task.positive
    if positive is not None and result.classes[positive] in names:
        return [names.index(result.classes[positive])]
    return largest(fitted.model.class_counts, _MAX_LINES).tolist()


def _scorecard_blocks(summary: ReportSummary, plots: TermPlots) -> list[Block]:
    ranks = {column.column: rank for rank, column in enumerate(summary.importance)}
    effects = sorted(plots.curves, key=lambda effect: ranks.get(effect.name, len(ranks)))
    drawn = [
        Curve(
            name=effect.name,
            is_date=effect.is_date,
            numbers=np.empty(0) if effect.edges is None else effect.edges,
            levels=effect.bands,
            values=effect.contributions,
            blank=effect.blank,
        )
        for effect in effects[:_MAX_CURVES]
    ]
    if not drawn:
        return []
    result = summary.evaluation
    as_text: Callable[[float], str] = signed
    if result.is_regression:
        target = short(result.target)
        introduction = say("Each chart shows what a column adds to “{target}”.", target=target)
        scale = CurveScale.of(drawn, say("contribution"), number_ticks, [])
        as_text = partial(amount, like=result.scores[result.verdict.best].rmse, signed=True)
    elif len(plots.classes) == 1:
        introduction = say(
            "Each chart shows what a column adds to the log odds of “{label}”: +0.7 doubles the "
            "odds, and −0.7 halves them.",
            label=short(plots.classes[0]),
        )
        label = say("log odds of “{label}”", label=short(plots.classes[0]))
        scale = CurveScale.of(drawn, label, number_ticks, [])
    else:
        introduction = say(
            "Each chart shows what a column adds to the log odds of each class: a gap of 0.7 "
            "between two classes doubles the odds of the higher one."
        )
        scale = CurveScale.of(drawn, say("log odds"), number_ticks, plots.classes)
    blocks: list[Block] = [introduction, _charts(drawn, scale, as_text)]
    if plots.interactions:
        strongest = plots.interactions[:_MAX_NAMED_INTERACTIONS]
        names = [" × ".join(map(short, columns)) for columns in strongest]
        blocks.append(
            say(
                "The scorecard also has interactions, which these curves leave out, such as "
                "{names}. The show command prints them, and --max-order 1 fits a card with none.",
                names=say("; ").join(names),
            )
        )
    if not result.is_saved:  # A saved model has a section of its own for these.
        blocks += summary.description.constraint_sentences()
    return blocks


def _charts(drawn: list[Curve], scale: CurveScale, as_text: Callable[[float], str]) -> list[Chart]:
    charts = []
    for curve in drawn:
        caption = curve_in_words(curve, scale, as_text)
        subject = say(
            "Chart of {answer} by {column}.", answer=scale.label, column=short(curve.name)
        )
        charts.append(Chart(curve_chart(curve, scale), subject, caption, short(curve.name)))
    return charts


def curve_in_words(curve: Curve, scale: CurveScale, as_text: Callable[[float], str]) -> str:
    """Of the line that moves most. A turn that is too small to see is counted too."""
    line = int(np.ptp(curve.values, axis=0).argmax())
    values = curve.values[:, line]
    lowest = int(values.argmin())
    highest = int(values.argmax())
    facts = {
        "low": as_text(values[lowest]),
        "high": as_text(values[highest]),
        "at_low": _place(curve, lowest),
        "at_high": _place(curve, highest),
    }
    sentences = [say("Lowest for {at_low} ({low}), highest for {at_high} ({high}).", **facts)]
    if scale.lines:
        sentences.insert(0, say("“{label}” moves most.", label=short(scale.lines[line])))
    if len(curve.numbers) > len(values):
        sentences.append(_trend(values))
    return join_sentences(sentences)


def _place(curve: Curve, index: int) -> str:
    if curve.levels:
        return short(curve.levels[index])
    as_text = date_text if curve.is_date else _short_number
    if len(curve.numbers) == len(curve.values):
        return as_text(curve.numbers[index])
    ends = curve.numbers[index : index + 2]
    if curve.is_date and np.ptp(curve.numbers) > _MAX_DAYS_WITH_TIMES:
        ends = np.floor(ends)
    low, high = map(as_text, ends)
    if index == 0:
        return say("values up to {high}", high=high)
    if index == len(curve.values) - 1:
        return say("values over {low}", low=low)
    return say("{low} to {high}", low=low, high=high)


def _short_number(value: float) -> str:
    return number_text(float(f"{value:.6g}"))


def _trend(steps: np.ndarray) -> str:
    directions = np.sign(np.diff(steps))
    directions = directions[directions != 0]
    n_turns = np.count_nonzero(np.diff(directions))
    if n_turns:
        return say("It both rises and falls (changes of direction: {count:,}).", count=n_turns)
    return say("It never rises.") if (directions < 0).all() else say("It never falls.")
