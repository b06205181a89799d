"""What the images' paths say: the split of each, and the other columns, by `data.layout` or by their levels."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable, split_of
from datagen.files.names import counted
from datagen.manifest.columns import ImageColumn
from datagen.manifest.contents import Contents
from datagen.manifest.levels import Levels, by_folder, levels_of
from datagen.manifest.patterns import matched
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Choice, Settings
from datagen.manifest.split_folders import Folder, find_split_folders
from datagen.manifest.splits import NEW_SPLITS, meanings
from datagen.protocol.source import SPLITS, Split
from datagen.tables.settings import as_list


class Paths:
    def __init__(self, contents: Contents, settings: Settings) -> None:
        self._root, self._settings = contents.root, settings
        self._all = by_folder(contents.images.paths)
        # A number in `data.splits` is a table's. Among folders it would hit the classes.
        given = [word for word in settings.splits.by_word() if not word.isdecimal()]
        self.split_folders = find_split_folders(self._all, given)
        self._matched = matched(as_list(settings.layout), contents.images.paths) if settings.layout else None
        self.images = self._matched.images if self._matched else contents.images.paths
        if not self.images:
            raise UserError(
                f"`data.layout` fits no image of {self._root}. Write it after a path such as "
                f"{printable(contents.images.paths[0])}, with a field or `*` for each level."
            )

    @property
    def fields(self) -> dict[str, ImageColumn]:
        """Those of `data.layout`."""
        return self._matched.columns if self._matched else {}

    @property
    def skipped(self) -> list[str]:
        others = self._matched.others if self._matched else []
        return counted("Images that `data.layout` does not fit", list(map(printable, others)))

    def levels(self, images: Collection[str]) -> Levels:
        return (
            self._levels if len(images) == sum(map(len, self._all.values())) else self._of(by_folder(images))
        )

    @cached_property
    def _levels(self) -> Levels:
        return self._of(self._all)

    def _of(self, images: Mapping[Folder, list[str]]) -> Levels:
        return levels_of(images, self.split_folders)

    def splits(self, listed: Collection[str]) -> dict[str, Split | None]:
        """For the images in a split's folder. None leaves one out. `listed` are those that a table names."""
        names = self._split_names()
        self._check_one_folder_each(names)
        words = {folder: self._most_held_out(inner) for folder, inner in names.items()}
        given = self._settings.splits.by_word()
        idle = {
            folder
            for folder, word in words.items()
            if not (word in given or split_of(word) or self._may_have_a_class(folder, listed))
        }
        splits = self._meant(
            {image: words[folder] for folder in words.keys() - idle for image in self._all[folder]}
        )
        splits |= {image: None for folder in idle for image in self._all[folder]}
        if column := self.fields.get("split"):
            stated = self._meant(column.cells)
            splits |= {
                image: value for image, value in stated.items() if value != "train" or image not in splits
            }
        return splits

    def _meant(self, words: Mapping[str, str]) -> dict[str, Split | None]:
        """`TestSet` is a split's name, and `testset` is that of the same in a setting."""
        counts = Counter(words.values())
        given = self._settings.splits.by_word()
        plain = {
            word: word.lower() if word.lower() in given else split_of(word) or word.lower() for word in counts
        }
        by_plain: Counter[str] = Counter()
        for word, count in counts.items():
            by_plain[plain[word]] += count
        meant = meanings(by_plain, self._settings, f"The folders of {self._root}", []) if words else {}
        return {image: meant[plain[word]] for image, word in words.items()}

    def _split_names(self) -> dict[Folder, list[Folder]]:
        """For each folder, the splits' folders above it, unless `data.layout` gives those a field."""
        found: dict[Folder, list[Folder]] = {}
        for folder, images in self._all.items():
            with_fields = self._matched.positions.get(images[0]) if self._matched else set()
            if with_fields is None:
                continue
            for at in self.split_folders.positions(folder):
                if at not in with_fields:
                    found.setdefault(folder, []).append(folder[: at + 1])
                elif "split" not in self.fields:
                    self._check_is_not_held_out(folder[: at + 1])
        return found

    def _check_is_not_held_out(self, folder: Folder) -> None:
        if split_of(folder[-1]) in ("val", "test") and self._settings.splits_from == "auto":
            problem = (
                f"With this `data.layout`, the images of {self._root.joinpath(*folder)} would be trained on."
            )
            raise QuestionError(f"{problem} If that folder is a split, write {{split}} for it.", [NEW_SPLITS])

    def _most_held_out(self, folders: list[Folder]) -> str:
        def rank(name: str) -> int:
            split = self._settings.splits.by_word().get(name.lower(), split_of(name))
            return SPLITS.index(split) if split else len(SPLITS)

        name = max((folder[-1] for folder in folders), key=rank)
        return name.lower() if name.lower() in self._settings.splits.by_word() else name

    def _may_have_a_class(self, folder: Folder, listed: Collection[str]) -> bool:
        return bool(self._levels.places[folder]) or any(image in listed for image in self._all[folder])

    def _check_one_folder_each(self, names: Mapping[Folder, list[Folder]]) -> None:
        """`train_augmented` beside `train` may be more of the same, or another version of it."""
        given = self._settings.splits.by_word()
        alike: dict[tuple[Folder, Split], list[str]] = {}
        for folder in sorted({each for inner in names.values() for each in inner}):
            if folder[-1].lower() not in given and (split := split_of(folder[-1])):
                alike.setdefault((folder[:-1], split), []).append(folder[-1])
        for (parent, split), folders in alike.items():
            if len(folders) > 1:
                problem = (
                    f"In {self._root.joinpath(*parent)}, both {folders[0]} and {folders[1]} are named as "
                    f"the {split} split."
                )
                raise QuestionError(problem, list(self._one_or_all(split, sorted(folders, key=natural))))

    def _one_or_all(self, split: Split, names: list[str]) -> Iterator[Choice]:
        words = self._settings.splits
        for kept in names:
            yield {"splits.unused": [*as_list(words.unused), *(name for name in names if name != kept)]}
        yield {f"splits.{split}": [*as_list(getattr(words, split)), *names]}
