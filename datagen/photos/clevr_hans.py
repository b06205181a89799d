"""CLEVR-Hans3 and CLEVR-Hans7 (Stammer, Schramowski and Kersting 2021), as published or in class folders."""

import re
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import images_under, locate, printable, split_of, subfolders
from datagen.files.names import counted
from datagen.manifest.class_names import name_classes
from datagen.manifest.stores import Store
from datagen.manifest.table import Manifest, Published, Remarks, Row

_EXPECTED = (
    "CLEVR-Hans: train/, val/ and test/, each with files such as images/CLEVR_Hans_classid_0_000012.png, or with "
    "folders such as class0/"
)
_IN_A_NAME, _AS_A_FOLDER = re.compile(r"classid_(\d+)_"), re.compile(r"class(\d+)")
_TRAIN_AND_VAL, _TEST = 3750, 750
"""Images of each class."""


def read_clevr_hans(path: Path) -> Manifest:
    root = locate(
        path,
        lambda folder: {"train", "val", "test"} <= {split_of(inner.name) for inner in subfolders(folder)},
        _EXPECTED,
    )
    numbered, others = [], []
    for image in sorted(images_under(root)):
        relative = image.relative_to(root)
        split = split_of(relative.parts[0])
        if split and (number := _IN_A_NAME.search(image.name) or _AS_A_FOLDER.fullmatch(image.parent.name)):
            numbered.append(Row(relative.as_posix(), int(number[1]), split))
        else:
            others.append(printable(str(relative)))
    if len(numbers := sorted({row.label for row in numbered})) < 2:
        raise UserError(f"{root} does not hold {_EXPECTED}. Give --data that folder.")
    classes = 3 if len(numbers) <= 3 else 7
    return Manifest(
        Store(root),
        name_classes([f"class{number}" for number in numbers], [], {}),
        [row._replace(label=numbers.index(row.label)) for row in numbered],
        remarks=Remarks(skipped=counted("Images of no class", others)),
        published=Published(f"CLEVR-Hans{classes}", classes, classes * _TRAIN_AND_VAL, classes * _TEST),
        is_benchmark=True,
    )
