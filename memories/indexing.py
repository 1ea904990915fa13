"""Computes the digest and embedding of a text, and recomputes embeddings after a model change."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from django.conf import settings

from inference.embedder import Vectors, get_model_id, load_embedder
from memories.base_models import StatedQuerySet
from memories.text import compute_digest
from owners.changes import lock_owner
from owners.errors import InvalidRequestError, NotFoundError

BATCH_SIZE = 250
VECTOR_HEADER_BYTES = 4


class EmbedderChangedError(InvalidRequestError):
    """Vectors of two models cannot be compared, even when their size is the same."""

    def __init__(self) -> None:
        super().__init__(
            "The embedding model has changed since these memories were stored. Nothing is lost: "
            "run `manage.py reembed`, or set IRIS_EMBEDDING_MODEL back."
        )


def get_embedder_id() -> str:
    return get_model_id(settings.IRIS_EMBEDDING_MODEL)


def build_index_fields(texts: Sequence[str]) -> list[dict[str, Any]]:
    """Return, for each text, `content` and the fields derived from it."""
    if not texts:
        return []
    vectors, model = load_embedder(settings.IRIS_EMBEDDING_MODEL)(texts), get_embedder_id()
    return [
        {
            "content": text,
            "digest": compute_digest(text),
            "embedding": vector,
            "embedded_with": model,
            "topics": None,
        }
        for text, vector in zip(texts, vectors, strict=True)
    ]


def decode_vectors(packed_vectors: Sequence[bytes | None]) -> Vectors:
    """Decode the output of `halfvec_send`. A row that is not embedded yet gets a zero vector."""
    width = load_embedder(settings.IRIS_EMBEDDING_MODEL).size
    data = b"".join(packed[VECTOR_HEADER_BYTES:] if packed else bytes(2 * width) for packed in packed_vectors)
    return np.frombuffer(data, ">f2").astype(np.float32).reshape(len(packed_vectors), width)


def filter_outdated(rows: StatedQuerySet[Any]) -> StatedQuerySet[Any]:
    return rows.exclude(embedded_with=get_embedder_id())


def check_embedder(rows: StatedQuerySet[Any]) -> None:
    if filter_outdated(rows).exists():
        raise EmbedderChangedError


def reembed(rows: StatedQuerySet[Any], owner_id: uuid.UUID) -> Iterator[int]:
    """Recompute one owner's outdated embeddings, one transaction per batch. Yield each batch's size."""
    outdated = filter_outdated(rows).filter(owner=owner_id)
    ids = list(outdated.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH_SIZE):
        batch = outdated.filter(pk__in=ids[start : start + BATCH_SIZE])
        texts = dict(batch.values_list("pk", "content"))
        fields = dict(zip(texts, build_index_fields(list(texts.values())), strict=True))
        with suppress(NotFoundError), lock_owner(owner_id):
            for pk, content in batch.values_list("pk", "content"):
                if content == texts.get(pk):  # a concurrent edit has already updated the embedding
                    rows.filter(pk=pk).update(**fields[pk])
        yield len(texts)
