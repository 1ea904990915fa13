"""The adapted DeBERTa encoder that the span tagger and the relation classifier both use."""

import torch
from transformers import AutoModel
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from inference.local.runtime import ENCODER
from training.adapters import MASKED_SCORE, add_adapters, export_graph

FROZEN_LAYER_COUNT = 3
HEAD_SCALE = 0.25  # lowers the output layer's effective learning rate


def apply_attention(
    attention: torch.nn.Module,
    states: torch.Tensor,
    positions: torch.Tensor,
    position_rows: torch.Tensor,
    distance_indexes: tuple[torch.Tensor, torch.Tensor],
    mask_bias: torch.Tensor,
) -> torch.Tensor:
    """DeBERTa's disentangled attention, which scores only the `position_rows` that the input can use."""

    def split_heads(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.unflatten(-1, (attention.num_attention_heads, -1)).transpose(-3, -2)

    def score_positions(vectors: torch.Tensor, projection: torch.nn.Module, index: int) -> torch.Tensor:
        projected = split_heads(projection(positions)).index_select(1, position_rows)
        return (vectors @ projected.transpose(1, 2)).gather(3, distance_indexes[index])

    queries, keys, values = (
        split_heads(projection(states))
        for projection in (attention.query_proj, attention.key_proj, attention.value_proj)
    )
    scores = (
        queries @ keys.transpose(2, 3)
        + score_positions(queries, attention.key_proj, 0)
        + score_positions(keys, attention.query_proj, 1).transpose(2, 3)
    )
    weights = (scores * (3 * attention.attention_head_size) ** -0.5 + mask_bias).softmax(dim=3)
    return (weights @ values).transpose(1, 2).flatten(2)


class AdaptedEncoder(torch.nn.Module):
    """Takes embeddings, not token ids, so that the embedding table is not part of the graph."""

    def __init__(self, output_size: int, max_tokens: int, rank: int, pooled: bool) -> None:
        super().__init__()
        self.pooled, self.max_tokens = pooled, max_tokens
        self.deberta = AutoModel.from_pretrained(ENCODER.name, revision=ENCODER.revision)
        self.deberta.eval().requires_grad_(False)
        add_adapters(self.deberta.encoder.layer[FROZEN_LAYER_COUNT:], rank)
        self.head = torch.nn.Linear(self.deberta.config.hidden_size * (1 + pooled), output_size)

    def encode(self, embeddings: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Equal to the library's forward pass, which projects every relative position for each sequence."""
        encoder, (batch_size, token_count) = self.deberta.encoder, mask.shape
        center, limit = encoder.position_buckets, self.max_tokens
        positions = encoder.get_rel_embedding()[center - limit : center + limit]
        distances = torch.arange(1 - token_count, token_count)
        buckets = make_log_bucket_position(distances, center, encoder.max_relative_positions).long()
        position_rows = (buckets + limit).clamp(0, 2 * limit - 1)
        offsets = torch.arange(token_count)
        indexes = offsets[:, None] - offsets + token_count - 1
        shape = (batch_size, self.deberta.config.num_attention_heads, token_count, token_count)
        distance_indexes = (indexes.expand(shape), indexes.T.expand(shape))
        mask_bias = (1 - mask[:, None, None]) * MASKED_SCORE
        states = self.deberta.embeddings.LayerNorm(embeddings)
        for layer in encoder.layer:
            attended = apply_attention(
                layer.attention.self, states, positions, position_rows, distance_indexes, mask_bias
            )
            states = layer.attention.output(attended, states)
            states = layer.output(layer.intermediate(states), states)
        return states

    def forward(self, embeddings: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.encode(embeddings, mask)
        if self.pooled:
            means = (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
            states = torch.cat([states[:, 0], means], dim=1)
        return self.head(states * HEAD_SCALE)

    def compute_logits(self, token_ids: torch.Tensor) -> torch.Tensor:
        return self(self.deberta.embeddings.word_embeddings(token_ids), (token_ids > 0).float())

    def export(self, name: str) -> None:
        axes = {0: "batch", 1: "tokens"}
        embeddings = torch.zeros(2, 17, self.deberta.config.hidden_size)
        inputs = {"embeddings": (embeddings, axes), "mask": (torch.ones(2, 17), axes)}
        export_graph(name, self, ENCODER, inputs, quantize=True)
