"""The objects of a shard in the cache. A model's boxes are kept apart, so that other views can share them."""

import io
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.features.cache import FeatureSet, ShardArrays, shard_result, shown_images
from datagen.features.objects.extractor import Arrays, ObjectExtractor
from datagen.features.objects.reading import Reading, unused_labels
from datagen.features.objects.review import Tally, warnings_about
from datagen.protocol.found import Found
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.result import Result

_MOST_REFUSED = 0.25
"""Of a shard's images. With more, the finder does not suit the data."""


def found_folder(features: FeatureSet) -> Folder | None:
    """None for a finder without a model, which is quick."""
    spec = features.objects
    if not spec or "finder" not in spec.models:
        return None
    finder = spec.model_dump(include={"finder", "prompts", "options"}), spec.models["finder"].revision
    edition = (
        [min(spec.edition, 2)] if spec.finder == "detector" and spec.prompts else []
    )  # It changed no other's boxes.
    key = content_key(features.data.name, finder, spec.finder_code(), features.precision, *edition)
    return features.cache / "features" / f"found-{key}"


def write_object_shard(features: FeatureSet, shard: Shard, extractor: ObjectExtractor) -> None:
    """Words are scored, and labels are read, on training images alone."""
    spec, is_train = extractor.spec, shard.split == "train"
    reading = Reading(
        extractor, spec.words_sample * (is_train and not shard.part), spec.labelled if is_train else ()
    )
    copies, folder, store = Reading(extractor, 0, ()), found_folder(features), ShardArrays(features, shard)
    originals: Arrays = {}
    for variant, rows, images in shown_images(features, shard):
        kept = folder and Result(shard_result(folder, shard).folder / f"{variant}-{rows.start}")
        found = _found(images, extractor, kept) if kept else extractor.find(images)
        arrays = (copies if variant else reading).describe(images, found)
        if variant:
            arrays = _or_originals(arrays, copies.tallies[-len(images) :], originals)
        else:
            originals = arrays
        store.put(variant, rows, arrays)
        refused = [each for each in reading.tallies if each.refusal]
        if len(refused) > max(1, _MOST_REFUSED * shard.rows) or len(refused) == shard.rows:
            raise UserError(f"{refused[0].name}: {refused[0].refusal}")
    meta = {"tallies": list(map(astuple, reading.tallies)), "labels": reading.used_lines}
    store.write(meta)


def _or_originals(copies: Arrays, tallies: Sequence[Tally], originals: Arrays) -> Arrays:
    """Where the finder refuses an augmented copy, the image itself stands in for it."""
    refused = [at for at, each in enumerate(tallies) if each.refusal]
    for kind, values in copies.items():
        values[refused] = originals[kind][refused]
    return copies


def refused_ids(features: Folder, shards: Sequence[Shard]) -> list[int]:
    """The samples whose images the finder refused. Their features mean nothing, so no run may read them."""
    return [
        shard.first_id + row
        for shard in shards
        for row, stored in enumerate(shard_result(features, shard).meta().get("tallies", ()))
        if Tally(*stored).refusal
    ]


def object_warnings(features: FeatureSet, groups: Sequence[Sequence[Shard]]) -> list[str]:
    """About the shards of these tasks or classes, as far as the cache holds them."""
    if not features.objects:
        return []
    results = [[shard_result(features.folder, shard) for shard in group] for group in groups]
    metas = [
        [each.meta() for each in shard_results if each.folder.exists(each.manifest)]
        for shard_results in results
    ]
    tallies = [
        [Tally(*each) for meta in shard_metas for each in meta.get("tallies", ())] for shard_metas in metas
    ]
    used = [line for shard_metas in metas for meta in shard_metas for line in meta.get("labels", ())]
    return warnings_about(tallies) + unused_labels(features.objects.labelled, used)


def _found(images: Sequence[Image.Image], extractor: ObjectExtractor, kept: Result) -> list[Found | str]:
    if not kept.is_complete():
        found = extractor.find(images)
        files = {
            f"{at}.npz": _packed(objects) for at, objects in enumerate(found) if isinstance(objects, Found)
        }
        kept.write(files, {"refusals": [objects if isinstance(objects, str) else None for objects in found]})
    refusals = kept.meta()["refusals"]
    return [_unpacked(kept.read(f"{at}.npz")) if why is None else why for at, why in enumerate(refusals)]


def _packed(found: Found) -> bytes:
    arrays: dict[str, Any] = {
        "boxes": found.boxes,
        "is_paper": found.is_paper,
        "has_masks": found.masks is not None,
    }
    arrays |= {f"mask{at}": mask for at, mask in enumerate(found.masks or ())}
    if found.background is not None:
        arrays["background"] = found.background
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _unpacked(data: bytes) -> Found:
    arrays = np.load(io.BytesIO(data))
    masks = [arrays[f"mask{at}"] for at in range(len(arrays["boxes"]))] if arrays["has_masks"] else None
    return Found(arrays["boxes"], masks, arrays.get("background"), bool(arrays["is_paper"]))
