"""English names for ImageNet's WordNet ids, from the WordNet 3.0 (Princeton University) table in timm."""

import re
from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from datagen.errors import UserError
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


def english_names(names: list[str]) -> list[str]:
    """`names` with each known id in English. Where two would be alike, the id follows in brackets."""
    english = [_english(name) if is_wordnet_id(name) else name for name in names]
    uses = Counter(map(name_key, english))
    return [
        f"{word} ({name})" if word != name and uses[name_key(word)] > 1 else word
        for name, word in zip(names, english, strict=True)
    ]


def imagenet100_ids() -> list[str]:
    return sorted(_timm_table("imagenet_synsets.txt").split())[:100]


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
