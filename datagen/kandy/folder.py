"""The folder format of the public KANDY generator: writing it, and parsing its scenes."""

import ast
import csv
import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from datagen.common.errors import UserError
from datagen.kandy.scene import Leaf, Node, Scene
from datagen.protocol.source import SPLITS, Sample

COLUMNS = ("filename", "task_id", "label", "supervised", "symbol")
ENTRIES = (*SPLITS, "stats.txt")
"""What the folder holds. With `train` alone, it is already known as KANDY data that lacks a split."""
_MAX_CHARACTERS = 200_000
_MAX_DEPTH = 32
_EXAMPLE = "{'stack': [{'shape': 'circle', 'color': 'red', 'size': 'small'}]}"


def write_task(out: Path, index: int, samples: Iterable[Sample]) -> None:
    """Writes one task's images as `<split>/<index>/<nnnn>.png`. Tasks may be written in parallel."""
    for filename, sample in _filenames(index, samples):
        path = out / sample.split / filename
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sample.image)


def write_annotations(
    out: Path,
    tasks: Sequence[Sequence[Sample]],
    names: Sequence[str],
    notes: Iterable[str],
    predicates: Sequence[str] = (),
) -> None:
    """Writes each split's `annotations.csv`, and `stats.txt`. `predicates` are the last of the true concepts."""
    for split in SPLITS:
        (out / split).mkdir(parents=True, exist_ok=True)
        with (out / split / "annotations.csv").open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            table.writerow((*COLUMNS, *predicates))
            for index, samples in enumerate(tasks):
                for filename, sample in _filenames(index, (s for s in samples if s.split == split)):
                    symbol = repr(json.loads(sample.scene))
                    flags = sample.concepts[len(sample.concepts) - len(predicates) :]
                    table.writerow(
                        (filename, index, int(sample.label), int(sample.supervised), symbol, *flags)
                    )
    lines = [*_statistics(tasks, names), *notes]
    (out / "stats.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _filenames(index: int, samples: Iterable[Sample]) -> Iterator[tuple[str, Sample]]:
    counts = dict.fromkeys(SPLITS, 0)
    for sample in samples:
        yield f"{index}/{counts[sample.split]:04d}.png", sample
        counts[sample.split] += 1


def _statistics(tasks: Sequence[Sequence[Sample]], names: Sequence[str]) -> Iterator[str]:
    for index, (name, samples) in enumerate(zip(names, tasks, strict=True)):
        yield f"Task {index}: {name}"
        for split in SPLITS:
            of_split = [sample for sample in samples if sample.split == split]
            positive, supervised = sum(s.label for s in of_split), sum(s.supervised for s in of_split)
            yield f"  {split}: {len(of_split)} samples, {positive} positive, {supervised} supervised"


def parse_symbol(text: str, where: str) -> Scene:
    """The `symbol` column: a scene as a Python literal, parsed and never evaluated. `where` opens an error."""
    try:
        if len(text) > _MAX_CHARACTERS:
            raise ValueError(f"it is longer than {_MAX_CHARACTERS:,} characters")
        with warnings.catch_warnings(action="ignore"):
            return _scene(ast.parse(text.strip(), mode="eval").body, _MAX_DEPTH)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
        raise UserError(f"{where}: `symbol` is no scene ({cause}). Write it as {_EXAMPLE}.") from None


def _scene(node: ast.expr, depth: int) -> Scene:
    if not depth:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    if not isinstance(node, ast.Dict):
        raise ValueError("a map was expected")
    fields = {_word(key): value for key, value in zip(node.keys, node.values, strict=True)}
    if set(Leaf._fields) <= set(fields):
        return Leaf(*(_word(fields[name]) for name in Leaf._fields))
    if len(fields) != 1 or not isinstance(children := next(iter(fields.values())), ast.List):
        raise ValueError("a map has `shape`, `color` and `size`, or one operator with a list")
    return Node(next(iter(fields)), tuple(_scene(child, depth - 1) for child in children.elts))


def _word(node: ast.expr | None) -> str:
    """A string, which the public generator writes as `np.str_('red')` under NumPy 2."""
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "str_" and len(node.args) == 1:
        node = node.args[0]
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        raise ValueError("a name in quotes was expected")
    return node.value.strip().lower()
