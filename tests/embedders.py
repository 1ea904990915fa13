"""Embedding models of any size that load at once."""

import json
import shutil

import numpy as np
from safetensors.numpy import save_file

from inference.embedder import DEFAULT_MODEL, REVISIONS
from inference.hub import get_model_file


def create_tiny_model(directory, size, seed=0):
    """A BERT with no layers: tensor word has a random vector, so texts are alike by the words they share."""
    shutil.copyfile(
        get_model_file(DEFAULT_MODEL, "tokenizer.json", REVISIONS[DEFAULT_MODEL]),
        directory / "tokenizer.json",
    )
    config = {"model_type": "bert", "hidden_act": "gelu", "num_hidden_layers": 0, "layer_norm_eps": 1e-12}
    (directory / "config.json").write_text(json.dumps(config))
    weights = {
        "word_embeddings.weight": np.random.default_rng(seed).normal(size=(30522, size)),
        "position_embeddings.weight": np.zeros((512, size)),
        "token_type_embeddings.weight": np.zeros((2, size)),
        "LayerNorm.weight": np.ones(size),
        "LayerNorm.bias": np.zeros(size),
    }
    tensors = {f"embeddings.{name}": tensor.astype(np.float16) for name, tensor in weights.items()}
    save_file(tensors, directory / "model.safetensors")
    return str(directory)
