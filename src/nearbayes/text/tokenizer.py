"""Turning texts into counts of tokens. A token's key is its hash, so it is the same in any table.

A unigram is a word, or one ideograph, emoji or punctuation mark. The tokens are the unigrams, the
bigrams, and the stem (the first five letters) of each word that is long enough to have one.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from types import ModuleType
from typing import NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import ranges
from nearbayes.kernels import text_codes as codes
from nearbayes.text.characters import Characters, offsets_before_folding
from nearbayes.text.placeholders import masked, offsets_before_masking

_BATCH_CHARACTERS = 1 << 17
_NUMPY_SECONDS_PER_CHARACTER = 2.5e-7
_LOW_32_BITS = (1 << 32) - 1


class TokenCounts(NamedTuple):
    """A document-term matrix in CSR form.

    Token ids are given in order of first appearance, and so are the entries of each text.
    """

    keys: np.ndarray  # by token id
    indptr: np.ndarray
    ids: np.ndarray
    counts: np.ndarray
    words: str  # the folded spelling of each key that `is_word`, with a space after it


class TokenLocations(NamedTuple):
    """Every token of one text. Starts and ends are offsets in the masked and folded text."""

    keys: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    original_offsets: np.ndarray  # for each such offset, the one in the text as it was typed


class TokenStream(NamedTuple):
    """Every token of some texts, in the order in which they end."""

    keys: np.ndarray
    spans: np.ndarray  # the offset of its first character in the high 32 bits, and its end below
    indptr: np.ndarray  # each text's first token, then the number of tokens


def is_word(keys: np.ndarray) -> np.ndarray:
    """The tokens that a reader would call words: `is_single_word`, and pairs of ideographs."""
    return keys & codes.ROLE <= codes.COMPOUND


def is_single_word(keys: np.ndarray) -> np.ndarray:
    """The unigrams that are not punctuation."""
    return keys & codes.ROLE == codes.WORD


def count_tokens(texts: Sequence[str]) -> TokenCounts:
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    batch_starts = np.flatnonzero(np.diff(ends // _BATCH_CHARACTERS)) + 1
    bounds = pairwise([0, *batch_starts.tolist(), len(texts)])
    batches = (Characters.of(texts[start:stop]) for start, stop in bounds)
    backend = kernels.choose_backend(_NUMPY_SECONDS_PER_CHARACTER * ends.max(initial=0))
    return _count(backend, batches)


def locate_tokens(text: str, placeholders: bool = False) -> TokenLocations:
    """`placeholders` is whether the text is masked before it is tokenized."""
    tokenized_text = masked(text) if placeholders else text
    keys, spans, _ = _tokenize(Characters.of([tokenized_text]))
    original_offsets = offsets_before_folding(tokenized_text)
    if placeholders:
        original_offsets = offsets_before_masking(text)[original_offsets]
    return TokenLocations(keys, spans >> 32, spans & _LOW_32_BITS, original_offsets)


def _tokenize(characters: Characters) -> TokenStream:
    """The twin of `kernels.text.tokenize`.

    It makes three tokens of every unigram (itself, its stem, and its bigram with the one before),
    and then drops those that do not exist.
    """
    kinds = characters.codes & codes.KIND
    is_letter = kinds == codes.LETTER
    continues_word = np.append(False, is_letter[1:] & is_letter[:-1])[: len(kinds)]
    starts = np.flatnonzero((kinds != codes.SPACE) & ~continues_word)
    ends = np.flatnonzero((kinds != codes.SPACE) & ~np.roll(continues_word, -1)) + 1

    # The polynomial hash of any prefix of a word is a difference of two cumulative sums.
    exponents = np.arange(len(kinds))
    exponents -= np.maximum.accumulate(np.where(continues_word, 0, exponents))
    powers = codes.HASH_BASE ** np.arange(exponents.max(initial=0) + 1, dtype=np.uint64)
    sums = np.append(np.uint64(0), (characters.codes * powers[exponents]).cumsum())
    stem_ends = np.minimum(starts + codes.STEM_LETTERS, ends)
    unigrams = _mix(sums[ends] - sums[starts])
    stems = _mix(~(sums[stem_ends] - sums[starts]))
    bigrams = _mix(np.roll(unigrams, 1) * codes.BIGRAM_MULTIPLIER + unigrams)
    hashes = np.column_stack([unigrams, stems, bigrams])
    keys = hashes & ~codes.ROLE | _roles(kinds[starts], starts, ends)
    spans = np.column_stack([starts, starts, np.roll(starts, 1)]) << 32 | ends[:, None]

    first_unigrams = starts.searchsorted(characters.starts)
    exists = np.ones(keys.shape, bool)
    exists[:, 1] = ends - starts >= codes.STEM_LETTERS
    exists[first_unigrams[first_unigrams < len(unigrams)], 2] = False
    indptr = np.append(0, exists.sum(axis=1).cumsum())[first_unigrams]
    return TokenStream(keys[exists], spans[exists], indptr)


def _roles(kinds: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(unigrams, 3): the role of each unigram, of its stem and of its bigram."""
    is_punctuation = kinds == codes.PUNCTUATION
    is_ideograph = kinds == codes.IDEOGRAPH
    is_compound = is_ideograph & np.roll(is_ideograph, 1) & (np.roll(ends, 1) == starts)
    unigram_roles = np.where(is_punctuation, codes.FRAGMENT, codes.WORD)
    stem_roles = np.full(len(kinds), codes.FRAGMENT)
    bigram_roles = np.where(is_compound, codes.COMPOUND, codes.PHRASE)
    bigram_roles[is_punctuation | np.roll(is_punctuation, 1)] = codes.FRAGMENT
    return np.column_stack([unigram_roles, stem_roles, bigram_roles]).astype(np.uint64)


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ (values >> np.uint64(32))) * codes.MIX_MULTIPLIER
    return values ^ (values >> np.uint64(29))


def _spell_words(characters: Characters, keys: np.ndarray, spans: np.ndarray) -> str:
    """The words among these tokens, each with a space after it."""
    spans = spans[is_word(keys)]
    starts = spans >> 32
    ends = (spans & _LOW_32_BITS) + 1  # One more character is taken, to become the space.
    code_points = characters.codes[ranges(starts, ends)] >> codes.KIND_BITS
    code_points[(ends - starts).cumsum() - 1] = ord(" ")
    return code_points.astype("<u4").tobytes().decode("utf-32-le")


@kernels.dispatch("text")
def _count(batches: Iterator[Characters]) -> TokenCounts:
    """Count by sorting."""
    all_batches = list(batches)
    streams = [_tokenize(batch) for batch in all_batches]
    keys = np.concatenate([stream.keys for stream in streams])
    text_lengths = np.concatenate([np.diff(stream.indptr) for stream in streams])

    _, first_positions, sorted_ids = np.unique(keys, return_index=True, return_inverse=True)
    ids = np.argsort(np.argsort(first_positions))[sorted_ids].astype(np.int32)
    is_first = np.zeros(len(keys), bool)
    is_first[first_positions] = True

    words = ""
    start = 0
    for batch, stream in zip(all_batches, streams, strict=True):
        is_new = is_first[start : start + len(stream.keys)]
        words += _spell_words(batch, stream.keys[is_new], stream.spans[is_new])
        start += len(stream.keys)

    texts = np.arange(len(text_lengths)).repeat(text_lengths)
    cells = texts * len(first_positions) + ids
    _, positions, counts = np.unique(cells, return_index=True, return_counts=True)
    order = np.argsort(positions)
    positions = positions[order]
    counts = counts[order].astype(np.float32)
    indptr = positions.searchsorted(np.append(0, text_lengths.cumsum()))
    return TokenCounts(keys[is_first], indptr, ids[positions], counts, words)


@_count.adapter
def _count_with_kernels(text_kernels: ModuleType, batches: Iterator[Characters]) -> TokenCounts:
    """Count with a hash table, which is rebuilt before a batch could fill 3/4 of it."""
    table = np.zeros((1, 2), np.uint64)
    n_ids = 0
    new_keys = [np.empty(0, np.uint64)]
    batch_ids = []
    text_lengths = []
    words = ""
    for batch in batches:
        stream = _tokenize_with_kernel(text_kernels, batch)
        max_ids = n_ids + len(stream.keys)
        if 3 * len(table) < 4 * max_ids:
            table = np.zeros((2 << max_ids.bit_length(), 2), np.uint64)
            text_kernels.assign_ids(np.concatenate(new_keys), table, 0, np.empty(n_ids, np.int32))
        first_new_id = n_ids
        ids = np.empty(len(stream.keys), np.int32)
        n_ids = text_kernels.assign_ids(stream.keys, table, n_ids, ids)

        occurrences = np.flatnonzero(ids >= first_new_id)
        positions = np.empty(n_ids - first_new_id, np.intp)  # one occurrence of each new id
        positions[ids[occurrences] - first_new_id] = occurrences
        new_keys.append(stream.keys[positions])
        words += _spell_words(batch, new_keys[-1], stream.spans[positions])
        batch_ids.append(ids)
        text_lengths.append(np.diff(stream.indptr))

    ids = np.concatenate(batch_ids)
    indptr = np.append(0, np.concatenate(text_lengths).cumsum())
    counts = np.empty(len(ids), np.float32)
    text_kernels.sum_duplicates(ids, indptr, counts, np.full(n_ids, -1, np.int32))
    n_entries = indptr[-1]
    return TokenCounts(np.concatenate(new_keys), indptr, ids[:n_entries], counts[:n_entries], words)


def _tokenize_with_kernel(text_kernels: ModuleType, characters: Characters) -> TokenStream:
    max_tokens = 2 * len(characters.codes)
    keys = np.empty(max_tokens, np.uint64)
    spans = np.empty(max_tokens, np.int64)
    indptr = np.empty_like(characters.starts)
    text_kernels.tokenize(characters.codes, characters.starts, keys, spans, indptr)
    n_tokens = indptr[-1]
    return TokenStream(keys[:n_tokens], spans[:n_tokens], indptr)
