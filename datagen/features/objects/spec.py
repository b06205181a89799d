"""How an arm's images become objects: the `objects:` section of an experiment."""

from pydantic import BaseModel, ConfigDict, Field

from datagen.common import plugins
from datagen.common.errors import UserError

VERSION = 2
"""Part of the key of object features. Raise it when the same image gives other objects, or other rows."""
UNITS = 1000
"""Places are whole thousandths of the image's longer side, from its top left corner."""

_BUILT_IN = {"plain": "datagen.features.objects.finders:PlainBackground"}


class Objects(BaseModel):
    """With any of these keys, an arm's features describe each image's objects, and not the whole image."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    finder: str = Field("plain", description="`plain` for plain backgrounds, or a finder of your own.")
    most: int = Field(48, ge=1, le=256, description="An image with more objects is refused.")
    crops: bool = Field(
        False,
        description="Also send each object alone through the arm's backbone, which is otherwise not used.",
    )

    @property
    def is_built_in(self) -> bool:
        return self.finder in _BUILT_IN

    @property
    def finder_target(self) -> str:
        """`package.module:Name`"""
        return plugins.locate(self.finder, _BUILT_IN, "finder")

    def finder_class(self) -> type:
        found = plugins.load(self.finder_target)
        if not (isinstance(found, type) and any("__call__" in vars(base) for base in found.__mro__)):
            raise UserError(f"{self.finder!r} is no object finder. Make it a class with `__call__(image)`.")
        return found

    def code(self) -> list[int | str]:
        """What stands for the finder's code in keys."""
        return [VERSION, *([] if self.is_built_in else [plugins.source_hash(self.finder_class())])]
