"""The constants that the text kernels share with their NumPy twins. It imports no Numba.

A saved model knows its tokens by their keys, so nothing that goes into a key may change.
"""

import numpy as np

# A character's code is its folded code point, with its kind in the lowest bits.
SPACE = 0
LETTER = 1
IDEOGRAPH = 2
SYMBOL = 3
PUNCTUATION = 4
KIND_BITS = 3
KIND = 7  # the mask of those bits

# A token's key is a hash, with the token's role in the lowest bits.
WORD = 0  # a run of letters and digits, one ideograph or one emoji
COMPOUND = 1  # two ideographs that touch, which stand in for the words that no space marks
PHRASE = 2  # a bigram of two words
FRAGMENT = 3  # a stem, a punctuation mark, or a bigram with a punctuation mark
ROLE = np.uint64(3)  # the mask of those bits

STEM_LETTERS = 5
HASH_BASE = np.uint64(0x9E3779B97F4A7C15)  # A unigram's hash is a polynomial in this.
BIGRAM_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
MIX_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)

# AdaGrad, for the weights of tokens. These only bear on fitting, and may change.
TOKEN_LEARNING_RATE = 0.5
ENTRY_LEARNING_RATE = 0.05
INITIAL_ACCUMULATOR = 0.01  # so that a first gradient near 0 does not take a whole step

# The columns of AdaGrad's state. A token has the first two, and a (token, class) entry has all.
WEIGHT = 0
ACCUMULATOR = 1  # the sum of the squared gradients
LOG_RATIO = 2
COUNT = 3
FEATURE = 4  # scratch: the scaled log ratio with the current text left out
N_ENTRY_FIELDS = 5
