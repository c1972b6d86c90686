"""Texts that are copies of one another but for a few words.

This is a similarity self-join by prefix filtering. Two texts that differ in a few words still
share most of their rarest ones, so only texts that share three of those are compared.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.codes import connected_components, in_large_group
from nearbayes.core.hashing import hash_groups, hash_integers
from nearbayes.kernels.text_codes import ROLE, WORD
from nearbayes.text.bag import Bag, Tokens

_LEAST_JACCARD = 0.6
_PREFIX_WORDS = 6
_SIGNATURE_WORDS = 3
_NEIGHBORS = 3  # Of many texts with one signature, each is compared with only so many.
_PAIRS_AT_ONCE = 50_000


def text_keys(bags: Sequence[Bag]) -> np.ndarray:
    """Rows share one if each of their texts is a copy or near copy. It is 0 if all are blank."""
    keys = np.zeros(len(bags[0]), np.uint64)
    for bag in bags:
        keys += hash_groups(bag.keys, _near_copies(bag))
    return keys


def _near_copies(bag: Bag) -> np.ndarray:
    """A code for each row, which copies and near copies share. Blank rows share one too."""
    _, first_rows, texts = np.unique(bag.keys, return_index=True, return_inverse=True)
    if bag.kind != "text":
        return texts
    matrix, keys = bag.tokens
    tokens = Tokens(matrix[first_rows], keys)
    words = tokens.only((keys & ROLE == WORD) & (tokens.holders > 0)).ones()
    first, second = _candidates(words)
    alike = np.zeros(len(first), bool)
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        chunk = slice(start, start + _PAIRS_AT_ONCE)
        alike[chunk] = _are_near_copies(words, first[chunk], second[chunk])
    if not alike.any():
        return texts
    families = connected_components(first[alike], second[alike], len(first_rows))
    # Texts from one template chain into a large family, in which only equal ones are copies.
    families = np.where(
        in_large_group(families), len(families) + np.arange(len(families)), families
    )
    return np.unique(families, return_inverse=True)[1][texts]


def _candidates(words: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of texts, each pair once."""
    prefixes = _rarest_shared_words(words)
    hashed = hash_integers(prefixes)
    signatures = []
    owners = []
    for places in combinations(range(_PREFIX_WORDS), _SIGNATURE_WORDS):
        long_enough = np.flatnonzero(prefixes[:, places[-1]] >= 0)
        signatures.append(hashed[long_enough][:, places].sum(axis=1))
        owners.append(long_enough)
    n_texts = len(prefixes)
    # One sort orders by signature and then by text, as the text's number takes the low bits.
    text_bits = np.uint64(n_texts.bit_length())
    packed = np.concatenate(signatures) << text_bits | np.concatenate(owners).astype(np.uint64)
    packed.sort()
    signature = packed >> text_bits
    text = (packed - (signature << text_bits)).astype(np.int64)
    pairs = []
    for gap in range(1, _NEIGHBORS + 1):
        same = np.flatnonzero(signature[gap:] == signature[:-gap])
        pairs.append(text[same] * n_texts + text[same + gap])
    return np.divmod(np.unique(np.concatenate(pairs)), n_texts)


def _rarest_shared_words(words: Tokens) -> np.ndarray:
    """(texts, `_PREFIX_WORDS`): ranks by document frequency, padded with -1."""
    shared = words.only(words.holders > 1)
    ranks = np.argsort(np.argsort(shared.holders, kind="stable")).astype(np.int32)
    matrix = shared.matrix
    ranked = csr_array((matrix.data, ranks[matrix.indices], matrix.indptr), matrix.shape)
    ranked.sort_indices()
    places = ranked.indptr[:-1, None] + np.arange(_PREFIX_WORDS)
    padded = np.append(ranked.indices, -1)
    return padded[np.where(places < ranked.indptr[1:, None], places, -1)]


def _are_near_copies(words: Tokens, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Most of their words are shared, and those are too many or too rare to be so by chance.

    Were words independent, a text would hold the shared ones with probability exp(-total IDF).
    Among n texts there are n²/2 pairs, so chance is ruled out from a total IDF of ln(n²/2).
    """
    n_texts = words.matrix.shape[0]
    shared = words.matrix[first] * words.matrix[second]
    n_shared = np.diff(shared.indptr)
    jaccard = n_shared / (words.sizes[first] + words.sizes[second] - n_shared)
    total_idf = shared @ np.log(n_texts / words.holders)
    return (jaccard >= _LEAST_JACCARD) & (total_idf >= np.log(n_texts**2 / 2))
