"""Topics bring together claims that may bear on each other, however differently they are worded."""

from collections.abc import Sequence
from functools import cache

from safetensors.numpy import load_file

from inference.judge import Category
from inference.local.embeddings import embed_texts
from inference.local.labels import TOPIC_CATEGORIES, TOPICS
from inference.local.runtime import DATA_DIRECTORY, FloatArray, compute_softmax

WEIGHTS_PATH = DATA_DIRECTORY / "topics.safetensors"
MIN_TOPIC_PROBABILITY = 0.1
RESPONSE_STYLE_TOPIC = "style"


@cache
def load_weights() -> dict[str, FloatArray]:
    return load_file(WEIGHTS_PATH)


def predict_topics(texts: Sequence[str]) -> list[FloatArray]:
    """Return each text's probabilities, in the order of `TOPICS`."""
    weights = load_weights()
    return [compute_softmax(weights["weight"] @ vector + weights["bias"]) for vector in embed_texts(texts)]


def get_topics(texts: Sequence[str]) -> list[list[str]]:
    """Return each text's likely topics, such as "home" or "job", the likeliest first."""
    return [
        [TOPICS[index] for index in (-row).argsort() if row[index] >= min(MIN_TOPIC_PROBABILITY, row.max())]
        for row in predict_topics(texts)
    ]


def get_main_topic(text: str) -> str:
    return get_topics([text])[0][0]


def get_category(text: str) -> Category:
    return TOPIC_CATEGORIES[get_main_topic(text)]
