"""The page of the Python interface: the names in each package's `__all__`, with their docstrings."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from typing import Any

from datagen.features.objects import rows
from orchestrator.model.explanation import ConceptState
from orchestrator.model.rules import RuleExplanation
from scripts.reference.markdown import prose, table

_INTRODUCTION = """# The Python interface

This page lists the public names of the three packages. They keep working in later releases, and everything else is
internal. A shape such as [n, concepts] starts the description of a tensor.

```python
import orchestrator

run = orchestrator.run_sweep("kandy2", smoke=True, arms=["resnet50-ridge"])
print(run.results["arms"]["resnet50-ridge"]["summary"]["avg_accuracy"])
print(orchestrator.load_model(run.path).outputs)
```"""

_RETURNED = {"orchestrator": [ConceptState, RuleExplanation]}
"""Classes that users get from the public ones, and never import."""
_INTERNAL = {"rule_book", "trains_stacked", "source", "census", "titles", "defines", "named_outputs"}
"""Members of public classes that are no part of the promise."""


def page() -> Iterator[str]:
    yield _INTRODUCTION
    for package in map(import_module, ("orchestrator", "trainables", "datagen")):
        yield f"## `{package.__name__}`"
        named = {name: getattr(package, name) for name in package.__all__}
        named |= {each.__name__: each for each in _RETURNED.get(package.__name__, ())}
        for name, value in named.items():
            yield f"### `{name}`"
            yield from _described(name, value, package.__name__)
    yield "## The rows of `objects`"
    yield prose(rows.__doc__ or "")


def _described(name: str, value: Any, package: str) -> Iterator[str]:
    if inspect.isfunction(value):
        yield from _function(name, value)
    elif inspect.isclass(value):
        yield from _class(name, value)
    else:
        yield prose(_documented(import_module(f"{package}.samples"))[name])


def _function(name: str, function: Any) -> Iterator[str]:
    if not function.__doc__:
        raise ValueError(f"The public function {name} has no docstring.")
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name not in ("self", "cls")]
    shown = [each.replace(annotation=inspect.Parameter.empty) for each in parameters]
    yield f"**`{name}{inspect.Signature(shown)}`**"
    yield prose(inspect.getdoc(function) or "")


def _class(name: str, cls: type) -> Iterator[str]:
    yield prose(inspect.getdoc(cls) or "")
    if fields := list(_fields(cls)):
        yield table(["Attribute", "Type", "Meaning"], fields)
    for member, value in vars(cls).items():
        if member.startswith("_") or member in _INTERNAL:
            continue
        if isinstance(value, property):
            yield f"**`{name}.{member}`**"
            yield prose(inspect.getdoc(value) or "")
        elif inspect.isfunction(value) or isinstance(value, classmethod):
            yield from _function(f"{name}.{member}", getattr(value, "__func__", value))


def _fields(cls: type) -> Iterator[tuple[str, str, str]]:
    """Those that the class itself declares. The type of one that has a plain default shows it."""
    meanings, defaults = _documented(cls), _defaults(cls)
    for name, annotation in vars(cls).get("__annotations__", {}).items():
        if name not in _INTERNAL:
            kind = re.sub(r"\b(\w+\.)+|ClassVar", "", inspect.formatannotation(annotation))
            yield f"`{name}`", f"`{kind}{defaults.get(name, '')}`", meanings.get(name, "")


def _defaults(cls: type) -> dict[str, str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {each.name: f" = {each.default!r}" for each in fields if each.default is not dataclasses.MISSING}


def _documented(owner: Any) -> dict[str, str]:
    """The strings that follow assignments in a class or module, by the name that is assigned."""
    tree: Any = ast.parse(inspect.getsource(owner))
    found = {}
    for statement, after in pairwise(tree.body[0].body if inspect.isclass(owner) else tree.body):
        if isinstance(statement, ast.AnnAssign | ast.Assign) and isinstance(after, ast.Expr):
            target = statement.target if isinstance(statement, ast.AnnAssign) else statement.targets[0]
            found[ast.unparse(target)] = inspect.cleandoc(ast.literal_eval(after.value))
    return found
