"""Warnings about a text column that would make scores look better than they are."""

from collections.abc import Iterator

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.text.matrix import one_hot
from nearbayes.text.protocol import TokenColumn
from nearbayes.text.tokenizer import is_word


def text_pitfalls(
    schema: Schema, rows: Rows, labels: np.ndarray, counts: np.ndarray
) -> Iterator[str]:
    """`counts` has each class's rows."""
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        if column.kind != "text":
            continue
        if words := _giveaways(bag, labels, counts):
            yield say(
                "Column {name!r} gives the label away, by the words {words}. If they are not there "
                "at the time of prediction, remove them.",
                name=column.name,
                words=quoted_list(words),
            )


def _giveaways(bag: TokenColumn, labels: np.ndarray, counts: np.ndarray) -> list[str]:
    """A word for every class, or all but one, that 99% of its rows have and next to no others."""
    if len(labels) < 20 or np.count_nonzero(counts) < 2:
        return []
    matrix, keys = bag.tokens.ones()
    holders = (one_hot(labels, None, len(counts)).T.tocsr() @ matrix).tocoo()
    own, everywhere = counts[holders.row], bag.tokens.document_frequency[holders.col]
    mistakes = own - holders.data + everywhere - holders.data
    sure = is_word(keys[holders.col]) & (mistakes <= 0.01 * own) & (own >= 5)
    order = np.argsort(keys[holders.col[sure]])
    classes, firsts = np.unique(holders.row[sure][order], return_index=True)
    found = keys[holders.col[sure][order][firsts]]
    return bag.spellings(found) if len(classes) >= np.count_nonzero(counts) - 1 else []
