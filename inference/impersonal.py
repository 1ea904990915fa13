"""Telling small talk and trivia from messages that something about the person could bear on."""

from functools import cache
from itertools import compress

import numpy as np

from inference import links, situations
from inference.embedder import Vectors, load_embedder
from inference.regression import KernelRegression, fit_regression, load_or_fit_regression, read_table_lines


def fit_impersonal(model: str) -> KernelRegression:
    texts, weights = situations.load_examples("situations.txt")
    is_personal = weights[:, situations.IMPERSONAL_COLUMN] == 0
    labels = dict.fromkeys(compress(texts, is_personal), "personal")
    labels |= {messages[0]: "personal" for _, messages in links.load_examples()}
    for label, examples in (line.split(": ", 1) for line in read_table_lines("impersonal.txt")):
        labels |= dict.fromkeys(examples.split(" | "), label)
    targets = np.array([(label == "chat", label == "task") for label in labels.values()], np.float32)
    return fit_regression(load_embedder(model)(list(labels)), targets, rank=128)


@cache
def load_impersonal_model(model: str) -> KernelRegression:
    return load_or_fit_regression(fit_impersonal, model)


def predict_impersonal(model: str, vector: Vectors) -> tuple[float, float]:
    """Return how much a message is small talk, and how much an impersonal task, each from about 0 to 1."""
    small_talk, task = load_impersonal_model(model).predict(vector).tolist()
    return small_talk, task
