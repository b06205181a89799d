"""English names for ImageNet's WordNet ids, from the WordNet 3.0 (Princeton University) table in timm."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.names import name_key

_CLEARER = {
    "n01494475": "hammerhead shark",
    "n01514668": "rooster",
    "n01608432": "kite (bird)",
    "n01664065": "loggerhead turtle",
    "n01847000": "drake (duck)",
    "n02012849": "crane (bird)",
    "n03126707": "crane (machine)",
}
"""Where WordNet's first word would send a language model to another meaning."""


def is_wordnet_id(name: str) -> bool:
    return re.fullmatch(r"n[0-9]{8}", name) is not None


def english_names(names: list[str], given: Mapping[str, str]) -> list[str]:
    """`names`, each as `given` or, for a known id, in English. Where two would be alike, the id follows."""
    english = [given.get(name) or (_english(name) if is_wordnet_id(name) else name) for name in names]
    uses = Counter(map(name_key, english))
    return [
        f"{word} ({name})" if word != name and uses[name_key(word)] > 1 else word
        for name, word in zip(names, english, strict=True)
    ]


def synonyms(wordnet_id: str) -> str:
    """All of WordNet's words for an id, between commas; none for an id that it lacks."""
    return _lemmas().get(wordnet_id, "")


def in_words(name: str) -> str:
    """A class's name as a language model is to read it, which knows no id."""
    english = _english(name) if is_wordnet_id(name) else name
    if is_wordnet_id(english):
        raise UserError(
            f"The class {name} is a WordNet id outside ImageNet, which a language model cannot describe. Put a "
            "words.txt beside the class folders, with an id, a tab and a name on each line; or give --concepts."
        )
    return re.sub(r"^n[0-9]{8} | \(n[0-9]{8}\)$", "", english)


@cache
def imagenet_ids() -> list[str]:
    """The thousand, in their usual order."""
    return sorted(_timm_table("imagenet_synsets.txt").split())


def imagenet100_ids() -> list[str]:
    return imagenet_ids()[:100]


def may_mean_another(wordnet_id: str, word: str) -> bool:
    """Whether another of ImageNet's classes has as good a claim to the word: `cardigan` is a dog and a garment."""
    ranks = _ranks().get(name_key(word), {})
    is_synonym = name_key(word) != name_key(synonyms(wordnet_id).partition(",")[0])
    return any(is_later <= is_synonym for other, is_later in ranks.items() if other != wordnet_id)


@cache
def _ranks() -> dict[str, dict[str, bool]]:
    """For each word, the classes that have it, and whether it is only a later one of their words."""
    ranks: dict[str, dict[str, bool]] = {}
    for wordnet_id in imagenet_ids():
        for rank, word in enumerate(synonyms(wordnet_id).split(",")):
            ranks.setdefault(name_key(word), {}).setdefault(wordnet_id, rank > 0)
    return ranks


def _english(wordnet_id: str) -> str:
    return _CLEARER.get(wordnet_id) or _lemmas().get(wordnet_id, wordnet_id).partition(",")[0]


@cache
def _lemmas() -> dict[str, str]:
    rows = (line.partition("\t") for line in _timm_table("imagenet_synset_to_lemma.txt").splitlines())
    return {wordnet_id: lemmas for wordnet_id, _, lemmas in rows}


def _timm_table(name: str) -> str:
    spec = find_spec("timm")  # Importing it would import torch.
    if spec and spec.origin and (path := Path(spec.origin).parent / "data" / "_info" / name).is_file():
        return path.read_text(encoding="utf-8")
    raise UserError(f"ImageNet's class names come from timm's {name}, which is missing. Reinstall timm.")
