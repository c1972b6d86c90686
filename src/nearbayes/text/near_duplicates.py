"""Finding texts that are copies of one another but for a few words.

This is a similarity self-join by prefix filtering. Two texts that differ in a few words still
share most of their rarest ones, so only texts that share three of those are compared.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.codes import connected_components, in_large_group
from nearbayes.core.hashing import hash_groups, hash_integers
from nearbayes.text.matrix import TokenMatrix
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.tokenizer import is_single_word

_MIN_JACCARD = 0.6
_PREFIX_WORDS = 6
_SIGNATURE_WORDS = 3
_WINDOW = 3  # Of many texts with one signature, each is compared with only the next few.
_CHUNK_PAIRS = 50_000


def near_duplicate_hashes(columns: Sequence[TokenColumn]) -> np.ndarray:
    """Rows share a hash if all their texts are equal or near duplicates. All blanks give 0."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += hash_groups(column.keys, _groups(column))
    return hashes


def _groups(column: TokenColumn) -> np.ndarray:
    """A code for each row, which equal texts and near duplicates share."""
    _, first_rows, texts = np.unique(column.keys, return_index=True, return_inverse=True)
    if column.kind != "text":
        return texts
    first, second = _near_duplicate_pairs(column.tokens.select_rows(first_rows))
    if not len(first):
        return texts
    n_texts = len(first_rows)
    groups = connected_components(first, second, n_texts)
    # Texts from one template chain into a large group, in which only equal ones are duplicates.
    groups = np.where(in_large_group(groups), n_texts + np.arange(n_texts), groups)
    return np.unique(groups, return_inverse=True)[1][texts]


def _near_duplicate_pairs(tokens: TokenMatrix) -> tuple[np.ndarray, np.ndarray]:
    """The two members of each pair, among distinct texts."""
    is_kept = is_single_word(tokens.keys) & (tokens.document_frequency > 0)
    words = tokens.select_tokens(is_kept).binary()
    first, second = _candidate_pairs(words)
    is_near = np.zeros(len(first), bool)
    for start in range(0, len(first), _CHUNK_PAIRS):
        chunk = slice(start, start + _CHUNK_PAIRS)
        is_near[chunk] = _are_near_duplicates(words, first[chunk], second[chunk])
    return first[is_near], second[is_near]


def _candidate_pairs(words: TokenMatrix) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of texts that share a signature, each pair once."""
    prefixes = _rarest_shared_words(words)
    hashes = hash_integers(prefixes)
    signatures = []
    signed_texts = []
    for positions in combinations(range(_PREFIX_WORDS), _SIGNATURE_WORDS):
        long_enough = np.flatnonzero(prefixes[:, positions[-1]] >= 0)
        signatures.append(hashes[long_enough][:, positions].sum(axis=1))
        signed_texts.append(long_enough)
    n_texts = len(prefixes)
    # One sort orders by signature and then by text, as the text's number takes the low bits.
    text_bits = np.uint64(n_texts.bit_length())
    packed = np.concatenate(signatures) << text_bits
    packed |= np.concatenate(signed_texts).astype(np.uint64)
    packed.sort()
    signature = packed >> text_bits
    text = (packed - (signature << text_bits)).astype(np.int64)
    pairs = []
    for offset in range(1, _WINDOW + 1):
        same = np.flatnonzero(signature[offset:] == signature[:-offset])
        pairs.append(text[same] * n_texts + text[same + offset])
    return np.divmod(np.unique(np.concatenate(pairs)), n_texts)


def _rarest_shared_words(words: TokenMatrix) -> np.ndarray:
    """(texts, `_PREFIX_WORDS`): ranks by document frequency, padded with -1."""
    shared = words.select_tokens(words.document_frequency > 1)
    ranks = np.argsort(np.argsort(shared.document_frequency, kind="stable")).astype(np.int32)
    matrix = shared.matrix
    ranked = csr_array((matrix.data, ranks[matrix.indices], matrix.indptr), matrix.shape)
    ranked.sort_indices()
    entries = ranked.indptr[:-1, None] + np.arange(_PREFIX_WORDS)
    padded = np.append(ranked.indices, -1)
    return padded[np.where(entries < ranked.indptr[1:, None], entries, -1)]


def _are_near_duplicates(words: TokenMatrix, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether most of their words are shared, and those are too many or too rare to be chance.

    Were words independent, a text would hold the shared ones with probability exp(-total IDF),
    where the IDF is not smoothed. Among n texts there are n²/2 pairs, so chance is ruled out from a
    total IDF of ln(n²/2).
    """
    n_texts = words.matrix.shape[0]
    shared = words.matrix[first] * words.matrix[second]
    n_shared = np.diff(shared.indptr)
    jaccard = n_shared / (words.sizes[first] + words.sizes[second] - n_shared)
    total_idf = shared @ np.log(n_texts / words.document_frequency)
    return (jaccard >= _MIN_JACCARD) & (total_idf >= np.log(n_texts**2 / 2))
