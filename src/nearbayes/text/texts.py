"""A text column. Each different text is held once, and is tokenised when first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.codes import BLANK, UNSEEN, RowIndex
from nearbayes.core.errors import notify
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_array, require
from nearbayes.io.formats.limits import MAX_CELL_CHARACTERS
from nearbayes.text.bag import Tokens
from nearbayes.text.placeholders import SPELLINGS, masked
from nearbayes.text.ragged import row_sums
from nearbayes.text.tokens import Counted, counted, is_word


@dataclass(frozen=True, eq=False)
class _Corpus:
    texts: list[str]
    placeholders: bool

    @cached_property
    def counted(self) -> Counted:
        texts = map(masked, self.texts) if self.placeholders else self.texts
        return counted([*texts, "", ""])  # The negative codes find the last two.

    @cached_property
    def matrix(self) -> csr_array:
        keys, firsts, numbers, counts, _ = self.counted
        firsts = firsts.astype(np.int32) if firsts[-1] < 2**31 else firsts  # Or SciPy widens all.
        return csr_array((counts, numbers, firsts), (len(firsts) - 1, len(keys)))

    @cached_property
    def keys(self) -> np.ndarray:
        keys, firsts, numbers, counts, _ = self.counted
        return row_sums(hash_integers(keys)[numbers] * counts.astype(np.uint64), firsts)


@dataclass(frozen=True, eq=False)
class Texts:
    kind = "text"

    codes: np.ndarray  # int32: a place in the corpus, BLANK, or UNSEEN if the column was not given
    corpus: _Corpus

    @classmethod
    def of(
        cls, codes: np.ndarray, values: Sequence[str], name: str, placeholders: bool = True
    ) -> "Texts":
        texts = [text.strip() for text in values]
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        if sizes.max(initial=0) > MAX_CELL_CHARACTERS:
            texts = [text[:MAX_CELL_CHARACTERS] for text in texts]
            notify(
                say(
                    "Only the first {limit:,} characters of a text in column {name!r} are read.",
                    limit=MAX_CELL_CHARACTERS,
                    name=name,
                )
            )
        filled = np.append(sizes > 0, False)[codes]
        return cls(np.where(filled, codes, BLANK).astype(np.int32), _Corpus(texts, placeholders))

    @classmethod
    def absent(cls, n_rows: int) -> "Texts":
        return cls(np.full(n_rows, UNSEEN, np.int32), _Corpus([], False))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, chosen: RowIndex) -> "Texts":
        return Texts(self.codes[chosen], self.corpus)

    def joined(self, others: Sequence["Texts"]) -> "Texts":
        parts = self, *others
        shared = all(part.corpus is self.corpus for part in others)
        if shared and 2 * sum(map(len, parts)) >= len(self.corpus.texts):
            return Texts(np.concatenate([part.codes for part in parts]), self.corpus)
        placeholders = any(part.corpus.placeholders for part in parts)
        return _from_cells([cell for part in parts for cell in part.cells()], placeholders)

    @property
    def blank(self) -> np.ndarray:
        return self.codes < 0

    @property
    def given(self) -> np.ndarray:
        return self.codes != UNSEEN

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.corpus.matrix[self.codes], self.corpus.counted.keys)

    @property
    def keys(self) -> np.ndarray:
        return self.corpus.keys[self.codes]

    def spellings(self, keys: np.ndarray) -> list[str]:
        found = self.corpus.counted
        own, words = found.keys[is_word(found.keys)], found.words.split(" ")
        order = np.argsort(own)
        spelled = (words[at] for at in order[own[order].searchsorted(keys)].tolist())
        return [SPELLINGS.get(word, word) for word in spelled]

    def cells(self) -> list[str | None]:
        texts = self.corpus.texts
        return [None if code < 0 else texts[code] for code in self.codes.tolist()]

    def state(self) -> dict[str, np.ndarray]:
        compact = _from_cells(self.cells(), self.corpus.placeholders)
        state = {"codes": compact.codes, **strings_state(compact.corpus.texts)}
        return state | {"placeholders": np.array([self.corpus.placeholders])}

    @classmethod
    def restore(cls, state: State, n_rows: int) -> "Texts":
        codes, texts = checked_array(state, "codes", np.int32, n_rows), restored_strings(state)
        require(((codes >= BLANK) & (codes < len(texts))).all(), "a text is out of range")
        # Shards are not migrated, and those of format 2 lack the setting.
        placeholders = "placeholders" in state and checked_array(state, "placeholders", bool, 1)[0]
        return cls(codes, _Corpus(texts, bool(placeholders)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle takes no other rows' texts, and no tokens."""
        return _from_cells, (self.cells(), self.corpus.placeholders)


def strings_state(strings: Sequence[str]) -> dict[str, np.ndarray]:
    joined = "".join(strings).encode("utf-8", "surrogatepass")
    sizes = np.fromiter(map(len, strings), np.int32, len(strings))
    return {"utf8": np.frombuffer(joined, np.uint8), "lengths": sizes}


def restored_strings(state: State) -> list[str]:
    joined = checked_array(state, "utf8", np.uint8, None).tobytes().decode("utf-8", "surrogatepass")
    sizes = checked_array(state, "lengths", np.int32, None)
    require((sizes >= 0).all() and sizes.sum() == len(joined), "a text is out of range")
    return [joined[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]


def _from_cells(cells: list[str | None], placeholders: bool) -> Texts:
    texts = [cell for cell in dict.fromkeys(cells) if cell is not None]
    codes = {text: code for code, text in enumerate([None, *texts], BLANK)}
    places = np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
    return Texts(places, _Corpus(texts, placeholders))
