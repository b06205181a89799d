"""A folder of class folders, with or without splits. ImageNet-100 is one."""

from pathlib import Path

from datagen.errors import UserError, suggest
from datagen.files.digests import hash_photos
from datagen.files.listing import IMAGE_SUFFIXES, images_in, images_under, locate, printable, subfolders
from datagen.files.names import display_name, name_key
from datagen.photos.layout import Layout, Pools, Published
from datagen.photos.wordnet import english_names, imagenet100_ids, is_wordnet_id
from datagen.source import Split

_SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
# A class has up to 1,300 training images. Only a clearly smaller total is called a subset.
_IMAGENET = Published("ImageNet-100", classes=100, train=125_000, test=5_000)
_EXPECTED = "ImageNet: train/ and val/, each with folders named by WordNet id, such as train/n01440764/"


class ClassFolders(Layout):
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
        self.classes = english_names([display_name(printable(path.name)) for path in classes])

    def photos(self, index: int) -> Pools:
        pools: Pools = {}
        for split, folder in self.folders[index].items():
            paths = [path.relative_to(self.root).as_posix() for path in images_under(folder)]
            if not paths:
                raise UserError(
                    f"The class {self.classes[index]!r} has no images in {folder}. "
                    f"Add some ({', '.join(IMAGE_SUFFIXES)}), or remove the folder."
                )
            pools[split] = hash_photos(self.root, paths, self.memos, f"{split} {folder.name}")
        return pools

    def where(self, index: int) -> Path:
        return self.folders[index]["train"]


def open_folder(path: Path, memos: Path) -> ClassFolders:
    """`CLASS/`, or `train/CLASS/` with `val/`, `test/` or both. Without `test/`, `val/` is the test split."""
    root = path
    if len(inside := subfolders(path)) == 1 and subfolders(inside[0]) and not _split_folders(path):
        root = inside[0]
    splits = _split_folders(root) or {"train": root}
    if "val" in splits and "test" not in splits:
        splits["test"] = splits.pop("val")
    classes = subfolders(splits["train"])
    if len(classes) < 2:
        raise UserError(
            f"{splits['train']} needs at least two class folders, and has {len(classes)}. Put each class's "
            "images in a folder of its own, as in photos/cat/1.jpg or photos/train/cat/1.jpg."
        )
    for folder in classes:
        if len(_split_folders(folder)) > 1:
            raise UserError(f"{folder} is a data set with splits, not a class. Give --data that folder.")
    known = _by_key(classes)
    for parent in splits.values():
        for key, folder in _by_key(subfolders(parent)).items():
            if key not in known and any(images_under(folder)):
                raise _missing_class(folder, splits["train"])
    return ClassFolders(root, splits, classes, memos)


def _split_folders(root: Path) -> dict[Split, Path]:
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


def open_imagenet(path: Path, memos: Path) -> ClassFolders:
    """The first 100 sorted WordNet ids among the classes in `path`, with the official `val/` as the test split."""
    root = locate(path, lambda folder: bool(_wordnet_classes(folder)), _EXPECTED)
    splits, classes = _split_folders(root), _wordnet_classes(root)[: _IMAGENET.classes]
    test = splits.get("val") or splits.get("test")
    if test is None:
        raise UserError(f"{root} has no val/ folder. Add it: the layout is that of {_EXPECTED}.")
    layout = ClassFolders(root, {"train": splits["train"], "test": test}, classes, memos)
    layout.published = _IMAGENET
    if others := {folder.name for folder in classes} - set(imagenet100_ids()):
        layout.notes = [f"Classes outside the paper's ImageNet-100, the first 100 sorted ids: {len(others)}."]
    return layout


def _wordnet_classes(root: Path) -> list[Path]:
    train = _split_folders(root).get("train")
    return [folder for folder in subfolders(train) if is_wordnet_id(folder.name)] if train else []
