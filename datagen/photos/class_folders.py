"""Each image's class and split, where folders alone say them."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.files.listing import (
    IMAGE_SUFFIXES,
    SPLIT_NAMES,
    images_in,
    images_under,
    printable,
    split_of,
    subfolders,
)
from datagen.files.names import name_key
from datagen.photos.listed import Files, Sorted
from datagen.protocol.source import Split


def sort_folders(root: Path, top: str, fewest: int) -> tuple[Path, Sorted]:
    """`CLASS/`, `SPLIT/CLASS/` or `CLASS/SPLIT/`. Where one class will do, `root` may be its folder."""
    if fewest == 1 and images_in(root) and not subfolders(root):
        return root, Sorted({root.resolve().name: _files(root, root, {"train": root})})
    root = _below_wrappers(root)
    splits = split_folders(root) or {"train": root}
    classes = _class_folders(splits["train"], fewest)
    if within := _splits_within(classes, has_splits_above=len(splits) > 1):
        return root, Sorted({folder.name: _files(root, folder, own) for folder, own in within.items()})
    if top == "auto":
        _check_not_domains(splits["train"], classes)
    _check_all_in_train(splits, classes)
    return root, Sorted(class_files(root, splits, classes))


def _below_wrappers(root: Path) -> Path:
    """Go down through folders that hold nothing but one other folder."""
    while len(inside := subfolders(root)) == 1 and subfolders(inside[0]) and not split_folders(root):
        root = inside[0]
    return root


def _class_folders(train: Path, fewest: int) -> list[Path]:
    if len(classes := subfolders(train)) < fewest:
        least = "two class folders" if fewest > 1 else "one class folder"
        raise UserError(
            f"{train} needs at least {least}, and has {len(classes)}. Put each class's "
            "images in a folder of its own, as in photos/cat/1.jpg or photos/train/cat/1.jpg; or add a table "
            "with the columns `file` and `class`."
        )
    return classes


def _splits_within(classes: list[Path], has_splits_above: bool) -> dict[Path, dict[Split, Path]]:
    """Each class's split folders, where the layout is `CLASS/SPLIT/`. Otherwise nothing."""
    within = {folder: split_folders(folder) for folder in classes}
    if not has_splits_above and all(len(own) > 1 and images_in(own["train"]) for own in within.values()):
        _by_key(classes)  # It refuses two folders for one class.
        return within
    for folder, own in within.items():
        if len(own) > 1:
            raise UserError(f"{folder} is a data set with splits, not a class. Give --data that folder.")
    return {}


def _check_not_domains(train: Path, classes: list[Path]) -> None:
    """Refuse folders that all hold the same subfolders and no images: either level might be the classes."""
    inner = {frozenset(map(_key, subfolders(folder))) for folder in classes}
    are_alike = len(classes) > 1 and len(inner) == 1 and len(inner.pop()) > 1
    if are_alike and not any(map(images_in, classes)):
        first, second = (folder.name for folder in subfolders(classes[0])[:2])
        raise UserError(
            f"Every folder in {train} holds the same subfolders ({first}, {second}), so those may be the "
            f"classes. If {classes[0].name} and {classes[1].name} are splits, call them train and test. If they "
            "are the classes, set `data.top: classes`; if they are domains, `data.top: domains`."
        )


def _check_all_in_train(splits: dict[Split, Path], classes: list[Path]) -> None:
    known = _by_key(classes)
    for parent in splits.values():
        for key, folder in _by_key(subfolders(parent)).items():
            if key not in known and any(images_under(folder)):
                raise _missing_class(folder, splits["train"])


def class_files(root: Path, splits: dict[Split, Path], classes: Sequence[Path]) -> Files:
    """Folders are matched across splits by `name_key`."""
    found = {split: _by_key(subfolders(parent)) for split, parent in splits.items()}
    for folder, split in product(classes, splits):
        if _key(folder) not in found[split]:
            raise _missing_class(folder, splits[split])
    return {f.name: _files(root, f, {split: own[_key(f)] for split, own in found.items()}) for f in classes}


def _files(root: Path, named: Path, folders: dict[Split, Path]) -> dict[Split, list[str]]:
    files = {
        split: [p.relative_to(root).as_posix() for p in images_under(own)] for split, own in folders.items()
    }
    if empty := [split for split, paths in files.items() if not paths]:
        raise UserError(
            f"The class {printable(named.name)!r} has no images in {folders[empty[0]]}. "
            f"Add some ({', '.join(IMAGE_SUFFIXES)}), or remove the folder."
        )
    return files


def split_folders(root: Path) -> dict[Split, Path]:
    """The folder of each split, or nothing where `root` has none: `train` may also be a class of vehicle."""
    inside = subfolders(root)
    splits = {split: folder for split in SPLIT_NAMES if (folder := _folder_of(split, inside))}
    if "train" not in splits:
        return {}
    if others := [folder for folder in inside if folder not in splits.values()]:
        others_may_be_classes = len(splits) == 1 and any(any(images_under(folder)) for folder in others)
        if others_may_be_classes or not subfolders(splits["train"]):
            return {}
    return {split: _unwrapped(folder) for split, folder in splits.items()}


def _folder_of(split: Split, folders: list[Path]) -> Path | None:
    """One with a usual name for the split, or else one like `seg_train` that holds classes."""
    found = [folder for folder in folders if folder.name.lower() in SPLIT_NAMES[split]]
    found = found or [each for each in folders if split_of(each.name) == split and _holds_classes(each)]
    if len(found) > 1 and subfolders(found[0]):
        raise UserError(f"{found[0]} and {found[1]} are both the {split} split. Keep one of them.")
    return found[0] if found else None


def _unwrapped(folder: Path) -> Path:
    """An archive often repeats a folder, as in `seg_train/seg_train/`."""
    inside = subfolders(folder)
    return (
        inside[0]
        if len(inside) == 1 and len(subfolders(inside[0])) > 1 and not images_in(inside[0])
        else folder
    )


def _holds_classes(folder: Path) -> bool:
    return len(subfolders(_unwrapped(folder))) > 1


def _key(folder: Path) -> str:
    return name_key(printable(folder.name))


def _by_key(folders: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in folders:
        if (first := found.setdefault(_key(folder), folder)) != folder:
            raise UserError(f"{first} and {folder} name the same class. Merge them, or rename one.")
    return found


def _missing_class(folder: Path, parent: Path) -> UserError:
    names = [child.name for child in subfolders(parent)]
    if not names and images_in(parent):
        return UserError(
            f"{parent} holds images but no class folders. "
            f"Move each image into its class's folder, such as {parent / folder.name}."
        )
    return UserError(
        f"{parent} has no folder for the class {folder.name!r} of {folder.parent}. "
        f"Every split needs every class: add or rename a folder. {suggest(folder.name, names)}"
    )
