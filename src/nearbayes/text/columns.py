"""The two kinds of `TokenColumn` that have tokens: texts, and a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, ClassVar, cast

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from nearbayes.core.codes import BLANK, UNSEEN, RowIndex
from nearbayes.core.errors import InputError, notify
from nearbayes.core.fields import Array, Known, PackedStrings, Unsaved
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.text.matrix import SparseArray, TokenMatrix, row_sums
from nearbayes.text.placeholders import SPELLINGS, masked, spelled_out
from nearbayes.text.protocol import ColumnSchema, TokenColumn
from nearbayes.text.sentence_encoder import SentenceEncoder
from nearbayes.text.tokenizer import TokenCounts, count_tokens, is_word
from nearbayes.text.vectors import VectorColumn

MAX_TEXT_CHARACTERS = 131_072  # as many as a cell of a CSV file may have
SPARSE_WIDTH = 2**31 - 1  # Every matrix has it, so that any two can be stacked. It takes no room.
_KEY_SHIFT = np.uint64(2)  # It leaves the bits of a key's role at 0, as they are for a word.


@dataclass(frozen=True, eq=False)
class Corpus:
    """Distinct texts, tokenized when first needed. Selections of a column's rows share one."""

    texts: Annotated[list[str], PackedStrings()]
    placeholders: bool  # whether the texts are masked before they are tokenized

    @cached_property
    def counts(self) -> TokenCounts:
        texts = map(masked, self.texts) if self.placeholders else self.texts
        return count_tokens([*texts, "", ""])  # The negative codes index the last two.

    @cached_property
    def matrix(self) -> csr_array:
        keys, indptr, ids, counts, _ = self.counts
        if indptr[-1] < 2**31:
            indptr = indptr.astype(np.int32)  # SciPy would otherwise widen the ids to match.
        return csr_array((counts, ids, indptr), (len(indptr) - 1, len(keys)))

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each text's token counts."""
        keys, indptr, ids, counts, _ = self.counts
        return row_sums(hash_integers(keys)[ids] * counts.astype(np.uint64), indptr)


@dataclass(frozen=True, eq=False)
class TextColumn:
    kind: ClassVar[str] = "text"

    # A position in the corpus, or BLANK, or UNSEEN if the column was not given.
    codes: Annotated[np.ndarray, Array(np.int32, "n_rows", low=BLANK)]
    corpus: Corpus
    vectors: VectorColumn | None = None  # if a sentence encoder has read the texts

    @classmethod
    def of(
        cls, codes: np.ndarray, values: Sequence[str], name: str, placeholders: bool = True
    ) -> "TextColumn":
        """From the column's distinct strings, and each cell's position among them or -1."""
        texts = [text.strip() for text in values]
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        if lengths.max(initial=0) > MAX_TEXT_CHARACTERS:
            texts = [text[:MAX_TEXT_CHARACTERS] for text in texts]
            notify(
                say(
                    "Only the first {limit:,} characters of a text in column {name!r} are read.",
                    limit=MAX_TEXT_CHARACTERS,
                    name=name,
                )
            )
        is_filled = np.append(lengths > 0, False)[codes]
        codes = np.where(is_filled, codes, BLANK).astype(np.int32)
        return cls(codes, Corpus(texts, placeholders))

    @classmethod
    def absent(cls, n_rows: int) -> "TextColumn":
        """For new rows that lack the column."""
        return cls(np.full(n_rows, UNSEEN, np.int32), Corpus([], False))

    def encoded(self, encoder: SentenceEncoder, threads: int) -> "TextColumn":
        """With a vector for each text. The encoder sees no more personal details than the words."""
        used = np.unique(self.codes[~self.blank])
        texts = [self.corpus.texts[code] for code in used.tolist()]
        if self.corpus.placeholders:
            texts = [spelled_out(masked(text)) for text in texts]
        codes = np.where(self.blank, BLANK, used.searchsorted(self.codes)).astype(np.int32)
        return replace(self, vectors=VectorColumn(encoder.encode(texts, threads), codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowIndex) -> "TextColumn":
        vectors = None if self.vectors is None else self.vectors[rows]
        return TextColumn(self.codes[rows], self.corpus, vectors)

    def joined(self, others: Sequence["TextColumn"]) -> "TextColumn":
        parts = [self, *others]
        vectors = None
        if self.vectors is not None:
            vectors = self.vectors.joined([cast(VectorColumn, part.vectors) for part in others])
        share_corpus = all(part.corpus is self.corpus for part in others)
        # Keeping the corpus saves tokenizing again, but is wasteful for a small share of its texts.
        if share_corpus and 2 * sum(map(len, parts)) >= len(self.corpus.texts):
            return TextColumn(np.concatenate([part.codes for part in parts]), self.corpus, vectors)
        placeholders = any(part.corpus.placeholders for part in parts)
        return _from_cells([cell for part in parts for cell in part.cells()], placeholders, vectors)

    def compacted(self) -> "TextColumn":
        vectors = None if self.vectors is None else self.vectors.compacted()
        return _from_cells(self.cells(), self.corpus.placeholders, vectors)

    @property
    def blank(self) -> np.ndarray:
        return self.codes < 0

    @property
    def given(self) -> np.ndarray:
        return self.codes != UNSEEN

    @cached_property
    def tokens(self) -> TokenMatrix:
        return TokenMatrix(self.corpus.matrix[self.codes], self.corpus.counts.keys)

    @property
    def keys(self) -> np.ndarray:
        return self.corpus.keys[self.codes]

    def spellings(self, keys: np.ndarray) -> list[str]:
        counts = self.corpus.counts
        word_keys = counts.keys[is_word(counts.keys)]
        order = np.argsort(word_keys)
        positions = order[word_keys[order].searchsorted(keys)]
        all_words = counts.words.split(" ")
        words = [all_words[position] for position in positions.tolist()]
        return [SPELLINGS.get(word, word) for word in words]

    def cells(self) -> list[str | None]:
        texts = self.corpus.texts
        return [None if code < 0 else texts[code] for code in self.codes.tolist()]

    def validate(self, known: Known) -> None:
        require((self.codes < len(self.corpus.texts)).all(), "a text is out of range")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no other rows' texts, and no tokens."""
        return _from_cells, (self.cells(), self.corpus.placeholders, self.vectors)


def _from_cells(
    cells: list[str | None], placeholders: bool, vectors: VectorColumn | None = None
) -> TextColumn:
    texts = [cell for cell in dict.fromkeys(cells) if cell is not None]
    code_of: dict[str | None, int] = {text: code for code, text in enumerate(texts)}
    code_of[None] = BLANK
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    return TextColumn(codes, Corpus(texts, placeholders), vectors)


@dataclass(frozen=True, eq=False)
class SparseColumn:
    """A sparse matrix as one column of a table. Its tokens are the matrix's columns x1, x2, ...

    In a frame, such as a wide libsvm file is read into, a row is written "1:0.5 17:2".
    """

    kind: ClassVar[str] = "sparse"

    # In canonical form, with no stored zero. Column i is the one named xi.
    matrix: Annotated[csr_array, SparseArray("n_rows", SPARSE_WIDTH)]
    width: Annotated[int, Unsaved()] = 0  # the columns from x1 that its source declared, if any

    @classmethod
    def of(cls, given: Any, numbered: bool = False) -> "SparseColumn":
        """From any SciPy matrix. Its first column is x1, or x0 if a file `numbered` them."""
        matrix = csr_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        n_rows, n_columns = matrix.shape
        not_finite = np.flatnonzero(~np.isfinite(matrix.data))
        if len(not_finite):
            raise InputError(
                say(
                    "Row {row} of the sparse matrix holds NaN or infinity. Give finite numbers.",
                    row=matrix.indptr.searchsorted(not_finite[0], "right") - 1,
                )
            )
        if n_columns >= SPARSE_WIDTH:
            raise InputError(
                say("A sparse matrix must have fewer than {limit:,} columns.", limit=SPARSE_WIDTH)
            )
        indices = matrix.indices if numbered else matrix.indices + 1
        widened = csr_array((matrix.data, indices, matrix.indptr), (n_rows, SPARSE_WIDTH))
        return cls(widened, 0 if numbered else n_columns)

    @classmethod
    def parsed(cls, cells: pl.Series) -> "SparseColumn":
        """From cells such as "1:0.5 17:2"."""
        entries_by_row = cells.fill_null("").str.extract_all(r"\S+")
        sizes = entries_by_row.list.len().to_numpy().astype(np.int64)
        entries = entries_by_row.filter(sizes > 0).explode(empty_as_null=False)
        halves = entries.str.splitn(":", 2).struct.unnest()
        columns, values = (half.cast(pl.Float64, strict=False).to_numpy() for half in halves)
        is_column = (columns % 1 == 0) & (columns >= 0) & (columns < SPARSE_WIDTH - 1)
        invalid = np.flatnonzero(np.isnan(values) | ~is_column)
        if len(invalid):
            raise InputError(
                say(
                    "Column {name!r} holds {cell!r}. Give a column's number and its value, as in "
                    "17:0.5.",
                    name=cells.name,
                    cell=entries[int(invalid[0])],
                )
            )
        indptr = np.append(0, sizes.cumsum())
        shape = (len(cells), SPARSE_WIDTH - 1)
        return cls.of(csr_array((values, columns.astype(np.int64), indptr), shape), numbered=True)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: RowIndex) -> "SparseColumn":
        return SparseColumn(self.matrix[np.arange(len(self))[rows]], self.width)

    def joined(self, others: Sequence["SparseColumn"]) -> "SparseColumn":
        return SparseColumn(vstack([part.matrix for part in (self, *others)], "csr"), self.width)

    def compacted(self) -> "SparseColumn":
        return self

    @property
    def blank(self) -> np.ndarray:
        """None is: a row of zeros is a value like any other."""
        return np.zeros(len(self), bool)

    @property
    def given(self) -> np.ndarray:
        return np.ones(len(self), bool)

    @cached_property
    def tokens(self) -> TokenMatrix:
        columns, indices = np.unique(self.matrix.indices, return_inverse=True)
        shape = (len(self), len(columns))
        matrix = csr_array((self.matrix.data, indices, self.matrix.indptr), shape)
        return TokenMatrix(matrix, column_keys(columns))

    @property
    def vectors(self) -> None:
        return None

    @cached_property
    def keys(self) -> np.ndarray:
        matrix = self.matrix
        entry_hashes = hash_integers(hash_integers(matrix.indices) + matrix.data.view(np.uint64))
        return row_sums(entry_hashes, matrix.indptr)

    def spellings(self, keys: np.ndarray) -> list[str]:
        return column_names(keys)

    def cells(self) -> list[str | None]:
        pairs = zip(self.matrix.indices.tolist(), self.matrix.data.tolist(), strict=True)
        entries = [f"{column}:{value!r}".removesuffix(".0") for column, value in pairs]
        bounds = pairwise(self.matrix.indptr.tolist())
        return [" ".join(entries[start:stop]) for start, stop in bounds]


def token_column(schema: ColumnSchema, codes: np.ndarray, values: Sequence[str]) -> TokenColumn:
    """From a column's distinct strings, and each cell's position among them or -1."""
    if schema.kind == "text":
        return TextColumn.of(codes, values, schema.name, schema.placeholders)
    if schema.kind == "vector":
        return VectorColumn.of(values, schema.name, schema.width).at(codes)
    column = SparseColumn.parsed(pl.Series(schema.name, [*values, ""], pl.String))[codes]
    if schema.width and not column.matrix.indices.all():
        raise InputError(
            say(
                "These rows number their columns from 0, but the model numbers them from 1. "
                "Write them again with zero_based=False."
            )
        )
    if schema.width and schema.width not in column.matrix.indices:
        notify(
            say(
                "These rows were taken to number their columns from 1. scikit-learn writes them "
                "from 0, unless it is given zero_based=False."
            )
        )
    return column


def column_keys(numbers: np.ndarray) -> np.ndarray:
    """The token keys of a sparse matrix's columns."""
    return numbers.astype(np.uint64) << _KEY_SHIFT


def column_numbers(keys: np.ndarray) -> np.ndarray:
    return (keys >> _KEY_SHIFT).astype(np.int64)


def column_names(keys: np.ndarray) -> list[str]:
    return [f"x{number}" for number in column_numbers(keys).tolist()]
