"""What any model keeps of a text column: which words it has met, and each class's telling ones."""

import re
from dataclasses import dataclass

import numpy as np

from nearbayes.core.state import State, require
from nearbayes.kernels.text_codes import ROLE, WORD
from nearbayes.text.bag import Bag, restored_keys
from nearbayes.text.characters import UNSPACED
from nearbayes.text.lexicon import Lexicon

TELLING_WORDS = 12
_CANDIDATES = 10 * TELLING_WORDS
_FEWEST_TEXTS = 2
_LEAST_ODDS = 1.5
_LEAST_SCORE = 1.5, 8  # A word needs a tenth of the best one's score, within these bounds.
_SAME_WORD = 0.9  # Two pairs that overlap are one word if either is this common beside the other.
_IDEOGRAPHS = re.compile(f"[{UNSPACED}]+")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    keys: np.ndarray  # sorted: of single words
    telling: list[list[str]]  # by class, best first

    @classmethod
    def of(cls, lexicon: Lexicon) -> "Vocabulary":
        return cls(lexicon.keys[lexicon.keys & ROLE == WORD], telling_words(lexicon))

    def known_and_all(self, bag: Bag) -> tuple[np.ndarray, np.ndarray]:
        """How many different words each row has."""
        tokens = bag.tokens.ones()
        known = np.diff(tokens.among(self.keys).indptr)
        single = (tokens.keys[tokens.matrix.indices] & ROLE == WORD).cumsum()
        return known, np.diff(np.append(0, single)[tokens.matrix.indptr])

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "Vocabulary":
        telling = [list(map(str, words)) for words in state["telling"]]
        require(len(telling) == n_classes, "a word is missing")
        return cls(restored_keys(state), telling)


def telling_words(lexicon: Lexicon) -> list[list[str]]:
    """For each class, those whose odds in its texts most surely exceed their odds in the rest."""
    everywhere, by_class = lexicon.holders.sum(axis=1), lexicon.holders.tocsc()
    found = []
    for code, own in enumerate(lexicon.filled):
        entries = slice(*by_class.indptr[code : code + 2])
        places, inside = by_class.indices[entries], by_class.data[entries]
        outside, others = everywhere[places] - inside, lexicon.filled.sum() - own
        # (this class or the others, with the word or without, words)
        cells = np.array([[inside, own - inside], [outside, others - outside]]).clip(0) + 0.5
        log_odds = np.log(cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]))
        expected = cells.sum(axis=1, keepdims=True) * cells.sum(axis=0) / cells.sum(axis=(0, 1))
        # Half the deviance, which unlike a z-score does not pass over a word that one class owns.
        scores = (cells * np.log(cells / expected)).sum(axis=(0, 1)).round(9)
        fit = np.flatnonzero((inside >= _FEWEST_TEXTS) & (log_odds > np.log(_LEAST_ODDS)))
        fit = fit[scores[fit] >= np.clip(scores[fit].max(initial=0) / 10, *_LEAST_SCORE)]
        best = fit[np.argsort(-scores[fit], kind="stable")[:_CANDIDATES]]
        words = dict(zip(lexicon.spelled(places[best]), inside[best].tolist(), strict=True))
        found.append(_readable(words)[:TELLING_WORDS])
    return found


def _readable(counts: dict[str, float]) -> list[str]:
    """Without the stubs of contractions, and with pairs of ideographs made into words."""
    pairs = {
        word: n for word, n in counts.items() if len(word) == 2 and _IDEOGRAPHS.fullmatch(word)
    }
    listed: list[str] = []
    for word in counts:
        if word in pairs:
            whole = _chained(word, pairs)
            if whole and not any(whole in earlier for earlier in listed):
                listed.append(whole)
        elif len(word) > 1 or not (word.isascii() or any(word in pair for pair in pairs)):
            listed.append(word)
    return listed


def _chained(word: str, pairs: dict[str, float]) -> str | None:
    """A pair, grown by those that overlap it and are as common. None if one is far commoner,
    since it then straddles that word and its neighbour.
    """
    own = pairs[word]
    for pair in [*pairs, *pairs]:  # Twice, as a link may have been passed before it could join.
        after, before = word[-1] == pair[0], word[0] == pair[1]
        if pair in word or not (after or before) or pair[0] == pair[1]:
            continue
        if pairs[pair] * _SAME_WORD > own:
            return None
        if pairs[pair] >= _SAME_WORD * own:
            word = word + pair[1] if after else pair[0] + word
    return word
