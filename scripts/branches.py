"""Refuse a function with too many branches, as radon counts them.

    python -m scripts.branches

Loops, comprehensions, conditional expressions and boolean operators all count. Meet the limit by giving a
function's steps names of their own. The limit is in `pyproject.toml`.
"""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radon.visitors import ComplexityVisitor


def functions_in(source: str) -> Iterator[Any]:
    """radon's record of each function, method and nested function."""
    visitor = ComplexityVisitor.from_code(source)
    functions, classes = list(visitor.functions), list(visitor.classes)
    while classes:
        each = classes.pop()
        functions += each.methods
        classes += each.inner_classes
    while functions:
        yield (function := functions.pop())
        functions += function.closures


def problems(root: Path) -> Iterator[str]:
    tools = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["tool"]
    limit = tools["branches"]["limit"]
    for folder in tools["mypy"]["files"]:
        for file in sorted((root / folder).rglob("*.py")):
            name = file.relative_to(root).as_posix()
            for each in functions_in(file.read_text(encoding="utf-8")):
                if each.complexity > limit:
                    place = f"{name}:{each.lineno}"
                    yield f"{place}: {each.name} has {each.complexity} branches, and the limit is {limit}."


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(__file__).parents[1])) or None)
