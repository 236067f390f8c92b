"""Text as weighted word counts (TF-IDF), with no download."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MOST_TERMS = 50_000
MOST_CHARACTERS = 20_000  # the rest of a longer text isn't read
STEM = 4  # this many of a word's first letters are its stem

# Scripts without spaces, from Thai to Chinese. Each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0590-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # vowel signs, which \w leaves out
_WORD = re.compile(f"[{_UNSPACED}\U0001f300-\U0001faff\u2600-\u27bf]|(?:[^\\W_{_UNSPACED}]|[{_MARKS}])+")


def words(text: object) -> list[str]:
    if pd.isna(text):
        return []
    normalised = unicodedata.normalize("NFKC", str(text)[:MOST_CHARACTERS])
    return _WORD.findall(normalised.casefold())


def terms(text: object) -> list[str]:
    """Words, their first letters as a crude stem, and pairs of neighbours. Saved models depend on this as it is."""
    found = words(text)
    stems = [f"{word[:STEM]}*" for word in found if len(word) >= STEM]
    pairs = [f"{first} {second}" for first, second in pairwise(found)]
    return found + stems + pairs


def fit_terms(texts: Iterable[object]) -> tuple[list[str], np.ndarray, sparse.csr_matrix]:
    """The commonest terms that occur in two texts or more, their weights, and the weighted texts.

    A term's weight is its inverse document frequency. A pair gets half of that, because pairs are many and mostly
    repeat their words.
    """
    texts = _filled(texts)
    try:
        counter = _counter(min_df=min(2, len(texts)), max_features=MOST_TERMS)
        counts = counter.fit_transform(texts)
    except ValueError:  # no term occurs twice
        return [""], np.ones(1, dtype=np.float32), sparse.csr_matrix((len(texts), 1), dtype=np.float32)
    vocabulary = counter.get_feature_names_out().tolist()
    idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))
    weights = (idf * [0.5 if " " in term else 1 for term in vocabulary]).astype(np.float32)
    return vocabulary, weights, _weighted(counts, weights)


def weigh_terms(texts: Iterable[object], vocabulary: list[str], weights: np.ndarray) -> sparse.csr_matrix:
    counter = _counter(vocabulary=vocabulary)
    return _weighted(counter.transform(_filled(texts)), weights)


def _counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to load, and reading a table needs none

    return CountVectorizer(analyzer=terms, dtype=np.float32, **options)


def _filled(texts: Iterable[object]) -> list[object]:
    """scikit-learn refuses NaN before ``terms`` sees it."""
    return ["" if pd.isna(text) else text for text in texts]


def _weighted(counts: sparse.csr_matrix, weights: np.ndarray) -> sparse.csr_matrix:
    """Rows of unit length, with (1 + log count) · weight for each term."""
    from sklearn.preprocessing import normalize

    counts.data = (1 + np.log(counts.data)) * weights[counts.indices]
    return normalize(counts)
