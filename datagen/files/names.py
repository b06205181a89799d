"""Class names as people and data sets write them."""

import re
import unicodedata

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
