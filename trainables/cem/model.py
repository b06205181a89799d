"""The CEM head (eq. 1 to 3; Espinosa Zarlenga et al. 2022), and the small CNN with its augmentation."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.parts.concept_embeddings import mixed_embeddings
from trainables.parts.wide_linear import WideLinear
from trainables.task import Prediction, Step

_DROPOUT = 0.5
_MAX_DEGREES = 20.0
_MIN_AREA = 0.9


class ConceptEmbeddingHead(nn.Module):
    """Two embeddings a concept, one scorer for all concepts, and one linear output a task."""

    def __init__(self, width: int, concepts: int, embedding: int) -> None:
        super().__init__()
        self.concepts, self.embedding = concepts, embedding
        self.project = WideLinear(width, concepts * 2 * embedding)
        self.score = nn.Linear(2 * embedding, 1)
        self.outputs, self.tasks = nn.Linear(concepts * embedding, 1), 0

    def set_tasks(self, tasks: int, room: int = 0) -> None:
        """Outputs are drawn for at least `room` tasks. Those that were set before stay."""
        old, learned, self.tasks = self.outputs, self.tasks, tasks
        if max(tasks, room) > old.out_features:
            self.outputs = nn.Linear(self.concepts * self.embedding, max(tasks, room))
            with torch.no_grad():
                self.outputs.weight[:learned], self.outputs.bias[:learned] = (
                    old.weight[:learned],
                    old.bias[:learned],
                )

    def embed(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """From [n, width] to each concept's pair of embeddings [n, C, 2e] and its logit [n, C]."""
        pairs = functional.leaky_relu(self.project(features)).view(len(features), self.concepts, -1)
        return pairs, self.score(pairs).squeeze(2)

    def forward(self, features: Tensor, interventions: Tensor | None = None) -> Prediction:
        pairs, logits = self.embed(features)
        mixed = mixed_embeddings(pairs, logits, interventions).flatten(1)
        answers = self.outputs(mixed)
        return Prediction(
            answers[:, : self.tasks] if 0 < self.tasks < answers.shape[1] else answers, logits, mixed
        )


class SmallCNN(nn.Module):
    """64 5x5, 128 3x3 and 256 3x3 filters, pooled to 5x5, then a dense layer with dropout."""

    width = 4096

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 64, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)),
            *(nn.Conv2d(64, 128, 3, stride=2, padding=1), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)),
            *(nn.Conv2d(128, 256, 3, stride=2, padding=1), nn.ReLU(), nn.AdaptiveMaxPool2d(5)),
            *(nn.Flatten(), nn.Linear(256 * 5 * 5, self.width), nn.ReLU()),
        )

    def forward(self, pixels: Tensor, step: Step | None = None, augment: bool = False) -> Tensor:
        """From [n, 3, h, w] in 0 to 255 to [n, 4096]. A training `step` draws the noise for the whole batch."""
        images = pixels / 127.5 - 1
        if step is None:
            return self.layers(images)
        count = len(step.samples)
        if augment:
            transforms = step.local(_random_transforms(count, step.rng))
            images = rotate_and_crop(images, transforms.to(images.device))
        kept = torch.from_numpy(step.rng.random((count, self.width), np.float32) >= _DROPOUT)
        return self.layers(images) * step.local(kept).to(images.device) / (1 - _DROPOUT)


def rotate_and_crop(images: Tensor, transforms: Tensor) -> Tensor:
    """Resample [n, 3, h, w] through affine `transforms` [n, 2, 3], continuing the border."""
    with torch.autocast(images.device.type, enabled=False):  # bfloat16 cannot tell neighbouring pixels apart.
        grid = functional.affine_grid(transforms, list(images.shape), align_corners=False)
        return functional.grid_sample(images.float(), grid, padding_mode="border", align_corners=False)


def _random_transforms(count: int, rng: np.random.Generator) -> Tensor:
    angle = np.radians(rng.uniform(-_MAX_DEGREES, _MAX_DEGREES, count))
    side = np.sqrt(rng.uniform(_MIN_AREA, 1, count))
    across, down = rng.uniform(-1, 1, (2, count)) * (1 - side)
    cos, sin = side * np.cos(angle), side * np.sin(angle)
    return torch.from_numpy(np.stack([cos, -sin, across, sin, cos, down], 1).reshape(count, 2, 3)).float()
