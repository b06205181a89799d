"""What a data set must offer to be stored, embedded and trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from datagen.protocol.symbols import Symbols

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")

Place = tuple[int, Split, int]
"""A sample's group, its split, and its row there."""

NOT_KNOWN = -1
"""In place of a concept's 0 or 1."""

Kind = Literal["binary", "classes", "domains"]
"""`binary`: yes/no tasks, as in KANDY. `classes`: new classes in each experience. `domains`: the same, anew."""


@dataclass(frozen=True)
class Sample:
    """One image with its annotations."""

    split: Split
    image: bytes
    """An encoded image, such as PNG or JPEG."""
    label: int
    """0 or 1 in a binary task; the class's index in a data set of classes."""
    supervised: bool = True
    """An unsupervised label is never trained on."""
    scene: str = ""
    """What the image shows or where it came from: a KANDY scene as JSON, or a photograph's relative path."""
    concepts: tuple[int, ...] = ()
    """The true concepts as 0 or 1, in the order of `Description.concepts`."""


@dataclass(frozen=True)
class Group:
    """All samples of one binary task, or of one class. Order within each split is kept."""

    samples: Iterable[Sample]
    notes: list[str] = field(default_factory=list)
    """Sentences for the data set's summary, such as that scenes had to be redrawn."""
    partly_labelled: bool = False
    """For classes: whether a sample's concepts may hold -1, for a label that is not known."""


FlawKind = Literal["imbalanced", "one_label", "copies_across_splits", "copies", "identical_concepts", "other"]


@dataclass(frozen=True)
class Flaw:
    """Something about a data set that could make its accuracies mislead."""

    kind: FlawKind
    text: str


@dataclass(frozen=True)
class Census:
    """What a data set holds, and what is wrong with it."""

    counts: list[dict[Split, list[int]]]
    """For each group and split, the samples of each label. A class has one label."""
    flaws: list[Flaw]
    ties: list[list[Place]] = field(default_factory=list)
    """Sets of samples that are not independent."""
    copies: list[list[Place]] = field(default_factory=list)
    """Sets of copies of one image that lie in several splits."""


@dataclass(frozen=True)
class Description:
    """What is known about a data set without drawing or decoding an image."""

    kind: Kind
    fingerprint: str
    """A key that covers all that changes the samples: content, options, seed and a version of the code."""
    groups: list[str]
    """The name of each task or class."""
    images: int
    """The number of samples in all splits together."""
    concepts: list[str] = field(default_factory=list)
    """The names of the true concepts that each sample carries."""
    class_concepts: dict[str, list[str]] | None = None
    """Class name to concepts, where the data set brings its own."""
    all_concepts: list[str] | None = None
    """The whole vocabulary, where it is known from the first experience, as CUB's attributes are."""
    image_bytes: int = 2_000
    """The rough size of one stored image, for the estimate of disk space."""
    notes: list[str] = field(default_factory=list)
    """Sentences shown under the results table, such as how the data differs from a paper's."""
    labelled_by_sample: bool = False
    """For classes: where a listed concept is among `concepts`, each sample's own value replaces its class's."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """For classes: what else a user's file may call each, such as its folder. Also for those that are not kept."""
    numbers: dict[str, int] = field(default_factory=dict)
    """For classes: the number of each, where the data set has numbers. Also for those that are not kept."""
    skipped: list[str] = field(default_factory=list)
    """Sentences on what the data's files hold, and no sample does."""
    partial: bool = False
    """Whether it is only a part of the published data set that it is named after."""
    census: "Census | None" = None
    """Without one, it is taken from the stored samples."""
    domains: list[str] = field(default_factory=list)
    """For the kind `domains`: that of each entry of `groups`, which has each class once in each domain."""
    columns: list[str] = field(default_factory=list)
    """Sentences on the role of each column in the data's tables."""
    held_out: list[list[str]] = field(default_factory=list)
    """Combinations of `concepts` that only test samples have."""
    is_benchmark: bool = False
    """Whether others publish figures on its test set. That then keeps its copies of training images."""
    is_square: bool = False
    """Whether every image is known to be square, so that cropping it or not gives the same features."""
    greys: tuple[float, float] | Literal["by image"] | None = None
    """Black and white, where its images had greys of more than 8 bits."""
    experiences: list[list[int]] = field(default_factory=list)
    """For classes: the indices of those in each experience, where the data itself says when each arrives."""
    field_order: list[int] = field(default_factory=list)
    """For classes: the order that other programs give them, which `order: pycil` permutes. By default, ours."""
    features: int = 0
    """For feature vectors, their length. `Sample.image` then holds so many little-endian float32."""
    symbols: "Symbols | None" = None
    """For scenes that are given as tables, what those hold. `Sample.image` is then a scene's JSON."""

    @property
    def has_images(self) -> bool:
        return not (self.features or self.symbols)

    @property
    def titles(self) -> list[str]:
        """What tells each group from the others."""
        return [
            f"{domain}/{name}" for domain, name in zip(self.domains, self.groups, strict=False)
        ] or self.groups


class Source(Protocol):
    """A data set. It is pickled to the workers, so it holds paths and options, not images."""

    def describe(self) -> Description:
        """Called first, before any long work. Raises `UserError` for bad input."""

    def read_group(self, index: int) -> Group:
        """Called once for each class or task, in any order and process. The same index gives the same bytes."""
