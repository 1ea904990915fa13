"""Matrices of 8-bit integers, which take a quarter of the memory and of the time to scan."""

import numpy as np
import simsimd
from numpy.typing import NDArray

from inference.embedder import Vectors


def quantize_rows(matrix: Vectors) -> tuple[NDArray[np.int8], Vectors]:
    """Return the integers, and the scale of each row."""
    scales = np.abs(matrix).max(axis=1).clip(1e-9) / 127  # a row can be zero
    return np.rint(matrix / scales[:, None]).astype(np.int8, order="C"), scales


def multiply_quantized(matrix: NDArray[np.int8] | NDArray[np.uint8], vector: Vectors) -> Vectors:
    """Return `matrix @ vector`, with `vector` rounded to the matrix's type."""
    if not len(matrix):
        return np.zeros(0, np.float32)
    scale = max(abs(vector.item(abs(vector).argmax())), 1e-9) / (127 if matrix.dtype == np.int8 else 255)
    rounded = np.rint(vector / scale).astype(matrix.dtype)
    # With `out=`, simsimd 6.5 releases a reference to None on each call, which aborts Python 3.11 in time.
    products: Vectors = (
        np.asarray(simsimd.cdist(rounded[None], matrix, "dot", out_dtype="float32"))[0] * scale
    )
    return products
