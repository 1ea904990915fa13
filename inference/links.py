"""Predicting, from a truth's embedding, the direction of the messages to which it is relevant.

Situations are too coarse to link keeping a parrot with choosing a pan. data/links.txt pairs facts with such
messages, and the regression interpolates between those pairs.
"""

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


def load_examples() -> list[tuple[str, list[str]]]:
    return [
        (fact, messages.split(" | "))
        for fact, messages in (line.split(": ") for line in read_table_lines("links.txt"))
    ]


def fit_links(model: str) -> KernelRegression:
    embed = load_embedder(model)
    facts, groups = zip(*load_examples(), strict=True)
    messages = embed([message for group in groups for message in group])
    centroid = messages.mean(axis=0)
    # Whitening stops the high-variance directions, which all messages share, from dominating the targets.
    eigenvalues, eigenvectors = np.linalg.eigh(np.cov(messages.T, dtype=np.float32))
    whitened = (
        (messages - centroid)
        @ (eigenvectors / np.sqrt(eigenvalues + 0.1 * eigenvalues.mean()))
        @ eigenvectors.T
    )
    offsets = np.cumsum([0, *map(len, groups[:-1])])
    targets = orthogonalize_rows(np.add.reduceat(whitened, offsets), centroid)
    return fit_regression(embed(facts), targets / np.linalg.norm(targets, axis=1, keepdims=True))


@cache
def load_link_model(model: str) -> KernelRegression:
    return load_or_fit_regression(fit_links, model)


def predict_message_directions(model: str, truths: Vectors) -> Vectors:
    """Return one vector per row of `truths`. Its norm is small for a truth that resembles no example."""
    directions = load_link_model(model).predict(truths)
    norms = np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-6)
    scaled: Vectors = directions * np.sqrt(load_link_model(model).variance / norms)
    return scaled
