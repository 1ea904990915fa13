"""Fit the fact generator."""

from random import Random

import torch
from transformers import T5ForConditionalGeneration

from inference.local.casing import END_TOKEN, encode_text
from inference.local.generator import NO_FACTS, build_revision_prompt, tokenize_prompt
from inference.local.labels import LASTING_LABELS
from inference.local.runtime import GENERATOR
from training.adapters import MASKED_SCORE, add_adapters, export_graph, pad_sequences, train_model
from training.dataset import read_kept_spans, read_pairs

FACT_SEPARATOR = "; "  # tokenizes to the generator's SEPARATOR_TOKEN
IGNORED = -100


def split_heads(attention: torch.nn.Module, states: torch.Tensor) -> torch.Tensor:
    return states.unflatten(2, (attention.n_heads, -1)).transpose(1, 2)


def apply_attention(
    attention: torch.nn.Module,
    states: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    bias: torch.Tensor,
) -> torch.Tensor:
    weights = (split_heads(attention, attention.q(states)) @ keys.transpose(2, 3) + bias).softmax(dim=3)
    return attention.o((weights @ values).transpose(1, 2).flatten(2))


class EncoderGraph(torch.nn.Module):
    """Returns the cross-attention keys and values of every decoder layer."""

    def __init__(self, model: T5ForConditionalGeneration) -> None:
        super().__init__()
        self.encoder, self.decoder = model.encoder, model.decoder

    def forward(self, embeddings: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.encoder(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state
        attentions = [block.layer[1].EncDecAttention for block in self.decoder.block]
        return torch.stack(
            [split_heads(each, linear(states)) for each in attentions for linear in (each.k, each.v)]
        )


class DecoderGraph(torch.nn.Module):
    """One decoding step, with the key-value cache as a single tensor."""

    def __init__(self, model: T5ForConditionalGeneration) -> None:
        super().__init__()
        self.decoder, self.shared = model.decoder, model.shared
        del self.decoder.embed_tokens  # so that the exporter names the tied tensor as the checkpoint does

    def forward(
        self, embeddings: torch.Tensor, mask: torch.Tensor, source: torch.Tensor, past: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        first = self.decoder.block[0].layer[0].SelfAttention
        distances = torch.arange(-past.shape[3], 1)
        buckets = first._relative_position_bucket(distances, bidirectional=False)
        position_bias = first.relative_attention_bias(buckets).T[None, :, None]
        source_bias = (1 - mask[:, None, None]) * MASKED_SCORE
        states, cache = embeddings, []
        for index, block in enumerate(self.decoder.block):
            own, cross, feed_forward = block.layer
            attention, normalized = own.SelfAttention, own.layer_norm(states)
            for offset, linear in enumerate((attention.k, attention.v)):
                cache.append(
                    torch.cat([past[2 * index + offset], split_heads(attention, linear(normalized))], dim=2)
                )
            states = states + apply_attention(attention, normalized, *cache[-2:], position_bias)
            keys, values = source[2 * index], source[2 * index + 1]
            states = states + apply_attention(
                cross.EncDecAttention, cross.layer_norm(states), keys, values, source_bias
            )
            states = feed_forward(states)
        logits = torch.nn.functional.linear(self.decoder.final_layer_norm(states)[:, 0], self.shared.weight)
        return logits, torch.stack(cache)


def load_examples(random: Random) -> list[tuple[list[int], list[int]]]:
    examples = [
        (span.statement, FACT_SEPARATOR.join(span.facts) or NO_FACTS)
        for span in read_kept_spans()
        if span.facts or span.label not in LASTING_LABELS
    ]
    examples += [
        (build_revision_prompt(pair.existing, pair.new), pair.revision)
        for pair in read_pairs()
        if pair.revision
    ]
    return [
        (
            tokenize_prompt(prompt.lower() if random.random() < 0.1 else prompt),
            [*encode_text(target), END_TOKEN],
        )
        for prompt, target in examples
    ]


def build_model() -> T5ForConditionalGeneration:
    model = T5ForConditionalGeneration.from_pretrained(
        GENERATOR.name, revision=GENERATOR.revision, attn_implementation="eager"
    )
    model.eval().requires_grad_(False)
    add_adapters([*model.encoder.block, *model.decoder.block], rank=16)
    return model


def fit(epoch_count: int = 5) -> None:
    model = build_model()

    def compute_loss(token_ids: torch.Tensor, targets: list[list[int]]) -> torch.Tensor:
        labels = pad_sequences(targets, IGNORED)
        return model(input_ids=token_ids, attention_mask=token_ids > 0, labels=labels, use_cache=False).loss

    train_model(
        "generator",
        model,
        load_examples,
        compute_loss,
        epoch_count=epoch_count,
        learning_rate=3e-3,
        batch_tokens=256,
    )
    export_model(model)


def export_model(model: T5ForConditionalGeneration) -> None:
    """It is not quantized, because that changes the wording of one output in ten."""
    embeddings, mask = torch.zeros(3, 17, model.config.d_model), torch.ones(3, 17)
    axes = {0: "batch", 1: "tokens"}
    encoder = EncoderGraph(model)
    export_graph(
        "generator_encoder", encoder, GENERATOR, {"embeddings": (embeddings, axes), "mask": (mask, axes)}
    )
    source = encoder(embeddings, mask).detach()
    inputs = {
        "embeddings": (embeddings[:, :1].clone(), {0: "batch"}),
        "mask": (mask, axes),
        "source": (source, {1: "batch", 3: "tokens"}),
        "past": (source[:, :, :, :5].clone(), {1: "batch", 3: "steps"}),
    }
    export_graph("generator_decoder", DecoderGraph(model), GENERATOR, inputs)
