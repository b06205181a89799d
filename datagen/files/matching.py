"""Which entry of a user's file stands for which class: by its name, another spelling, a synonym or its number."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.names import display_name, name_key
from datagen.files.wordnet import is_wordnet_id, may_mean_another

# A sign at the end of a word, or between digits, is part of the name: `A+`, `1.5`.
_INNER_SIGN = re.compile(r"(?<=[^\W\d])[-+./'’](?=\w)|(?<=\d)[-+./'’](?=[^\W\d])")


def spelling(name: str) -> str:
    """Equal for `grizzly+bear` and `Grizzly bear`."""
    return name_key(_INNER_SIGN.sub(" ", display_name(name)))


def words_for(name: str) -> list[str]:
    """Those of `n01443537 goldfish, Carassius auratus` are all that, the id and both names."""
    return [part for part in [name, *re.split(r"[,;]|(?<=^n[0-9]{8})\W", name)] if part.strip()]


def _synonyms(name: str) -> set[str]:
    return set(map(spelling, words_for(name)))


@dataclass(frozen=True)
class Classes:
    """The classes that are wanted. `aliases` and `numbers` are as in a `Description`."""

    names: Sequence[str]
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    numbers: Mapping[str, int] = field(default_factory=dict)
    entries: Mapping[str, str] = field(default_factory=dict)
    """By class, the key that the user has chosen for it."""

    @cached_property
    def _known(self) -> set[str]:
        forms = (self._forms(name, _synonyms) for name in {*self.names, *self.aliases})
        return set(map(spelling, self.entries.values())).union(*forms)

    def _forms(self, name: str, forms: Callable[[str], set[str]]) -> set[str]:
        return set().union(*map(forms, [name, *self.aliases.get(name, ())]))

    def recognises(self, text: str) -> bool:
        """Whether `text` as a whole may be one of the data set's classes."""
        return bool(text) and spelling(text) in self._known

    def may_be(self, key: str) -> bool:
        return not self._known.isdisjoint(_synonyms(key))

    def is_a_namesake(self, name: str, key: str) -> bool:
        """Whether `key` is a word of that WordNet class which may as well stand for another."""
        ids = filter(is_wordnet_id, self.aliases.get(name, ()))
        return any(name not in (key, f"{key} ({each})") and may_mean_another(each, key) for each in ids)

    def match(self, path: Path, keys: Collection[str]) -> dict[str, str]:
        """The key of each class that has one. A key that spells a class exactly stands for no other."""
        spelled = {spelling(key): key for key in keys} | {key: key for key in keys}
        chosen = {
            name: spelled.get(entry) or spelled.get(spelling(entry)) for name, entry in self.entries.items()
        }
        found = {name: key for name, key in chosen.items() if key}
        self._pair(path, keys, found, lambda name: {name_key(name)}, with_aliases=False)
        self._pair(path, keys, found, lambda name: {spelling(name)})
        self._pair(path, keys, found, _synonyms)
        if all(map(self.may_be, keys)):  # A file on these classes alone has no namesakes.
            self._pair(path, keys, found, _synonyms, with_namesakes=True)
        if keys and all(map(is_number, keys)) and not all(name in found for name in self.names):
            return self._by_number(path, keys) if self.numbers or not found else found
        return found

    def _pair(
        self,
        path: Path,
        keys: Iterable[str],
        found: dict[str, str],
        forms: Callable[[str], set[str]],
        with_aliases: bool = True,
        with_namesakes: bool = False,
    ) -> None:
        taken, exact = set(found.values()), set(self.names)
        alike = _by_form([key for key in keys if key not in taken], forms)
        owners: dict[str, str] = {}

        def may_stand_for(name: str, key: str) -> bool:
            return (key == name or key not in exact) and (with_namesakes or not self.is_a_namesake(name, key))

        for name in (
            name for name in dict.fromkeys(self.names) if name not in found and name not in self.entries
        ):
            spellings = self._forms(name, forms) if with_aliases else forms(name)
            near = dict.fromkeys(key for form in sorted(spellings) for key in alike.get(form, ()))
            if fits := [key for key in near if may_stand_for(name, key)]:
                _claim(path, name, fits, owners)
        found.update({name: key for key, name in owners.items()})

    def _by_number(self, path: Path, keys: Iterable[str]) -> dict[str, str]:
        if not all(name in self.numbers for name in self.names):
            raise UserError(
                f"{path} names its classes by number, and the data set does not number them. Use their names, "
                "or put a classes.txt beside the class folders that lists them in that order."
            )
        by_number = {int(key): key for key in keys}
        wanted = [self.numbers[name] for name in self.names]
        shift = number_shift(path, wanted, self.numbers.values(), by_number)
        return {name: by_number[number + shift] for name, number in zip(self.names, wanted, strict=True)}


def _by_form(keys: Iterable[str], forms: Callable[[str], set[str]]) -> dict[str, list[str]]:
    alike: dict[str, list[str]] = {}
    for key in keys:
        for form in forms(key):
            alike.setdefault(form, []).append(key)
    return alike


def _claim(path: Path, name: str, fits: Sequence[str], owners: dict[str, str]) -> None:
    """Enter the class `name` as the owner of the one key that fits it."""
    if len(fits) > 1:
        raise UserError(f"{path}: {fits[0]!r} and {fits[1]!r} both match the class {name!r}. Keep one.")
    if owners.setdefault(fits[0], name) != name:
        raise UserError(
            f"{path}: {fits[0]!r} matches both the classes {owners[fits[0]]!r} and {name!r}. "
            "Give each an entry under its exact name."
        )


def is_number(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,9}", text) is not None


def number_shift(path: Path, wanted: Sequence[int], every: Collection[int], given: Collection[int]) -> int:
    """What to add to the `wanted` numbers, of a data set with `every`, to find them among a file's `given`."""
    from_zero = min(every) == 0
    shifts = [0, 1] if from_zero else [0, -1] if 0 in given else [0]
    shifts = [shift for shift in shifts if all(number + shift in given for number in wanted)]
    if len(shifts) == 2 and from_zero:
        shifts = [shift for shift in shifts if shift <= min(given) and max(given) <= max(every) + shift]
        shifts = shifts or [0, 1]
    if len(shifts) == 2:
        raise UserError(
            f"{path}: its class numbers, {min(given)} to {max(given)}, could count from 0 or from 1. "
            "Use the classes' names, or give exactly one number for each class."
        )
    if not shifts:
        raise UserError(
            f"{path}: its class numbers, {min(given)} to {max(given)}, do not cover the classes, whether they "
            "count from 0 or from 1. Add the missing ones, or use the classes' names."
        )
    return shifts[0]
