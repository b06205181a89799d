"""Names of classes and concepts as people and data sets write them."""

import re
import unicodedata
from collections.abc import Sequence

from datagen.common.errors import UserError, suggest

# Digits after the dot make a decimal number, as in `2.5 inch`, unless the prefix is padded like `001.747`.
_NUMBER_PREFIX = re.compile(r"^(?:[0-9]+\.(?![0-9])|[0-9]{3,}\.) ?(?=\S)")


def display_name(folder: str) -> str:
    """A folder's name for reading: `001.Black_footed_Albatross` is `Black footed Albatross`."""
    words = " ".join(unicodedata.normalize("NFC", folder).replace("_", " ").split())
    return _NUMBER_PREFIX.sub("", words) or folder


def name_key(name: str) -> str:
    """Equal for names that differ only by case, underscores, spaces, a `001.` prefix or Unicode form."""
    plain = display_name(unicodedata.normalize("NFKC", name))
    return unicodedata.normalize("NFKC", plain.casefold()).replace(" ", "")


def own_number(folder: str) -> int | None:
    """The 1 of `001.Black_footed_Albatross`, `001_albatross` or `1-albatross`."""
    prefix = re.match(r"([0-9]{1,9})[._ -]+[^\W\d]", folder)
    return int(prefix[1]) if prefix else None


def tidy(text: str) -> str:
    """Two concepts that look the same are one: accents composed, any run of space one blank, and no NUL."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def counted(what: str, names: Sequence[str]) -> list[str]:
    """A sentence that counts `names` and shows the first; or none."""
    return [f"{what}: {len(names):,}, such as {names[0]!r}."] if names else []


def attribute_name(attribute: str) -> str:
    """CUB's `has_bill_shape::dagger` is `bill shape: dagger`."""
    return " ".join(attribute.removeprefix("has_").replace("::", ": ").replace("_", " ").split())


def concept_attributes(concepts: Sequence[str]) -> dict[str, list[int]]:
    """The positions of the concepts that are named `attribute: value`, by attribute. Any other stands alone."""
    attributes: dict[str, list[int]] = {}
    for at, concept in enumerate(concepts):
        attributes.setdefault(concept.partition(": ")[0], []).append(at)
    return attributes


def position(name: str | int, names: Sequence[str], kind: str) -> int:
    """By exact name, by a name that differs only in case, or by number."""
    if name in names:
        return names.index(name)
    alike = [i for i, known in enumerate(names) if known.casefold() == str(name).strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if str(name).isdecimal() and int(name) < len(names):
        return int(name)
    raise UserError(f"The model has no {kind} {name!r}. {suggest(str(name), names)}")
