"""ONNX sessions for the local judge.

A model's graph and its low-rank adapters are shipped. The base weights come from the hub.
"""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from inference.hub import get_model_file
from inference.local.quantization import INTEGER_SUFFIX, SCALE_SUFFIX, quantize_weights

FloatArray = NDArray[np.float32]
Result = TypeVar("Result")

DATA_DIRECTORY = Path(__file__).parent / "data"
ENCODER_BATCH_TOKENS = 160  # larger batches are no faster, and need more padding
MAX_THREAD_COUNT = 4


@dataclass(frozen=True)
class BaseModel:
    name: str
    revision: str
    embedding_tensor: str

    def load_tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(get_model_file(self.name, "tokenizer.json", self.revision)))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def open_checkpoint(self) -> Any:
        """Map the file. Close it soon, because the pages that were read count as this process's memory."""
        return safe_open(get_checkpoint_path(self), "numpy")


@cache
def get_checkpoint_path(base_model: BaseModel) -> Path:
    return get_model_file(base_model.name, "model.safetensors", base_model.revision)


ENCODER = BaseModel(
    "cross-encoder/nli-deberta-v3-xsmall",
    "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "deberta.embeddings.word_embeddings.weight",
)
GENERATOR = BaseModel("google-t5/t5-small", "df1b051c49625cf57a3d0d8d3863ed4d13564fe4", "shared.weight")


def load_tensors(graph_name: str, base_model: BaseModel) -> dict[str, NDArray[Any]]:
    """Return the graph's external tensors: the base weights plus their adapters, quantized if named so."""
    adapters = load_file(DATA_DIRECTORY / f"{graph_name}.safetensors")

    def read_tensor(name: str) -> FloatArray:
        with base_model.open_checkpoint() as checkpoint:
            tensor: FloatArray = checkpoint.get_tensor(name)
        if (layer := name.removesuffix(".weight")) + ".up" in adapters:
            tensor += adapters[f"{layer}.up"].astype(np.float32) @ adapters[f"{layer}.down"].astype(
                np.float32
            )
        return tensor

    tensors: dict[str, NDArray[Any]] = {}
    for name in (DATA_DIRECTORY / f"{graph_name}.tensors.txt").read_text("utf-8").split():
        if (source := name.removesuffix(INTEGER_SUFFIX)) != name:
            tensors[name], tensors[source + SCALE_SUFFIX] = quantize_weights(read_tensor(source))
        elif not name.endswith(SCALE_SUFFIX):
            tensors[name] = read_tensor(name)
    return tensors


def create_session(graph_name: str, base_model: BaseModel) -> Any:
    import onnxruntime

    tensors = load_tensors(graph_name, base_model)
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(tensor) for tensor in tensors.values()]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches are the unit of parallelism
    options.enable_cpu_mem_arena = False  # the arena never frees memory
    options.log_severity_level = 3
    options.add_external_initializers(list(tensors), values)
    return onnxruntime.InferenceSession((DATA_DIRECTORY / f"{graph_name}.onnx").read_bytes(), options)


def release_free_memory() -> None:
    """glibc keeps freed blocks in the process. After the models have loaded, they would total 250 MB."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


class Session:
    def __init__(self, graph_name: str, base_model: BaseModel) -> None:
        self.base_model = base_model
        release_free_memory()
        self.session = create_session(graph_name, base_model)
        release_free_memory()

    def run(self, **inputs: NDArray[Any]) -> list[FloatArray]:
        outputs: list[FloatArray] = self.session.run(None, inputs)
        return outputs

    def embed_tokens(self, sequences: Sequence[Sequence[int]]) -> tuple[FloatArray, FloatArray]:
        """Return padded token embeddings and their mask."""
        shape = len(sequences), max(map(len, sequences))
        with self.base_model.open_checkpoint() as checkpoint:
            table = checkpoint.get_slice(self.base_model.embedding_tensor)
            embeddings = np.zeros((*shape, table.get_shape()[1]), np.float32)
            mask = np.zeros(shape, np.float32)
            for row, token_ids in enumerate(sequences):
                embeddings[row, : len(token_ids)] = [table[token_id] for token_id in token_ids]
                mask[row, : len(token_ids)] = 1
        return embeddings, mask

    def encode(self, sequences: Sequence[Sequence[int]]) -> list[FloatArray]:
        """Run a single-output encoder graph, and return one output per sequence."""

        def encode_batch(batch: Sequence[Sequence[int]]) -> list[FloatArray]:
            embeddings, mask = self.embed_tokens(batch)
            return list(self.run(embeddings=embeddings, mask=mask)[0])

        return map_batches(encode_batch, sequences, ENCODER_BATCH_TOKENS)


@cache
def get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(get_thread_count(), "inference")


def get_thread_count() -> int:
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(core_count or 1, MAX_THREAD_COUNT)


def map_batches(
    function: Callable[[Sequence[Sequence[int]]], list[Result]],
    sequences: Sequence[Sequence[int]],
    max_tokens: int,
) -> list[Result]:
    """Return one result per sequence. Batches run in parallel, because onnxruntime releases the GIL."""
    batches = list(batch_by_length(sequences, max_tokens))[::-1]  # the longest first, to finish together
    map_function = get_thread_pool().map if len(batches) > 1 else map
    outputs = map_function(function, [[sequences[index] for index in batch] for batch in batches])
    results = dict(zip(chain.from_iterable(batches), chain.from_iterable(outputs), strict=True))
    return [results[index] for index in range(len(sequences))]


def batch_by_length(sequences: Sequence[Sized], max_tokens: int) -> Iterator[list[int]]:
    """Yield indexes of sequences of similar length, at most `max_tokens` per batch after padding."""
    batch: list[int] = []
    for index in sorted(range(len(sequences)), key=lambda index: len(sequences[index])):
        if batch and (len(batch) + 1) * len(sequences[index]) > max_tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def compute_softmax(logits: FloatArray) -> FloatArray:
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: FloatArray = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return probabilities
