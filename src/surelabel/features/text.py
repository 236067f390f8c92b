"""Text as weighted word counts (TF-IDF), with no download."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

MOST_TERMS = 50_000
MOST_CHARACTERS = 20_000  # of one text that are read
STEM = 4

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese: a character is a word
)
_MARKS = "\u0300-\u036f\u0590-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # vowel signs, which \w leaves out
_WORD = re.compile(f"[{_UNSPACED}\U0001f300-\U0001faff\u2600-\u27bf]|(?:[^\\W_{_UNSPACED}]|[{_MARKS}])+")


def words(text: object) -> list[str]:
    return [] if pd.isna(text) else _WORD.findall(unicodedata.normalize("NFKC", str(text)[:MOST_CHARACTERS]).casefold())


def terms(text: object) -> list[str]:
    """Words, their first letters as a crude stem, and pairs of neighbours. Saved models depend on this as it is."""
    found = words(text)
    return found + [f"{word[:STEM]}*" for word in found if len(word) >= STEM] + [f"{a} {b}" for a, b in pairwise(found)]


def fit_terms(texts: Iterable[object]) -> tuple[list[str], np.ndarray, sparse.csr_matrix]:
    """The commonest terms that occur in two texts or more, and their weights: inverse document frequency, with half
    as much for pairs, which are many and mostly repeat their words. Also the weighted texts."""
    texts = _filled(texts)
    try:
        counter = CountVectorizer(analyzer=terms, min_df=min(2, len(texts)), max_features=MOST_TERMS, dtype=np.float32)
        counts = counter.fit_transform(texts)
    except ValueError:  # no term occurs twice
        return [""], np.ones(1, dtype=np.float32), sparse.csr_matrix((len(texts), 1), dtype=np.float32)
    vocabulary = counter.get_feature_names_out().tolist()
    idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))
    weights = (idf * [0.5 if " " in term else 1 for term in vocabulary]).astype(np.float32)
    return vocabulary, weights, _weighted(counts, weights)


def weigh_terms(texts: Iterable[object], vocabulary: list[str], weights: np.ndarray) -> sparse.csr_matrix:
    counter = CountVectorizer(analyzer=terms, vocabulary=vocabulary, dtype=np.float32)
    return _weighted(counter.transform(_filled(texts)), weights)


def _filled(texts: Iterable[object]) -> list[object]:
    """scikit-learn refuses NaN before ``terms`` sees it."""
    return ["" if pd.isna(text) else text for text in texts]


def _weighted(counts: sparse.csr_matrix, weights: np.ndarray) -> sparse.csr_matrix:
    """Rows of unit length, with (1 + log count) · weight for each term."""
    counts.data = (1 + np.log(counts.data)) * weights[counts.indices]
    return normalize(counts)
