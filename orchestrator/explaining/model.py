"""A final model with its backbone."""

import math
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load
from torch import Tensor, nn

from datagen.errors import UserError, suggest
from datagen.features.backbones.hub import check_revision
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import open_extractor
from datagen.features.objects.spec import Objects
from datagen.files.images import Preprocessing, decode, to_rgb
from datagen.files.listing import IMAGE_SUFFIXES, images_under
from datagen.files.names import concept_groups
from datagen.storage.folder import Folder
from orchestrator.explaining.lesson import Lesson
from trainables.jobs.export import SavedModel, read_model
from trainables.jobs.state import TUNED
from trainables.samples import Inputs
from trainables.training.scenarios import SCENARIOS

Picture = str | Path | Image.Image
Pictures = Picture | Sequence[Picture]
Interventions = Mapping[str, int | str]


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

    @property
    def module(self) -> nn.Module:
        """The trained method, which takes the backbone's features."""
        return self._saved.method

    def predict(
        self, images: Pictures, interventions: Interventions | Sequence[Interventions] | None = None
    ) -> np.ndarray:
        """[images, outputs] The probability of each class, or of a yes to each task.

        A folder stands for all its images, sorted by path. `interventions` is one map for all, or one each.
        """
        return self._both(images, interventions)[0]

    def concept_probabilities(self, images: Pictures) -> np.ndarray:
        """[images, concepts]"""
        return self._both(images, None)[1]

    @torch.no_grad()
    def _both(
        self, given: Pictures, interventions: Interventions | Sequence[Interventions] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        images, size = listed(given), self._saved.method.chunk
        each = (
            [interventions or {}] * len(images) if not isinstance(interventions, Sequence) else interventions
        )
        if len(each) != len(images):
            raise UserError(
                f"There are {len(each)} interventions for {len(images)} images. Give one map, or one each."
            )
        outputs, concepts = (
            [np.zeros((0, len(names)), np.float32)] for names in (self.outputs, self.concepts)
        )
        unset = torch.full((1, len(self.concepts)), torch.nan)
        for start in range(0, len(images), size):
            rows = [self._interventions(values) for values in each[start : start + size]]
            chosen = torch.cat([unset if row is None else row for row in rows]) if any(each) else None
            prediction = self._saved.method.predict(self._inputs(images[start : start + size]), chosen)
            outputs.append(self._scenario.probabilities(prediction.logits).numpy())
            own = prediction.logits[:, :0] if prediction.concepts is None else prediction.concepts.sigmoid()
            concepts.append(own.numpy())
        return np.concatenate(outputs), np.concatenate(concepts[1:] or concepts)

    def learn(
        self,
        data: str | Path | None = None,
        concepts: str | Path | Sequence[str | Path] | None = None,
        *,
        out: str | Path | None = None,
        overrides: Mapping[str, Any] | Sequence[str] = (),
        all_images: bool = False,
    ) -> "Model":
        """A new model that also knows the classes or tasks in `data`. The arguments are the flags of `teach`."""
        return self._after(Lesson(data, concepts, overrides, all_images), out)

    def forget(
        self,
        data: str | Path,
        *,
        out: str | Path | None = None,
        overrides: Mapping[str, Any] | Sequence[str] = (),
    ) -> "Model":
        """A new model, as if it had never seen the classes whose images are in `data`."""
        return self._after(Lesson(data, None, overrides, forgets=True), out)

    def _after(self, lesson: Lesson, out: str | Path | None) -> "Model":
        scratch = tempfile.TemporaryDirectory(prefix="model-")
        folder = _new_folder(scratch.name if out is None else out, self.path)
        with lesson.given_to(self._saved) as files:
            for name, content in files:
                folder.write(name, content)
        model = type(self)(folder)
        weakref.finalize(model, scratch.cleanup)
        return model

    def save(self, folder: str | Path) -> None:
        """Write the model into a new folder, which `load_model` opens."""
        target = _new_folder(folder, self.path)
        for name, content in self._saved.files({**self.card, "concept_names": self.concepts}):
            target.write(name, content)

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
        if backbone.tune:
            extractor.load_tuned(load(self._saved.read(TUNED)))
        return extractor

    def _inputs(self, images: Sequence[Picture]) -> Inputs:
        parts = [
            self._extractor(list(map(open_image, images[at : at + 16])))[0]
            for at in range(0, len(images), 16)
        ]
        features = {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}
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
        return dict(
            zip(distinct(self.outputs), self._scenario.probabilities(logits)[0].tolist(), strict=True)
        )


def distinct(names: Sequence[str]) -> list[str]:
    """Two tasks may have one name, so a repeat gets its index."""
    return [name if name not in names[:at] else f"{name} ({at})" for at, name in enumerate(names)]


def _new_folder(path: str | Path, model: str) -> Folder:
    if (folder := Folder(path)).names() or f"{folder}/".startswith(f"{model}/"):
        raise UserError(f"{folder} is not empty, or lies in the old model. Give a new folder.")
    folder.check_writable("--out")
    return folder


def listed(images: Pictures) -> list[Picture]:
    """One image or several, with each folder replaced by the images under it."""
    found: list[Picture] = []
    for each in [images] if isinstance(images, str | Path | Image.Image) else images:
        if isinstance(each, Image.Image) or not (folder := Path(each).expanduser()).is_dir():
            found.append(each)
        elif inside := sorted(images_under(folder)):
            found += inside
        else:
            raise UserError(
                f"{folder} holds no image. Give a folder with some ({', '.join(IMAGE_SUFFIXES)})."
            )
    return found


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
