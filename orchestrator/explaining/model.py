"""A final model with its backbone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from datagen.errors import UserError, suggest
from datagen.features.backbones.hub import check_revision
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import open_extractor
from datagen.features.objects.spec import Objects
from datagen.files.images import Preprocessing, decode, to_rgb
from datagen.files.names import concept_groups
from datagen.storage.folder import Folder
from trainables.jobs.export import SavedModel, read_model
from trainables.samples import Inputs
from trainables.training.scenarios import SCENARIOS

Picture = str | Path | Image.Image


@dataclass(frozen=True)
class ConceptState:
    """One concept on one image."""

    name: str
    probability: float
    """The model's own, before any intervention."""
    on: bool
    intervened: bool
    share: float | None
    """Its term of the explained logit; None for a method that cannot split its logit."""
    likeness: str = ""
    """For a discovered concept, the true one that it was most like on validation data."""
    weight: float | None = None
    """Its weight for the explained output; None for a method that has no such weights."""


@dataclass(frozen=True)
class Explanation:
    """Why a model gave one output: the best class, or the answer to one binary task."""

    output: str
    probability: float
    logit: float
    bias: float | None
    """The part of the logit that is no concept's share."""
    concepts: list[ConceptState]
    probabilities: dict[str, float]
    """Of every class, or of a yes to every task."""
    probe_probabilities: dict[str, float] | None = None
    """Of every class, by MC²'s linear layer on its concept neurons."""


class Model:
    """`outputs` names its classes or tasks, `concepts` its concepts, and `artefacts` holds its texts by name."""

    def __init__(self, folder: Folder, saved: SavedModel | None = None) -> None:
        self._saved = saved or read_model(folder)
        self.path = str(folder)
        self.card = self._saved.card
        self.outputs: list[str] = [*self.card["outputs"], *self.card.get("added_outputs", ())]
        self.concepts: list[str] = list(self.card["concept_names"])
        self.artefacts: dict[str, str] = dict(self._saved.method.artefacts)
        self._scenario = SCENARIOS[self.card["kind"]]

    def predict(self, images: Sequence[Picture]) -> np.ndarray:
        """[images, outputs] The probability of each class, or of a yes to each task."""
        images = [images] if isinstance(images, str | Path | Image.Image) else images
        size, rows = self._saved.method.chunk, [np.zeros((0, len(self.outputs)), np.float32)]
        for start in range(0, len(images), size):
            with torch.no_grad():
                logits = self._saved.method.predict(self._inputs(images[start : start + size])).logits
            rows.append(self._scenario.probabilities(logits).numpy())
        return np.concatenate(rows)

    @torch.no_grad()
    def explain(
        self,
        image: Picture,
        *,
        output: str | int | None = None,
        interventions: Mapping[str, int | str] | None = None,
    ) -> Explanation:
        """Explain `output`, by name or number; by default the best class, or the last task.

        `interventions` sets concepts, by name, to 0 or 1. `{"wing color": "blue"}` sets a whole group.
        """
        return self._explain(self._inputs([image]), output, self._interventions(interventions or {}))

    def _explain(self, inputs: Inputs, output: str | int | None, chosen: Tensor | None) -> Explanation:
        method, index = (
            self._saved.method,
            None if output is None else position(output, self.outputs, "output"),
        )
        prediction = method.predict(inputs, chosen)
        if index is None:
            index = self._scenario.explained(prediction.logits[0])
        logit, probabilities = prediction.logits[0, index].item(), self._named(prediction.logits)
        shares = method.concept_shares(inputs, index, chosen) if self.concepts else None
        weights = method.class_weights()
        likeness = self.card["concept_likeness"] or [""] * len(self.concepts)
        states, own = [], [] if prediction.concepts is None else prediction.concepts[0].sigmoid().tolist()
        for column, (name, probability) in enumerate(zip(self.concepts, own, strict=False)):
            is_set = chosen is not None and not chosen[0, column].isnan()
            on = (chosen[0, column].item() if chosen is not None and is_set else probability) >= 0.5
            share = None if shares is None else shares[0, column].item()
            weight = None if weights is None else weights[index, column].item()
            states.append(ConceptState(name, probability, on, is_set, share, likeness[column], weight))
        probe = prediction.extras.get("taught_probe")
        return Explanation(
            output=self.outputs[index],
            probability=self._scenario.probabilities(prediction.logits)[0, index].item(),
            logit=logit,
            bias=None if shares is None else logit - shares.sum().item(),
            concepts=states,
            probabilities=probabilities,
            probe_probabilities=None if probe is None else self._named(probe),
        )

    def heatmaps(self, image: Picture, concepts: Sequence[str]) -> np.ndarray | None:
        """[concepts, h, w] Where each concept looks, in what the backbone sees; None if that is unknown.

        For MC² these are attention maps, and for other concepts in text, Grad-CAM.
        """
        method = self._saved.method
        columns = [position(name, self.concepts, "concept") for name in concepts]
        if callable(attention_maps := getattr(method, "attention_maps", None)):
            with torch.no_grad():
                patches = attention_maps(self._inputs([image]))[0, columns, 1:]
            side = math.isqrt(patches.shape[1])
            return patches.view(len(columns), side, side).numpy()
        if set(self.card["shapes"]) - {"text"} != {"pooled"} or not columns or "objects" in self.card:
            return None

        def score(pooled: Tensor) -> Tensor:
            logits = method.predict({"pooled": pooled}).concepts
            assert logits is not None
            return logits[0, columns]

        return self._extractor.grad_cam(open_image(image), score)

    @cached_property
    def _extractor(self) -> Any:
        backbone, revision = Backbone.model_validate(self.card["backbone"]), self.card["revision"]
        check_revision(backbone.name, revision)
        objects = Objects(**self.card["objects"]) if "objects" in self.card else None
        extractor: Any = open_extractor([backbone], revision, objects, optimise=False)
        if objects is None:
            extractor.preprocessing = Preprocessing(**self.card["preprocessing"])
        return extractor

    def _inputs(self, images: Sequence[Picture]) -> Inputs:
        (features,) = self._extractor([open_image(image) for image in images])
        wanted = (kind for kind in features if kind in self.card["shapes"])
        return {kind: torch.from_numpy(features[kind]).float() for kind in wanted}

    def _interventions(self, values: Mapping[str, int | str]) -> Tensor | None:
        row, groups = torch.full((1, len(self.concepts)), torch.nan), concept_groups(self.concepts)
        groups = {name: members for name, members in groups.items() if name not in self.concepts}
        for name, value in values.items():
            if group := next(
                (each for each in groups if each.casefold() == str(name).strip().casefold()), None
            ):
                choices = {self.concepts[member].partition(": ")[2]: member for member in groups[group]}
                if str(value) not in choices:
                    raise UserError(
                        f"The group {group!r} has no value {value!r}. {suggest(str(value), choices)}"
                    )
                row[0, groups[group]], row[0, choices[str(value)]] = 0, 1
                continue
            if value not in (0, 1):
                raise UserError(f"The concept {name!r} cannot be set to {value!r}. Give 0 or 1.")
            row[0, position(name, self.concepts, "concept")] = value
        return row if values else None

    def _named(self, logits: Tensor) -> dict[str, float]:
        """Two tasks may have one name, so a repeat gets its number."""
        names = [
            name if name not in self.outputs[:i] else f"{name} ({i})" for i, name in enumerate(self.outputs)
        ]
        return dict(zip(names, self._scenario.probabilities(logits)[0].tolist(), strict=True))


def open_image(image: Picture) -> Image.Image:
    if isinstance(image, Image.Image):
        return to_rgb(image)
    try:
        return decode(Path(image).expanduser().read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read the image {image}: {error.strerror}. Check its path.") from None
    except UserError as error:
        raise UserError(f"{image}: {error}") from None


def position(name: str | int, names: Sequence[str], kind: str) -> int:
    """By exact name, by a name that differs only in case, or by number."""
    if name in names:
        return names.index(name)
    alike = [i for i, known in enumerate(names) if known.casefold() == str(name).strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if str(name).isdecimal() and int(name) < len(names):
        return int(name)
    raise UserError(f"The model has no {kind} {name!r}. {suggest(str(name), names)}")
