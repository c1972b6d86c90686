"""Numbers for a worked calculation: fractions while they stay short, and then decimals."""

import math
from fractions import Fraction

_MAX_DENOMINATOR = 10**9
_MAX_FLOAT_LOG = 700  # Near here, exp overflows or underflows.


def exact_ratio(numerator: float, denominator: float) -> Fraction:
    """Exact for counts, and for weights and smoothing of a few decimals."""
    return Fraction(f"{numerator:.14g}") / Fraction(f"{denominator:.14g}")


def format_from_log(log: float, exact: Fraction | None = None) -> str:
    """A number that is known by its natural log, and perhaps exactly. It never underflows."""
    if exact is not None and exact.denominator <= _MAX_DENOMINATOR:
        return str(exact)
    if abs(log) < _MAX_FLOAT_LOG or math.isinf(log):
        return f"{math.exp(log):.4g}"
    if abs(log) >= 1e9:
        return f"exp({log:.4g})"
    exponent, log_mantissa = divmod(log / math.log(10), 1)
    return f"{10**log_mantissa:.4g}e{exponent:+.0f}"


def format_fraction(value: float) -> str:
    """A small fraction if the value is one but for rounding, or else a decimal."""
    nearest = Fraction(value).limit_denominator(1000)
    return str(nearest) if math.isclose(nearest, value, rel_tol=1e-12) else f"{value:.4g}"


def bracketed(text: str) -> str:
    """For use as a numerator or a denominator."""
    return f"({text})" if "/" in text or " " in text else text
