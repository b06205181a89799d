"""The base of the baselines that score a concept by the similarity of an image to its name."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from datagen.errors import UserError
from trainables.baselines.bottleneck import Bottleneck, BottleneckConfig, grown
from trainables.method import Needs, Vocabulary
from trainables.samples import Inputs


class AlignedBottleneck(Bottleneck):
    """It learns without concept labels, so a concept counts as on when it scores above its mean."""

    concept_text: Tensor
    """[C, d] Unit vectors."""
    centre: Tensor
    """[C] Each raw score's mean on the last experience's training data, with the exemplars."""
    spread: Tensor
    """[C] Its standard deviation there."""

    def __init__(self, config: BottleneckConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        if shapes["pooled"] != shapes["text"]:
            raise UserError(
                f"{type(self).__name__} compares images with text, but their embeddings are {shapes['pooled'][0]} "
                f"and {shapes['text'][0]} wide. Take both from one aligned model, such as CLIP."
            )
        self.register_buffer("concept_text", torch.zeros(0, 0), persistent=False)
        self.register_buffer("centre", torch.zeros(0))
        self.register_buffer("spread", torch.ones(0))

    @classmethod
    def needs(cls, config: Any) -> Needs:
        return Needs(concepts=True, text=True, aligned=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        super().grow(vocabulary)
        assert vocabulary.concept_text is not None
        self.concept_text = normalize(vocabulary.concept_text.float(), dim=1)
        self.centre = grown(self.centre, torch.zeros(len(self.concept_text)))
        self.spread = grown(self.spread, torch.ones(len(self.concept_text)))

    def similarities(self, inputs: Inputs) -> Tensor:
        """[n, C] Cosines, in float32 even under autocast: they differ by less than bfloat16 resolves."""
        with torch.autocast(self.concept_text.device.type, enabled=False):
            return normalize(inputs["pooled"], dim=1) @ self.concept_text.T
