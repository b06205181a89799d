"""What a saved model is asked to learn or forget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Update:
    """The fields are the arguments of `Model.learn`, `Model.forget` and `RuleModel.learn_again`."""

    data: str | Path | None
    concepts: str | Path | Sequence[str | Path] | None
    overrides: Mapping[str, Any] | Sequence[str] = ()
    all_images: bool = False
    forgets: bool = False
    again: str | None = None
    forbid: Sequence[str] = ()
