"""The rows that a JSON or YAML document holds."""

from collections.abc import Iterator
from typing import Any

from datagen.files.listing import split_of
from datagen.tables.images import has_image_suffix

Record = dict[str, Any]


def records_in(content: Any, name: str) -> list[Record]:
    """From a list of records, rows or files, or a map. A file's `name`, such as `labels`, heads a map's values."""
    if not isinstance(content, dict):
        return list(map(_as_record, content)) if isinstance(content, list) else []
    if images := _records_under(content, "images"):
        return _with_categories(images, content)
    if columns := _columns(content):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    heading = "value" if split_of(name) else name
    return [record for key, value in content.items() for record in _of_entry(key, value, heading)]


def _columns(content: Record) -> dict[str, list[Any]]:
    """One list of files, and other lists that are as long. Several lists of files are splits or classes."""
    lists = {key: value for key, value in content.items() if isinstance(value, list) and value}
    of_files = [
        values for values in lists.values() if isinstance(values[0], str) and has_image_suffix(values[0])
    ]
    columns = {
        key: values for key, values in lists.items() if len(of_files) == 1 and len(values) == len(of_files[0])
    }
    return columns if len(columns) > 1 else {}


def _as_record(entry: Any) -> Record:
    if isinstance(entry, list):
        return {f"item {number}": cell for number, cell in enumerate(entry, 1)}
    return entry if isinstance(entry, dict) else {"": entry}


def _of_entry(key: str, value: Any, heading: str) -> Iterator[Record]:
    """A key is a file with its record or its value, or else it says something of each entry below it."""
    if isinstance(value, dict) and not has_image_suffix(key) and _holds_files(value):
        yield from ({heading: key, **record} for record in records_in(value, f"within {heading}"))
    elif not isinstance(value, list) or has_image_suffix(key):
        yield {"": key, **(value if isinstance(value, dict) else {heading: value})}
    else:
        for entry in value:
            if isinstance(entry, str):
                yield {"": entry, heading: key}
            elif isinstance(entry, dict | list):
                yield {"key": key, **_as_record(entry)}


def _holds_files(content: Record) -> bool:
    """As its keys or in its lists. The record of one image does neither."""
    firsts = [*content, *(value[0] for value in content.values() if isinstance(value, list) and value)]
    return any(isinstance(first, str) and has_image_suffix(first) for first in firsts)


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
