"""A final model with its backbone."""

import math
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.records import Json
from datagen.features.backbones.spec import FEATURES
from datagen.files.names import position
from datagen.storage.folder import Folder
from orchestrator.model.bundle import BackboneFiles, check_can_bundle, with_bundle, without_local_paths
from orchestrator.model.explanation import Explanation, explanation_of
from orchestrator.model.interventions import Interventions, check_had_old_images, interventions_for
from orchestrator.model.new_folder import new_model_folder
from orchestrator.model.pictures import Picture, Pictures, listed
from orchestrator.model.predicting import Answers, Predictor
from orchestrator.model.update import Update
from trainables.abilities import Analyses, Attends, SeesObjects
from trainables.explanations import SeenObject
from trainables.method import Method
from trainables.saved_model.card import Card
from trainables.saved_model.loading import SavedModel, check_teachable, read_model


class Model:
    """`outputs` names its classes or tasks, `concepts` its concepts, and `artefacts` holds its texts by name."""

    def __init__(self, saved: SavedModel) -> None:
        self.saved, self.path = saved, str(saved.folder)
        self.outputs: list[str] = [*saved.card.outputs, *saved.card.added_outputs]
        self.concepts: list[str] = list(saved.card.concept_names)
        self.artefacts: dict[str, str] = dict(saved.method.artefacts)
        self._backbone = BackboneFiles(saved)
        self.predictor = Predictor(saved, self._backbone)

    @property
    def module(self) -> Method:
        """The trained method, which takes the backbone's features."""
        return self.saved.method

    @property
    def card(self) -> Json:
        """What `model.json` holds, as plain data."""
        return self._card_now().as_json()

    def predict(
        self, images: Pictures, interventions: Interventions | Sequence[Interventions] | None = None
    ) -> np.ndarray:
        """[images, outputs] The calibrated probability of each class, or of a yes to each task.

        A folder stands for all its images, sorted by path. A tensor holds images with values from 0 to 1, or if it
        is [n, d] their features. `interventions` is one map for all, or one each.
        """
        answers = self._answers(images, interventions)
        return answers.outputs.reshape(len(answers.rows), len(self.outputs))

    def logits(self, images: Pictures) -> np.ndarray:
        """[images, outputs] As the method gives them, before any calibration."""
        answers = self._answers(images, None)
        return answers.logits.reshape(len(answers.rows), len(self.outputs))

    def refuses(self, images: Pictures, rate: float = 0.05) -> np.ndarray:
        """[images] Which are of none of its classes. Of its own classes' images, about `rate` are refused."""
        answers = self._answers(images, None, rate)
        assert answers.is_refused is not None
        return answers.is_refused

    def concept_probabilities(self, images: Pictures) -> np.ndarray:
        """[images, concepts]"""
        answers = self._answers(images, None)
        return answers.concepts if answers.rows else answers.concepts.reshape(0, len(self.concepts))

    @torch.no_grad()
    def objects(self, image: Picture) -> list[SeenObject] | None:
        """The objects that the method sees in `image`; None if it sees none in any."""
        method = self.saved.method
        seen = method.seen_objects(self.predictor.inputs(image)) if isinstance(method, SeesObjects) else None
        return None if seen is None else seen[0]

    @torch.no_grad()
    def explain(
        self,
        image: Picture,
        *,
        output: str | int | None = None,
        interventions: Mapping[str, int | str] | None = None,
    ) -> Explanation:
        """Explain `output`, by name or number; by default the best class, or the last task.

        `interventions` sets concepts, by name, to 0 or 1. `{"wing color": "blue"}` sets a whole attribute.
        """
        index = None if output is None else position(output, self.outputs, "output")
        inputs, chosen = self.predictor.inputs(image), self._interventions(interventions, 1)
        return explanation_of(self.saved, self.outputs, self.concepts, inputs, index, chosen)

    def heatmaps(self, image: Picture, concepts: Sequence[str]) -> np.ndarray | None:
        """[concepts, h, w] Where each concept looks, in what the backbone sees; None if that is unknown.

        These are the method's attention maps if it has any, and otherwise Grad-CAM.
        """
        method, card = self.saved.method, self.saved.card
        columns = [position(name, self.concepts, "concept") for name in concepts]
        if isinstance(method, Attends):
            with torch.no_grad():
                patches = method.attention_maps(self.predictor.inputs(image))[0, columns, 1:]
            side = math.isqrt(patches.shape[1])
            return patches.view(len(columns), side, side).numpy()
        if (
            set(card.shapes) - {"text", "teacher"} != {"pooled"}
            or not columns
            or card.objects
            or card.backbone.name == FEATURES
        ):
            return None

        def score(pooled: Tensor) -> Tensor:
            logits = method.predict({"pooled": pooled}).concepts
            assert logits is not None
            return logits[0, columns]

        return self.predictor.grad_cam(image, score)

    def learn(
        self,
        data: str | Path | None = None,
        concepts: str | Path | Sequence[str | Path] | None = None,
        *,
        out: str | Path | None = None,
        overrides: Mapping[str, Any] | Sequence[str] = (),
        all_images: bool = False,
        bundle: bool = False,
    ) -> "Model":
        """A new model that also knows the classes or tasks in `data`. The arguments are the flags of `teach`."""
        return self._after(Update(data, concepts, overrides, all_images), out, bundle)

    def forget(
        self,
        data: str | Path,
        *,
        out: str | Path | None = None,
        overrides: Mapping[str, Any] | Sequence[str] = (),
        bundle: bool = False,
    ) -> "Model":
        """A new model, as if it had never seen the classes whose images are in `data`."""
        return self._after(Update(data, None, overrides, forgets=True), out, bundle)

    def save(self, folder: str | Path, *, bundle: bool = False, teachable: bool = False) -> None:
        """Write what predicting needs into a new folder, which `load_model` opens.

        `bundle` copies the backbone into it. `teachable` adds what `learn` and `forget` need: the exemplars, the
        running sums and the features of the validation images.
        """
        if teachable:
            check_teachable(self.saved)
        if bundle:
            check_can_bundle(self.saved.card)
        card = without_local_paths(self._card_now()).model_copy(
            update={"parent": self.saved.key, "teachable": teachable}
        )
        with new_model_folder(Folder(folder), self.saved) as write:
            write(with_bundle(self.saved.contents(card), self.saved, bundle))

    def _answers(
        self,
        given: Pictures,
        interventions: Interventions | Sequence[Interventions] | None,
        refuse: float | None = None,
    ) -> Answers:
        images = listed(given)
        answers = self.predictor.answers(images, self._interventions(interventions, len(images)), refuse)
        if answers.problems:
            raise UserError("\n".join(answers.problems))
        return answers

    def _interventions(
        self, given: Interventions | Sequence[Interventions] | None, images: int
    ) -> Tensor | None:
        chosen = interventions_for(given, images, self.concepts)
        if chosen is not None and not chosen.isnan().all() and isinstance(self.module, Analyses):
            check_had_old_images(self.saved.card, "Interventions")
        return chosen

    def _after(self, update: Update, out: str | Path | None, bundle: bool) -> Self:
        from orchestrator.model.teaching import after_update  # It imports the data sources.

        if bundle:
            check_can_bundle(self.saved.card)
        with ExitStack() as scratch:
            folder = Folder(
                scratch.enter_context(TemporaryDirectory(prefix="model-")) if out is None else out
            )
            with (
                new_model_folder(folder, self.saved) as write,
                after_update(update, self.saved, self._card_now(), self._backbone) as contents,
            ):
                write(with_bundle(contents, self.saved, bundle))
            model = type(self)(read_model(folder))
            weakref.finalize(model, scratch.pop_all().close)
        return model

    def _card_now(self) -> Card:
        """With the names and outputs that a user has added since the model was loaded."""
        added = self.outputs[len(self.saved.card.outputs) :]
        return self.saved.card.model_copy(update={"concept_names": self.concepts, "added_outputs": added})
