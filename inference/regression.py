"""Kernel ridge regression from embeddings to the labels in data/*.txt, and a disk cache of fitted models.

The fit is closed-form and runs in the installed package, because each embedding model needs its own.
"""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from inference.embedder import Vectors, get_model_id
from inference.quantization import multiply_quantized, quantize_rows

DATA_DIRECTORY = Path(__file__).with_name("data")
# Models for the default embedder. `python -m training.relevance` regenerates them.
FITTED_DIRECTORY = DATA_DIRECTORY / "fitted"
FIT_VERSION = 1  # increment it when the fitting or the parsing of the tables changes
KERNEL_GAMMA = 1.8
RIDGE_ALPHA = 0.25
# The key in the .safetensors files for each field of KernelRegression.
TENSOR_KEYS = {
    "centroid": "centre",
    "components": "axes",
    "projected_examples": "anchors",
    "dual_coefficients": "pulls",
    "target_directions": "leanings",
}


def read_table_lines(filename: str) -> list[str]:
    lines = (DATA_DIRECTORY / filename).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@cache
def get_tables_version() -> str:
    """Return a hash of FIT_VERSION and the tables."""
    tables = "".join(path.read_text("utf-8") for path in sorted(DATA_DIRECTORY.glob("*.txt")))
    return hashlib.sha256(f"{FIT_VERSION} {tables}".encode()).hexdigest()[:12]


@dataclass(frozen=True)
class KernelRegression:
    centroid: Vectors  # the mean of the example vectors
    components: Vectors  # their leading singular vectors, as columns
    projected_examples: Vectors  # each example in that basis, as columns
    dual_coefficients: Vectors
    # Optional: for each target, the direction of its examples in embedding space.
    target_directions: Vectors = field(default_factory=lambda: np.zeros(0, np.float32))

    @cached_property
    def variance(self) -> float:
        """The mean cosine distance between examples: about 0.9 for some embedders, and 0.2 for others."""
        return 1 - float(self.centroid @ self.centroid)

    @cached_property
    def quantized_examples(self) -> tuple[NDArray[np.int8], Vectors]:
        return quantize_rows(self.projected_examples.T)

    def compute_kernel(self, vectors: Vectors) -> Vectors:
        projected = vectors @ self.components
        if vectors.ndim == 1:  # a query, whose cost is that of reading the examples from memory
            examples, scales = self.quantized_examples
            similarities = multiply_quantized(examples, projected) * scales
        else:
            similarities = projected @ self.projected_examples
        kernel: Vectors = np.exp((similarities - 1) * (KERNEL_GAMMA / self.variance))
        return kernel

    def predict(self, vectors: Vectors) -> Vectors:
        return self.compute_kernel(vectors) @ self.dual_coefficients


FitFunction = Callable[[str], KernelRegression]


def fit_regression(vectors: Vectors, targets: Vectors, rank: int = 384) -> KernelRegression:
    components = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -rank:]
    unfitted = KernelRegression(vectors.mean(axis=0), components, components.T @ vectors.T, targets)
    kernel = unfitted.compute_kernel(vectors)
    kernel[np.diag_indices_from(kernel)] += RIDGE_ALPHA
    return replace(unfitted, dual_coefficients=np.linalg.solve(kernel, targets))


def orthogonalize_rows(rows: Vectors, direction: Vectors) -> Vectors:
    """Subtract from each row its projection onto `direction`."""
    residuals: Vectors = rows - np.outer(rows @ direction, direction) / (direction @ direction)
    return residuals


def get_regression_filename(fit_function: FitFunction, model: str) -> str:
    key = hashlib.sha256(f"{get_model_id(model)} {get_tables_version()}".encode()).hexdigest()[:12]
    return f"{fit_function.__name__.removeprefix('fit_')}-{key}.safetensors"


def serialize_regression(regression: KernelRegression) -> bytes:
    return save(
        {
            key: np.ascontiguousarray(getattr(regression, name), np.float16)
            for name, key in TENSOR_KEYS.items()
        }
    )


def deserialize_regression(data: bytes) -> KernelRegression:
    tensors = load(data)
    return KernelRegression(**{name: tensors[key].astype(np.float32) for name, key in TENSOR_KEYS.items()})


def load_or_fit_regression(fit_function: FitFunction, model: str) -> KernelRegression:
    """Fitting takes seconds, so the result is cached on disk if the cache directory is writable."""
    filename, cache_directory = get_regression_filename(fit_function, model), user_cache_path("iris-truths")
    for directory in (FITTED_DIRECTORY, cache_directory):
        with suppress(OSError, SafetensorError):
            return deserialize_regression((directory / filename).read_bytes())
    data = serialize_regression(fit_function(model))
    with suppress(OSError):
        cache_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cache_directory, delete=False) as temporary_file:
            temporary_file.write(data)
        Path(temporary_file.name).replace(cache_directory / filename)
    return deserialize_regression(data)
