"""Running a BERT checkpoint that has no ONNX file, on the graphs that `training.bert_graphs` exports."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from inference.hub import ModelUnavailable, create_session

GRAPH_DIRECTORY = Path(__file__).with_name("data") / "bert"


class Bert:
    def __init__(self, weights_path: Path, config_path: Path) -> None:
        config = json.loads(config_path.read_bytes())
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ModelUnavailable(
                f"The embedding model has no ONNX file, and its model_type is {config.get('model_type')!r}, "
                "not BERT with GELU. Export it to ONNX, and set IRIS_EMBEDDING_MODEL to that directory."
            )
        weights = {
            name.removeprefix("bert."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(weights_path).items()
        }
        self.embedding_session = create_session(GRAPH_DIRECTORY / "embeddings.onnx")
        self.layer_session = create_session(GRAPH_DIRECTORY / "layer.onnx")
        self.embedding_inputs = select_weights(self.embedding_session, weights, "embeddings.")
        self.layer_inputs = [
            select_weights(self.layer_session, weights, f"encoder.layer.{index}.")
            | {"head_size": np.array(config["hidden_size"] // config["num_attention_heads"], np.int64)}
            for index in range(config["num_hidden_layers"])
        ]

    def __call__(self, input_ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return one vector per token. The rows of `input_ids` must have no padding."""
        inputs = {"input_ids": input_ids, "position_ids": np.indices(input_ids.shape, np.int64)[1]}
        hidden_states: NDArray[np.float32] = self.embedding_session.run(None, self.embedding_inputs | inputs)[
            0
        ]
        for layer_inputs in self.layer_inputs:
            hidden_states = self.layer_session.run(None, layer_inputs | {"hidden_states": hidden_states})[0]
        return hidden_states


def select_weights(session: Any, weights: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Map each input of `session` that is named "module.NAME" to the weight `prefix` + NAME."""
    names = [node.name for node in session.get_inputs() if node.name.startswith("module.")]
    return {name: weights[name.replace("module.", prefix, 1)] for name in names}
