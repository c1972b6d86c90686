"""From a classifier's raw scores to its probabilities, its prediction and its points."""

from nearbayes.models.formula import LOG_ZERO, Formula
from nearbayes.models.losses import SCORE_TIE
from nearbayes.models.points import MIN_PROBABILITY, PointScale
from nearbayes.pipeline.export.model import FORBIDDEN_SCORE, ExportedModel
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.syntax import Stage, at_least, case, number, total, when

_MIN_EXPONENT = -300  # PostgreSQL takes an underflow in EXP for an error.


def class_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    return [*_softmax_stages(model.formula, dialect), *_decision_stages(model, dialect)]


def class_outputs(model: ExportedModel, dialect: SqlDialect) -> dict[str, str]:
    labels = [_label_literal(label, dialect) for label in model.labels]
    probabilities = {
        f"p_{name}": f"nb__p{code}" for code, name in enumerate(model.fitted.class_names)
    }
    prediction = case("nb__class", enumerate(labels), "NULL")
    if model.min_confidence is not None:
        confidence = dialect.greatest_of(list(probabilities.values()))
        prediction = when(f"{confidence} >= {number(model.min_confidence)}", prediction)
    outputs = {
        "prediction": prediction,
        "probability": case("nb__class", enumerate(probabilities.values())),
    }
    if model.points:
        assert model.positive is not None
        outputs["score"] = _score(model.points, model.positive, len(labels))
    return outputs | probabilities


def _label_literal(label: object, dialect: SqlDialect) -> str:
    if isinstance(label, bool):
        return "TRUE" if label else "FALSE"
    return dialect.literal(label) if isinstance(label, str) else repr(label)


def _score(points: PointScale, positive: int, n_classes: int) -> str:
    others = total([f"nb__p{code}" for code in range(n_classes) if code != positive])
    in_favour = at_least(f"nb__p{positive}", MIN_PROBABILITY)
    against = at_least(others, MIN_PROBABILITY)
    return f"{number(points.offset)} - {number(points.factor)} * LN({in_favour} / {against})"


def _softmax_stages(formula: Formula, dialect: SqlDialect) -> list[Stage]:
    """A softmax shifted by the best score. If every class is ruled out, it gives the prior."""
    shifted_prior = formula.baseline - formula.baseline.max()
    codes = range(len(shifted_prior))
    all_ruled_out = f"nb__best < {number(LOG_ZERO / 2)}"
    scores = {}
    odds = {}
    for code in codes:
        score = f"nb__score{code}"
        shifted = f"nb__sum{code} - nb__best"
        scores[score] = when(all_ruled_out, number(shifted_prior[code]), shifted)
        odds[f"nb__odds{code}"] = when(f"{score} < {_MIN_EXPONENT}", 0, f"EXP({score})")
    return [
        {"nb__best": dialect.greatest_of([f"nb__sum{code}" for code in codes])},
        scores,
        odds,
        {"nb__total": total(list(odds))},
        {f"nb__p{code}": f"nb__odds{code} / nb__total" for code in codes},
    ]


def _decision_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    """The best-scoring class among those that the rule allows, with ties in order of precedence."""
    tie_order = model.formula.precedence.tolist()
    scores = {code: f"nb__score{code}" for code in tie_order}
    stages: list[Stage] = []
    if model.threshold:
        positive, threshold = model.threshold
        # Shifted scores are at most 0, so 1 beats them all.
        scores[positive] = when(f"nb__p{positive} >= {number(threshold)}", 1, FORBIDDEN_SCORE)
    elif model.costs:
        costs, tolerance = model.costs
        expected_costs = {}
        for code, by_true_class in enumerate(costs.T):
            terms = [f"{number(c)} * nb__p{true}" for true, c in enumerate(by_true_class) if c]
            expected_costs[f"nb__cost{code}"] = total(terms)
        negated_minimum = dialect.greatest_of([f"(-{name})" for name in expected_costs])
        stages.append(expected_costs)
        stages.append({"nb__maxcost": f"{number(tolerance)} - {negated_minimum}"})
        for code in tie_order:
            scores[code] = when(f"nb__cost{code} <= nb__maxcost", scores[code], FORBIDDEN_SCORE)
    stages.append({"nb__minscore": f"{dialect.greatest_of(list(scores.values()))} - {SCORE_TIE}"})
    winners = [(f"{score} >= nb__minscore", code) for code, score in scores.items()]
    stages.append({"nb__class": case("", winners, "NULL")})
    return stages
