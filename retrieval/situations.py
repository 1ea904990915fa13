"""Relevance of a lasting fact to the situation of a query, apart from similarity."""

from collections.abc import Sequence

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from inference.embedder import Vectors
from inference.links import predict_message_directions
from inference.quantization import multiply_quantized
from inference.situations import predict_truth_situations
from memories.index import Index, Scores
from memories.index_segment import IndexEntry, Segment
from retrieval.query import Query

LINK_WEIGHT = 13
LINK_QUANTIZATION_SCALE = 500  # int8 steps per unit of a direction


def compute_situation_features(entries: Sequence[IndexEntry], vectors: Vectors) -> NDArray[np.uint8]:
    """Per row: its weight in each situation, then the direction of the messages that it is relevant to."""
    model, texts = settings.IRIS_EMBEDDING_MODEL, [entry.content for entry in entries]
    weights = np.rint(255 * predict_truth_situations(model, texts, vectors)).astype(np.uint8)
    directions = np.rint(LINK_QUANTIZATION_SCALE * predict_message_directions(model, vectors))
    return np.hstack([weights, directions.clip(-127, 127).astype(np.int8).view(np.uint8)])


def score_situation(index: Index, query: Query) -> Scores:
    """Return a non-negative score for each row of an index with `compute_situation_features`."""
    features, split = query.features, len(query.features.situation)

    def score_segment(segment: Segment) -> Scores:
        weights, directions = segment.features[:, :split], segment.features[:, split:].view(np.int8)
        links = np.maximum(multiply_quantized(directions, features.centered_vector), 0)
        link_weight = LINK_WEIGHT * features.personal / LINK_QUANTIZATION_SCALE**2
        scores: Scores = multiply_quantized(weights, features.situation) / np.float32(255)
        scores += link_weight * links * links
        return scores

    return index.map_segments(score_segment)


def compute_peak_weights(index: Index, query: Query) -> Scores:
    """Return each row's highest weight in any situation, from 0 to 1."""
    split = len(query.features.situation)
    weights = index.map_segments(lambda segment: segment.features[:, :split].max(axis=1))
    return weights.astype(np.float32) / np.float32(255)
