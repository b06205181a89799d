"""The page of the Python interface: the names in each package's `__all__`, with their docstrings."""

import dataclasses
import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from datagen.features.objects import rows
from orchestrator.model.explanation import ConceptState
from orchestrator.model.rules import RuleExplanation
from scripts.reference.docstrings import documented
from scripts.reference.markdown import prose, table, type_name
from trainables import abilities

_INTRODUCTION = """# The Python interface

This page lists the public names of the three packages. They keep working, and everything else is
internal. A shape such as [n, concepts] starts the description of a tensor.

```python
import orchestrator

run = orchestrator.run_sweep("kandy2", smoke=True, arms=["resnet50-ridge"])
print(run.results["arms"]["resnet50-ridge"]["summary"]["avg_accuracy"])
print(orchestrator.load_model(run.path).outputs)
```"""

_ABILITIES = """# A method's optional abilities

A method needs only [five hooks](python.md#method). Each hook on this page adds an ability, and a method has
that ability if it defines the hook. Where that depends on the config, `concept_shares`, `class_weights`,
`phrase_logits`, `discovered_names` and `seen_objects` may return None.

```python
class MyMethod(Method):
    def class_weights(self):
        return self.head.weight
```"""
ABILITIES = (
    *(abilities.SplitsLogits, abilities.WeighsConcepts, abilities.ScoresPhrases, abilities.NamesConcepts),
    *(abilities.Attends, abilities.SeesObjects, abilities.Analyses, abilities.DropsClasses),
    *(abilities.Remembers, abilities.SharesWork, abilities.Planned),
)
_RETURNED = {"orchestrator": [ConceptState, RuleExplanation]}
"""Classes that users get from the public ones, and never import."""
INTERNAL = {"trains_stacked", "source", "census", "titles"}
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


def abilities_page() -> Iterator[str]:
    yield _ABILITIES
    for ability in ABILITIES:
        yield f"## {prose(inspect.getdoc(ability) or '').removesuffix('.')}"
        for hook, value in vars(ability).items():
            if not hook.startswith("_"):
                yield from _function(hook, getattr(value, "__func__", value))


def _described(name: str, value: Any, package: str) -> Iterator[str]:
    if inspect.isfunction(value):
        yield from _function(name, value)
    elif inspect.isclass(value):
        yield from _class(name, value)
    else:
        yield prose(documented(import_module(f"{package}.samples"))[name])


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
        if member.startswith("_") or member in INTERNAL:
            continue
        if isinstance(value, property):
            yield f"**`{name}.{member}`**"
            yield prose(inspect.getdoc(value) or "")
        elif inspect.isfunction(value) or isinstance(value, classmethod):
            yield from _function(f"{name}.{member}", getattr(value, "__func__", value))


def _fields(cls: type) -> Iterator[tuple[str, str, str]]:
    """Those that the class itself declares. The type of one that has a plain default shows it."""
    meanings, defaults = documented(cls), _defaults(cls)
    for name, annotation in vars(cls).get("__annotations__", {}).items():
        if name not in INTERNAL:
            kind = type_name(annotation)
            yield f"`{name}`", f"`{kind}{defaults.get(name, '')}`", meanings.get(name, "")


def _defaults(cls: type) -> dict[str, str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {each.name: f" = {each.default!r}" for each in fields if each.default is not dataclasses.MISSING}
