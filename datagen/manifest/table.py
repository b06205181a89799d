"""The manifest: one table with a row for each sample. Splitting, the card and all later stages read only that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from datagen.common.errors import UserError
from datagen.files.digests import Photo
from datagen.files.listing import natural
from datagen.manifest.class_names import ClassNames
from datagen.manifest.image_concepts import ImageConcepts
from datagen.manifest.stores import Store
from datagen.protocol.source import SPLITS, Split

Pools = dict[Split, list[Photo]]
"""One class's photographs."""
Origins = Mapping[str, tuple[tuple[str, str], ...]]
"""By file, the groups of a sample, each as a column and its value, such as `("patient_id", "P17")`."""


class Row(NamedTuple):
    file: str
    """What the store calls the sample: a relative path, or a part and a row such as `train/17`."""
    label: int
    """The position of its class."""
    split: Split
    """The data's own. Those that the data lacks are later held out of `train`."""
    domain: str = ""


@dataclass(frozen=True)
class Published:
    """The size of the data set that the paper used."""

    title: str
    classes: int
    train: int
    test: int


@dataclass(frozen=True)
class Groups:
    """Samples with the same value in one of these columns are not independent, and stay in one split."""

    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By heading and file."""
    are_recognised: bool = False
    """Whether their headings made them groups, and no setting."""

    @cached_property
    def origins(self) -> Origins:
        origins: dict[str, tuple[tuple[str, str], ...]] = {}
        for heading, values in self.columns.items():
            for file, value in values.items():
                origins[file] = (*origins.get(file, ()), (heading, value))
        return origins


@dataclass(frozen=True)
class Remarks:
    """Sentences on how the data was read. They are those fields of a `Description`."""

    notes: Sequence[str] = ()
    columns: Sequence[str] = ()
    skipped: Sequence[str] = ()


@dataclass(frozen=True)
class Cell:
    """One class, or one class in one domain. It is stored as one group of samples."""

    label: int
    name: str
    domain: str
    files: dict[Split, list[str]]
    """Under each split that the data, or this domain, has. Without a test split, the validation split is one."""

    @property
    def title(self) -> str:
        return f"{self.domain}/{self.name}" if self.domain else self.name


@dataclass(frozen=True)
class Manifest:
    store: Store
    classes: ClassNames
    rows: Sequence[Row]
    groups: Groups = Groups()
    experiences: Mapping[int, str] = field(default_factory=dict)
    """By class, where the data says in which experience each arrives."""
    concepts: ImageConcepts | None = None
    class_concepts: dict[str, list[str]] | None = None
    """Where the data lists the concepts of each class."""
    all_concepts: list[str] | None = None
    field_order: Sequence[int] = ()
    """The classes as other programs number them, where that is not their order here."""
    remarks: Remarks = Remarks()
    published: Published | None = None
    is_benchmark: bool = False
    """Whether others publish figures on its test set, which must therefore stay whole."""

    @property
    def root(self) -> Path:
        return self.store.root

    @cached_property
    def domains(self) -> list[str]:
        return sorted({row.domain for row in self.rows} - {""}, key=natural)

    @cached_property
    def cells(self) -> list[Cell]:
        """By domain, and within it by class."""
        files: dict[str, dict[int, dict[Split, list[str]]]] = {}
        for row in self.rows:
            files.setdefault(row.domain, {}).setdefault(row.label, {}).setdefault(row.split, []).append(
                row.file
            )
        if not self.domains:
            files = {"": {label: {} for label in range(len(self.classes.names))} | files.get("", {})}
        return [cell for domain in self.domains or files for cell in self._cells_of(domain, files[domain])]

    def _cells_of(self, domain: str, classes: dict[int, dict[Split, list[str]]]) -> list[Cell]:
        present = {"train"}.union(*classes.values())
        taken_from: dict[Split, Split] = {split: split for split in SPLITS if split in present}
        if "test" not in present and "val" in present:
            taken_from["test"] = taken_from.pop("val")
        return [
            Cell(
                label,
                self.classes.names[label],
                domain,
                {to: members.get(of, []) for to, of in taken_from.items()},
            )
            for label, members in sorted(classes.items())
        ]

    def classes_by_experience(self) -> list[list[int]]:
        """Empty where the data has no experiences."""
        classes: dict[str, list[int]] = {}
        for label, experience in sorted(self.experiences.items()):
            classes.setdefault(experience, []).append(label)
        return [classes[experience] for experience in sorted(classes, key=natural)]


def experiences_of(
    origin: Path, rows: Sequence[Row], classes: ClassNames, by_file: Mapping[str, str]
) -> dict[int, str]:
    """By class, from those of the training samples. Empty if `by_file` is."""
    if by_file and any(row.domain for row in rows):
        raise UserError(f"{origin} is given both domains and experiences. Keep one of them.")
    found: dict[int, str] = {}
    for row in rows:
        if (
            (other := by_file.get(row.file))
            and row.split == "train"
            and found.setdefault(row.label, other) != other
        ):
            raise UserError(
                f"{origin}: the class {classes.names[row.label]!r} is in the experiences {found[row.label]!r} and "
                f"{other!r}. A class arrives once. If each brings the same classes in a new look, "
                "call them domains."
            )
    for name in (name for label, name in enumerate(classes.names) if by_file and label not in found):
        raise UserError(f"{origin}: no training sample of the class {name!r} has an experience. Give it one.")
    return found
