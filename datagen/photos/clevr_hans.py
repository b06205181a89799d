"""CLEVR-Hans3 and CLEVR-Hans7 (Stammer, Schramowski and Kersting 2021), as published or in class folders."""

import re
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import images_under, locate, printable, split_of, subfolders
from datagen.files.names import counted
from datagen.photos.folders import ImageFiles
from datagen.photos.layout import Published
from datagen.photos.listed import Files, Sorted

_EXPECTED = (
    "CLEVR-Hans: train/, val/ and test/, each with files such as images/CLEVR_Hans_classid_0_000012.png, or with "
    "folders such as class0/"
)
_IN_A_NAME, _AS_A_FOLDER = re.compile(r"classid_(\d+)_"), re.compile(r"class(\d+)")
_TRAIN_AND_VAL, _TEST = 3750, 750
"""Images of each class."""


def open_clevr_hans(path: Path, memos: Path) -> ImageFiles:
    root = locate(
        path,
        lambda folder: {"train", "val", "test"} <= {split_of(own.name) for own in subfolders(folder)},
        _EXPECTED,
    )
    by_number: dict[int, dict] = {}
    others = []
    for image in sorted(images_under(root)):
        relative = image.relative_to(root)
        split = split_of(relative.parts[0])
        if split and (number := _IN_A_NAME.search(image.name) or _AS_A_FOLDER.fullmatch(image.parent.name)):
            by_number.setdefault(int(number[1]), {}).setdefault(split, []).append(relative.as_posix())
        else:
            others.append(printable(str(relative)))
    if len(by_number) < 2:
        raise UserError(f"{root} does not hold {_EXPECTED}. Give --data that folder.")
    files: Files = {f"class{number}": by_number[number] for number in sorted(by_number)}
    layout = ImageFiles(root, Sorted(files, skipped=counted("Images of no class", others)), [], memos)
    classes = 3 if len(files) <= 3 else 7
    layout.published = Published(f"CLEVR-Hans{classes}", classes, classes * _TRAIN_AND_VAL, classes * _TEST)
    return layout
