"""Converting a linear layer's weights to the 8-bit form that `training.quantization`'s graphs multiply."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

INTEGER_SUFFIX, SCALE_SUFFIX = ".int8", ".scale"
# Two products of a weight and an activation must fit the 16-bit sum of AVX2's multiply-add.
MAX_WEIGHT = 64
# Weights and activations are both rotated in blocks of 32 channels. That leaves their product unchanged, and
# spreads a transformer's few large channels, whose scale would leave the others with 3 or 4 bits.
ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32) * 0.5**0.5] * 5)


def quantize_weights(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return the transposed integers for `weights` (outputs by inputs), and one scale per output."""
    rotated = (weights.reshape(-1, len(ROTATION)) @ ROTATION).reshape(weights.shape)
    scales = np.maximum(rotated.max(axis=1), -rotated.min(axis=1)).clip(1e-12) / MAX_WEIGHT
    rotated /= scales[:, None]
    return np.ascontiguousarray(rotated.round(out=rotated).astype(np.int8).T), scales
