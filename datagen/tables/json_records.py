"""The rows that a JSON document holds."""

from collections.abc import Iterator
from typing import Any

from datagen.files.listing import split_of

Record = dict[str, Any]


def records_in(content: Any, name: str) -> list[Record]:
    """From a list of records, rows or files, or a map. A file's `name`, such as `labels`, heads a map's values."""
    if not isinstance(content, dict):
        return list(map(_as_record, content)) if isinstance(content, list) else []
    if images := _records_under(content, "images"):
        return _with_categories(images, content)
    heading = "value" if split_of(name) else name
    return [record for key, value in content.items() for record in _of_entry(key, value, heading)]


def _as_record(entry: Any) -> Record:
    if isinstance(entry, list):
        return {f"item {number}": cell for number, cell in enumerate(entry, 1)}
    return entry if isinstance(entry, dict) else {"": entry}


def _of_entry(key: str, value: Any, heading: str) -> Iterator[Record]:
    """A key is a file with its record or its value, or else it says something of each entry in its list."""
    if not isinstance(value, list):
        yield {"": key, **(value if isinstance(value, dict) else {heading: value})}
        return
    for entry in value:
        if isinstance(entry, str):
            yield {"": entry, heading: key}
        elif isinstance(entry, dict | list):
            yield {"key": key, **_as_record(entry)}


def _records_under(content: Record, key: str) -> list[Record]:
    value = content.get(key)
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _with_categories(images: list[Record], content: Record) -> list[Record]:
    """COCO's format. Its categories may be those of objects, so their heading is none of a class."""
    names = {str(each.get("id")): each.get("name") for each in _records_under(content, "categories")}
    annotated: dict[str, set[str]] = {}
    for annotation in _records_under(content, "annotations"):
        if "category_id" in annotation:
            category = str(annotation["category_id"])
            annotated.setdefault(str(annotation.get("image_id")), set()).add(
                str(names.get(category) or category)
            )
    return [
        {"annotated": " and ".join(sorted(annotated.get(str(image.get("id")), ()))), **image}
        for image in images
    ]
