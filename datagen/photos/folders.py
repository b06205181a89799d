"""A folder of class folders, with or without splits."""

from pathlib import Path

from datagen.errors import UserError, suggest
from datagen.files.digests import Photo, hash_photos
from datagen.files.names import display_name, name_key
from datagen.photos.image_files import load_image
from datagen.photos.layout import Catalogue, Pools
from datagen.photos.listing import IMAGE_SUFFIXES, images_in, images_under, printable, subfolders
from datagen.photos.wordnet import english_names
from datagen.source import Split

_SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


class ClassFolders:
    """Each class as one folder in every split. Folders are matched across splits by `name_key`."""

    def __init__(self, root: Path, splits: dict[Split, Path], classes: list[Path], memos: Path) -> None:
        self.root, self.memos = root, memos
        self.folders: list[dict[Split, Path]] = [{} for _ in classes]
        for split, parent in splits.items():
            found = _by_key(subfolders(parent))
            for folders, train in zip(self.folders, classes, strict=True):
                if _key(train) not in found:
                    raise _missing_class(train, parent)
                folders[split] = found[_key(train)]
        self.catalogue = Catalogue(english_names([display_name(printable(path.name)) for path in classes]))

    def photos(self, index: int) -> Pools:
        pools: Pools = {}
        for split, folder in self.folders[index].items():
            paths = [path.relative_to(self.root).as_posix() for path in images_under(folder)]
            if not paths:
                raise UserError(
                    f"The class {self.catalogue.classes[index]!r} has no images in {folder}. "
                    f"Add some ({', '.join(IMAGE_SUFFIXES)}), or remove the folder."
                )
            pools[split] = hash_photos(self.root, paths, self.memos, f"{split} {folder.name}")
        return pools

    def where(self, index: int) -> str:
        return str(self.folders[index]["train"])

    def load(self, photo: Photo) -> bytes:
        return load_image(self.root / photo.path)


def open_folder(path: Path, memos: Path) -> ClassFolders:
    """`CLASS/`, or `train/CLASS/` with `val/`, `test/` or both. Without `test/`, `val/` is the test split."""
    root = path
    if len(inside := subfolders(path)) == 1 and subfolders(inside[0]) and not split_folders(path):
        root = inside[0]
    splits = split_folders(root) or {"train": root}
    if "val" in splits and "test" not in splits:
        splits["test"] = splits.pop("val")
    classes = subfolders(splits["train"])
    if len(classes) < 2:
        raise UserError(
            f"{splits['train']} needs at least two class folders, and has {len(classes)}. Put each class's "
            "images in a folder of its own, as in photos/cat/1.jpg or photos/train/cat/1.jpg."
        )
    for folder in classes:
        if len(split_folders(folder)) > 1:
            raise UserError(f"{folder} is a data set with splits, not a class. Give --data that folder.")
    known = _by_key(classes)
    for parent in splits.values():
        for key, folder in _by_key(subfolders(parent)).items():
            if key not in known and any(images_under(folder)):
                raise _missing_class(folder, splits["train"])
    return ClassFolders(root, splits, classes, memos)


def split_folders(root: Path) -> dict[Split, Path]:
    """The folder of each split, or nothing where `root` has none: `train` may also be a class of vehicle."""
    inside = subfolders(root)
    splits: dict[Split, Path] = {}
    for split, names in _SPLIT_NAMES.items():
        found = [folder for folder in inside if folder.name.lower() in names]
        if len(found) > 1 and subfolders(found[0]):
            raise UserError(f"{found[0]} and {found[1]} are both the {split} split. Keep one of them.")
        if found:
            splits[split] = found[0]
    if "train" not in splits:
        return {}
    others = [folder for folder in inside if folder not in splits.values()]
    if not others:
        return splits
    has_classes = bool(subfolders(splits["train"]))
    if has_classes and (len(splits) > 1 or not any(any(images_under(folder)) for folder in others)):
        return splits
    return {}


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
