"""Numbers as a teacher writes them: fractions while they stay short, and then decimals."""

import math
from fractions import Fraction

_LONGEST_DENOMINATOR = 10**9


def ratio(top: float, bottom: float) -> Fraction:
    """Exact for counts, and for weights and smoothing of a few decimals."""
    return Fraction(f"{top:.14g}") / Fraction(f"{bottom:.14g}")


def written(exact: Fraction | None, log: float) -> str:
    """A number that is known by its natural log, and perhaps exactly. It never underflows."""
    if exact is not None and exact.denominator <= _LONGEST_DENOMINATOR:
        return str(exact)
    if abs(log) < 700 or math.isinf(log):
        return f"{math.exp(log):.4g}"
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.4g}e{exponent:+.0f}" if abs(log) < 1e9 else f"exp({log:.4g})"


def format_fraction(value: float) -> str:
    """A small fraction, if the value is one but for rounding."""
    near = Fraction(value).limit_denominator(1000)
    return str(near) if math.isclose(near, value, rel_tol=1e-12) else f"{value:.4g}"


def bracketed(text: str) -> str:
    return f"({text})" if "/" in text or " " in text else text
