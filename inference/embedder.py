"""Embedding texts as unit vectors, with a sentence model on ONNX Runtime."""

import json
import threading
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inference.hub import (
    ModelUnavailable,
    create_session,
    download_file,
    find_local_file,
    get_first_model_file,
    get_model_file,
    is_directory,
)

Vectors = NDArray[np.float32]
Network = Callable[[NDArray[np.int64]], Vectors]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
WEIGHT_FILES = [
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
]
POOLING_CONFIG_FILE = "1_Pooling/config.json"
MAX_TOKENS = 256
BATCH_TOKENS = 512  # larger batches are no faster

load_lock = threading.Lock()


class Embedder:
    def __init__(self, model: str) -> None:
        from tokenizers import Tokenizer

        revision = REVISIONS.get(model)
        if not (revision or is_directory(model) or find_local_file(model, "tokenizer.json")):
            download_file(model, POOLING_CONFIG_FILE)  # optional, so requested only on first download
        tokenizer_path, weights = get_model_file(model, "tokenizer.json", revision), get_weights_path(model)
        pooling = find_local_file(model, POOLING_CONFIG_FILE, revision)
        try:
            self.uses_cls_pooling = bool(
                pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
            )
            self.tokenizer = Tokenizer.from_file(str(tokenizer_path))
            self.tokenizer.no_padding()
            self.tokenizer.no_truncation()
            self.run = (
                load_onnx_network(weights) if weights.suffix == ".onnx" else load_bert_network(weights, model)
            )
            _, _, self.size = self.run(np.array([self.tokenize("a")])).shape
        except ModelUnavailable:
            raise
        except Exception as error:  # tokenizers and onnxruntime raise plain Exceptions
            raise ModelUnavailable(f"{model} could not be loaded as an embedding model: {error}") from error

    def __call__(self, texts: Sequence[str]) -> Vectors:
        tokens = [self.tokenize(text) for text in texts]
        indexes_by_length: dict[int, list[int]] = {}
        for index, ids in enumerate(tokens):
            indexes_by_length.setdefault(len(ids), []).append(index)
        vectors = np.empty((len(texts), self.size), np.float32)
        for length, indexes in indexes_by_length.items():  # texts of one length need no padding
            batch_size = BATCH_TOKENS // length
            for start in range(0, len(indexes), batch_size):
                batch = indexes[start : start + batch_size]
                states = self.run(np.array([tokens[i] for i in batch], np.int64))
                vectors[batch] = states[:, 0] if self.uses_cls_pooling else states.sum(axis=1)
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
        return vectors

    def tokenize(self, text: str) -> list[int]:
        """Truncate the middle of a long `text`, because a question usually precedes or follows a paste."""
        half, max_characters = MAX_TOKENS // 2, MAX_TOKENS * 8
        if len(text) > 2 * max_characters:
            text = f"{text[:max_characters]} {text[-max_characters:]}"
        ids: list[int] = self.tokenizer.encode(text.encode(errors="ignore").decode()).ids
        return ids if len(ids) <= MAX_TOKENS else ids[:half] + ids[-half:]


def load_onnx_network(weights: Path) -> Network:
    session = create_session(weights)
    inputs = [node.name for node in session.get_inputs()]
    output = [session.get_outputs()[0].name]

    def run(ids: NDArray[np.int64]) -> Vectors:
        zeros = np.zeros(ids.shape, np.int64)
        feed = {"input_ids": ids, "attention_mask": zeros + 1, "token_type_ids": zeros}
        states: Vectors = session.run(output, {name: feed[name] for name in inputs})[0]
        return states

    return run


def load_bert_network(weights: Path, model: str) -> Network:
    from inference.bert import Bert

    return Bert(weights, get_model_file(model, "config.json"))


def get_weights_path(model: str) -> Path:
    revision = REVISIONS.get(model)
    return get_first_model_file(model, WEIGHT_FILES[:1] if revision else WEIGHT_FILES, revision)


@cache
def get_model_id(model: str) -> str:
    """Return `model` with a checksum of its weights. Only vectors with equal ids are comparable."""
    checksum = 0
    with get_weights_path(model).open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{model}@{checksum:08x}"


get_cached_embedder = cache(Embedder)


def load_embedder(model: str = DEFAULT_MODEL) -> Embedder:
    with load_lock:  # concurrent first requests load one copy
        return get_cached_embedder(model)
