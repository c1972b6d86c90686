"""The sentences that the page's script writes, in the user's language.

Each keeps its placeholders for the script to fill. Those of flags and reasons are `explain`'s.
"""

from nearbayes.core.messages import say
from nearbayes.monitor.flags import close_call_reason
from nearbayes.pipeline.fitted import FittedModel


def script_words(fitted: FittedModel) -> dict[str, str]:
    return _of_cells() | _of_flags(fitted) | _of_answers(fitted) | _of_reasons() | _of_changes()


def _kept(*names: str) -> dict[str, str]:
    return {name: f"{{{name}}}" for name in names}


def _of_cells() -> dict[str, str]:
    return {
        "blank": say("(blank)"),
        "anotherValue": say("(another value)"),
        "comma": say(", "),
        "readAs": say("Read as {value}.", **_kept("value")),
        "unreadableNumber": say(
            "“{typed}” cannot be read as a number of this column, so it counts as blank.",
            **_kept("typed"),
        ),
        "unreadableDate": say(
            "“{typed}” cannot be read as a date, so it counts as blank.", **_kept("typed")
        ),
        "unreadableGoal": say("“{typed}” cannot be read as a number.", **_kept("typed")),
        "unseenNote": say("The model knows nothing of other values."),
    }


def _of_flags(fitted: FittedModel) -> dict[str, str]:
    column = _kept("column")
    return {
        "flag": say("Flag {flag}: {reason}", **_kept("flag", "reason")),
        "flagCount": say("Flags: {count}", **_kept("count")),
        "outOfRange": say(
            "{column} is {value}, but in training it ranged from {low} to {high}.",
            **_kept("column", "value", "low", "high"),
        ),
        "unseenCategory": say(
            "{column} is {value}, which no training row has.", **_kept("column", "value")
        ),
        "notANumber": say("{column} holds something that is not a number.", **column),
        "unexpectedBlank": say("{column} is blank, which it never was in training.", **column),
        "unexpectedBlanks": say(
            "these columns are blank, which they never were in training: {columns}.",
            **_kept("columns"),
        ),
        "farFromTraining": say("no training row is like this one."),
        "mostlyBlank": say("most of this row is blank."),
        "closeCall": close_call_reason(fitted.rule),
        "noClassFits": say("every class has probability 0 for this row, so the priors are used."),
    }


def _of_answers(fitted: FittedModel) -> dict[str, str]:
    return {
        "classAndProbability": say("{label} ({probability})", **_kept("label", "probability")),
        "noAnswer": say("(no answer)"),
        "leftToAPerson": say(
            "The rule leaves this row to a person. The likeliest is {answer}.", **_kept("answer")
        ),
        "chosenByRule": say(
            "Chosen by the rule, although {likeliest} is likelier.", **_kept("likeliest")
        ),
        "score": say("Score: {score}", **_kept("score")),
        "predictionSet": say("Prediction set: {classes}", **_kept("classes")),
        "interval": say(
            "{coverage:g}% interval: {lower} to {upper}",
            coverage=100 * (fitted.coverage or 0),
            **_kept("lower", "upper"),
        ),
    }


def _of_reasons() -> dict[str, str]:
    return {
        "logOddsTitle": say(
            "Contributions to the log odds of {label} against {runner_up} (+0.7 doubles the odds):",
            **_kept("label", "runner_up"),
        ),
        "rest": say("(the rest)"),
        "prior": say("(prior)"),
        "total": say("(total)"),
        "baseValue": say("(base value)"),
        "raisedToZero": say("(raised to 0: never negative)"),
        "prediction": say("(prediction)"),
    }


def _of_changes() -> dict[str, str]:
    return {
        "smallestChange": say(
            "The smallest change is to {column}, from {before} to {after}. The prediction is then "
            "{answer}.",
            **_kept("column", "before", "after", "answer"),
        ),
        "smallestChangeToNoAnswer": say(
            "The smallest change is to {column}, from {before} to {after}. The rule then leaves "
            "the row to a person.",
            **_kept("column", "before", "after"),
        ),
        "noChange": say("No change to one column is enough."),
        "apply": say("Apply"),
        "atValue": say("at {value}", **_kept("value")),
    }
