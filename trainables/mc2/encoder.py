"""The multimodal encoder: a transformer over an image's tokens and one token for each concept."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import gelu

from trainables.mc2.attention import Attention, FullAttention, LinearAttention
from trainables.mc2.config import MC2Config


class Layer(nn.Module):
    """`nn.TransformerEncoderLayer` without dropout, which computes outputs only for the parts that ask."""

    def __init__(self, config: MC2Config) -> None:
        super().__init__()
        kind = FullAttention if config.attention == "full" else LinearAttention
        self.attention: Attention = kind(config.width, config.heads)
        self.linear1 = nn.Linear(config.width, config.hidden)
        self.linear2 = nn.Linear(config.hidden, config.width)
        self.norm1, self.norm2 = nn.LayerNorm(config.width), nn.LayerNorm(config.width)

    def forward(self, asking: Sequence[Tensor], parts: Sequence[Tensor]) -> list[Tensor]:
        outputs = []
        for part, attended in zip(asking, self.attention(asking, parts), strict=True):
            tokens = self.norm1(attended + part).flatten(0, 1)  # On a matrix, the ReLU can work in place.
            fed = self.linear2(self.linear1(tokens).relu_())
            outputs.append(self.norm2(tokens + fed).view(attended.shape))
        return outputs

    def attending(self, parts: Sequence[Tensor]) -> Sequence[Tensor]:
        """The parts as the attention gets them."""
        return parts


class PreNormLayer(Layer):
    """The same with `norm_first` and GELU."""

    def forward(self, asking: Sequence[Tensor], parts: Sequence[Tensor]) -> list[Tensor]:
        attended = self.attention(self.attending(asking), self.attending(parts))
        tokens = (part + output for part, output in zip(asking, attended, strict=True))
        return [part + self.linear2(gelu(self.linear1(self.norm2(part)))) for part in tokens]

    def attending(self, parts: Sequence[Tensor]) -> Sequence[Tensor]:
        return list(map(self.norm1, parts))


class MultimodalEncoder(nn.Module):
    """M of section 3. It adds no position encoding: image tokens bring theirs, and concepts are a set."""

    def __init__(self, config: MC2Config) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            (PreNormLayer if config.pre_norm else Layer)(config) for _ in range(config.layers)
        )

    def forward(self, image: Tensor, concepts: Tensor) -> Tensor:
        """`image` [n, t, w] and `concepts` [C, w] -> the multimodal concepts c' [n, C, w]."""
        last, parts = self._before_last(image, concepts)
        return last(parts[1:], parts)[0]

    def attention_by_head(self, image: Tensor, concepts: Tensor) -> Tensor:
        """[n, heads, C, t] The share of each concept's attention on each image token, in the last layer."""
        last, parts = self._before_last(image, concepts)
        seen = last.attending(parts)
        return last.attention.weights(seen[1], seen)

    def _before_last(self, image: Tensor, concepts: Tensor) -> tuple[Layer, list[Tensor]]:
        *earlier, last = self.layers
        assert isinstance(last, Layer)
        parts = [image, concepts[None]]
        for layer in earlier:
            parts = layer(parts, parts)
        return last, parts
