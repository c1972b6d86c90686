"""Text, the slow and obvious way: tokens are tuples of strings, and counts are Counters."""

import math
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise

UNSPACED = ("CJK UNIFIED", "HIRAGANA", "KATAKANA", "HANGUL SYLLABLE", "COMBINING KATAKANA")


def split_unigrams(text):
    """Each is its kind, its spelling, and whether it touches the one before."""
    unigrams = []
    touching = False
    for char in unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()):
        kind = {"L": "word", "M": "word", "N": "word", "P": "mark", "S": "emoji"}.get(
            unicodedata.category(char)[0]
        )
        if unicodedata.name(char, "").startswith(UNSPACED):
            kind = "ideograph"
        elif kind == "emoji" and char.isascii():
            kind = "mark"
        if kind == "word" and touching and unigrams[-1][0] == "word":
            unigrams[-1][1] += char
        elif kind:
            unigrams.append([kind, char, touching])
        touching = kind is not None
    return unigrams


def tokens(text):
    unigrams = split_unigrams(text)
    counts = Counter(((kind == "mark" and "mark") or "word", word) for kind, word, _ in unigrams)
    counts.update(("stem", word[:5]) for _, word, _ in unigrams if len(word) >= 5)
    for first, second in pairwise(unigrams):
        compound = first[0] == second[0] == "ideograph" and second[2]
        counts[("word", first[1] + second[1]) if compound else ("pair", first[1], second[1])] += 1
    return counts


def words(text):
    return Counter({token[1]: n for token, n in tokens(text).items() if token[0] == "word"})


def softmax(scores):
    odds = [math.exp(score - max(scores)) for score in scores]
    return [value / sum(odds) for value in odds]


def multinomial(texts, labels, query, alpha):
    vocabulary = {word for text in texts for word in words(text)}
    scores = []
    for label in sorted(set(labels)):
        counts = sum(
            (words(t) for t, y in zip(texts, labels, strict=True) if y == label), Counter()
        )
        whole = counts.total() + alpha * len(vocabulary)
        logs = (
            n * math.log((counts[w] + alpha) / whole)
            for w, n in words(query).items()
            if w in vocabulary
        )
        scores.append(math.log(labels.count(label)) + sum(logs))
    return softmax(scores)


def cosine_distances(texts, query):
    sets = [set(tokens(text)) for text in texts]
    frequency = Counter(token for document in sets for token in document)
    filled = sum(map(bool, sets))

    def squared_norm(terms):
        return sum(
            round(16 * (1 + math.log((1 + filled) / (1 + frequency[t])))) ** 2 for t in terms
        )

    if not (asked := set(tokens(query))):
        return [0.0] * len(texts)
    return [
        1
        - squared_norm(document & asked)
        / math.sqrt((squared_norm(document) or 1) * squared_norm(asked))
        for document in sets
    ]


def weighted_scores(texts, labels, query):
    """Of different texts, in the order in which they are visited."""
    classes = sorted(set(labels))
    sets = [set(tokens(text)) for text in texts]
    prior = {c: (labels.count(c) + 0.5) / (len(labels) + len(classes) / 2) for c in classes}
    counts = defaultdict(Counter)
    for document, label in zip(sets, labels, strict=True):
        for token in document:
            counts[token][label] += 1
    weights = defaultdict(float, dict.fromkeys(counts, 1.0))
    squares = defaultdict(lambda: 0.01)

    def features(terms, left_out=None):
        return {
            (t, c): math.log(1 + (n - (c == left_out)) / (4 * prior[c])) / math.sqrt(len(terms))
            for t in terms
            for c, n in counts[t].items()
        }

    def scores(parts):
        return [
            sum((weights[t] + weights[t, c]) * x for (t, label), x in parts.items() if label == c)
            for c in classes
        ]

    for document, label in [*zip(sets, labels, strict=True)] * 2:
        parts = features([token for token in document if counts[token].total() > 1], label)
        totals = [s + math.log(prior[c]) for s, c in zip(scores(parts), classes, strict=True)]
        errors = {c: p - (c == label) for c, p in zip(classes, softmax(totals), strict=True)}
        gradients = defaultdict(float)
        for (token, c), x in parts.items():
            gradients[token] += x * errors[c]
            gradients[token, c] = x * errors[c]
        for key, gradient in gradients.items():
            squares[key] += gradient**2
            step = gradient / math.sqrt(squares[key])
            weights[key] = (
                max(0, weights[key] - 0.5 * step) if key in counts else weights[key] - 0.05 * step
            )
    totals = scores(features([token for token in tokens(query) if token in counts]))
    return [score - sum(totals) / len(totals) for score in totals]
