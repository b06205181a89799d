"""Where an arm's concepts come from, and where the embeddings of their names are kept."""

from dataclasses import dataclass, replace
from functools import cached_property

from datagen.concepts.files import ConceptLists, read_concepts
from datagen.concepts.spec import Concepts
from datagen.features import text_encoders
from datagen.features import texts as text_features
from datagen.features.backbones.hub import ModelRef
from datagen.keys import content_key, random_stream
from datagen.source import Description
from datagen.storage.folder import Folder
from orchestrator.plan.extraction import Extraction


@dataclass(frozen=True)
class ConceptSource:
    """Lists that are there already, or an extraction that the data stage runs."""

    origin: ConceptLists | Extraction
    upfront: tuple[str, ...] = ()
    """Concepts that are known from the first experience."""
    shuffle: int | None = None

    @property
    def key(self) -> str:
        origin = self.origin
        key = origin.key if isinstance(origin, Extraction) else content_key(origin.by_class, self.upfront)
        return key if self.shuffle is None else content_key(key, self.shuffle)

    @cached_property
    def lists(self) -> ConceptLists:
        """Each class's concepts, once the data stage is done."""
        lists = self.origin.stored() if isinstance(self.origin, Extraction) else self.origin
        assert lists is not None
        return lists if self.shuffle is None else _shuffled(lists, self.shuffle)


def _shuffled(lists: ConceptLists, seed: int) -> ConceptLists:
    """Classes stand in a random circle, and each takes its neighbour's list, so none keeps its own."""
    names = sorted(lists.by_class)
    circle = [names[index] for index in random_stream(seed, "concept lists").permutation(len(names))]
    giver = {name: circle[position - 1] for position, name in enumerate(circle)}
    return replace(lists, by_class={name: lists.by_class[giver[name]] for name in lists.by_class})


def concept_source(
    spec: Concepts, description: Description, tasks: list[list[int]], cache: Folder
) -> ConceptSource:
    """A file if one is given, else the data set's own concepts, else a language model's."""
    if spec.file:
        return ConceptSource(read_concepts(spec.file, description.groups), shuffle=spec.shuffle)
    if description.class_concepts is not None:
        lists = ConceptLists(description.class_concepts, "Concepts: the data set's own.")
        return ConceptSource(lists, tuple(description.all_concepts or ()), spec.shuffle)
    experiences = [[description.groups[group] for group in task] for task in tasks]
    return ConceptSource(Extraction(spec, experiences, cache), shuffle=spec.shuffle)


@dataclass(frozen=True)
class TextSet:
    """All class and concept names through one text encoder."""

    cache: Folder
    model: ModelRef
    aligned: bool
    classes: tuple[str, ...]
    concepts: ConceptSource

    @property
    def key(self) -> str:
        versions = text_features.VERSION, text_encoders.VERSION
        return content_key(versions, self.model.revision, self.aligned, self.classes, self.concepts.key)

    @property
    def folder(self) -> Folder:
        return self.cache / "texts" / self.key

    def texts(self) -> list[str]:
        listed = (concept for name in self.classes for concept in self.concepts.lists.by_class[name])
        return list(dict.fromkeys([*self.classes, *self.concepts.upfront, *listed]))
