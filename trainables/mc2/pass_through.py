"""A linear path from the pooled feature past the encoder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from trainables.parts.class_gaussians import ClassGaussians, inverse_root


class PassThrough(ClassGaussians):
    """It reads whitened features, so drawn samples can train it."""

    def __init__(self, features: int, width: int, shrinkage: float) -> None:
        super().__init__(features, shrinkage)
        self.to_classes = nn.Parameter(torch.zeros(width, features))
        self.to_neurons = nn.Parameter(torch.zeros(width, features))

    def embedding(self, whitened: Tensor) -> Tensor:
        """[n, w] What is added to every multimodal concept."""
        return linear(whitened, self.to_classes)

    def neurons(self, whitened: Tensor, concepts: Tensor) -> Tensor:
        """[n, C] What is added to the neurons of `concepts` [C, w], which are known by their texts alone."""
        return linear(whitened, self.to_neurons) @ normalize(concepts, dim=1).T


def orthogonal(texts: Tensor) -> Tensor:
    """[n, d] The vectors nearest to `texts` that are as good as orthogonal, with the same mean length."""
    gram = texts.double() @ texts.double().T
    turned = inverse_root(gram, 0.01 * gram.trace() / len(gram) + 1e-12) @ texts.double()
    return (turned * texts.norm(dim=1).mean()).to(texts)
