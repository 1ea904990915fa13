"""Cached sentence embeddings for the local models."""

from collections.abc import Sequence

from inference.embedder import load_embedder
from inference.local.caching import cache_for_run
from inference.local.runtime import FloatArray


@cache_for_run
def embed_texts(texts: Sequence[str]) -> list[FloatArray]:
    """Thresholds and weights are fitted to the default embedder, so `IRIS_EMBEDDING_MODEL` does not apply."""
    return list(load_embedder()(texts))
