"""Each image's class and split, where tables say some of that and folders the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable
from datagen.files.matching import is_number, spelling
from datagen.files.names import counted
from datagen.photos.labelling import Agreement, folders_of
from datagen.photos.listings import Listing
from datagen.photos.places import Places
from datagen.protocol.source import Split
from datagen.tables.settings import setting

Files = dict[str, dict[Split, list[str]]]
"""By class and split, paths relative to the data set's folder."""


@dataclass
class Sorted:
    files: Files = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


class _Said(NamedTuple):
    """What one row says about one image."""

    image: str
    value: Any
    listing: Listing
    row: int

    @property
    def where(self) -> str:
        return self.listing.roles.table.where(self.row)


def sort_images(
    root: Path, places: Places, listings: Sequence[Listing], fewest: int, is_chosen: bool
) -> Sorted:
    """`is_chosen` says that the user has named the column of classes, which then overrules any folder."""
    result, splits = Sorted(), _splits(places, listings)
    classes = _classes(places, [each for each in listings if each.roles.label], result.numbers, is_chosen)
    unlabelled, unlisted = [], []
    for image in sorted(places, key=Path):
        if classes.get(image, "") in ("", "-1"):
            unlabelled.append(printable(image))
        elif split := splits[image]:
            result.files.setdefault(classes[image], {}).setdefault(split, []).append(image)
        else:
            unlisted.append(printable(image))
    if len(result.files) < fewest:
        given = (
            f"{listings[0].path} lists the images of {root}, and gives them" if listings else f"{root} has"
        )
        raise UserError(
            f"{given} {len(result.files)} classes. Give each class a folder; or call a table's column of classes "
            "`class`, or name it in `data.columns.label`."
        )
    result.files = dict(sorted(result.files.items(), key=lambda item: natural(item[0])))
    result.skipped += counted("Images without a class", unlabelled) + counted("Images in no list", unlisted)
    return result


def _splits(places: Places, listings: Sequence[Listing]) -> dict[str, Split | None]:
    """A list of the training images leaves the others out. Without one, the images in no list are for training."""
    said = (entry for each in listings for entry in _entries(each, each.splits) if entry.value)
    listed = _agreed(said, "split")
    others: Split | None = None if "train" in listed.values() else "train"
    by_folder = {image: place.split for image, place in places.items() if place.split != "train"}
    return {image: listed.get(image) or by_folder.get(image) or others for image in places}


def _classes(
    places: Places, listings: Sequence[Listing], numbers: dict[str, int], is_chosen: bool
) -> dict[str, str]:
    """Labels that only number the folders go into `numbers`."""
    labels = [_labels_as_folders(each, places, numbers, is_chosen) for each in listings]
    classes = {image: place.name for image, place in places.items() if place.name}
    spelled = {spelling(name): name for name in set(classes.values())}
    spelled |= {str(number): name for name, number in numbers.items()}
    said: list[_Said] = []
    for listing, own in zip(listings, labels, strict=True):
        names = {label: spelled.setdefault(spelling(label), label) for label in dict.fromkeys(own)}
        said += _entries(listing, [names[label] for label in own])
    labelled = _agreed(said, "label")
    return _not_overruled(classes, labelled) | labelled


def _labels_as_folders(
    listing: Listing, places: Places, numbers: dict[str, int], is_chosen: bool
) -> list[str]:
    """The listing's labels, or the folders' names where the labels number or spell them."""
    agreement = Agreement(listing.labels, folders_of(listing, places))
    if not is_chosen and (slips := agreement.slips):
        raise _slip(listing, agreement, slips[0])
    folder_of = agreement.folder_of
    are_numbers = all(map(is_number, folder_of))
    if not agreement.is_exact or not (are_numbers or agreement.spells_folders):
        return listing.labels
    if are_numbers:
        numbers.update({name: int(label) for label, name in folder_of.items()})
    pairs = zip(agreement.labels, agreement.folders, strict=True)
    return [folder or folder_of.get(label, label) for label, folder in pairs]


def _slip(listing: Listing, agreement: Agreement, row: int) -> UserError:
    image, folder, columns = listing.images[row] or "", agreement.folders[row] or "", listing.roles.label
    return UserError(
        f"{listing.roles.table.where(row)}: {printable(image)} has the label {agreement.labels[row]!r}, which is "
        f"not that of its folder {printable(folder)!r}. Fix the row, or move the image. Or choose one:\n"
        f"  --set {setting('label', columns)}    (follow the table)\n"
        f"  --set {setting('unused', columns)}    (follow the folders)"
    )


def _not_overruled(classes: dict[str, str], labelled: dict[str, str]) -> dict[str, str]:
    """A folder that a table renames is no class for other images. If a table divides one, no folder is."""
    labels: dict[str, set[str]] = {}
    for image in classes.keys() & labelled.keys():
        labels.setdefault(classes[image], set()).add(labelled[image])
    if any(len(own - {"", "-1"}) > 1 and name not in own for name, own in labels.items()):
        return {}
    return {image: name for image, name in classes.items() if labels.get(name, {name}) == {name}}


def _entries(listing: Listing, values: Sequence[Any]) -> Iterator[_Said]:
    for row, (image, value) in enumerate(zip(listing.images, values, strict=True)):
        if image:
            yield _Said(image, value, listing, row)


def _agreed(entries: Iterable[_Said], what: str) -> dict[str, Any]:
    found: dict[str, _Said] = {}
    for entry in entries:
        if (first := found.setdefault(entry.image, entry)).value != entry.value:
            raise UserError(
                f"{entry.where}: {printable(entry.image)} has the {what} {entry.value!r}, but {first.value!r} in "
                f"{first.where}. Keep one, or name the tables to read, as in --set 'data.tables=[NAME, NAME]'"
            )
    return {image: entry.value for image, entry in found.items()}
