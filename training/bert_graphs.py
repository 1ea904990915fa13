"""Export transformers' BERT modules as ONNX graphs without weights: `python -m training.bert_graphs`.

Each weight is a graph input of unspecified shape, so the graphs run any BERT checkpoint.
"""

import io
from pathlib import Path

import onnx
import torch
from transformers import BertConfig, BertModel

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "inference" / "data" / "bert"


class Embeddings(torch.nn.Module):
    def __init__(self, model: BertModel) -> None:
        super().__init__()
        self.module = model.embeddings

    def forward(self, input_ids: torch.Tensor, position_ids: torch.Tensor) -> torch.Tensor:
        return self.module(input_ids, token_type_ids=torch.zeros_like(input_ids), position_ids=position_ids)


class Layer(torch.nn.Module):
    def __init__(self, model: BertModel) -> None:
        super().__init__()
        self.module = model.encoder.layer[0]

    def forward(self, hidden_states: torch.Tensor, head_size: torch.Tensor) -> torch.Tensor:
        attention = self.module.attention.self
        attention.attention_head_size, attention.scaling = head_size, head_size.float().rsqrt()
        return self.module(hidden_states)


def export_graph(module: torch.nn.Module, filename: str, **inputs: torch.Tensor) -> None:
    dynamic_axes = {name: list(range(tensor.dim())) for name, tensor in inputs.items()}
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        buffer := io.BytesIO(),
        input_names=list(inputs),
        dynamic_axes=dynamic_axes,
        export_params=False,
        do_constant_folding=False,
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(buffer.getvalue())
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        for dimension in value.type.tensor_type.shape.dim:
            dimension.Clear()
    onnx.save(model, OUTPUT_DIRECTORY / filename)


if __name__ == "__main__":
    config = BertConfig(
        hidden_size=24,
        num_attention_heads=4,
        num_hidden_layers=1,
        intermediate_size=40,
        attn_implementation="eager",
    )
    bert = BertModel(config)
    for parameter in bert.parameters():  # the exporter would merge equal parameters
        torch.nn.init.normal_(parameter)
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    positions = torch.arange(5).repeat(2, 1)
    export_graph(Embeddings(bert), "embeddings.onnx", input_ids=positions + 1, position_ids=positions)
    export_graph(Layer(bert), "layer.onnx", hidden_states=torch.randn(2, 5, 24), head_size=torch.tensor(6))
