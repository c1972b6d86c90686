"""Texts as counts of tokens. A token is known by a hash, its key, the same in any table.

A unit is a word, or one ideograph, emoji or punctuation mark. The tokens are the units, the pairs
of neighbouring units, and the first five letters of each word that has so many.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.kernels import text_codes as codes
from nearbayes.text.characters import Characters, places_before_folding
from nearbayes.text.placeholders import masked, places_before_masking
from nearbayes.text.ragged import ranges

_CHARACTERS_AT_ONCE = 1 << 17
_SECONDS_A_CHARACTER = 2.5e-7
_HALF = (1 << 32) - 1


class Cut(NamedTuple):
    """Every token of some texts, in the order in which they end."""

    keys: np.ndarray
    spans: np.ndarray  # the place of its first character above 32 bits, and of its end below
    firsts: np.ndarray  # each text's first token, then their number


class Counted(NamedTuple):
    """A sparse matrix by rows. Tokens are numbered, and lie in a text, as they first come."""

    keys: np.ndarray
    firsts: np.ndarray
    numbers: np.ndarray
    counts: np.ndarray
    words: str  # the folded spelling of each key that `is_word`, with a space after it


def is_word(keys: np.ndarray) -> np.ndarray:
    """The tokens that a reader would call words."""
    return keys & codes.ROLE <= codes.COMPOUND


def counted(texts: Sequence[str]) -> Counted:
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    edges = np.flatnonzero(np.diff(ends // _CHARACTERS_AT_ONCE)) + 1
    batches = (Characters.of(texts[a:b]) for a, b in pairwise([0, *edges.tolist(), len(texts)]))
    if kernels.worth_loading(_SECONDS_A_CHARACTER * ends.max(initial=0)):
        return _counted_by_kernels(batches)
    return _counted_by_sorting(list(batches))


def located(text: str, placeholders: bool = False) -> tuple[np.ndarray, ...]:
    """One text's keys, where each starts and ends once folded, and where those places were."""
    read = masked(text) if placeholders else text
    keys, spans, _ = cut(Characters.of([read]))
    origins = places_before_folding(read)
    if placeholders:
        origins = places_before_masking(text)[origins]
    return keys, spans >> 32, spans & _HALF, origins


def cut(characters: Characters) -> Cut:
    kinds = characters.codes & codes.KIND
    letters = kinds == codes.LETTER
    inside = np.append(False, letters[1:] & letters[:-1])[: len(kinds)]
    starts = np.flatnonzero((kinds != codes.SPACE) & ~inside)
    ends = np.flatnonzero((kinds != codes.SPACE) & ~np.roll(inside, -1)) + 1
    places = np.arange(len(kinds))
    places -= np.maximum.accumulate(np.where(inside, 0, places))
    powers = codes.BASE ** np.arange(places.max(initial=0) + 1, dtype=np.uint64)
    sums = np.append(np.uint64(0), (characters.codes * powers[places]).cumsum())
    units, kinds = _mixed(sums[ends] - sums[starts]), kinds[starts]
    stems = _mixed(~(sums[np.minimum(starts + codes.STEM_LETTERS, ends)] - sums[starts]))
    pairs = _mixed(np.roll(units, 1) * codes.PAIRING + units)

    marks, ideographs = kinds == codes.PUNCTUATION, kinds == codes.IDEOGRAPH
    touching = ideographs & np.roll(ideographs, 1) & (np.roll(ends, 1) == starts)
    pair_roles = np.where(touching, codes.COMPOUND, codes.PHRASE)
    pair_roles[marks | np.roll(marks, 1)] = codes.FRAGMENT
    unit_roles = np.where(marks, codes.FRAGMENT, codes.WORD)
    roles = np.column_stack([unit_roles, np.full(len(units), codes.FRAGMENT), pair_roles])
    keys = np.column_stack([units, stems, pairs]) & ~codes.ROLE | roles.astype(np.uint64)

    first_units, there = starts.searchsorted(characters.starts), np.ones(keys.shape, bool)
    there[:, 1] = ends - starts >= codes.STEM_LETTERS
    there[first_units[first_units < len(units)], 2] = False
    spans = np.column_stack([starts, starts, np.roll(starts, 1)]) << 32 | ends[:, None]
    return Cut(keys[there], spans[there], np.append(0, there.sum(axis=1).cumsum())[first_units])


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values ^ (values >> np.uint64(32))) * codes.MIXING
    return values ^ (values >> np.uint64(29))


def _spelled(characters: Characters, keys: np.ndarray, spans: np.ndarray) -> str:
    spans = spans[is_word(keys)]
    starts, ends = spans >> 32, (spans & _HALF) + 1
    points = characters.codes[ranges(starts, ends)] >> codes.KIND_BITS
    points[(ends - starts).cumsum() - 1] = ord(" ")
    return points.astype("<u4").tobytes().decode("utf-32-le")


def _counted_by_sorting(batches: list[Characters]) -> Counted:
    cuts = list(map(cut, batches))
    keys = np.concatenate([own.keys for own in cuts])
    sizes = np.concatenate([np.diff(own.firsts) for own in cuts])
    _, seen, numbers = np.unique(keys, return_index=True, return_inverse=True)
    new = np.zeros(len(keys), bool)
    new[seen] = True
    each = zip(
        batches,
        cuts,
        np.split(new, np.cumsum([len(c.keys) for c in cuts[:-1]], dtype=int)),
        strict=True,
    )
    words = "".join(_spelled(batch, own.keys[at], own.spans[at]) for batch, own, at in each)
    numbers = np.argsort(np.argsort(seen))[numbers].astype(np.int32)
    cells = np.arange(len(sizes)).repeat(sizes) * len(seen) + numbers
    _, kept, counts = np.unique(cells, return_index=True, return_counts=True)
    order = np.argsort(kept)
    firsts = kept[order].searchsorted(np.append(0, sizes.cumsum()))
    return Counted(keys[new], firsts, numbers[kept[order]], counts[order].astype(np.float32), words)


def _cut_by_kernel(characters: Characters) -> Cut:
    from nearbayes.kernels import text

    room, firsts = 2 * len(characters.codes), np.empty_like(characters.starts)
    keys, spans = np.empty(room, np.uint64), np.empty(room, np.int64)
    text.cut(characters.codes, characters.starts, keys, spans, firsts)
    return Cut(keys[: firsts[-1]], spans[: firsts[-1]], firsts)


def _counted_by_kernels(batches: Iterator[Characters]) -> Counted:
    from nearbayes.kernels import text

    slots, known = np.zeros((1, 2), np.uint64), [np.empty(0, np.uint64)]
    size, numbered, sizes, words = 0, [], [], ""
    for batch in batches:
        keys, spans, firsts = _cut_by_kernel(batch)
        if 3 * len(slots) < 4 * (size + len(keys)):
            slots = np.zeros((2 << (size + len(keys)).bit_length(), 2), np.uint64)
            text.number(np.concatenate(known), slots, 0, np.empty(size, np.int32))
        before, numbers = size, np.empty(len(keys), np.int32)
        size = text.number(keys, slots, size, numbers)
        new, places = np.flatnonzero(numbers >= before), np.empty(size - before, np.intp)
        places[numbers[new] - before] = new
        known.append(keys[places])
        words += _spelled(batch, known[-1], spans[places])
        numbered.append(numbers)
        sizes.append(np.diff(firsts))
    numbers, firsts = np.concatenate(numbered), np.append(0, np.concatenate(sizes).cumsum())
    counts = np.empty(len(numbers), np.float32)
    text.tally(numbers, firsts, counts, np.full(size, -1, np.int32))
    kept = slice(firsts[-1])
    return Counted(np.concatenate(known), firsts, numbers[kept], counts[kept], words)
