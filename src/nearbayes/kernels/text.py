"""Splitting texts into tokens, and counting those. `text.tokenizer` has the NumPy twins.

Indices are cast to uint64 so that Numba does not test them for being negative.
"""

import numpy as np

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.text_codes import (
    BIGRAM_MULTIPLIER,
    COMPOUND,
    FRAGMENT,
    HASH_BASE,
    IDEOGRAPH,
    KIND,
    LETTER,
    MIX_MULTIPLIER,
    PHRASE,
    PUNCTUATION,
    ROLE,
    SPACE,
    STEM_LETTERS,
    WORD,
)


@inlined
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * MIX_MULTIPLIER
    return value ^ (value >> np.uint64(29))


@inlined
def _append(
    keys: np.ndarray,
    spans: np.ndarray,
    n_tokens: int,
    hashed: np.uint64,
    role: int,
    start: int,
    end: int,
) -> int:
    keys[np.uint64(n_tokens)] = hashed & ~ROLE | np.uint64(role)
    spans[np.uint64(n_tokens)] = start << 32 | end
    return n_tokens + 1


@kernel
def tokenize(
    codes: np.ndarray, starts: np.ndarray, keys: np.ndarray, spans: np.ndarray, indptr: np.ndarray
) -> None:
    """Fill in the arrays of a `TokenStream`.

    A unigram gives itself, its stem and its bigram with the one before. That is at most two
    tokens a character, which is the room that `keys` and `spans` need.
    """
    n_tokens = 0
    for text in range(len(starts) - 1):
        indptr[text] = n_tokens
        end = starts[text]
        previous = np.uint64(0)
        previous_kind = SPACE
        previous_start = 0
        previous_end = 0
        while end < starts[text + 1]:
            start = end
            polynomial = np.uint64(codes[np.uint64(start)])
            kind = int(codes[np.uint64(start)] & KIND)
            end += 1
            if kind == SPACE:
                continue
            stem = polynomial
            power = HASH_BASE
            while kind == LETTER and codes[np.uint64(end)] & KIND == LETTER:
                polynomial += np.uint64(codes[np.uint64(end)]) * power
                power *= HASH_BASE
                end += 1
                stem = polynomial if end - start <= STEM_LETTERS else stem
            unigram = _mix(polynomial)
            role = FRAGMENT if kind == PUNCTUATION else WORD
            n_tokens = _append(keys, spans, n_tokens, unigram, role, start, end)
            if end - start >= STEM_LETTERS:
                n_tokens = _append(keys, spans, n_tokens, _mix(~stem), FRAGMENT, start, end)
            if previous_kind != SPACE:
                role = FRAGMENT if PUNCTUATION in (kind, previous_kind) else PHRASE
                if kind == previous_kind == IDEOGRAPH and previous_end == start:
                    role = COMPOUND
                bigram = _mix(previous * BIGRAM_MULTIPLIER + unigram)
                n_tokens = _append(keys, spans, n_tokens, bigram, role, previous_start, end)
            previous = unigram
            previous_kind = kind
            previous_start = start
            previous_end = end
    indptr[len(starts) - 1] = n_tokens


@kernel
def assign_ids(keys: np.ndarray, table: np.ndarray, n_ids: int, ids: np.ndarray) -> int:
    """Number the keys in order of first appearance, and return how many ids there now are.

    `table` is a hash table with linear probing, which already holds `n_ids` keys. Its length is a
    power of two. A slot holds a key and then its id plus one, so that 0 marks an empty slot.
    """
    mask = np.uint64(len(table) - 1)
    for position in range(len(keys)):
        key = keys[position]
        slot = key >> np.uint64(2) & mask
        while table[slot, 1] and table[slot, 0] != key:
            slot = slot + np.uint64(1) & mask
        if not table[slot, 1]:
            n_ids += 1
            table[slot, 0] = key
            table[slot, 1] = n_ids
        ids[position] = np.int64(table[slot, 1]) - 1
    return n_ids


@kernel
def sum_duplicates(
    ids: np.ndarray, indptr: np.ndarray, counts: np.ndarray, last_entries: np.ndarray
) -> None:
    """In place, keep the first occurrence of each token in each text, with its count.

    `last_entries` starts as -1 for every id, and holds the entry at which it was last kept.
    """
    n_kept = 0
    start = 0
    for text in range(len(indptr) - 1):
        first_entry = n_kept
        end = indptr[text + 1]
        for position in range(start, end):
            # There is no branch, as it could not be predicted. The next entry is always written,
            # and is kept only if the token is new to this text.
            token = np.uint64(ids[position])
            is_new = last_entries[token] < first_entry
            entry = n_kept if is_new else last_entries[token]
            last_entries[token] = entry
            ids[np.uint64(n_kept)] = token
            counts[np.uint64(n_kept)] = 0
            counts[np.uint64(entry)] += 1
            n_kept += is_new
        indptr[text + 1] = n_kept
        start = end
