"""The CEM head (eq. 1 to 3; Espinosa Zarlenga et al. 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainables.method import Prediction


class ConceptEmbeddingHead(nn.Module):
    """Two embeddings a concept, one scorer for all concepts, and one linear output a task."""

    def __init__(self, width: int, concepts: int, embedding: int) -> None:
        super().__init__()
        self.concepts, self.embedding = concepts, embedding
        self.project = nn.Linear(width, concepts * 2 * embedding)
        self.score = nn.Linear(2 * embedding, 1)
        self.outputs = nn.Linear(concepts * embedding, 1)

    def set_tasks(self, tasks: int) -> None:
        if tasks != self.outputs.out_features:
            self.outputs = nn.Linear(self.concepts * self.embedding, tasks)

    def embed(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """From [n, width] to each concept's pair of embeddings [n, C, 2e] and its logit [n, C]."""
        pairs = functional.leaky_relu(self.project(features)).view(len(features), self.concepts, -1)
        return pairs, self.score(pairs).squeeze(2)

    def forward(self, features: Tensor, interventions: Tensor | None = None) -> Prediction:
        pairs, logits = self.embed(features)
        on = logits.sigmoid()
        if interventions is not None:
            on = torch.where(interventions.isnan(), on, interventions)
        active, inactive = pairs.chunk(2, dim=2)
        mixed = torch.lerp(inactive, active, on.unsqueeze(2).to(pairs.dtype)).flatten(1)
        return Prediction(self.outputs(mixed), logits, mixed)
