"""The keys of `data` that say how a user's files are to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from datagen.tables.settings import Columns, Names, SplitWords

Choice = Mapping[str, list[str] | str | bool]
"""Values for some of the keys, as in `{"columns.label": ["dx"]}`."""
SplitsFrom = Literal["auto", "tables", "seed"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    layout: Names = None
    top: str = "auto"
    ignore: Names = None
    tables: Names = None
    listed_only: bool | None = None
    columns: Columns = Columns()  # noqa: RUF009 (frozen)
    splits: SplitWords = SplitWords()  # noqa: RUF009 (frozen)
    splits_from: SplitsFrom = "auto"
    image_concepts: bool | str = False
    """The path of a table, or true for the data set's own labels of each image."""
    blank: str = "auto"
    fewest: int = 2
    """Classes, or domains. A saved model may be taught a single one."""
    hold_out: bool = True
    """If false, the data is not divided: all images are for training, and also stand for the other splits."""

    @property
    def concept_table(self) -> Path | None:
        return (
            Path(self.image_concepts).expanduser().absolute()
            if isinstance(self.image_concepts, str)
            else None
        )

    @property
    def wants_concepts(self) -> bool:
        return bool(self.image_concepts or self.columns.concepts)

    def changed(self, choice: Choice) -> "Settings":
        settings = self
        for key, value in choice.items():
            section, _, name = key.partition(".")
            changed = getattr(settings, section).model_copy(update={name: value}) if name else value
            settings = replace(settings, **{section: changed})  # type: ignore[arg-type]
        return settings
