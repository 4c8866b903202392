"""The two search models. Both load on first use and are thread-safe."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    @property
    def identity(self) -> str:
        """A readable name, equal only between embedders whose vectors compare. Loads nothing."""

    def load(self) -> None:
        """Does now what the first use would."""

    def embed_query(self, text: str) -> Vectors:
        """One vector of unit length."""

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length per text. Gives way to queries and reranking."""


class Reranker(Protocol):
    @property
    def identity(self) -> str:
        """A readable name, equal only between rerankers whose scores compare. Loads nothing."""

    @property
    def is_remote(self) -> bool: ...

    def load(self) -> None: ...

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """A relevance logit per text, independent of the other texts."""
