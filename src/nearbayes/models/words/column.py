"""All that one text column says about a row."""

from dataclasses import dataclass

import numpy as np

from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.models.words.lesson import Lesson
from nearbayes.models.words.magnitudes import Magnitudes
from nearbayes.models.words.repeats import RepeatedTexts
from nearbayes.models.words.similar import SimilarTexts
from nearbayes.models.words.stock import StockTexts
from nearbayes.models.words.weighted import WeightedWords
from nearbayes.text.bag import Bag

WORDS, STOCK, REPEATS, SIMILAR = SOURCES = range(4)
SOURCE_NAMES = "words", "stock_texts", "repeated_texts", "similar_texts"


@dataclass(frozen=True, eq=False)
class TextColumn:
    magnitudes: Magnitudes
    words: WeightedWords
    stock: StockTexts
    repeats: RepeatedTexts
    similar: SimilarTexts | None  # only in a model that keeps its rows

    @classmethod
    def fit(cls, examples: Examples, at: int, keeps_rows: bool) -> "TextColumn":
        bag = examples.rows.bags[at]
        magnitudes = Magnitudes.fit(bag)
        tokens = magnitudes.tokens(bag)
        if not keeps_rows:  # A token of one row would tell that row's label to whoever guesses it.
            tokens = tokens.only(tokens.holders > 1)
        lesson = Lesson.of(tokens, bag.keys, examples)
        similar = SimilarTexts(lesson, examples.labels) if keeps_rows else None
        wholes = StockTexts.fit(bag.keys, examples), RepeatedTexts.fit(bag.keys, examples)
        return cls(magnitudes, WeightedWords.fit(lesson), *wholes, similar)

    def evidence(self, bag: Bag, weights: np.ndarray, threads: int) -> np.ndarray:
        """(sources, rows, classes), each source times its weight. One of weight 0 is not asked."""
        evidence = np.zeros((len(SOURCES), len(bag), self.stock.table.shape[1]))
        if weights.any() and len(bag):
            tokens = self.magnitudes.tokens(bag)
            evidence[WORDS] = self.words.evidence(tokens)
            evidence[STOCK] = self.stock.evidence(bag.keys) * bag.given[:, None]
            evidence[REPEATS] = self.repeats.evidence(bag.keys) if weights[REPEATS] else 0
            if self.similar and weights[SIMILAR]:
                evidence[SIMILAR] = self.similar.evidence(tokens, threads)
        return evidence * weights[:, None, None]

    def token_evidence(self, row: Bag) -> tuple[np.ndarray, np.ndarray]:
        keys, evidence = self.words.token_evidence(self.magnitudes.tokens(row))
        return self.magnitudes.sources(keys), evidence

    def state(self) -> State:
        return {
            "magnitudes": vars(self.magnitudes),
            "words": self.words.state(),
            "stock": vars(self.stock),
            "repeats": self.repeats.state(),
            "similar": self.similar and self.similar.state(),
        }

    @classmethod
    def restore(
        cls, state: State, n_classes: int, examples: Examples | None, at: int
    ) -> "TextColumn":
        magnitudes, similar = Magnitudes.restore(state["magnitudes"]), None
        if examples:
            bag = examples.rows.bags[at]
            lesson = Lesson.of(magnitudes.tokens(bag), bag.keys, examples)
            similar = SimilarTexts.restore(state["similar"], lesson, examples.labels)
        words = WeightedWords.restore(state["words"], n_classes)
        stock = StockTexts.restore(state["stock"], n_classes)
        return cls(
            magnitudes, words, stock, RepeatedTexts.restore(state["repeats"], n_classes), similar
        )
