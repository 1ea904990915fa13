"""Classifying truths and messages by situation, such as dining out.

A shellfish allergy and a restaurant request have dissimilar embeddings but share a situation. Both
classifiers are regressions on the tables in data/, so recall needs no judge call.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from inference.embedder import Vectors, load_embedder
from inference.regression import (
    KernelRegression,
    fit_regression,
    load_or_fit_regression,
    orthogonalize_rows,
    read_table_lines,
)

# Special columns: relevant to every message, harmful to omit, and needing no personal context.
ALWAYS_COLUMN, CRITICAL_COLUMN, IMPERSONAL_COLUMN = 0, 1, -1
SECONDARY_WEIGHT = 0.6  # the weight of a situation listed after the slash
CONFIDENCE_THRESHOLD = 0.55
TYPICAL_SITUATION_COUNT = 5
RESPONSE_STYLE_WEIGHT = 0.3  # always relevant, but ranked below a strong match such as an allergy

# Embeddings do not distinguish the owner's name from other names, so a pattern detects it.
USER_NAME_PATTERN = re.compile(
    r"""
    (?: (?:the\s)?user['’]s\s | my\s )? (?: (?:first|full|given|preferred|real|legal)\s )?
    (?:nick)?name (?: \sis\s | ['’]s\s | : )
    |
    (?: (?:the\s)?user\s | I\s | I['’]m\s | please\s )? (?: is\s | am\s )?
    (?: called | named | known | (?:prefers?\sto\s)?go(?:es)?\sby | (?:call|address)\s(?:me|them|him|her)
      | (?: (?:prefers?|likes?|wants?)\s(?:to\sbe|being) | should\sbe ) \s (?:called|addressed) )
    \s (?:as\s)? ["'“‘]? (?-i: [^\W\da-z] )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def expand_template(example: str) -> list[str]:
    before, _, rest = example.partition("{")
    items, _, after = rest.partition("}")
    return [before + item + after for item in items.split(",")]


def load_examples(filename: str) -> tuple[list[str], Vectors]:
    """Return the texts of the table `filename`, and a matrix of their weights by situation."""
    columns = ["*", "!", *(line.partition(":")[0] for line in read_table_lines("situations.txt"))]
    groups = dict(line.split(" = ") for line in read_table_lines(filename) if ": " not in line)
    texts: list[str] = []
    weights: list[Vectors] = []
    for names, templates in (line.split(": ", 1) for line in read_table_lines(filename) if ": " in line):
        row = np.zeros(len(columns), np.float32)
        primary, _, secondary = names.partition("/")
        for part, weight in ((secondary, SECONDARY_WEIGHT), (primary, 1.0)):
            members = [column for word in part.split() for column in groups.get(word, word).split()]
            row[[columns.index(column) for column in members]] = weight
        texts += [text for template in templates.split(" | ") for text in expand_template(template)]
        weights += [row] * (len(texts) - len(weights))
    return texts, np.array(weights)


def fit_messages(model: str) -> KernelRegression:
    texts, weights = load_examples("situations.txt")
    return fit_regression(load_embedder(model)(texts), weights, rank=128)  # low, since every recall runs it


def fit_kinds(model: str) -> KernelRegression:
    texts, weights = load_examples("kinds.txt")
    vectors = load_embedder(model)(texts)
    regression = fit_regression(vectors, weights)
    centroid, scale = regression.centroid, regression.variance**0.5
    centered = (vectors - centroid) / scale
    gram_matrix = centered.T @ centered + 3 * np.eye(len(centroid), dtype=np.float32)
    target_directions = np.linalg.solve(
        gram_matrix, centered.T @ (weights / weights.sum(axis=1, keepdims=True) ** 0.5)
    ).T
    target_directions = orthogonalize_rows(target_directions, centroid)
    target_directions /= np.linalg.norm(target_directions, axis=1, keepdims=True).clip(1e-6) * scale
    return replace(regression, target_directions=target_directions)


@cache
def load_message_model(model: str) -> KernelRegression:
    return load_or_fit_regression(fit_messages, model)


@cache
def load_truth_model(model: str) -> KernelRegression:
    return load_or_fit_regression(fit_kinds, model)


def predict_truth_situations(model: str, texts: Sequence[str], vectors: Vectors) -> Vectors:
    """Return each truth's relevance to each situation, from 0 to 1."""
    weights = load_truth_model(model).predict(vectors).clip(0)
    is_response_style = weights[:, ALWAYS_COLUMN] >= CONFIDENCE_THRESHOLD
    criticality = weights[:, [CRITICAL_COLUMN]].clip(max=1)
    weights[:, CRITICAL_COLUMN] = 0
    weights /= weights.max(axis=1, keepdims=True, initial=CONFIDENCE_THRESHOLD)
    # A truth with few situations outranks one with many.
    weights /= (weights.sum(axis=1, keepdims=True) / TYPICAL_SITUATION_COUNT).clip(1) ** 0.3
    weights *= 0.8 + 0.2 * criticality
    is_name = np.array([USER_NAME_PATTERN.match(text) is not None for text in texts], bool)
    weights[:, ALWAYS_COLUMN] = np.maximum(is_name, RESPONSE_STYLE_WEIGHT * is_response_style)
    return weights


@dataclass(frozen=True)
class MessageFeatures:
    """A message's embedding and its predicted situations."""

    vector: Vectors
    message_model: KernelRegression
    situation: Vectors  # a probability per situation; the sum is at most 1
    expansion_vector: Vectors  # the direction of the truths that are relevant to those situations
    personal: float  # near 0 for trivia and small talk, which need no personal context

    def subtract_centroid(self, centroid: Vectors) -> Vectors:
        return (self.vector - centroid) / self.message_model.variance

    @property
    def centered_vector(self) -> Vectors:
        """Centered and scaled, so that with any embedder an unrelated text scores 0 and a copy 1."""
        return self.subtract_centroid(self.message_model.centroid)


def compute_message_features(model: str, message: str) -> MessageFeatures:
    [vector] = load_embedder(model)([message])
    probabilities = np.square(load_message_model(model).predict(vector).clip(0))
    probabilities /= probabilities.sum() + 0.01
    personal = 1 - float(probabilities[IMPERSONAL_COLUMN])
    probabilities *= personal
    return MessageFeatures(
        vector,
        load_message_model(model),
        probabilities,
        probabilities @ load_truth_model(model).target_directions,
        personal,
    )
