"""The page of the stored records: each field of `results.json`, `run.json` and a run's manifest."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args

from datagen.common.records import Record
from orchestrator.run_folder.results_json import Results
from orchestrator.run_folder.run_json import ArmSettings, SweepRecord
from scripts.reference.docstrings import documented
from scripts.reference.markdown import prose, table, type_name
from trainables.evaluation.run_record import FinalRunRecord

_INTRODUCTION = """# Stored records

This page lists every key of [`results.json`](#results), of [`run.json`](#sweeprecord), and of the `meta` in
[a run's `manifest.json`](#finalrunrecord). A key that is marked with `?` is left out where it does not apply.
The names of the types are only headings on this page.

```sh
python -m json.tool runs/kandy2-smoke/results.json
```"""
_DESCRIBED_ELSEWHERE = {ArmSettings}


def page() -> Iterator[str]:
    yield _INTRODUCTION
    shown: set[type[Record]] = set(_DESCRIBED_ELSEWHERE)
    for record in (Results, SweepRecord, FinalRunRecord):
        yield from _with_its_parts(record, shown)


def _with_its_parts(record: type[Record], shown: set[type[Record]]) -> Iterator[str]:
    if record in shown:
        return
    shown.add(record)
    record.model_rebuild()
    yield f"## {record.__name__}"
    yield prose(inspect.getdoc(record) or "")
    yield table(["Key", "Type", "Meaning"], _rows(record))
    for field in record.model_fields.values():
        for part in _records_in(field.annotation):
            yield from _with_its_parts(part, shown)


def _rows(record: type[Record]) -> Iterator[tuple[str, str, str]]:
    """A field without a docstring is a `KeyError`."""
    bases = [base for base in reversed(record.__mro__) if issubclass(base, Record)]
    meanings = {name: text for base in bases for name, text in documented(base).items()}
    for name, field in record.model_fields.items():
        kind = type_name(field.annotation)
        is_optional = field.default is None
        yield (
            f"`{name}`{'?' * is_optional}",
            f"`{kind.removesuffix(' or None') if is_optional else kind}`",
            meanings[name],
        )


def _records_in(annotation: Any) -> Iterator[type[Record]]:
    if inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, Record):
        yield annotation
    for inner in get_args(annotation):
        yield from _records_in(inner)
