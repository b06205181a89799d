import json
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.functional import elu

from trainables.mc2.attention import LinearAttention
from trainables.mc2.config import MC2Config
from trainables.mc2.encoder import MultimodalEncoder

GOLDEN = Path(__file__).parents[2] / "golden" / "linear-attention.json"


class QuadraticAttention(nn.MultiheadAttention):
    """Linear attention as eq. 4 of its paper writes it, with the whole attention matrix."""

    def forward(self, tokens, *_, **__):
        projected = nn.functional.linear(tokens, self.in_proj_weight, self.in_proj_bias)
        q, k, v = (part.unflatten(2, (self.num_heads, -1)) for part in projected.chunk(3, dim=2))
        weights = torch.einsum("nihd,njhd->nhij", elu(q) + 1, elu(k) + 1)
        weights = weights / (weights.sum(3, keepdim=True) + 1e-6)
        return self.out_proj(torch.einsum("nhij,njhd->nihd", weights, v).flatten(2)), weights.mean(1)


def pair(attention, layers, pre_norm=False):
    """Our encoder with random weights and biases, and torch's with the same."""
    torch.manual_seed(0)
    ours = MultimodalEncoder(
        MC2Config(attention=attention, width=12, heads=3, layers=layers, feed_forward=20, pre_norm=pre_norm)
    )
    for parameter in ours.parameters():
        nn.init.normal_(parameter, std=0.4)
    layer = nn.TransformerEncoderLayer(
        12, 3, 20, dropout=0, batch_first=True, norm_first=pre_norm, activation="gelu" if pre_norm else "relu"
    )
    if attention == "linear":
        layer.self_attn = QuadraticAttention(12, 3, batch_first=True)
    plain = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    for source, target in zip(ours.layers, plain.layers, strict=True):
        state = source.state_dict()
        for kind in ("weight", "bias"):
            parts = [state.pop(f"attention.{name}.{kind}") for name in ("query", "key", "value")]
            state[f"self_attn.in_proj_{kind}"] = torch.cat(parts)
            state[f"self_attn.out_proj.{kind}"] = state.pop(f"attention.out.{kind}")
        target.load_state_dict(state)
    return ours.double(), plain.double()


def tokens(batch=3):
    image, concepts = (torch.randn(shape).double().requires_grad_() for shape in [(batch, 5, 12), (7, 12)])
    return image, concepts, torch.cat([image, concepts.expand(batch, -1, -1)], dim=1)


def test_linear_attention_matches_fast_transformers():
    golden = json.loads(GOLDEN.read_text())
    queries, keys, values, expected = (
        torch.tensor(golden[name]).flatten(2) for name in ("queries", "keys", "values", "output")
    )
    # A token is its query, key and value side by side, and each projection moves its own third to the front.
    attention = LinearAttention(24, heads=6).requires_grad_(False)
    for third, projection in enumerate([attention.query, attention.key, attention.value]):
        projection.weight.copy_(torch.eye(24).roll(8 * third, dims=1))
    attention.out.weight.copy_(torch.eye(24))
    parts = torch.cat([queries, keys, values], dim=2).split([2, 3], dim=1)
    assert torch.allclose(torch.cat(attention(parts, parts), dim=1)[..., :8], expected, atol=1e-6)


@pytest.mark.parametrize("attention", ["full", "linear"])
@pytest.mark.parametrize(("layers", "batch"), [(1, 3), (2, 3), (2, 1), (3, 2)])
def test_outputs_and_gradients_equal_those_of_a_plain_transformer(attention, layers, batch):
    (ours, plain), (image, concepts, sequence) = pair(attention, layers), tokens(batch)
    got, expected = ours(image, concepts), plain(sequence)[:, 5:]
    torch.testing.assert_close(got, expected)
    direction = torch.randn_like(got)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, [image, concepts], direction) for out in (got, expected))
    )


@pytest.mark.parametrize("attention", ["full", "linear"])
def test_attention_maps_are_the_last_layers_weights_from_concepts_to_the_image(attention):
    (ours, plain), (image, concepts, sequence) = pair(attention, 2), tokens()
    hidden = plain.layers[0](sequence)
    weights = plain.layers[1].self_attn(hidden, hidden, hidden)[1]
    torch.testing.assert_close(ours.attention_by_head(image, concepts).mean(1), weights[:, 5:, :5])


@pytest.mark.parametrize("attention", ["full", "linear"])
def test_pre_norm_is_torchs_with_norm_first_and_gelu(attention):
    (ours, plain), (image, concepts, joined) = pair(attention, 2, pre_norm=True), tokens()
    expected = plain(joined)[:, 5:]
    torch.testing.assert_close(ours(image, concepts), expected)
