"""What a text column held in training: how long its texts were, and how rare their words."""

from dataclasses import asdict, dataclass

import numpy as np

from nearbayes.core.state import State, checked_array, checked_counts, require
from nearbayes.monitor.drift.histograms import NumberBuckets
from nearbayes.text.matrix import TokenMatrix, restored_keys
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.tokenizer import is_word

_USUAL = 2  # A word is rare unless so many other texts of the sample have it.


@dataclass(frozen=True, eq=False)
class TextProfile:
    usual: np.ndarray  # the keys of the words that are not rare, sorted
    measures: dict[str, NumberBuckets]

    @classmethod
    def of(cls, bag: TokenColumn, weights: np.ndarray) -> "TextProfile":
        words = _words(bag)
        holders = TokenMatrix(
            words.matrix[np.unique(bag.keys, return_index=True)[1]], words.keys
        ).document_frequency
        # A training text does not vouch for its own words, as a new one cannot.
        measured = cls(words.keys[holders > _USUAL], {}).measured(bag)
        measures = {name: NumberBuckets.of(own, weights) for name, own in measured.items()}
        return cls(words.keys[holders >= _USUAL], measures)

    def measured(self, bag: TokenColumn) -> dict[str, np.ndarray]:
        """NaN for a blank. `rare_words` is a percentage of the text's different words."""
        words = _words(bag)
        rare = words.sizes - np.diff(words.among(self.usual).indptr)
        found = {"rare_words": 100 * rare / words.sizes.clip(1), "length": words.sizes}
        return {name: np.where(bag.blank, np.nan, own) for name, own in found.items()}

    def state(self) -> State:
        return {"keys": self.usual, **{name: asdict(own) for name, own in self.measures.items()}}

    @classmethod
    def restore(cls, state: State) -> "TextProfile":
        def buckets(own: State) -> NumberBuckets:
            centres = checked_array(own, "centres", np.float64, None)
            cuts = checked_array(own, "cuts", np.float64, len(centres) + 1)
            require(len(centres) and np.isfinite([*cuts, *centres]).all(), "a number is infinite")
            shares = checked_counts(own, "shares", len(centres) + 3)
            return NumberBuckets(shares, cuts, centres, float(own.get("spread", own.get("std"))))

        return cls(
            restored_keys(state), {name: buckets(state[name]) for name in ("rare_words", "length")}
        )


def _words(bag: TokenColumn) -> TokenMatrix:
    return bag.tokens.only(is_word(bag.tokens.keys))
