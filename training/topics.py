"""Fit the topic classifier, a logistic regression on sentence embeddings."""

import numpy as np
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from inference.local.embeddings import embed_texts
from inference.local.labels import TOPICS
from inference.topics import WEIGHTS_PATH
from training.dataset import read_kept_spans


def fit(epoch_count: int = 200) -> None:
    examples = [
        (text, span.topic) for span in read_kept_spans() for text in (span.statement, *span.facts[-1:])
    ]
    vectors = np.array(embed_texts([text for text, _ in examples]))
    model = LogisticRegression(C=10, max_iter=epoch_count).fit(
        vectors, [TOPICS.index(topic) for _, topic in examples]
    )
    weights = {"weight": model.coef_, "bias": model.intercept_}
    save_file(
        {name: np.ascontiguousarray(values, np.float32) for name, values in weights.items()}, WEIGHTS_PATH
    )
