"""Each image's class and split, where tables say some of that and folders the rest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable, split_of
from datagen.files.matching import is_number, spelling
from datagen.files.names import counted
from datagen.photos.listings import Entry, Listing
from datagen.protocol.source import Split

Files = dict[str, dict[Split, list[str]]]
"""By class and split, paths relative to the data set's folder."""
_NEARLY = 0.8
"""Labels that agree with the folders on this share of the images are meant to agree on all."""


@dataclass
class Sorted:
    files: Files = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def sort_images(root: Path, images: Sequence[str], listings: Sequence[Listing], fewest: int) -> Sorted:
    places = _places(images)
    classes = {image: name for image, (_, name) in places.items() if name}
    splits = {image: split for image, (split, _) in places.items() if split}
    result, listed = Sorted(), _agreed([e for each in listings for e in each.entries if e.split], "split")
    labelled: dict[str, Entry] = {}
    for listing in listings:
        result.skipped += listing.skipped
        entries = list(
            _agreed([entry for entry in listing.entries if entry.label is not None], "label").values()
        )
        if entries and _is_needed(listing, entries, places, result):
            labelled = _agreed([*labelled.values(), *entries], "label")
    # Once a table overrules a folder, that is no class for the images that the table leaves out.
    overruled = {
        classes[image] for image, entry in labelled.items() if classes.get(image, entry.label) != entry.label
    }
    classes = {image: name for image, name in classes.items() if name not in overruled}
    spelled = {spelling(name): name for name in classes.values()} | {
        str(n): name for name, n in result.numbers.items()
    }
    for image, entry in labelled.items():
        classes[image] = (entry.label and spelled.setdefault(spelling(entry.label), entry.label)) or ""
    # A list of the training images leaves the others out. Without one, the images in no list are for training.
    lists_train = any(entry.split == "train" for entry in listed.values())
    unlabelled, unlisted = [], []
    for image in images:
        split = (
            listed[image].split if image in listed else None if lists_train else splits.get(image, "train")
        )
        split = split or (splits[image] if splits.get(image, "train") != "train" else None)
        name = classes.get(image, "")
        if not name or name == "-1":
            unlabelled.append(printable(image))
        elif not split:
            unlisted.append(printable(image))
        else:
            result.files.setdefault(name, {}).setdefault(split, []).append(image)
    if len(result.files) < fewest:
        raise UserError(
            f"{listings[0].path} lists the images of {root}, and gives them {len(result.files)} classes. "
            "Call the column of classes `class`, or name it in `data.columns.label`."
        )
    result.files = dict(sorted(result.files.items(), key=lambda item: natural(item[0])))
    result.skipped += counted("Images without a class", unlabelled) + counted("Images in no list", unlisted)
    return result


def _places(images: Sequence[str]) -> dict[str, tuple[Split | None, str | None]]:
    """The split and the class that each image's folders give it. Folders that hold all of a split give none."""
    folders = {image: image.split("/")[:-1] for image in images}
    shared = _shared_depth(list(folders.values()))
    tops = {own[shared] for own in folders.values() if own[shared:]}
    are_splits = "train" in map(split_of, tops) and (2 * sum(bool(split_of(top)) for top in tops) > len(tops))
    groups: dict[str | None, list[str]] = {}
    for image, own in folders.items():
        groups.setdefault(own[shared] if are_splits and own[shared:] else None, []).append(image)
    places = {}
    for top, members in groups.items():
        depth = _shared_depth([folders[image] for image in members])
        for image in members:
            is_placed = top is None or split_of(top)
            places[image] = (
                split_of(top or ""),
                next(iter(folders[image][depth:]), None) if is_placed else None,
            )
    return places


def _shared_depth(paths: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))


def _agreed(entries: Sequence[Entry], key: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for entry in entries:
        if getattr(first := found.setdefault(entry.image, entry), key) != getattr(entry, key):
            raise UserError(
                f"{entry.where}: {printable(entry.image)} has the {key} {getattr(entry, key)!r}, but "
                f"{getattr(first, key)!r} in {first.where}. Keep one, or name the tables to read in `data.tables`."
            )
    return found


def _is_needed(
    listing: Listing, entries: list[Entry], places: dict[str, tuple[Split | None, str | None]], result: Sorted
) -> bool:
    """Whether the listing's labels are the classes. Numbers that only repeat the folders go into `result`."""
    placed = [(entry, name) for entry in entries if (name := places[entry.image][1]) and entry.label]
    if not placed:
        return True
    pairs = Counter((entry.label or "", name) for entry, name in placed)
    label_of: dict[str, str] = {}
    for (label, name), _ in pairs.most_common():
        if name not in label_of and label not in label_of.values():
            label_of[name] = label
    odd = [(entry, name) for entry, name in placed if label_of.get(name) != entry.label]
    names = {spelling(name) for _, name in placed}
    misnamed = [(e, n) for e, n in placed if spelling(e.label or "") in names - {spelling(n)}]
    if (wrong := odd if len(odd) <= (1 - _NEARLY) * len(placed) else []) or (
        wrong := [pair for pair in misnamed if not is_number(pair[0].label or "")]
    ):
        entry, name = wrong[0]
        raise UserError(
            f"{entry.where}: {printable(entry.image)} has the label {entry.label!r}, which is not that of its "
            f"folder {printable(name)!r}. Fix the row, or move the image."
        )
    if odd and not listing.is_named:
        result.skipped.append(
            f"The labels in {listing.path.name} are not read: the folders give the classes."
        )
    elif not odd and all(map(is_number, label_of.values())):
        result.numbers.update({name: int(label) for name, label in label_of.items()})
    elif odd or any(spelling(name) != spelling(label) for name, label in label_of.items()):
        return True
    return False
