"""The finder `detector`: any zero-shot object detector of transformers."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.loading import check_trained, explained, quiet_transformers
from datagen.features.objects.finders.boxes import one_box_each
from datagen.protocol.found import Found

_WHOLE_IMAGE = 0.9
"""A box with more of the image's area shows the scene, unless it alone is what was asked for by name."""

_ANY_OBJECT = ("a photo of an object",)


class Detector:
    """A box counts if its score is above `threshold`, and above `share` of the best one's in its image.

    Scores differ tenfold between prompts and between models, so `share` does most of the work. But something in
    any image scores best, so an image is empty unless that score is above `presence`. Its default is the model's
    own threshold for things that are asked for by name. The default prompt names nothing, and scores far lower.
    """

    version = 1

    def __init__(
        self,
        model: str = "google/owlvit-base-patch32",
        prompts: Sequence[str] = _ANY_OBJECT,
        threshold: float = 0.01,
        share: float = 0.2,
        device: str = "cpu",
        precision: str = "float32",
        presence: float | None = None,
    ) -> None:
        import torch
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        for key, value in {"threshold": threshold, "share": share, "presence": presence or 0}.items():
            if not (isinstance(value, int | float) and 0 <= value < 1):
                raise UserError(f"`objects.options.{key}` is {value!r}. Give a number from 0 to below 1.")
        self._threshold, self._share = threshold, share
        self._device, self._bfloat16 = torch.device(device), precision == "bfloat16"
        fix = "Give `objects.model` a zero-shot object detector, such as google/owlvit-base-patch32."
        with quiet_transformers(), explained(f"Cannot load the detector in {model}", fix):
            self._processor = AutoProcessor.from_pretrained(model, trust_remote_code=False)
            self._model, report = AutoModelForZeroShotObjectDetection.from_pretrained(
                model, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        check_trained(
            f"the detector in {model}", self._model, report["missing_keys"], self._model.parameters()
        )
        self._model.eval().to(self._device)
        self._prompts = _labels(prompts, self._model.config.model_type)
        self._presence = _usual_presence(prompts, self._processor) if presence is None else presence
        with explained("The detector does not take `objects.prompts`", "Give it fewer or shorter ones."):
            self._processor(text=[self._prompts], images=[Image.new("RGB", (64, 64))], return_tensors="pt")

    def find(self, images: Sequence[Image.Image]) -> list[Found]:
        import torch

        given = self._processor(
            text=[self._prompts] * len(images), images=list(images), truncation=True, return_tensors="pt"
        )
        with torch.inference_mode():
            with torch.autocast(self._device.type, torch.bfloat16, self._bfloat16):
                outputs = self._model(**given.to(self._device))
            answers = self._processor.post_process_grounded_object_detection(
                outputs, threshold=self._threshold, target_sizes=[image.size[::-1] for image in images]
            )
        return list(map(self._chosen, answers, images))

    def _chosen(self, answer: Mapping[str, Any], image: Image.Image) -> Found:
        boxes, scores = (answer[key].float().cpu().numpy() for key in ("boxes", "scores"))
        boxes = boxes.reshape(-1, 4).clip(0, image.size * 2)
        sides = boxes[:, 2:] - boxes[:, :2]
        scores = scores * (sides.min(1) >= 1)
        of_parts = scores * (sides.prod(1) < _WHOLE_IMAGE * image.width * image.height)
        is_close_up = self._presence > 0 and of_parts.max(initial=0) <= self._presence
        scores = scores if is_close_up else of_parts
        best = scores.max(initial=0)
        is_kept = (scores > self._share * best) & (best > self._presence)
        return Found(one_box_each(boxes[is_kept], scores[is_kept]))


def _labels(prompts: Sequence[str], model_type: str) -> list[str]:
    """OWL-ViT reads each prompt alone. Grounding DINO joins them with full stops, and refuses one that has any."""
    if model_type.startswith("owl"):
        return list(prompts)
    return [" ".join(prompt.replace(".", " ").split()) for prompt in prompts]


def _usual_presence(prompts: Sequence[str], processor: Any) -> float:
    if tuple(prompts) == _ANY_OBJECT:
        return 0.0
    return inspect.signature(processor.post_process_grounded_object_detection).parameters["threshold"].default
