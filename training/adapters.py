"""Low-rank adaptation (Hu et al. 2021), the training loop, and export to ONNX."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from random import Random
from typing import Any

import onnx
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from inference.hub import get_model_file
from inference.local.runtime import DATA_DIRECTORY, BaseModel, batch_by_length
from training.quantization import quantize_linear_layers

CHECKPOINT_DIRECTORY = Path("build/training")
WARMUP_STEPS = 60
MASKED_SCORE = -1e9

logger = logging.getLogger(__name__)


class AdaptedLinear(torch.nn.Module):
    def __init__(self, base: torch.nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = base.weight, base.bias
        self.down = torch.nn.Parameter(torch.randn(rank, base.in_features) * base.in_features**-0.5)
        self.up = torch.nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = torch.nn.functional.linear(inputs, self.weight, self.bias)
        # For inference, the adapter is added to the weights when they are loaded.
        return outputs if torch.compiler.is_exporting() else outputs + inputs @ self.down.T @ self.up.T


def add_adapters(layers: Iterable[torch.nn.Module], rank: int) -> None:
    for layer in layers:
        for name, module in list(layer.named_modules()):
            if isinstance(module, torch.nn.Linear):
                layer.set_submodule(name, AdaptedLinear(module, rank))


def pad_sequences(sequences: Iterable[Sequence[Any]], value: int = 0) -> torch.Tensor:
    tensors = [torch.tensor(sequence) for sequence in sequences]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)


def train_model(
    name: str,
    model: torch.nn.Module,
    load_examples: Callable[[Random], list[tuple[list[int], Any]]],
    compute_loss: Callable[[torch.Tensor, list[Any]], torch.Tensor],
    *,
    epoch_count: int,
    learning_rate: float,
    batch_tokens: int,
) -> None:
    """Train on `(token_ids, target)` examples, sampled anew each epoch. Resumes from the last checkpoint."""
    parameters = {key: value for key, value in model.named_parameters() if value.requires_grad}
    optimizer = torch.optim.AdamW(parameters.values(), learning_rate, fused=True)
    path = CHECKPOINT_DIRECTORY / f"{name}.pt"
    path.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = torch.load(path) if path.exists() else {"epoch": 0, "parameters": {}}
    model.load_state_dict(checkpoint["parameters"], strict=False)
    step = 0
    for epoch in range(checkpoint["epoch"], epoch_count):
        random = Random(epoch)
        examples = load_examples(random)
        random.shuffle(examples)
        batches = list(batch_by_length([token_ids for token_ids, _ in examples], batch_tokens))
        random.shuffle(batches)
        losses = []
        for index, batch in enumerate(batches):
            step += 1
            remaining = 1 - (epoch + index / len(batches)) / epoch_count
            optimizer.param_groups[0]["lr"] = learning_rate * min(step / WARMUP_STEPS, 1, 1.5 * remaining)
            token_ids = pad_sequences(examples[row][0] for row in batch)
            loss = compute_loss(token_ids, [examples[row][1] for row in batch])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters.values(), 1)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
            if index % 50 == 0:
                mean_loss = sum(losses[-50:]) / len(losses[-50:])
                logger.info(
                    "%s: epoch %d, batch %d/%d, loss %.3f", name, epoch, index, len(batches), mean_loss
                )
        torch.save({"epoch": epoch + 1, "parameters": parameters}, path)


def export_graph(
    name: str,
    model: torch.nn.Module,
    base_model: BaseModel,
    inputs: dict[str, tuple[torch.Tensor, dict[int, str]]],
    quantize: bool = False,
) -> None:
    """Write `name`.onnx without the base model's tensors, and list those in `name`.tensors.txt.

    The adapters of those tensors go in `name`.safetensors.
    `inputs` maps each input's name to an example tensor and its dynamic axes.
    """
    exported = torch.onnx.export(
        model.eval(),
        tuple(tensor for tensor, _ in inputs.values()),
        input_names=list(inputs),
        dynamic_shapes=tuple(axes for _, axes in inputs.values()),
        dynamo=True,
        optimize=False,
    ).model_proto
    with safe_open(
        get_model_file(base_model.name, "model.safetensors", base_model.revision), "numpy"
    ) as file:
        base_names = set(file.keys())
    if quantize:
        base_names |= quantize_linear_layers(exported, base_names)
    graph = exported.graph
    used_names = {input_name for node in graph.node for input_name in node.input}
    external_names = []
    for tensor in list(graph.initializer):
        if tensor.name not in used_names:
            graph.initializer.remove(tensor)
        elif tensor.name in base_names:
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="model.safetensors")
            external_names.append(tensor.name)
    # The exporter's metadata holds stack traces with local paths.
    for part in (exported, graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    (DATA_DIRECTORY / f"{name}.onnx").write_bytes(exported.SerializeToString())
    (DATA_DIRECTORY / f"{name}.tensors.txt").write_text("\n".join(external_names) + "\n", "utf-8")
    layer_names = {tensor_name.partition(".weight")[0] for tensor_name in external_names}
    adapters = {
        key: parameter.detach().half()
        for key, parameter in model.named_parameters()
        if parameter.requires_grad and key.rpartition(".")[0] in layer_names
    }
    save_file(adapters, DATA_DIRECTORY / f"{name}.safetensors")
