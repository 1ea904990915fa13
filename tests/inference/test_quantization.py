import gc
import sys

import numpy as np
import pytest

from inference.quantization import multiply_quantized, quantize_rows


@pytest.mark.parametrize("row_count", [0, 1, 50])
def test_quantized_product_is_close_to_the_exact_one(row_count):
    rows = np.random.default_rng(0).normal(size=(row_count + 1, 384)).astype(np.float32) / 384**0.5
    matrix, scales = quantize_rows(rows[1:])
    assert np.allclose(multiply_quantized(matrix, rows[0]) * scales, rows[1:] @ rows[0], atol=0.003)


def test_quantized_product_releases_no_reference_to_none():
    matrix, vector = np.ones((3, 384), np.int8), np.ones(384, np.float32)
    gc.collect()
    initial_count = sys.getrefcount(None)
    for _ in range(2_000):
        multiply_quantized(matrix, vector)
    assert sys.getrefcount(None) > initial_count - 1_000
