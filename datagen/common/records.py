"""The base of the typed records that are stored as JSON."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_serializer

Json = dict[str, Any]
"""A JSON object on its way between a file and its record."""
Config = dict[str, Any]
"""Values by key, as in an experiment file. Which keys there are depends on the user's method, source or finder."""


class Record(BaseModel):
    """A field with a default is left out of the JSON while it is None. Any other None is written as null."""

    model_config = ConfigDict(defer_build=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json")

    @model_serializer(mode="wrap")
    def _without_absent_fields(self, dump: Callable[[Self], Json]) -> Json:
        optional = {name for name, field in type(self).model_fields.items() if not field.is_required()}
        return {key: value for key, value in dump(self).items() if value is not None or key not in optional}
