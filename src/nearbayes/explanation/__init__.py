"""Why a row got its label, in the user's names and units."""

from nearbayes.explanation.base import Explanation
from nearbayes.explanation.explaining import explain

__all__ = ["Explanation", "explain"]
